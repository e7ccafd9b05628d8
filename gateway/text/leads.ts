// The text that takes a reply from where its prompt ends to an answer or a call.

import { type ReplySyntax, stepsOf, type ToolSyntax } from "../../launcher/reply-syntax.ts";
import type { Piece } from "../../launcher/text/chat-format.ts";
import type { Start } from "./reply-parser.ts";

/** More than any marker with its line breaks. */
const TAIL_LENGTH = 256;

export interface Place {
  readonly start: Start;
  /** What comes next if the reply, after any thinking, is an answer. */
  readonly toAnswer: string;
  /** And if it is a call, up to that call's own text. */
  readonly toCall: string;
}

export function placeAfter(prompt: readonly Piece[], { thinking, answer, header }: ReplySyntax): Place {
  const tail = prompt
    .map(({ text }) => text)
    .join("")
    .slice(-TAIL_LENGTH)
    .trimEnd();
  const endsIn = (marker: string | undefined): boolean => marker !== undefined && tail.endsWith(marker.trim());
  const { open = "", close = "" } = answer ?? {};
  const from = (start: Start, lead: string): Place => ({
    start,
    toAnswer: lead + open,
    toCall: lead + (header === undefined ? open + close : ""),
  });
  if (thinking && endsIn(thinking.open))
    return from("thinking", thinking.close.slice(thinking.close.trimEnd().length) + (header ?? ""));
  if (endsIn(answer?.open)) return { start: "answer", toAnswer: "", toCall: close + (header ?? "") };
  if (endsIn(header)) return from("header", "");
  return from(endsIn(thinking?.close) ? "answer" : "undecided", header ?? "");
}

/** How a call of this tool can begin: as far as it is certain, and past the name, so that the name cannot grow. */
export function callOpenings(syntax: ToolSyntax, name: string, named: boolean): string[] {
  const lead = (named ? name : "") + (stepsOf(syntax.section ?? "")[0] ?? "");
  const [open = "", field, next = "", , close = ""] = stepsOf(syntax.call);
  if (field !== "name") {
    const object = `{"name":${syntax.compact ? "" : " "}${JSON.stringify(name)},`;
    // Without spaces, the name's closing quote is one token with what follows it.
    return [
      lead +
        open +
        (field === "list" ? "[" : "") +
        object +
        (syntax.compact ? `"${syntax.argumentsKey ?? "arguments"}` : ""),
    ];
  }
  const spelt = syntax.escaped ? name.replaceAll("&", "&amp;").replaceAll('"', "&quot;") : name;
  const ends = next === "" ? [stepsOf(syntax.argument ?? "")[0] ?? "", close] : [next];
  return ends.map((end) => lead + open + spelt + end);
}
