// The caller's side of worker.ts.
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import type { Modality } from "../../launcher/media/media.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import { ColiError, type ColiErrorCode } from "./error.ts";
import type { Item } from "./media.ts";
import type { EngineOptions } from "./options.ts";

export interface Prepared {
  readonly family: string;
  readonly vocabulary: number;
  readonly context: number;
  readonly sessions: number;
  readonly modalities: readonly Modality[];
  readonly stops: readonly number[];
  /** The module's path, and what it loads the model with. */
  readonly addon: string;
  readonly flags: readonly string[];
}

/** An item goes without its values. */
export interface WorkerMessage {
  readonly role: string;
  readonly content: string | readonly (string | Omit<Item, "values">)[];
}

export interface Calls {
  prepare(model: string | undefined, options: EngineOptions): Promise<Prepared>;
  /** Removes the files that only loading needs. */
  loaded(): Promise<void>;
  encode(text: string, plain: boolean): number[];
  media(modality: Modality, file: string | Uint8Array): Promise<Item>;
  encodeChat(messages: readonly WorkerMessage[], thinking: boolean | undefined): number[];
  decode(ids: readonly number[]): string;
  /** Of the text stream with this key. */
  push(key: number, id: number): string;
  end(key: number): string;
}

export interface Question {
  readonly id: number;
  readonly name: keyof Calls;
  readonly args: unknown[];
}

export interface Reply {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: { readonly code: ColiErrorCode; readonly message: string };
}

/** Only an open question keeps the process alive. */
export class Assistant {
  // The caller's own flags for Node, such as --input-type, are not meant for this file.
  readonly #worker = new Worker(join(PACKAGE_ROOT, "bin/run.js"), { argv: ["workspace/api/worker.ts"], execArgv: [] });
  readonly #open = new Map<number, (reply: Omit<Reply, "id">) => void>();
  #questions = 0;
  #ended: Reply["error"];
  #onIdle: () => unknown = () => this.#worker.unref();

  constructor() {
    this.#worker
      .on("message", (reply: Reply) => this.#open.get(reply.id)?.(reply))
      .on("error", (error) => this.#end({ code: "failed", message: `coli's worker failed: ${error.message}` }))
      .on("exit", (status) => this.#end({ code: "failed", message: `coli's worker exited with ${status}.` }))
      .unref();
  }

  #end(error: Reply["error"]): void {
    this.#ended ??= error;
    for (const settle of this.#open.values()) settle({ error: this.#ended });
  }

  ask<Name extends keyof Calls>(
    name: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw new ColiError(this.#ended.code, this.#ended.message);
      const id = this.#questions++;
      this.#worker.postMessage({ id, name, args } satisfies Question);
      this.#worker.ref();
      this.#open.set(id, ({ value, error }) => {
        this.#open.delete(id);
        if (this.#open.size === 0) this.#onIdle();
        if (error) reject(new ColiError(error.code, error.message));
        else resolve(value as Awaited<ReturnType<Calls[Name]>>);
      });
    });
  }

  closeWhenIdle(): void {
    this.#onIdle = () => this.#worker.terminate();
    if (this.#open.size === 0) this.#onIdle();
  }

  async close(): Promise<void> {
    this.#end({ code: "closed", message: "The engine is closed." });
    await this.#worker.terminate();
  }
}
