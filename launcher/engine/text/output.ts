// Colibrì's frames from an engine. Its gateway takes any other line for a fault.
import type { Reply } from "../client.ts";
import type { Routed, Telemetry } from "../telemetry.ts";
import type { Logprobs } from "../turn.ts";

const NEWLINE = Buffer.from("\n");
/** HITL has four digits for an expert. */
const NUMBERED_EXPERTS = 1 << 16;

function spelt(logprob: number): string {
  return logprob === -Infinity ? "-inf" : logprob.toFixed(6);
}

function numbersOf({ logprob, top }: Logprobs): string {
  return [spelt(logprob), top.length, ...top.flatMap(({ id, logprob }) => [id, spelt(logprob)])].join(" ");
}

export class Output {
  private lastStep: Routed | undefined;

  /** An id's characters are the bytes that it came as. */
  constructor(
    private readonly write: (bytes: Buffer) => void,
    private readonly telemetry: Telemetry,
  ) {}

  private send(header: string, payload?: Uint8Array): void {
    const line = Buffer.from(`${header}\n`, "latin1");
    this.write(payload ? Buffer.concat([line, payload, NEWLINE]) : line);
  }

  private relay(...verbs: string[]): void {
    this.write(Buffer.from(verbs.flatMap((verb) => this.telemetry.lines.get(verb)?.concat("\n") ?? []).join("")));
  }

  /** With nothing to declare, it has no CAPS, which older gateways don't know. */
  greet(takesImages: boolean): void {
    this.send("\x01\x01READY\x01\x01");
    if (takesImages) this.send("CAPS vision=1");
    this.relay("STAT", "HWINFO", "TIERS", "EMAP");
  }

  accept(id: string, promptTokens: number): void {
    this.send(`ACCEPT ${id} ${promptTokens}`);
  }

  /** The first position has no logprobs. */
  echo(id: string, bytes: Uint8Array, position: number, logprobs?: Logprobs): void {
    this.send(`ECHO ${id} ${bytes.length} ${position} ${logprobs ? numbersOf(logprobs) : "nan 0"}`, bytes);
  }

  text(channel: "DATA" | "TOOL", id: string, bytes: Uint8Array, logprobs?: Logprobs): void {
    this.send(`${channel} ${id} ${bytes.length}${logprobs ? ` ${numbersOf(logprobs)}` : ""}`, bytes);
  }

  routed(step: Routed): void {
    const { rows = 0, cols = 0 } = this.telemetry.experts ?? {};
    if (step === this.lastStep || rows * cols > NUMBERED_EXPERTS) return;
    this.lastStep = step;
    const cells = step.flatMap((experts, row) => experts.map((expert) => row * cols + expert));
    this.send(`HITL ${cells.map((cell) => cell.toString(16).padStart(4, "0")).join("")}`);
  }

  done(id: string, promptTokens: number, { ids, limited, stats }: Reply): void {
    const { prefill, decode } = stats.phases;
    const hits = prefill.expert_hits + decode.expert_hits;
    const share = (100 * hits) / (hits + prefill.expert_misses + decode.expert_misses || 1);
    const figures = [stats.decode_tps.toFixed(3), share.toFixed(1), (stats.peak_rss_bytes / 1e9).toFixed(2)];
    this.relay("HWINFO", "TIERS", "EMAP", "HITS", "PROF");
    this.send(
      `DONE ${id} STAT ${ids.length} ${figures.join(" ")} ${promptTokens} ${Number(limited && ids.length > 0)}`,
    );
  }

  error(id: string, reason: string): void {
    this.send(`ERROR ${id} ${Buffer.from(oneLine(reason)).toString("latin1")}`);
  }
}

export function oneLine(message: string): string {
  return message.replace(/\p{Cc}+/gu, " ").slice(0, 1000);
}
