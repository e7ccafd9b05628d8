// Holds a reply to one of a few beginnings, such as the opening of a call or an answer in a grammar, once it has thought.
import type { TokenConstraint } from "../../launcher/engine/turn.ts";
import { StopStrings } from "./stop-strings.ts";

export type Grammar = TokenConstraint & { dispose(): void };

/** These tokens, and then the grammar's, or any. */
export interface Branch {
  readonly ids: readonly number[];
  readonly grammar?: Grammar | undefined;
}

export interface Gate {
  /** The marker that ends the thinking. */
  readonly close: string;
  /** Tokens that would end the reply before it had begun. */
  readonly stops: readonly number[];
  textOf(id: number): string;
}

/** Adds `ids` to a mask. */
export function allowing(ids: readonly number[], mask: Int32Array): Int32Array {
  for (const id of ids) mask[id >> 5] = (mask[id >> 5] ?? 0) | (1 << (id & 31));
  return mask;
}

export function emptyMask(logits: number): Int32Array {
  return new Int32Array(Math.ceil(logits / 32));
}

export class Steering implements TokenConstraint {
  private live: readonly Branch[];
  private position = 0;
  private readonly thinking: StopStrings | undefined;
  private readonly whileThinking: Int32Array | undefined;
  /** The grammar's last mask, while other branches are open beside it. */
  private allowed: Int32Array | undefined;
  private disposed = false;

  constructor(
    private readonly branches: readonly Branch[],
    private readonly logits: number,
    private readonly gate?: Gate,
  ) {
    this.live = branches;
    this.thinking = gate && new StopStrings([gate.close]);
    this.whileThinking = gate && allowing(gate.stops, emptyMask(logits)).map((word) => ~word);
  }

  mask(): Int32Array | undefined | Promise<Int32Array | undefined> {
    if (this.disposed) return undefined;
    if (this.isThinking()) return this.whileThinking;
    const next = this.live.flatMap(({ ids }) => ids[this.position] ?? []);
    const past = this.live.filter(({ ids }) => this.position >= ids.length);
    if (past.length === 0) return allowing(next, emptyMask(this.logits));
    const grammar = past.every((branch) => branch.grammar) ? past[0]?.grammar : undefined;
    if (!grammar || next.length === 0) return grammar?.mask();
    return Promise.resolve(grammar.mask()).then((allowed) => {
      this.allowed = allowed?.slice();
      return allowed && allowing(next, allowed.slice());
    });
  }

  forced(): readonly number[] | Promise<readonly number[]> {
    const [first, ...others] = this.live;
    if (this.disposed || this.isThinking() || !first) return [];
    const rest = first.ids.slice(this.position);
    if (rest.length === 0) return (others.length === 0 && first.grammar?.forced?.()) || [];
    const fork = rest.findIndex((id, at) => others.some(({ ids }) => ids[this.position + at] !== id));
    return fork < 0 ? rest : rest.slice(0, fork);
  }

  accept(id: number): void {
    if (this.disposed) return;
    if (this.isThinking()) {
      this.thinking?.push(this.gate?.textOf(id) ?? "");
      return;
    }
    const { position, allowed } = this;
    const inGrammar = !allowed || (((allowed[id >> 5] ?? 0) >>> (id & 31)) & 1) === 1;
    const live = this.live.filter(({ ids, grammar }) =>
      position < ids.length ? ids[position] === id : !grammar || inGrammar,
    );
    const free = live.find(({ ids, grammar }) => !grammar && position + 1 >= ids.length);
    this.live = free ? [free] : live;
    for (const { ids, grammar } of this.live) if (position >= ids.length) grammar?.accept(id);
    [this.position, this.allowed] = [position + 1, undefined];
  }

  /** The engine may still ask for the mask of a token that nobody will read. */
  dispose(): void {
    if (!this.disposed) for (const { grammar } of this.branches) grammar?.dispose();
    this.disposed = true;
  }

  private isThinking(): boolean {
    return this.thinking !== undefined && this.thinking.found === undefined;
  }
}
