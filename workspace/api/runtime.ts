// What an Engine and its Sessions share. The model stays loaded for as long as any of them can be reached.
import { messageOf } from "../../launcher/errors.ts";
import type { Prepared } from "./assistant.ts";
import type { Binding } from "./binding.ts";
import { ColiError, type ColiErrorCode } from "./error.ts";
import { Items } from "./media.ts";

export class Runtime {
  /** The slots of the open sessions. */
  readonly taken = new Set<number>();
  readonly items = new Items();
  stateBytes = 0;
  #flushing = false;

  constructor(
    readonly binding: Binding,
    readonly model: Prepared,
  ) {}

  /** The calls of one turn of the event loop are sent together, so that sessions which move together stay in one batch. */
  async call<Value>(code: ColiErrorCode, send: (binding: Binding) => Promise<Value>): Promise<Value> {
    if (!this.#flushing) setImmediate(() => this.flush());
    this.#flushing = true;
    try {
      return await send(this.binding);
    } catch (error) {
      throw new ColiError(code, messageOf(error));
    }
  }

  flush(): void {
    this.#flushing = false;
    this.binding.flush();
  }

  /** The slot is free at once, since the engine's thread takes calls in order. */
  async release(slot: number): Promise<void> {
    this.taken.delete(slot);
    const emptied = this.call("failed", (binding) => Promise.all([binding.stop(slot), binding.truncate(slot, 0)]));
    this.flush();
    await emptied;
  }
}
