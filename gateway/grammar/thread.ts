// A worker thread with XGrammar in it. Whatever goes wrong there ends that thread and nothing else.
import { Worker } from "node:worker_threads";
import { type Answer, type Order, type ThreadData, threadMain } from "./thread-main.ts";

export class GrammarThread {
  /** The keys of its grammars, the last used at the end. Each resolves once it is compiled. */
  readonly grammars = new Map<string, Promise<unknown>>();
  /** Constraints that are not yet disposed of. */
  users = 0;
  heapBytes = 0;
  failure: Error | undefined;
  private readonly worker: Worker;
  private readonly waiting: { resolve(answer: Answer): void; reject(error: Error): void }[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(
    workerData: ThreadData,
    private readonly orderSeconds: number,
    private readonly idleSeconds: number,
  ) {
    this.worker = new Worker(`(${threadMain})(require)`, { eval: true, execArgv: [], workerData });
    this.worker.on("error", (error: Error) => this.end(error.message));
    this.worker.on("exit", () => this.end("its thread ended"));
    this.worker.on("message", (answer: Answer) => {
      if (answer.failure !== undefined) return this.end(answer.failure);
      this.heapBytes = answer.heapBytes;
      this.waiting.shift()?.resolve(answer);
      this.watch();
    });
  }

  ask(order: Order): Promise<Answer> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      this.worker.postMessage(order);
      if (this.waiting.push({ resolve, reject }) === 1) this.watch();
    });
  }

  /** For an order whose failure is nobody's loss. */
  tell(order: Order): void {
    this.ask(order).catch(() => {});
  }

  end(cause: string): void {
    this.failure ??= new Error(cause);
    clearTimeout(this.timer);
    for (const { reject } of this.waiting.splice(0)) reject(this.failure);
    void this.worker.terminate();
  }

  /** Only the timer of an open order keeps the process alive. */
  private watch(): void {
    clearTimeout(this.timer);
    this.worker.unref();
    if (this.failure) return;
    this.timer =
      this.waiting.length > 0
        ? setTimeout(() => this.end(`it takes more than ${this.orderSeconds} s`), this.orderSeconds * 1000)
        : setTimeout(() => this.users === 0 && this.end("it was idle"), this.idleSeconds * 1000).unref();
  }
}
