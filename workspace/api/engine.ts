import { messageOf } from "../../launcher/errors.ts";
import type { Modality } from "../../launcher/media/media.ts";
import { Assistant, type WorkerMessage } from "./assistant.ts";
import type { Binding, EngineStats } from "./binding.ts";
import { BOOLEAN, check, checkedTokens, checkOptions, OBJECT, TEXT } from "./checks.ts";
import { ColiError } from "./error.ts";
import type { Media } from "./media.ts";
import type { EngineOptions, Tokens } from "./options.ts";
import { Runtime } from "./runtime.ts";
import { Session } from "./session.ts";

export interface ChatMessage {
  readonly role: string;
  readonly content: string | readonly (string | Media)[];
}

/** The binding closes itself when it is collected, but a worker doesn't. */
const dropped = new FinalizationRegistry<Assistant>((assistant) => assistant.closeWhenIdle());

function isConversation(value: unknown): boolean {
  const isContent = (content: unknown): boolean => TEXT[1](content) || Array.isArray(content);
  return Array.isArray(value) && value.every((each) => TEXT[1](each?.role) && isContent(each?.content));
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
  /** What it takes beside text. */
  readonly modalities: readonly Modality[];
  readonly #runtime: Runtime;
  readonly #assistant: Assistant;
  #streams = 0;
  #closed: Promise<void> | undefined;

  private constructor(runtime: Runtime, assistant: Assistant) {
    this.family = runtime.model.family;
    this.vocabulary = runtime.model.vocabulary;
    this.context = runtime.model.context;
    this.sessions = runtime.model.sessions;
    this.modalities = [...runtime.model.modalities];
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

  /** A PNG, JPEG or WebP file, as its path or its bytes. */
  image(file: string | Uint8Array): Promise<Media> {
    return this.#media("image", file);
  }

  /** A WAV file, as its path or its bytes. */
  audio(file: string | Uint8Array): Promise<Media> {
    return this.#media("audio", file);
  }

  /** A conversation through the chat template, with the opening of the reply. A session needs its `Media` as well. */
  async encodeChat(messages: readonly ChatMessage[], options: { readonly thinking?: boolean } = {}): Promise<number[]> {
    check("The conversation", messages, ["a list of messages, each with a role and a content", isConversation]);
    checkOptions(options, { thinking: BOOLEAN });
    const plain = messages.map((message, at) => this.#withItems(message, `messages[${at}].content`));
    return this.#assistant.ask("encodeChat", plain, options.thinking);
  }

  /** Skips special tokens, images and sounds. */
  async decode(tokens: Tokens): Promise<string> {
    const ids = checkedTokens(tokens, this.#runtime.model).filter((id) => id >= 0);
    return this.#assistant.ask("decode", ids);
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

  async #media(modality: Modality, file: string | Uint8Array): Promise<Media> {
    check("The file", file, ["a path or a Uint8Array", (value) => TEXT[1](value) || value instanceof Uint8Array]);
    return this.#runtime.items.add(await this.#assistant.ask("media", modality, file));
  }

  #withItems({ content, ...message }: ChatMessage, field: string): WorkerMessage {
    if (typeof content === "string") return { ...message, content };
    if (content.every(TEXT[1])) return { ...message, content: content.join("") };
    const parts = content.map((part, at) => {
      if (typeof part === "string") return part;
      const { values: _, ...item } = this.#runtime.items.of(part, `${field}[${at}]`);
      return item;
    });
    return { ...message, content: parts };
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
