// Copies of sessions, for state that can't go back. Those held and the one on its way stay within one budget.
import type { State } from "../../launcher/model/declarations.ts";
import { COPIES_IN_TRANSIT, goesBack, snapshotBytes } from "../../launcher/model/serving.ts";
import { log } from "../../launcher/output.ts";
import { formatBytes } from "../../launcher/progress.ts";
import { isPrefix } from "./prefixes.ts";

export interface Snapshot {
  readonly tokens: Int32Array;
  readonly bytes: Uint8Array;
}

/** Node reads and writes less than 2 GiB at a time. */
const LARGEST_BYTES = 2e9;
/** Each job looks through them all. */
const MOST_HELD = 64;

function bytesOf(snapshots: readonly Snapshot[]): number {
  return snapshots.reduce((sum, { tokens, bytes }) => sum + tokens.byteLength + bytes.length, 0);
}

export class Snapshots {
  /** The least recently used first. */
  private readonly held = new Set<Snapshot>();
  private transfers: Promise<unknown> = Promise.resolve();
  private remarked = false;

  constructor(
    private readonly states: readonly State[],
    private readonly exact: boolean | undefined,
    readonly budget: number,
  ) {}

  get heldBytes(): number {
    return bytesOf([...this.held]);
  }

  goesBack(from: number, to: number): boolean {
    return goesBack(this.states, from, to);
  }

  sizeOf(tokens: number): number {
    return snapshotBytes(this.states, tokens, this.exact);
  }

  canMove(tokens: number): boolean {
    return this.sizeOf(tokens) <= Math.min(LARGEST_BYTES, this.budget / COPIES_IN_TRANSIT);
  }

  /** Whether it can, while `kept` stay. */
  canMoveBeside(tokens: number, kept: readonly Snapshot[]): boolean {
    return bytesOf([...new Set(kept)]) + COPIES_IN_TRANSIT * this.sizeOf(tokens) <= this.budget;
  }

  /** The longest that `tokens` starts with, of at most `most` tokens. */
  find(tokens: ArrayLike<number>, most: number): Snapshot | undefined {
    const usable = [...this.held].filter((each) => each.tokens.length <= most && isPrefix(each.tokens, tokens));
    return usable.sort((a, b) => b.tokens.length - a.tokens.length)[0];
  }

  /** Adds it as the most recent. A new one comes from inside `withRoom`. */
  hold(snapshot: Snapshot): void {
    this.held.delete(snapshot);
    this.held.add(snapshot);
  }

  drop(snapshot: Snapshot): void {
    this.held.delete(snapshot);
  }

  /** Runs `move` for a session of so many tokens, unless the budget is too small for that. */
  async moving(tokens: number, move: () => Promise<void>, spared: readonly Snapshot[] = []): Promise<void> {
    const size = this.sizeOf(tokens);
    if (this.canMove(tokens)) return this.withRoom(COPIES_IN_TRANSIT * size, move, spared);
    if (this.remarked) return;
    this.remarked = true;
    const cause =
      size > LARGEST_BYTES
        ? `the limit is ${formatBytes(LARGEST_BYTES)}`
        : `it takes --snapshot-gb ${Math.ceil((COPIES_IN_TRANSIT * size) / 1e7) / 100}, and the budget is ${formatBytes(this.budget)}`;
    log(`A conversation of ${tokens} tokens is too large for a snapshot, so it may have to be read again: ${cause}.`);
  }

  /** Runs `use` alone, with `bytes` of the budget free if dropping all but `spared` can free them. */
  withRoom<Result>(bytes: number, use: () => Promise<Result>, spared: readonly Snapshot[] = []): Promise<Result> {
    const result = this.transfers.then(() => {
      while (this.heldBytes + bytes > this.budget || this.held.size >= MOST_HELD) {
        const victim = this.leastNeeded(spared);
        if (!victim) break;
        this.held.delete(victim);
      }
      return use();
    });
    this.transfers = result.then(
      () => {},
      () => {},
    );
    return result;
  }

  /** A conversation's earlier turns go before another conversation's latest. */
  private leastNeeded(spared: readonly Snapshot[]): Snapshot | undefined {
    const all = [...this.held];
    const isOutgrown = (one: Snapshot): boolean =>
      all.some((other) => other !== one && isPrefix(one.tokens, other.tokens));
    const candidates = all.filter((each) => !spared.includes(each));
    return candidates.find(isOutgrown) ?? candidates[0];
  }
}
