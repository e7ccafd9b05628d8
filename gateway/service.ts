// A loaded model that many callers share. It deals in token ids; text is the business of launcher/text.
import type { Stats } from "../launcher/engine/client.ts";
import type { Routed, Telemetry } from "../launcher/engine/telemetry.ts";
import type { Logprobs, Sampling, TokenConstraint } from "../launcher/engine/turn.ts";
import type { Placed } from "../launcher/media/media.ts";
import type { Checkpoint } from "../launcher/model/checkpoint.ts";
import type { Plan } from "../launcher/model/plan.ts";

export interface JobMedia extends Omit<Placed, "values"> {
  /** Asked for only if the engine has to read the item. */
  values(): Promise<Float32Array>;
}

export interface Job {
  readonly prompt: readonly number[];
  /** By position. Their rows have negative ids in the prompt (launcher/media/place.ts). */
  readonly media?: readonly JobMedia[] | undefined;
  /** A ceiling, lowered to the room in the context. 0 only reads the prompt. */
  readonly maxTokens: number;
  readonly sampling?: Sampling | undefined;
  /** Tokens that end the reply, and are not part of it. */
  readonly stops?: readonly number[] | undefined;
  /** Asks for each new token's log-probability, and for so many of the likeliest tokens beside it. */
  readonly logprobs?: number | undefined;
  /** Asks for the same of the prompt's tokens from this position on, which is at least 1. */
  readonly echoFrom?: number | undefined;
  readonly constraint?: TokenConstraint | undefined;
  /** How much of the prompt later ones are likely to share, such as a conversation without the reply's opening. */
  readonly stableLength?: number | undefined;
  /** Colibrì's `cache_slot`. By default, the session that shares most of the prompt. */
  readonly slot?: number | undefined;
  /** Asks for the experts of each decode step. */
  readonly onRouted?: ((step: Routed) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Token {
  readonly id: number;
  readonly logprobs?: Logprobs | undefined;
}

export interface Outcome {
  readonly reason: "stop" | "length";
  /** Of the prompt's tokens, those that were not read again. */
  readonly reused: number;
  /** For the prompt's tokens from `echoFrom` on. */
  readonly echo: readonly Logprobs[];
  readonly stats: Stats;
}

/** Iterate it once. Leaving the loop early ends the turn as `stop` does; an abort or a failure throws from the loop. */
export interface Generation extends AsyncIterable<Token> {
  readonly queuedSeconds: number;
  /** Ends the turn before its next pass, and keeps its session's state. */
  stop(): void;
  /** Once the loop has ended, in any way but a throw. */
  outcome(): Promise<Outcome>;
}

export type Fault =
  "queue_full" | "queue_timeout" | "scheduler_closed" | "context_length_exceeded" | "bad_request" | "engine_error";

export class ServiceError extends Error {
  constructor(
    readonly fault: Fault,
    message: string,
  ) {
    super(message);
  }
}

/** As Colibrì's /health names them. */
export interface SchedulerCounts {
  readonly active: number;
  readonly queued: number;
  readonly capacity: number;
  readonly max_queue: number;
  readonly queue_timeout_seconds: number;
  readonly admitted: number;
  readonly completed: number;
  readonly failed: number;
  readonly rejected: number;
  readonly timed_out: number;
  readonly cancelled: number;
}

export interface Service {
  readonly checkpoint: Checkpoint;
  readonly plan: Plan;
  /** Resolves once the job has a session and the engine has accepted it. Refusals are ServiceErrors. */
  submit(job: Job): Promise<Generation>;
  status(): {
    readonly state: "ready" | "restarting" | "closed";
    readonly restarts: number;
    readonly scheduler: SchedulerCounts;
    readonly telemetry: Telemetry;
    /** What runs. */
    readonly engine: { readonly executable: string; readonly pid: number | undefined };
  };
  /** For dashboards and metrics. Each answers the function that ends the subscription. */
  onTurn(listener: (outcome: Outcome, job: Job, emitted: number) => void): () => void;
  onStep(listener: (step: Routed) => void): () => void;
  onToken(listener: () => void): () => void;
  /** Fails what is queued or running, saves the sessions and stops the engine. */
  close(): Promise<void>;
}
