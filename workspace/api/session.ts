import { setImmediate as nextTurn } from "node:timers/promises";
import { sharedLength } from "../../gateway/scheduler/prefixes.ts";
import { mediaHeader } from "../../launcher/engine/media-frame.ts";
import { requestFields } from "../../launcher/engine/replies.ts";
import type { Placed } from "../../launcher/media/media.ts";
import { AT_LIMIT } from "./binding.ts";
import { check, checkedTokens, checkOptions, GENERATE_RULES, SIGNAL, whole } from "./checks.ts";
import { ColiError } from "./error.ts";
import { type Item, locate, toSend } from "./media.ts";
import type { GenerateOptions, Tokens } from "./options.ts";
import type { Runtime } from "./runtime.ts";
import { splitSnapshot, trailerOf } from "./snapshot.ts";

const DEFAULT_MAX_TOKENS = 1024;
/** What one turn of the event loop copies of a snapshot. */
const PIECE_BYTES = 1 << 20;

/** New token ids. Nothing happens until the first is asked for. Leaving the loop early ends the turn. */
export interface Generation extends AsyncIterableIterator<number> {
  /** Once the engine has ended the turn: at a stop token, or at `maxTokens` or the end of the context. */
  readonly reason: "stop" | "length" | undefined;
}

const dropped = new FinalizationRegistry<{ runtime: Runtime; slot: number }>(({ runtime, slot }) =>
  runtime.release(slot).catch(() => {}),
);

/** One sequence of tokens, and the model's state for it. It does one thing at a time. */
export class Session {
  readonly #runtime: Runtime;
  readonly #slot: number;
  /** The engine has read a prefix of these, and reads the rest with the next turn. */
  #tokens: number[] = [];
  /** The images and sounds that the tokens have. */
  #items: (Item & Placed)[] = [];
  /** Stands for the call in progress. */
  #call: symbol | undefined;
  #closed: Promise<void> | undefined;

  /** Use `engine.session()`. */
  constructor(runtime: Runtime, slot: number) {
    this.#runtime = runtime;
    this.#slot = slot;
    runtime.taken.add(slot);
    dropped.register(this, { runtime, slot }, this);
  }

  /** A copy of all that it was given and has yielded. */
  get tokens(): number[] {
    return [...this.#tokens];
  }

  get length(): number {
    return this.#tokens.length;
  }

  /** Bytes of state, with the context full. */
  get memory(): number {
    return this.#runtime.stateBytes;
  }

  /** Adds these tokens and reads them. After an abort it still holds them all, and the next turn reads the rest. */
  async append(tokens: Tokens, options: Pick<GenerateOptions, "media" | "signal"> = {}): Promise<void> {
    checkOptions(options, { media: GENERATE_RULES.media, signal: SIGNAL });
    await this.#turn(tokens, { ...options, maxTokens: 0 }, () => {}).next();
  }

  /** Adds the input, then each token that it yields. */
  generate(input: Tokens = [], options: GenerateOptions = {}): Generation {
    checkOptions(options, GENERATE_RULES);
    const { topK, topP, maxTokens = DEFAULT_MAX_TOKENS, stops = this.#runtime.model.stops } = options;
    const temperature = options.temperature ?? (topK === undefined && topP === undefined ? 0 : 1);
    const ending: { reason: Generation["reason"] } = { reason: undefined };
    const turn = this.#turn(input, { ...options, maxTokens, stops, temperature }, (reason) => {
      ending.reason = reason;
    });
    return Object.defineProperty(turn, "reason", { get: () => ending.reason }) as typeof turn & typeof ending;
  }

  /** The longest length, no more than this one, that it can be truncated to. */
  reachable(length: number): Promise<number> {
    return this.#alone(() => {
      check("length", length, whole(0));
      return this.#runtime.call("failed", (binding) => binding.reachable(this.#slot, Math.min(length, this.length)));
    });
  }

  /** Keeps the first tokens. A length that is out of reach is refused, and changes nothing. */
  truncate(length: number): Promise<void> {
    return this.#alone(async () => {
      check("length", length, whole(0, this.length));
      if (!(await this.#runtime.call("failed", (binding) => binding.truncate(this.#slot, length)))) {
        throw new ColiError(
          "refused",
          `This model's state can't go back from ${this.length} tokens to ${length}. Restore a snapshot, or reset the session.`,
        );
      }
      this.#tokens.length = length;
      this.#items = this.#items.filter(({ position }) => position < length);
    });
  }

  reset(): Promise<void> {
    return this.truncate(0);
  }

  /** Opaque. It fits any session of the same model and precision whose context holds it, in any process. */
  snapshot(): Promise<Uint8Array> {
    return this.#alone(async () => {
      const read = await this.#runtime.call("failed", (binding) => binding.stop(this.#slot));
      this.#requireOpen();
      const trailer = trailerOf(this.#tokens, read);
      const snapshot = await this.#runtime.call("failed", (binding) => binding.snapshot(this.#slot, trailer.length));
      snapshot.set(trailer, snapshot.length - trailer.length);
      return snapshot;
    });
  }

  /** A refused snapshot changes nothing. */
  restore(snapshot: Uint8Array): Promise<void> {
    return this.#alone(async () => {
      check("The snapshot", snapshot, ["a Uint8Array", (value) => value instanceof Uint8Array]);
      const { state, unread } = splitSnapshot(snapshot, this.#runtime.model.context);
      const rest = checkedTokens(unread, this.#runtime.model);
      for (let at = 0; at < state.length; at += PIECE_BYTES) {
        this.#runtime.binding.stage(this.#slot, state.subarray(at, at + PIECE_BYTES), at, state.length);
        await nextTurn();
        this.#requireOpen();
      }
      const read = await this.#runtime.call("refused", (binding) => binding.restore(this.#slot));
      this.#tokens = [...read, ...rest];
      this.#items = this.#items.flatMap((item) => {
        const position = this.#tokens.indexOf(item.ids[0] as number);
        return position < 0 ? [] : { ...item, position };
      });
    });
  }

  /** Gives its place to another session at once. A call in progress fails. Closing again does nothing. */
  close(): Promise<void> {
    dropped.unregister(this);
    this.#items = [];
    this.#closed ??= this.#runtime.release(this.#slot);
    return this.#closed;
  }

  [Symbol.dispose](): void {
    void this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #requireOpen(): void {
    if (this.#closed) throw new ColiError("closed", "The session is closed. Open another with `engine.session()`.");
  }

  #begin(): symbol {
    this.#requireOpen();
    if (this.#call)
      throw new ColiError("busy", "The session is busy. Let its call or generation end, or use another session.");
    this.#call = Symbol();
    return this.#call;
  }

  async #alone<Value>(act: () => Promise<Value>): Promise<Value> {
    this.#begin();
    try {
      const value = await act();
      this.#requireOpen();
      return value;
    } finally {
      this.#call = undefined;
    }
  }

  #extended(input: Tokens, replace: boolean | undefined, generates: boolean): number[] {
    const { context } = this.#runtime.model;
    const tokens = (replace ? [] : this.#tokens).concat(checkedTokens(input, this.#runtime.model));
    if (generates && tokens.length === 0)
      throw new ColiError("refused", "There is nothing to continue. Give some tokens.");
    if (tokens.length + Number(generates) <= context) return tokens;
    throw new ColiError(
      "refused",
      `${tokens.length} tokens leave no room in the context of ${context}. Truncate the session, or raise the option ctx.`,
    );
  }

  /** How many of its first `shared` tokens the engine has read, and can go on from. */
  async #kept(shared: number): Promise<number> {
    const read = await this.#runtime.call("failed", (binding) => binding.stop(this.#slot));
    this.#requireOpen();
    const kept = await this.#runtime.call("failed", (binding) => binding.reachable(this.#slot, Math.min(shared, read)));
    this.#requireOpen();
    return kept;
  }

  async *#turn(
    input: Tokens,
    { replace, media = [], signal, ...request }: GenerateOptions & { readonly maxTokens: number },
    onEnd: (reason: Generation["reason"]) => void,
  ): AsyncGenerator<number, void> {
    signal?.throwIfAborted();
    const [runtime, slot, call] = [this.#runtime, this.#slot, this.#begin()];
    let awaiting = false;
    let stopped: Promise<unknown> | undefined;
    // A generation that is aborted between two tokens may never be resumed, so the abort itself frees the session.
    const stop = (): void => {
      if (!awaiting && this.#call === call) this.#call = undefined;
      if (this.#closed || stopped) return;
      stopped = runtime.call("failed", (binding) => binding.stop(slot));
      if (signal?.aborted) runtime.flush();
    };
    try {
      const generates = request.maxTokens > 0;
      const tokens = this.#extended(input, replace, generates);
      const given = Array.from(media, (each, at) => runtime.items.of(each, `media[${at}]`));
      const shared = sharedLength(this.#tokens, tokens);
      this.#items = locate(tokens, [...given, ...this.#items], generates);
      this.#tokens = tokens;
      // A turn starts from its last token's logits, and recurrent state can't read one twice. So `append` leaves it.
      const prompt = Int32Array.from(generates ? this.#tokens : this.#tokens.slice(0, -1));
      const kept = this.#items.length > 0 ? await this.#kept(Math.min(shared, Math.max(prompt.length - 1, 0))) : 0;
      let started: Promise<unknown> | undefined = runtime.call("refused", (binding) =>
        Promise.all([
          ...toSend(this.#items, prompt.length, kept).map((item) =>
            binding.attach(slot, mediaHeader("0", item), item.values),
          ),
          binding.start(slot, `SUBMIT 0 ${slot} 0 ${requestFields({ ...request, prompt: [] })}`, prompt),
        ]),
      );
      signal?.addEventListener("abort", stop);
      awaiting = true;
      if (signal?.aborted) stop();
      for (;;) {
        awaiting = true;
        const [, token] = await Promise.all([started, runtime.call("failed", (binding) => binding.next(slot))]);
        awaiting = false;
        started = undefined;
        this.#requireOpen();
        if (token >= 0) {
          this.#tokens.push(token);
          if (signal?.aborted) stop();
          yield token;
          this.#requireOpen();
        }
        signal?.throwIfAborted();
        if (token < 0) return onEnd(token === AT_LIMIT ? "length" : "stop");
      }
    } finally {
      signal?.removeEventListener("abort", stop);
      awaiting = false;
      stop();
      await stopped;
    }
  }
}
