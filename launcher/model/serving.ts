// The memory of a server: more sessions, snapshots of them, and the gateway.
import { draftBytes } from "../drafts.ts";
import { LAYOUT } from "../limits.ts";
import type { Settings } from "../settings.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { type State, stateBytes } from "./declarations.ts";

export interface Serving {
  readonly slots: number;
  readonly snapshotBytes: number;
}

const MOST_CHOSEN_SLOTS = 4;
/** Of an expert cache that is too small for the model, what sessions and snapshots may take unasked. */
const SHARE_OF_CACHE = 0.1;
/** A snapshot on its way is in the engine, in the pipe's pieces, and whole; the last one may not be collected yet. */
export const COPIES_IN_TRANSIT = 4;
/** Unread replies, and the heap of a server under load. */
const GATEWAY_BYTES = 80e6;
/** Measured: one grammar's thread, and its tables for each token of the vocabulary. */
const GRAMMAR_BYTES = 40e6;
const GRAMMAR_TOKEN_BYTES = 600;

/** No less than a snapshot of so many tokens takes, with a second list of them. */
export function snapshotBytes(states: readonly State[], tokens: number, exact = false): number {
  return states.reduce((bytes, state) => bytes + stateBytes(state, tokens, exact), 256 + 8 * tokens);
}

/** Whether a session that has reached `from` tokens is sure to go back to `to` without a snapshot. */
export function goesBack(states: readonly State[], from: number, to: number): boolean {
  return states.every(
    ({ extent, window }) =>
      to >= from ||
      extent === "context" ||
      extent === "recent" ||
      (extent !== "sequence" && from <= Math.max(to, window) + LAYOUT.undoTokens),
  );
}

/** Beside its state, a session has its tokens in both processes, and logits and counts for the sampler. */
function sessionBytes(checkpoint: Checkpoint, context: number, settings: Settings): number {
  const { inventory, sizes } = checkpoint;
  return (
    snapshotBytes(inventory.states, context, settings.exact) +
    8 * context +
    12 * sizes.vocabulary +
    draftBytes(checkpoint, settings)
  );
}

/** Beyond what `coli run` takes. */
export function servingBytes(checkpoint: Checkpoint, context: number, settings: Settings, serving: Serving): number {
  const { vocabulary, logits } = checkpoint.sizes;
  // Only an echo or a scored option touches these rows.
  const echo = 4 * LAYOUT.logitRows * logits;
  const gateway = settings.serves ? GATEWAY_BYTES + GRAMMAR_BYTES + GRAMMAR_TOKEN_BYTES * vocabulary + echo : 0;
  return gateway + (serving.slots - 1) * sessionBytes(checkpoint, context, settings) + serving.snapshotBytes;
}

export function leastServing({ kvSlots = 1, snapshotGb = 0 }: Settings): Serving {
  return { slots: kvSlots, snapshotBytes: Math.round(snapshotGb * 1e9) };
}

/** Of a streaming layer's `cap`. A small cache gives up a slot where every turn would be read again without snapshots. */
export function yieldedSlots(states: readonly State[], context: number, cap: number): number {
  return Math.max(Math.floor(SHARE_OF_CACHE * cap), cap > 1 && !goesBack(states, context, 1) ? 1 : 0);
}

/** Spends `room` on what the user left open. Snapshots have the first call on half of it. */
export function chooseServing(checkpoint: Checkpoint, context: number, settings: Settings, room: number): Serving {
  const least = leastServing(settings);
  if (!settings.serves || room <= 0) return least;
  const { states } = checkpoint.inventory;
  const held = goesBack(states, context, 1) ? 0 : (settings.kvSlots ?? MOST_CHOSEN_SLOTS);
  const full = snapshotBytes(states, context, settings.exact);
  const wanted = settings.snapshotGb === undefined ? (COPIES_IN_TRANSIT + held) * full : 0;
  const session = sessionBytes(checkpoint, context, settings);
  const affordable = Math.floor((room - Math.min(wanted, room / 2)) / session);
  const added = settings.kvSlots ? 0 : Math.min(MOST_CHOSEN_SLOTS - 1, affordable);
  return {
    slots: least.slots + added,
    snapshotBytes: least.snapshotBytes + Math.min(wanted, Math.floor(room - added * session)),
  };
}
