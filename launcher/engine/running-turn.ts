// The launcher's half of one turn: it gathers the turn's frames, and answers each token with the next mask.
import type { Frame } from "./frames.ts";
import type { EngineProcess } from "./process.ts";
import { floatsOf, guessOf, logprobsOf, type Reply, type Request, traceOf } from "./replies.ts";
import type { Routed } from "./telemetry.ts";
import type { Logprobs } from "./turn.ts";

export class RunningTurn {
  private readonly ids: number[] = [];
  private readonly echo: Logprobs[] = [];
  private logits: number[] | undefined;
  /** What the engine has been told, or `over` once it has ended the turn. */
  private ending: "STOP" | "CANCEL" | "over" | undefined;
  /** What a callback threw. */
  private failure: { readonly error: unknown } | undefined;

  constructor(
    private readonly engine: EngineProcess,
    private readonly id: string,
    private readonly request: Request,
    private readonly draftDepth: number,
  ) {}

  end(verb: "STOP" | "CANCEL"): void {
    if (this.ending) return;
    this.ending = verb;
    this.engine.send(`${verb} ${this.id}`);
  }

  take(frame: Frame): void {
    this.guarded(() => this.handle(frame));
  }

  get wantsRoutes(): boolean {
    return this.request.onRouted !== undefined && this.ids.length > 0;
  }

  routed(step: Routed): void {
    this.guarded(() => this.request.onRouted?.(step));
  }

  /** Once the engine has ended it. Throws what a callback threw. */
  gathered(): Pick<Reply, "ids" | "echo" | "logits"> {
    this.ending = "over";
    if (this.failure) throw this.failure.error;
    return { ids: this.ids, echo: this.echo, logits: this.logits };
  }

  private guarded(act: () => void): void {
    try {
      if (!this.failure) act();
    } catch (error) {
      this.fail(error);
    }
  }

  private fail(error: unknown): void {
    this.failure ??= { error };
    this.end("CANCEL");
  }

  private handle(frame: Frame): void {
    const { request } = this;
    switch (frame.fields[0]) {
      case "DATA": {
        const id = Number(frame.payload.toString("latin1"));
        this.ids.push(id);
        if (request.logprobs === undefined) request.onToken?.(id);
        else request.onToken?.(id, logprobsOf(frame, 3));
        if (!this.ending) request.constraint?.accept(id);
        this.step();
        break;
      }
      case "ACCEPT":
        request.onAccept?.();
        this.step();
        break;
      case "ECHO":
        this.echo.push(logprobsOf(frame, 4));
        request.onEcho?.(Number(frame.fields[3]), this.echo.at(-1) as Logprobs);
        break;
      case "LOGITS":
        request.onLogits?.(floatsOf(frame));
        if (request.logits) this.logits = [...floatsOf(frame)];
        break;
      case "GUESS":
        request.onGuess?.(guessOf(frame));
        break;
      case "TRACE":
        request.onTrace?.(traceOf(frame));
    }
  }

  /** It doesn't wait for WAIT, so the mask is made while the engine computes. */
  private step(): void {
    const { constraint, maxTokens } = this.request;
    if (!constraint || this.ending || this.ids.length >= maxTokens) return;
    this.withValue((this.draftDepth > 0 && constraint.forced?.()) || [], (forced) => {
      if (this.ending) return;
      const text = forced.slice(0, this.draftDepth + 1).join(" ");
      if (text) this.engine.send(`OFFER ${this.id} ${text.length}`, text);
      this.withValue(constraint.mask(), (mask) => this.send(mask));
    });
  }

  private withValue<Value>(value: Value | Promise<Value>, use: (value: Value) => void): void {
    if (value instanceof Promise) value.then(use).catch((error: unknown) => this.fail(error));
    else use(value);
  }

  private send(mask: Int32Array | undefined): void {
    if (this.ending) return;
    // No bytes at all would allow every token.
    const words = mask?.length === 0 ? new Int32Array(1) : mask;
    const bytes = words ? new Uint8Array(words.buffer, words.byteOffset, words.byteLength) : "";
    this.engine.send(`MASK ${this.id} ${bytes.length}`, bytes);
  }
}
