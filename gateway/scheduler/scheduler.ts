// The service: jobs wait in the queue, get a session each, and run side by side in one engine.
import type { EngineClient } from "../../launcher/engine/client.ts";
import type { Routed } from "../../launcher/engine/telemetry.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import type { Plan } from "../../launcher/model/plan.ts";
import type { Settings } from "../../launcher/settings.ts";
import { type Generation, type Job, type Outcome, type Service, ServiceError } from "../service.ts";
import { Admission, closedError } from "./admission.ts";
import { checkJob } from "./check-job.ts";
import type { Keeper } from "./keeper.ts";
import { Run } from "./run.ts";
import type { Sessions } from "./sessions.ts";
import type { Snapshots } from "./snapshots.ts";
import { Supervisor } from "./supervisor.ts";
import { Backlog } from "./token-queue.ts";

export interface Parts {
  readonly sessions: Sessions;
  readonly snapshots: Snapshots;
  readonly keeper: Keeper | undefined;
  /** With the saved sessions in it. */
  start(): Promise<EngineClient>;
}

class Listeners<Args extends unknown[]> {
  private readonly all = new Set<{ readonly listener: (...args: Args) => void }>();

  get isEmpty(): boolean {
    return this.all.size === 0;
  }

  add(listener: (...args: Args) => void): () => void {
    const entry = { listener };
    this.all.add(entry);
    return () => this.all.delete(entry);
  }

  tell(...args: Args): void {
    for (const { listener } of this.all) listener(...args);
  }
}

export class Scheduler implements Service {
  private readonly admission: Admission;
  private readonly supervisor: Supervisor;
  private readonly runs = new Set<Run>();
  private readonly backlog = new Backlog();
  private readonly turns = new Listeners<[Outcome, Job, number]>();
  private readonly steps = new Listeners<[Routed]>();
  private readonly tokens = new Listeners<[]>();
  private lastStep: Routed | undefined;
  private closed: Promise<void> | undefined;

  constructor(
    readonly checkpoint: Checkpoint,
    readonly plan: Plan,
    settings: Settings,
    private readonly parts: Parts,
    engine: EngineClient,
  ) {
    this.admission = new Admission(plan.slots, settings);
    this.supervisor = new Supervisor(engine, {
      start: async () => {
        await this.settled();
        for (const session of parts.sessions.all) session.forget();
        return parts.start();
      },
      onLost: (cause) => {
        parts.keeper?.interrupt();
        this.failAll(new ServiceError("engine_error", `${cause} It is being restarted, so try again.`));
      },
      onReady: () => this.admission.advance(),
    });
  }

  async submit(job: Job): Promise<Generation> {
    if (this.supervisor.state === "closed") throw closedError();
    checkJob(job, this.plan, this.checkpoint.sizes.vocabulary);
    const arrived = performance.now();
    return this.admission.enter(() => this.tryStart(job, (performance.now() - arrived) / 1000), job.signal);
  }

  status(): ReturnType<Service["status"]> {
    const { state, restarts, engine } = this.supervisor;
    return {
      state,
      restarts,
      scheduler: this.admission.counts,
      telemetry: engine.telemetry,
      engine: { executable: engine.executable, pid: state === "ready" ? engine.pid : undefined },
    };
  }

  onTurn(listener: (outcome: Outcome, job: Job, emitted: number) => void): () => void {
    return this.turns.add(listener);
  }

  onStep(listener: (step: Routed) => void): () => void {
    return this.steps.add(listener);
  }

  onToken(listener: () => void): () => void {
    return this.tokens.add(listener);
  }

  close(): Promise<void> {
    this.closed ??= this.supervisor.close(async (engine) => {
      await this.settled();
      await this.parts.keeper?.saveAtClose(engine);
    });
    this.admission.refuseAll();
    this.failAll(closedError());
    return this.closed;
  }

  private async settled(): Promise<void> {
    await Promise.all(this.parts.sessions.all.map(({ settled }) => settled));
  }

  private failAll(error: ServiceError): void {
    for (const run of this.runs) run.fail("failed", error);
  }

  private tryStart(job: Job, queuedSeconds: number): Promise<Generation> | undefined {
    const { state, engine } = this.supervisor;
    const { sessions, snapshots, keeper } = this.parts;
    // One signal may abort several jobs, and the first to hear of it offers its session to the others.
    const place = state === "ready" && !job.signal?.aborted ? sessions.take(job) : undefined;
    if (!place) return undefined;
    keeper?.interrupt();
    const run: Run = new Run(job, place, queuedSeconds, {
      engine,
      context: this.plan.context,
      snapshots,
      backlog: this.backlog,
      onStep: this.steps.isEmpty ? undefined : (step) => this.tellStep(step),
      onToken: () => this.tokens.tell(),
      onEngineGone: (cause) => this.supervisor.lose(engine, cause),
      onEnd: (exit, outcome, emitted) => {
        this.runs.delete(run);
        place.session.job = undefined;
        this.admission.leave(exit);
        void this.saveOnceIdle();
        if (outcome) this.turns.tell(outcome, job, emitted);
      },
    });
    this.runs.add(run);
    return run.start();
  }

  /** Turns that share a pass each hear of its step. */
  private tellStep(step: Routed): void {
    if (step !== this.lastStep) this.steps.tell(step);
    this.lastStep = step;
  }

  private async saveOnceIdle(): Promise<void> {
    if (this.runs.size > 0) return;
    await this.settled();
    const { state, engine } = this.supervisor;
    if (state === "ready" && this.runs.size === 0) this.parts.keeper?.saveSoon(engine);
  }
}
