// Splits a reply, as it streams, into reasoning, text and tool calls. Every family's is read here.
import { randomBytes } from "node:crypto";
import type { ReplySyntax, ToolSyntax } from "../../launcher/reply-syntax.ts";
import type { Part, Tool } from "../conversation.ts";
import { type Call, CallReader, openedBy, openerOf } from "./call-reader.ts";
import { Scanner, type Waiting } from "./scanner.ts";
import { StopStrings } from "./stop-strings.ts";

/** Where the prompt left off: in the thinking, in the answer, after a header, or with the choice left to the model. */
export type Start = "thinking" | "answer" | "header" | "undecided";

export interface Reading {
  readonly syntax: Omit<ReplySyntax, "tools">;
  readonly start: Start;
  /** Without it, nothing is a call. */
  readonly calls?: { readonly syntax: ToolSyntax; readonly tools: readonly Tool[] } | undefined;
  /** A grammar's answer follows `lead` and has no markers. The reply may go on with one of the `calls` instead. */
  readonly verbatim?: { readonly lead: string; readonly calls: readonly string[] } | undefined;
  /** They end the answer's text, and mean nothing in the thinking or in a call. */
  readonly stopStrings?: readonly string[] | undefined;
  readonly skipLeadingStops?: boolean | undefined;
}

const NOT_A_LINE_BREAK = /[^\r\n]/;

export class ReplyParser {
  isThinking = false;
  private readonly scanner = new Scanner();
  private readonly stops: StopStrings;
  private readonly reader: Waiting;
  private parts: Part[] = [];
  /** White space at the end of the text so far. It is dropped if a marker follows that it only sets off. */
  private space = "";
  private afterCall = false;

  constructor(private readonly reading: Reading) {
    this.stops = new StopStrings(reading.stopStrings ?? [], reading.skipLeadingStops);
    this.reader = this.read();
    this.reader.next();
  }

  /** Once it is set, no more parts come. */
  get stopString(): string | undefined {
    return this.stops.found;
  }

  get isCalling(): boolean {
    return this.scanner.record !== undefined;
  }

  push(text: string): Part[] {
    this.scanner.feed(text);
    this.reader.next();
    return this.drain();
  }

  end(): Part[] {
    this.scanner.end();
    this.reader.next();
    this.emit("text", this.space + this.stops.flush());
    this.space = "";
    return this.drain();
  }

  private *read(): Waiting {
    const { scanner } = this;
    const { syntax, start, calls, verbatim } = this.reading;
    if (start === "thinking") yield* this.thought();
    if (verbatim) {
      // The rest of the token that closed the thinking came before the grammar had a say.
      scanner.take();
      if (!(yield* this.seesAny(verbatim.calls))) {
        yield* scanner.accept(verbatim.lead);
        yield* scanner.until([], (text) => this.text(text));
        return;
      }
    }
    const opener = calls && openerOf(calls.syntax);
    const openers = [opener, calls?.syntax.alias].flatMap((marker) => marker ?? []);
    const frames = [syntax.answer?.open, syntax.answer?.close, syntax.header, syntax.end];
    const markers = [...openers, ...frames.flatMap((marker) => marker ?? [])];
    if (start === "thinking") yield* scanner.skip(NOT_A_LINE_BREAK);
    else if (start === "header") yield* this.header(markers, opener);
    else if (start === "undecided") yield* this.anyThought();
    for (;;) {
      const marker = yield* scanner.until(markers, (text) => this.text(text));
      if (marker === undefined) return;
      if (calls && openers.includes(marker)) {
        const reader = new CallReader(scanner, openedBy(marker, calls.syntax), calls.tools, (call) => this.call(call));
        this.text(yield* reader.read());
      } else scanner.take(marker.length);
      if (marker === syntax.header) yield* this.header(markers, opener);
    }
  }

  private *seesAny(literals: readonly string[]): Waiting<boolean> {
    for (const literal of literals) if (yield* this.scanner.sees(literal)) return true;
    return false;
  }

  private *header(markers: readonly string[], opener: string | undefined): Waiting {
    const open = this.reading.syntax.thinking?.open.trim() ?? [];
    const [word, marker] = yield* this.scanner.textUntil([...markers, open, " ", "\n"].flat());
    // A call names its tool again.
    if (marker === undefined || marker !== opener) this.text(word);
    yield* this.anyThought();
  }

  /** Only here does a thinking marker count. Within an answer it is text. */
  private *anyThought(): Waiting {
    const { thinking } = this.reading.syntax;
    if (!thinking) return;
    const space = yield* this.scanner.skip();
    if (yield* this.scanner.accept(thinking.open.trim())) yield* this.thought();
    else if (!(yield* this.scanner.accept(thinking.close.trim()))) return this.text(space);
    yield* this.scanner.skip(NOT_A_LINE_BREAK);
  }

  private *thought(): Waiting {
    const { open = "", close = "" } = this.reading.syntax.thinking ?? {};
    this.emit("text", this.space + this.stops.flush());
    [this.space, this.isThinking] = ["", true];
    if (open.endsWith("\n")) yield* this.scanner.skip(NOT_A_LINE_BREAK);
    const trims = close.startsWith("\n");
    const marker = yield* this.scanner.until([close.trim()], (text) =>
      this.emit("reasoning", trims ? this.holdSpace(text) : text),
    );
    this.scanner.take(marker?.length ?? 0);
    [this.space, this.isThinking] = ["", false];
  }

  private text(text: string): void {
    const kept = this.afterCall ? text.trimStart() : text;
    if (kept === "") return;
    this.afterCall = false;
    const passed = this.stops.push(kept);
    this.emit("text", this.reading.calls ? this.holdSpace(passed) : passed);
  }

  private call(call: Call): void {
    if (this.stopString !== undefined) return;
    this.emit("text", this.holdSpace(this.stops.flush()));
    [this.space, this.afterCall] = ["", true];
    this.parts.push({ type: "toolCall", call: { id: `call_${randomBytes(12).toString("hex")}`, ...call } });
  }

  private holdSpace(text: string): string {
    const solid = text.trimEnd();
    const settled = solid && this.space + solid;
    this.space = (solid ? "" : this.space) + text.slice(solid.length);
    return settled;
  }

  private emit(type: "text" | "reasoning", text: string): void {
    if (text !== "" && (type === "text" || this.stopString === undefined)) this.parts.push({ type, text });
  }

  private drain(): Part[] {
    const { parts } = this;
    this.parts = [];
    return parts;
  }
}
