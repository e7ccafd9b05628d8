// Prometheus metrics. The scheduler's have Colibrì's names, so its dashboards work.
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Stats } from "../../launcher/engine/client.ts";
import type { Service } from "../service.ts";

const SCHEDULER_GAUGES = {
  active: "Requests that have a session",
  queued: "Requests that wait for one",
  capacity: "Sessions",
  max_queue: "Requests that may wait",
} as const;

const SCHEDULER_COUNTERS = {
  admitted: "Requests that got a session",
  completed: "Requests that ended well",
  failed: "Requests that ended in an error",
  rejected: "Requests that found the queue full",
  timed_out: "Requests that waited too long",
  cancelled: "Requests whose client left",
} as const;

export interface ReplyTimer {
  output(): void;
  end(): void;
}

export class Metrics {
  readonly registry = new Registry();
  private readonly queueWait = this.seconds("queue_wait", "From a request's arrival to its session");
  private readonly firstOutput = this.seconds("first_output", "From there to its first output");
  private readonly slotDuration = this.seconds("slot_duration", "From there to its end");
  private readonly engineCall = this.seconds("engine_call", "The engine's time for each finished turn");
  private readonly responses = this.counter("coli_http_responses_total", "HTTP responses", ["status"]);

  constructor(service: Service) {
    for (const [key, help] of Object.entries(SCHEDULER_GAUGES))
      this.gauge(`colibri_scheduler_${key}`, help, () => service.status().scheduler[key as "active"]);
    for (const [key, help] of Object.entries(SCHEDULER_COUNTERS))
      this.total(`colibri_scheduler_${key}_total`, help, () => service.status().scheduler[key as "admitted"]);
    this.gauge("coli_engine_up", "1 while the engine runs", () => Number(service.status().state === "ready"));
    this.total("coli_engine_restarts_total", "Engines started in place of a dead one", () => service.status().restarts);
    this.gauge("coli_gateway_resident_bytes", "Memory of the gateway alone", process.memoryUsage.rss);
    this.countTurns(service);
  }

  admitted(queuedSeconds: number): ReplyTimer {
    this.queueWait.observe(queuedSeconds);
    let untilOutput: (() => number) | undefined = this.firstOutput.startTimer();
    const output = (): void => {
      untilOutput?.();
      untilOutput = undefined;
    };
    return { output, end: this.slotDuration.startTimer() };
  }

  responded(status: number): void {
    this.responses.inc({ status });
  }

  private countTurns(service: Service): void {
    const prompt = this.counter("coli_prompt_tokens_total", "Tokens of finished turns' prompts");
    const reused = this.counter("coli_cached_tokens_total", "Those of them that were not read again");
    const completion = this.counter("coli_completion_tokens_total", "Tokens of finished turns' replies");
    const proposed = this.counter("coli_draft_proposed_total", "Tokens that finished turns drafted");
    const accepted = this.counter("coli_draft_accepted_total", "Those of them that were right");
    let latest: Stats | undefined;
    service.onTurn((outcome, job, emitted) => {
      prompt.inc(job.prompt.length);
      reused.inc(outcome.reused);
      completion.inc(emitted);
      latest = outcome.stats;
      proposed.inc(latest.draft_proposed);
      accepted.inc(latest.draft_accepted);
      this.engineCall.observe(latest.phases.prefill.wall_s + latest.phases.decode.wall_s);
    });
    this.gauge("coli_decode_tokens_per_second", "Of the last turn", () => latest?.decode_tps ?? 0);
    this.gauge("coli_prefill_tokens_per_second", "Of the last turn", () => latest?.prefill_tps ?? 0);
    this.total("coli_expert_hits_total", "Experts found in memory", () => latest?.expert_hits ?? 0);
    this.total("coli_expert_misses_total", "Experts read from a drive", () => latest?.expert_misses ?? 0);
    this.total("coli_read_bytes_total", "Bytes that the engine read from drives", () => latest?.bytes_read ?? 0);
  }

  private seconds(name: string, help: string): Histogram {
    const buckets = [0.001, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60, 300];
    return new Histogram({ name: `colibri_scheduler_${name}_seconds`, help, buckets, registers: [this.registry] });
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.registry], collect: () => gauge.set(read()) });
  }

  /** A count that something else keeps. */
  private total(name: string, help: string, read: () => number): void {
    const collect = (): void => {
      counter.reset();
      counter.inc(read());
    };
    const counter: Counter = new Counter({ name, help, registers: [this.registry], collect });
  }
}
