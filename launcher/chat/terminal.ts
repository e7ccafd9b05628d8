// Lines from a terminal. It stays in raw mode during an answer, so Ctrl-C is a key for us and no signal for the engine.
import { createInterface, emitKeypressEvents, type Interface, type Key } from "node:readline";
import { PassThrough } from "node:stream";
import type { Line, LineSource } from "./input.ts";

const PROMPTS = { first: "> ", continued: "… " };
/** While it is on, a terminal puts marks around pasted text. */
const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" };
const RECALLED_LINES = 1000;

type Press = readonly [text: string | undefined, key: Key];

export class Terminal implements LineSource {
  readonly isInteractive = true;
  /** It edits and recalls lines, and gets keys only while one is wanted. */
  private readonly editor: Interface;
  private readonly typedAhead: Press[] = [];
  private waiting: ((line: Line | "dropped" | undefined) => void) | undefined;
  private interrupt: (() => void) | undefined;
  private pasting = false;
  private ended = false;

  constructor(private readonly output: NodeJS.WriteStream) {
    const input = new PassThrough();
    this.editor = createInterface({ input, output, terminal: true, historySize: RECALLED_LINES, crlfDelay: Infinity })
      .on("line", (text) => this.deliver({ text, pasted: this.pasting }))
      .on("SIGINT", () => this.drop())
      .on("SIGTSTP", () => this.suspend())
      .on("close", () => {
        this.ended = true;
        if (this.waiting) output.write("\n");
        this.deliver(undefined);
      });
    emitKeypressEvents(process.stdin);
    process.stdin.on("keypress", (...press: Press) => this.take(press));
    process.stdin.on("end", () => this.editor.close()).on("error", () => this.editor.close());
    process.on("exit", () => output.write(BRACKETED_PASTE.off));
    this.setRaw(true);
  }

  private setRaw(raw: boolean): void {
    process.stdin.setRawMode(raw);
    this.output.write(raw ? BRACKETED_PASTE.on : BRACKETED_PASTE.off);
  }

  private take(press: Press): void {
    const [, { ctrl, name }] = press;
    if (this.interrupt && ctrl && name === "c") {
      this.typedAhead.length = 0;
      this.interrupt();
      return;
    }
    this.typedAhead.push(press);
    this.feed();
  }

  private feed(): void {
    while (this.waiting && this.typedAhead.length > 0) {
      const [text, key] = this.typedAhead.shift() as Press;
      if (key.name === "paste-start" || key.name === "paste-end") this.pasting = key.name === "paste-start";
      else this.editor.write(text, key);
    }
  }

  private deliver(line: Line | "dropped" | undefined): void {
    const { waiting } = this;
    this.waiting = undefined;
    waiting?.(line);
  }

  private drop(): void {
    const wasEmpty = this.editor.line === "" && this.editor.getPrompt() === PROMPTS.first;
    for (const name of ["e", "u"]) this.editor.write(undefined, { ctrl: true, name });
    this.output.write(wasEmpty ? "\nTo leave, type :q or press Ctrl-D.\n" : "\n");
    this.pasting = false;
    this.deliver("dropped");
  }

  private suspend(): void {
    this.setRaw(false);
    // This returns once the shell has resumed us.
    process.kill(process.pid, "SIGTSTP");
    this.setRaw(true);
    this.editor.prompt(true);
  }

  next(continued: boolean): Promise<Line | "dropped" | undefined> {
    this.interrupt = undefined;
    if (this.ended) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.waiting = resolve;
      this.editor.setPrompt(continued ? PROMPTS.continued : PROMPTS.first);
      this.editor.prompt();
      this.feed();
    });
  }

  onInterrupt(listener: () => void): void {
    this.interrupt = listener;
  }

  close(): void {
    this.editor.close();
    if (process.stdin.destroyed) return;
    this.setRaw(false);
    process.stdin.destroy();
  }
}
