// Keeps an engine running.
import { setTimeout as sleep } from "node:timers/promises";
import type { EngineClient } from "../../launcher/engine/client.ts";
import { messageOf } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";

const FIRST_DELAY_MS = 250;
/** An engine that has lived this long starts the delays afresh. */
const LONGEST_DELAY_MS = 60_000;

export interface Duties {
  start(): Promise<EngineClient>;
  /** Its sessions are gone. */
  onLost(cause: string): void;
  onReady(): void;
}

export class Supervisor {
  state: "ready" | "restarting" | "closed" = "ready";
  restarts = 0;
  private delay = FIRST_DELAY_MS;
  private readySince = performance.now();
  private restarting: Promise<void> = Promise.resolve();
  private readonly closing = new AbortController();

  constructor(
    /** The latest, which runs only while the state is ready. */
    public engine: EngineClient,
    private readonly duties: Duties,
  ) {
    this.watch(engine);
  }

  /** Whoever notices first says so. */
  lose(engine: EngineClient, cause: string): void {
    if (engine !== this.engine || this.state !== "ready") return;
    this.state = "restarting";
    if (performance.now() - this.readySince >= LONGEST_DELAY_MS) this.delay = FIRST_DELAY_MS;
    this.duties.onLost(cause);
    this.restarting = engine.kill().then(() => this.restart(cause));
  }

  /** Ends the restarts at once. `last` gets the engine, if one runs, before it exits. */
  async close(last: (engine: EngineClient) => Promise<void>): Promise<void> {
    const runs = this.state === "ready";
    this.state = "closed";
    this.closing.abort();
    try {
      await this.restarting;
      if (!runs) return;
      await last(this.engine);
      await this.engine.close();
    } catch (error) {
      log(messageOf(error));
    } finally {
      await this.engine.kill();
    }
  }

  private watch(engine: EngineClient): void {
    void engine.ended.then((failure) => this.lose(engine, failure ?? `The engine ${engine.executable} exited.`));
  }

  private async restart(firstCause: string): Promise<void> {
    const { signal } = this.closing;
    for (let cause = firstCause; !signal.aborted; ) {
      log(`${cause} Starting it again in ${this.delay / 1000} s.`);
      try {
        await sleep(this.delay, undefined, { signal });
        this.delay = Math.min(2 * this.delay, LONGEST_DELAY_MS);
        this.engine = await this.duties.start();
      } catch (error) {
        cause = messageOf(error);
        continue;
      }
      if (signal.aborted) return;
      this.state = "ready";
      this.restarts++;
      this.readySince = performance.now();
      this.watch(this.engine);
      return this.duties.onReady();
    }
  }
}
