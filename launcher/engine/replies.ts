// What a turn asks of an engine and what it gets, and their spelling in frames (docs/protocol.md).
import type { ClusterStats } from "../cluster/stats.ts";
import { Refusal } from "../errors.ts";
import type { Placed } from "../media/media.ts";
import type { DriveStats } from "../streaming/drives.ts";
import type { Frame } from "./frames.ts";
import type { Routed, TelemetryStats } from "./telemetry.ts";
import type { Logprobs, Sampling, TokenConstraint } from "./turn.ts";

/** What a draft head expects at position `known + step`, after `known` tokens and its own earlier steps. */
export interface Guess {
  readonly known: number;
  readonly step: number;
  readonly id: number;
  readonly logits: Float32Array;
}

/** A callback that throws cancels its turn, which fails with that error. */
export interface Request extends Sampling {
  readonly prompt: readonly number[];
  /** What the prompt's negative ids stand for. An item that the slot holds already may come without its values. */
  readonly media?: readonly Placed[] | undefined;
  readonly maxTokens: number;
  readonly stops?: readonly number[] | undefined;
  readonly logits?: boolean | undefined;
  /** Asks for each new token's log-probability, and for so many of the likeliest tokens beside it, up to 32. */
  readonly logprobs?: number | undefined;
  /** Asks for the same of the prompt's tokens from this position on, which is at least 1. */
  readonly echoFrom?: number | undefined;
  /** It is asked for each mask while the engine reads the token before. */
  readonly constraint?: TokenConstraint | undefined;
  readonly onAccept?: (() => void) | undefined;
  readonly onToken?: ((id: number, logprobs?: Logprobs) => void) | undefined;
  /** Gets each of the reply's `echo` as it comes. */
  readonly onEcho?: ((position: number, logprobs: Logprobs) => void) | undefined;
  /** Asks for the logits after each of the prompt's tokens, in order. */
  readonly onLogits?: ((logits: Float32Array) => void) | undefined;
  /** Asks for the prompt's activations. */
  readonly onTrace?: ((trace: Trace) => void) | undefined;
  /** Asks for the draft head's guesses. It then drafts as deep as it may before each pass, whether or not that pays. */
  readonly onGuess?: ((guess: Guess) => void) | undefined;
  /** Asks for the experts of each decode step. Turns that share a pass get the same object. */
  readonly onRouted?: ((step: Routed) => void) | undefined;
}

/** The rows of consecutive positions at one point of the forward pass. */
export interface Trace {
  readonly layer: number;
  readonly point: "embedding" | "beforeMixer" | "mixer" | "feedForward" | "final";
  readonly side: "input" | "output";
  readonly block: string;
  readonly position: number;
  readonly width: number;
  readonly values: Float32Array;
}

/** As `coli run --json` prints it. Memory is launcher and engine together; the counters run from the engine's start. */
export interface Stats extends TelemetryStats, Partial<ClusterStats> {
  readonly backend: string;
  readonly isa: string;
  readonly threads: number;
  readonly load_s: number;
  readonly prefill_tps: number;
  readonly decode_tps: number;
  readonly peak_rss_bytes: number;
  readonly state_bytes: number;
  /** Of this turn. */
  readonly draft_proposed: number;
  readonly draft_accepted: number;
  readonly expert_hits: number;
  readonly expert_misses: number;
  /** Those of `expert_hits` that were in VRAM. */
  readonly gpu_expert_hits: number;
  /** Attention, routing and the residual stream ran on the GPU too. */
  readonly gpu_whole_token: boolean;
  readonly bytes_read: number;
  /** Those of `bytes_read` that passed the file cache by. */
  readonly bytes_read_direct: number;
  /** Of a model that is read from several. */
  readonly drives?: readonly DriveStats[];
}

export interface Reply {
  readonly ids: number[];
  /** After the prompt. */
  readonly logits: number[] | undefined;
  /** It ended at a limit rather than at a stop token. */
  readonly limited: boolean;
  /** Of the prompt's tokens, those that were not read again. */
  readonly reused: number;
  /** For the prompt's tokens from `echoFrom` on. */
  readonly echo: Logprobs[];
  readonly stats: Stats;
}

/** Tokens that were on their way still arrive after `stop` or `cancel`, and a turn that had ended by then succeeds. */
export interface Turn {
  /** Ends it before its next pass, with a reply. */
  stop(): void;
  /** Ends it before its next pass, with the code CANCELLED. */
  cancel(): void;
  /** Settles when the slot is free. */
  readonly done: Promise<Reply>;
}

/** `code` is the protocol's, or FAILED where it has only a sentence, or ENGINE_ENDED if the process has gone. */
export class EngineError extends Refusal {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function errorOf({ fields }: Frame): EngineError {
  const [, , code = ""] = fields;
  return new EngineError(/^[A-Z_]{2,}$/.test(code) ? code : "FAILED", fields.slice(2).join(" "));
}

/** The fields of SUBMIT after the payload's length. */
export function requestFields(request: Request): string {
  const { maxTokens, temperature = 0, topP = 1, seed } = request;
  const keys = {
    top_k: request.topK,
    seed: Number.isInteger(seed) ? BigInt.asIntN(64, BigInt(seed as number)) : seed,
    presence_penalty: request.presencePenalty,
    frequency_penalty: request.frequencyPenalty,
    repetition_penalty: request.repetitionPenalty,
    stop: request.stops?.join(",") || undefined,
    logprobs: request.logprobs,
    echo: request.echoFrom,
    step: request.constraint ? 1 : undefined,
    draft: request.constraint && !request.constraint.forced ? 0 : undefined,
    logits: request.onLogits ? "all" : request.logits ? 1 : undefined,
    trace: request.onTrace ? 1 : undefined,
    guesses: request.onGuess ? 1 : undefined,
    routes: request.onRouted ? 1 : undefined,
  };
  const options = Object.entries(keys).flatMap(([key, value]) => (value === undefined ? [] : [`${key}=${value}`]));
  // A top-p of 0 keeps the likeliest token alone.
  return [Math.min(maxTokens, Number.MAX_SAFE_INTEGER), temperature, topP === 0 ? 1e-300 : topP, ...options].join(" ");
}

export function floatsOf({ payload }: Frame): Float32Array {
  return new Float32Array(new Uint8Array(payload).buffer);
}

export function guessOf(frame: Frame): Guess {
  const [known, step, id] = frame.fields.slice(3).map(Number) as [number, number, number];
  return { known, step, id, logits: floatsOf(frame) };
}

export function traceOf(frame: Frame): Trace {
  const [layer, point, side, block, position, width] = frame.fields.slice(3);
  const place = { layer: Number(layer), point, side, block, position: Number(position), width: Number(width) };
  return { ...place, values: floatsOf(frame) } as Trace;
}

/** From the fields `lp k [id lp]…`, which start at `first`. */
export function logprobsOf({ fields }: Frame, first: number): Logprobs {
  const logprobAt = (at: number): number => (fields[at] === "-inf" ? -Infinity : Number(fields[at]));
  const top = [];
  for (let at = first + 2; at < fields.length; at += 2)
    top.push({ id: Number(fields[at]), logprob: logprobAt(at + 1) });
  return { logprob: logprobAt(first), top };
}
