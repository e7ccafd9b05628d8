// A compiled grammar can't leave its thread, and compiling holds up the matchers there. So a new grammar is compiled
// only in a thread that nobody is using, and replies with the same grammar share one.
import { createHash } from "node:crypto";
import { ServiceError } from "../service.ts";
import { GrammarThread } from "./thread.ts";
import type { ThreadData } from "./thread-main.ts";

export interface Limits {
  readonly threads: number;
  readonly grammarsPerThread: number;
  /** Of one thread's WebAssembly. */
  readonly heapBytes: number;
  /** For compiling a grammar, or for one mask. */
  readonly orderSeconds: number;
  readonly idleSeconds: number;
  /** Requests that wait for a thread. */
  readonly waiting: number;
}

export const LIMITS: Limits = {
  threads: 4,
  grammarsPerThread: 8,
  heapBytes: 256 << 20,
  orderSeconds: 30,
  idleSeconds: 120,
  waiting: 64,
};

export interface Lease {
  readonly thread: GrammarThread;
  readonly key: string;
  readonly compiled: Promise<unknown>;
  release(): void;
}

export class ThreadPool {
  private threads: GrammarThread[] = [];
  /** Each tries to get its thread, and leaves the set if it does. */
  private readonly waiting = new Set<() => void>();

  constructor(
    private readonly data: Omit<ThreadData, "heapBytes">,
    private readonly limits: Limits,
  ) {}

  lease(ebnf: string, signal?: AbortSignal): Promise<Lease> {
    const key = createHash("sha256").update(ebnf).digest("base64");
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.waiting.size >= this.limits.waiting)
        throw new ServiceError("queue_full", "Too many requests are waiting for their output format. Try again.");
      const leave = (): void => {
        this.waiting.delete(attempt);
        signal?.removeEventListener("abort", abort);
      };
      const abort = (): void => {
        leave();
        reject(signal?.reason);
        this.admit();
      };
      const attempt = (): void => {
        const thread = this.threadFor(key);
        if (!thread) return;
        leave();
        resolve(this.use(thread, key, ebnf));
      };
      signal?.addEventListener("abort", abort);
      this.waiting.add(attempt);
      this.admit();
    });
  }

  /** In order, or a busy grammar could keep its thread for ever. */
  private admit(): void {
    for (const attempt of this.waiting) {
      attempt();
      if (this.waiting.has(attempt)) return;
    }
  }

  private threadFor(key: string): GrammarThread | undefined {
    const { threads, heapBytes, orderSeconds, idleSeconds } = this.limits;
    // A thread serves one grammar at a time, so that a slow one takes no other down with it.
    const holder = this.threads.find(
      ({ failure, users, grammars }) =>
        !failure && (users === 0 ? grammars.has(key) : [...grammars.keys()].at(-1) === key),
    );
    if (holder) return holder;
    // A heap never shrinks, and the next grammar is owed half of it.
    for (const thread of this.threads) if (thread.users === 0 && thread.heapBytes > heapBytes / 2) thread.end("full");
    this.threads = this.threads.filter((thread) => !thread.failure);
    const idle = this.threads.find((thread) => thread.users === 0);
    if (idle || this.threads.length >= threads) return idle;
    this.threads.push(new GrammarThread({ ...this.data, heapBytes }, orderSeconds, idleSeconds));
    return this.threads.at(-1);
  }

  private use(thread: GrammarThread, key: string, ebnf: string): Lease {
    const { grammars } = thread;
    const compiled = grammars.get(key) ?? thread.ask({ type: "compile", key, ebnf });
    grammars.delete(key);
    grammars.set(key, compiled);
    for (const oldest of [...grammars.keys()].slice(0, -this.limits.grammarsPerThread)) {
      grammars.delete(oldest);
      thread.tell({ type: "forget", key: oldest });
    }
    thread.users++;
    const release = (): void => {
      thread.users--;
      this.admit();
    };
    return { thread, key, compiled, release };
  }
}
