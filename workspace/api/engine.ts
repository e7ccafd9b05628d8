import { messageOf } from "../../launcher/errors.ts";
import { Assistant } from "./assistant.ts";
import type { Binding, EngineStats } from "./binding.ts";
import { BOOLEAN, check, checkedTokens, checkOptions, OBJECT, TEXT } from "./checks.ts";
import { ColiError } from "./error.ts";
import type { EngineOptions, Tokens } from "./options.ts";
import { Runtime } from "./runtime.ts";
import { Session } from "./session.ts";

export interface ChatMessage {
  readonly role: string;
  readonly content: string;
}

/** The binding closes itself when it is collected, but a worker doesn't. */
const dropped = new FinalizationRegistry<Assistant>((assistant) => assistant.closeWhenIdle());

function isConversation(value: unknown): boolean {
  return Array.isArray(value) && value.every((each) => TEXT[1](each?.role) && TEXT[1](each?.content));
}

/** A loaded model: its weights, its expert cache and its threads. Sessions borrow it. */
export class Engine {
  readonly family: string;
  /** Token ids run from 0 to one below this. */
  readonly vocabulary: number;
  /** The most tokens that a session holds. */
  readonly context: number;
  /** How many may be open at once. */
  readonly sessions: number;
  readonly #runtime: Runtime;
  readonly #assistant: Assistant;
  #streams = 0;
  #closed: Promise<void> | undefined;

  private constructor(runtime: Runtime, assistant: Assistant) {
    this.family = runtime.model.family;
    this.vocabulary = runtime.model.vocabulary;
    this.context = runtime.model.context;
    this.sessions = runtime.model.sessions;
    this.#runtime = runtime;
    this.#assistant = assistant;
    dropped.register(this, assistant);
  }

  /** `model` is a checkpoint folder or a Hugging Face id, and defaults to COLI_MODEL. */
  static async open(model?: string, options: EngineOptions = {}): Promise<Engine> {
    if (model !== undefined) check("The model", model, TEXT);
    check("options", options, OBJECT);
    const assistant = new Assistant();
    let runtime: Runtime | undefined;
    try {
      const prepared = await assistant.ask("prepare", model, options);
      try {
        runtime = new Runtime(new (require(prepared.addon).Binding as new () => Binding)(), prepared);
        await runtime.call("refused", (binding) => binding.load(prepared.flags, process.env.COLI_ISA ?? ""));
      } finally {
        await assistant.ask("loaded");
      }
      runtime.stateBytes = (await runtime.call("failed", (binding) => binding.stats())).stateBytes;
      return new Engine(runtime, assistant);
    } catch (error) {
      await Promise.allSettled([runtime?.binding.close(), assistant.close()]);
      throw error instanceof ColiError ? error : new ColiError("refused", messageOf(error));
    }
  }

  /** An empty session. Those that generate at the same time are batched, and each gets the tokens it would get alone. */
  session(): Session {
    this.#requireOpen();
    const slot = [...Array(this.sessions).keys()].find((each) => !this.#runtime.taken.has(each));
    if (slot !== undefined) return new Session(this.#runtime, slot);
    throw new ColiError("busy", `All ${this.sessions} sessions are open. Close one, or raise the option sessions.`);
  }

  async stats(): Promise<EngineStats> {
    this.#requireOpen();
    return this.#runtime.call("failed", (binding) => binding.stats());
  }

  /** As `coli run --raw` does. With `plain`, no special token is added or recognised: use it for more of a sequence. */
  async encode(text: string, options: { readonly plain?: boolean } = {}): Promise<number[]> {
    check("The text", text, TEXT);
    checkOptions(options, { plain: BOOLEAN });
    return this.#assistant.ask("encode", text, options.plain ?? false);
  }

  /** A conversation through the chat template, with the opening of the reply. */
  async encodeChat(messages: readonly ChatMessage[], options: { readonly thinking?: boolean } = {}): Promise<number[]> {
    check("The conversation", messages, ["a list of messages, each with a role and a content", isConversation]);
    checkOptions(options, { thinking: BOOLEAN });
    return this.#assistant.ask("encodeChat", messages, options.thinking);
  }

  /** Skips special tokens. */
  async decode(tokens: Tokens): Promise<string> {
    return this.#assistant.ask("decode", checkedTokens(tokens, this.vocabulary));
  }

  /** A generation as pieces of text. They are whole characters, and join to what `decode` gives. */
  async *text(tokens: AsyncIterable<number>): AsyncIterableIterator<string> {
    const key = this.#streams++;
    let rest: string;
    try {
      for await (const token of tokens) {
        const piece = await this.#assistant.ask("push", key, token);
        if (piece) yield piece;
      }
    } finally {
      rest = this.#closed ? "" : await this.#assistant.ask("end", key);
    }
    if (rest) yield rest;
  }

  /** After its sessions: with one open, it is refused and the engine stays usable. Closing again does nothing. */
  async close(): Promise<void> {
    return this.#close();
  }

  /** Like `close`, but doesn't wait for the memory to be free. */
  [Symbol.dispose](): void {
    this.#close().catch((error: Error) => process.emitWarning(error));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #close(): Promise<void> {
    const open = this.#runtime.taken.size;
    if (open > 0) throw new ColiError("busy", `The engine still has open sessions: ${open}. Close them first.`);
    this.#closed ??= Promise.all([
      this.#runtime.call("failed", (binding) => binding.close()),
      this.#assistant.close(),
    ]).then(() => {});
    return this.#closed;
  }

  #requireOpen(): void {
    if (this.#closed) throw new ColiError("closed", "The engine is closed.");
  }
}
