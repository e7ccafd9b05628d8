// Joins lines into messages, from a terminal or a pipe.
import { linesOf } from "./lines.ts";

export interface Line {
  readonly text: string;
  /** Its line break was pasted, so it doesn't end the message. */
  readonly pasted?: boolean;
}

export interface LineSource {
  readonly isInteractive: boolean;
  /** Undefined at the end of the input, and "dropped" if the user gives up the message. */
  next(continued: boolean): Promise<Line | "dropped" | undefined>;
  /** Until the next line is asked for, Ctrl-C calls this. */
  onInterrupt(listener: () => void): void;
  close(): void;
}

export interface Entry {
  readonly text: string;
  /** Only a single plain line can be a command. */
  readonly isLine: boolean;
}

const FENCE = '"""';

/** A line goes on after a final backslash, and so does everything between two lines of `"""`. */
export async function readEntry(source: Pick<LineSource, "next">): Promise<Entry | undefined> {
  let lines: string[] = [];
  let fenced = false;
  for (;;) {
    const line = await source.next(fenced || lines.length > 0);
    if (!line) return lines.length > 0 ? { text: lines.join("\n"), isLine: false } : undefined;
    if (line === "dropped") {
      [lines, fenced] = [[], false];
    } else if (line.pasted) {
      lines.push(line.text);
    } else if (line.text.trim() === FENCE && (fenced || lines.length === 0)) {
      if (fenced) return { text: lines.join("\n"), isLine: false };
      fenced = true;
    } else if (fenced || line.text.endsWith("\\")) {
      lines.push(fenced ? line.text : line.text.slice(0, -1));
    } else {
      return { text: [...lines, line.text].join("\n").replace(/\n$/, ""), isLine: lines.length === 0 };
    }
  }
}

/** Ctrl-C ends the program here, as it does any filter. */
export function pipedLines(): LineSource {
  const lines = linesOf(process.stdin);
  return {
    isInteractive: false,
    async next() {
      const { value: text, done } = await lines.next();
      return done ? undefined : { text };
    },
    onInterrupt() {},
    close: () => process.stdin.destroy(),
  };
}
