// Answers go to stdout; thinking, speeds and remarks go to stderr.
import type { PartKind, Summary } from "./partner.ts";

const ESCAPE = "\x1b";

/** A control character could move the cursor, retitle the window or fill the clipboard, so it is shown as a symbol. */
export function harmless(text: string): string {
  return text.replaceAll("\r", "").replace(/[^\P{Cc}\n\t]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\uFFFD";
  });
}

function aside(text: string): void {
  const dims = process.stderr.isTTY && process.stderr.hasColors();
  process.stderr.write(dims ? `${ESCAPE}[2m${harmless(text)}${ESCAPE}[22m` : harmless(text));
}

export function remark(line: string): void {
  aside(`${line}\n`);
}

/** One answer, as it arrives. */
export class AnswerView {
  private kind: PartKind | undefined;

  show(kind: PartKind, text: string): void {
    if (!text) return;
    if (kind !== this.kind) {
      this.end();
      if (kind === "reasoning") remark("Thinking:");
    }
    this.kind = kind;
    if (kind === "reasoning") aside(text);
    else process.stdout.write(harmless(text));
  }

  end(): void {
    if (this.kind === "reasoning") aside("\n\n");
    if (this.kind === "text") process.stdout.write("\n");
    this.kind = undefined;
  }
}

export function speedLine(summary: Summary, seconds: number, compact: boolean): string {
  const { newTokens, tokensPerSecond, promptTokens, reused, remarks } = summary;
  const speed = `${newTokens} tokens at ${tokensPerSecond.toFixed(1)}/s`;
  const prompt = `${promptTokens} prompt tokens, ${reused} of them reused`;
  return `[${compact ? speed : [speed, `${seconds.toFixed(1)} s in all`, prompt, ...remarks].join("; ")}]`;
}
