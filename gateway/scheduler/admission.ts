// The bounded queue ahead of the sessions.
import type { Settings } from "../../launcher/settings.ts";
import { type SchedulerCounts, ServiceError } from "../service.ts";

/** How a job leaves. Each is counted under exactly one. */
export type Exit = "completed" | "failed" | "rejected" | "timed_out" | "cancelled";

interface Waiter {
  /** False while no session will do. */
  tryStart(): boolean;
  refuse(exit: Exit, error: unknown): void;
}

export function closedError(): ServiceError {
  return new ServiceError("scheduler_closed", "The server is shutting down.");
}

export class Admission {
  /** In order of arrival. */
  private readonly waiters = new Set<Waiter>();
  private readonly totals = { admitted: 0, completed: 0, failed: 0, rejected: 0, timed_out: 0, cancelled: 0 };
  private readonly maxQueue: number;
  private readonly timeoutSeconds: number;
  private active = 0;

  constructor(
    private readonly capacity: number,
    { maxQueue = 8, queueTimeout = 300 }: Settings,
  ) {
    this.maxQueue = maxQueue;
    this.timeoutSeconds = queueTimeout;
  }

  get counts(): SchedulerCounts {
    const limits = { capacity: this.capacity, max_queue: this.maxQueue, queue_timeout_seconds: this.timeoutSeconds };
    return { active: this.active, queued: this.waiters.size, ...limits, ...this.totals };
  }

  /** Calls `start` now and whenever a session comes free, until it answers. What it starts must `leave` later. */
  enter<Started>(start: () => Promise<Started> | undefined, signal: AbortSignal | undefined): Promise<Started> {
    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const abort = (): void => waiter.refuse("cancelled", signal?.reason);
      const dequeue = (): void => {
        this.waiters.delete(waiter);
        clearTimeout(timer);
        signal?.removeEventListener("abort", abort);
      };
      const waiter: Waiter = {
        tryStart: () => {
          const started = start();
          if (!started) return false;
          dequeue();
          this.active++;
          this.totals.admitted++;
          resolve(started);
          return true;
        },
        refuse: (exit, error) => {
          dequeue();
          this.totals[exit]++;
          reject(error);
        },
      };
      if (signal?.aborted) return abort();
      // Those who wait were offered every free session already, so this overtakes nobody.
      if (waiter.tryStart()) return;
      if (this.waiters.size >= this.maxQueue) {
        const message = `No session is free, and the queue of ${this.maxQueue} is full. Try again, or raise --max-queue.`;
        return waiter.refuse("rejected", new ServiceError("queue_full", message));
      }
      const late = `No session came free in ${this.timeoutSeconds} s. Try again, or raise --queue-timeout.`;
      const expire = (): void => waiter.refuse("timed_out", new ServiceError("queue_timeout", late));
      timer = setTimeout(expire, 1000 * this.timeoutSeconds);
      signal?.addEventListener("abort", abort);
      this.waiters.add(waiter);
    });
  }

  leave(exit: Exit): void {
    this.active--;
    this.totals[exit]++;
    this.advance();
  }

  /** Offers the free sessions in order. Only a job that waits for one particular session is overtaken. */
  advance(): void {
    for (const waiter of this.waiters) {
      if (this.active === this.capacity) return;
      waiter.tryStart();
    }
  }

  refuseAll(): void {
    for (const waiter of this.waiters) waiter.refuse("failed", closedError());
  }
}
