// Tokens between the engine, which never waits for a reader, and their readers.
import { ServiceError, type Token } from "../service.ts";

/** What all readers together may have left unread. */
const BACKLOG_BYTES = 32e6;
/** A token or an alternative, as an object. */
const ENTRY_BYTES = 64;

/** A reply counts in full until its reader has caught up. Past the limit, the reply that is furthest behind is given up. */
export class Backlog {
  private readonly queues = new Map<TokenQueue, number>();
  private total = 0;

  constructor(private readonly limit = BACKLOG_BYTES) {}

  add(queue: TokenQueue, bytes: number): void {
    const added = bytes + (this.queues.has(queue) ? 0 : queue.keptBytes);
    this.queues.set(queue, (this.queues.get(queue) ?? 0) + added);
    this.total += added;
    while (this.total > this.limit) {
      const [slowest] = [...this.queues].reduce((a, b) => (b[1] > a[1] ? b : a));
      slowest.giveUp();
    }
  }

  remove(queue: TokenQueue): void {
    this.total -= this.queues.get(queue) ?? 0;
    this.queues.delete(queue);
  }
}

export class TokenQueue {
  private unread: Token[] = [];
  private ending: { readonly error?: unknown } | undefined;
  private wake: (() => void) | undefined;

  constructor(
    private readonly backlog: Backlog,
    /** What stays in memory with it, such as the prompt. */
    readonly keptBytes: number,
    private readonly onGivenUp: (error: ServiceError) => void,
  ) {}

  push(token: Token): void {
    if (this.ending) return;
    this.unread.push(token);
    this.wake?.();
    this.backlog.add(this, ENTRY_BYTES * (token.logprobs ? 3 + token.logprobs.top.length : 1));
  }

  /** The reader gets the unread tokens first. */
  end(ending: { readonly error?: unknown } = {}): void {
    this.ending ??= ending;
    this.wake?.();
  }

  /** Drops the unread tokens, and takes no more. */
  discard(): void {
    this.unread = [];
    this.backlog.remove(this);
    this.end();
  }

  giveUp(): void {
    const error = new ServiceError("queue_timeout", "The reply was given up, as its reader had fallen too far behind.");
    this.ending = { error };
    this.discard();
    this.onGivenUp(error);
  }

  async *read(signal: AbortSignal | undefined): AsyncGenerator<Token, void> {
    for (;;) {
      signal?.throwIfAborted();
      const token = this.unread.shift();
      if (this.unread.length === 0) this.backlog.remove(this);
      if (token) yield token;
      else if (this.ending) break;
      else await this.news();
    }
    if ("error" in this.ending) throw this.ending.error;
  }

  private news(): Promise<void> {
    return new Promise((resolve) => {
      this.wake = resolve;
    });
  }
}
