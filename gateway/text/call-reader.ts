// Reads tool calls by following a family's patterns.
import { isRecord } from "../../launcher/files.ts";
import { LIMITS } from "../../launcher/limits.ts";
import { fill, stepsOf, type ToolSyntax } from "../../launcher/reply-syntax.ts";
import type { Tool, ToolCall } from "../conversation.ts";
import type { Scanner, Waiting } from "./scanner.ts";
import { parseJson, typedArguments, type Written } from "./typed-values.ts";

export type Call = Omit<ToolCall, "id">;
type Entry = readonly [key: string, value: Written];

class Malformed extends Error {}

/** The runs of a pattern's text that must be there as they are. White space between them is free. */
function runsOf(literal: string): string[] {
  return literal.split(/\s*\n\s*|(?<=>)(?=<)/).filter((run) => run.trim() !== "");
}

function firstRun(pattern: string): string {
  return runsOf(stepsOf(pattern)[0] ?? "")[0] ?? "";
}

/** The marker that begins a reply's calls. */
export function openerOf({ section, call }: ToolSyntax): string {
  return firstRun(section ?? call);
}

/** The same syntax, begun by another marker. */
export function openedBy(marker: string, syntax: ToolSyntax): ToolSyntax {
  const outer = syntax.section === undefined ? "call" : "section";
  return { ...syntax, [outer]: syntax[outer]?.replace(openerOf(syntax), () => marker) };
}

export class CallReader {
  constructor(
    private readonly scanner: Scanner,
    private readonly syntax: ToolSyntax,
    private readonly tools: readonly Tool[],
    private readonly onCall: (call: Call) => void,
  ) {}

  /** Reads a section or a call from its opener on. Answers the text of what was unfinished, malformed or no tool's. */
  *read(): Waiting<string> {
    const { scanner, syntax } = this;
    scanner.record = "";
    try {
      if (syntax.section === undefined) yield* this.call();
      else {
        const [open = "", , close = ""] = stepsOf(syntax.section);
        yield* this.expect(open);
        do yield* this.call();
        while (!(yield* this.reaches(close)));
        yield* this.expect(close);
      }
      return "";
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      return scanner.record;
    } finally {
      scanner.record = undefined;
    }
  }

  private *call(): Waiting {
    const steps = stepsOf(this.syntax.call);
    const calls: Call[] = [];
    let tool: Tool | undefined;
    yield* this.expect(steps[0] ?? "");
    for (let at = 1; at < steps.length; at += 2) {
      const [field, next = ""] = [steps[at], steps[at + 1]];
      if (field === "name") {
        const ends = next.trim() === "" ? [this.syntax.argument ?? "", steps[at + 3] ?? ""] : [next];
        tool = this.tool(yield* this.word(ends));
      } else if (field === "index") yield* this.word([next]);
      else if (field === "object") calls.push(this.fromObject(yield* this.json()));
      else if (field === "list") for (const object of [yield* this.json()].flat()) calls.push(this.fromObject(object));
      else if (tool) {
        const given =
          field === "json"
            ? yield* this.json()
            : typedArguments(yield* this.entries(next, 0), tool.parameters, this.syntax.item);
        calls.push(this.checked(tool.name, given));
      }
      yield* this.expect(next);
    }
    if (calls.length === 0) throw new Malformed();
    this.scanner.record = "";
    for (const call of calls) this.onCall(call);
  }

  private *entries(close: string, depth: number): Waiting<Entry[]> {
    if (depth > LIMITS.jsonDepth) throw new Malformed();
    const entries: Entry[] = [];
    while (!(yield* this.reaches(close))) entries.push(yield* this.entry(depth));
    return entries;
  }

  private *entry(depth: number): Waiting<Entry> {
    const { scanner } = this;
    const { argument = "", item } = this.syntax;
    const [head = "", tail = ""] = argument.split("{value}");
    const steps = stepsOf(head);
    const fields: Record<string, string> = {};
    yield* this.expect(steps[0] ?? "");
    for (let at = 1; at < steps.length; at += 2) {
      const [field = "", next = ""] = [steps[at], steps[at + 1]];
      fields[field] = yield* this.word([next]);
      yield* this.expect(next);
    }
    const { key = "", type, isString } = fields;
    const close = fill(tail, { key });
    let value: Written;
    if (item !== undefined && !(yield* scanner.sees(close)) && (yield* scanner.sees(firstRun(argument)))) {
      value = yield* this.entries(close, depth + 1);
    } else {
      yield* scanner.accept(head.slice(head.trimEnd().length));
      const [text] = yield* scanner.textUntil([runsOf(close)[0] ?? close]);
      const padding = close.slice(0, -close.trimStart().length);
      value = padding !== "" && text.endsWith(padding) ? text.slice(0, -padding.length) : text;
      if (type === "string" || isString === "true") value = { json: value };
      else if ((type ?? isString) !== undefined && parseJson(value) !== undefined) value = { json: parseJson(value) };
    }
    yield* this.expect(close);
    return [key, value];
  }

  private *expect(literal: string): Waiting {
    for (const run of runsOf(literal)) {
      if (!(yield* this.scanner.sees(run))) yield* this.scanner.skip();
      if (!(yield* this.scanner.accept(run))) throw new Malformed();
    }
  }

  private *reaches(literal: string): Waiting<boolean> {
    yield* this.scanner.skip();
    return yield* this.scanner.sees(runsOf(literal)[0] ?? literal);
  }

  /** A field on one line, up to one of the patterns that may follow it. */
  private *word(ends: readonly string[]): Waiting<string> {
    const [text] = yield* this.scanner.textUntil([...ends.map(firstRun), "\n"]);
    return this.syntax.escaped ? text.replaceAll("&quot;", '"').replaceAll("&amp;", "&") : text.trim();
  }

  private *json(): Waiting<unknown> {
    yield* this.scanner.skip();
    return parseJson((yield* this.scanner.json()) ?? "");
  }

  private fromObject(object: unknown): Call {
    if (!isRecord(object)) throw new Malformed();
    const given = object[this.syntax.argumentsKey ?? "arguments"] ?? object.parameters ?? {};
    return this.checked(this.tool(object.name).name, typeof given === "string" ? parseJson(given) : given);
  }

  private checked(name: string, given: unknown): Call {
    if (!isRecord(given)) throw new Malformed();
    return { name, arguments: given };
  }

  private tool(name: unknown): Tool {
    const tool = this.tools.find((each) => each.name === name);
    if (!tool) throw new Malformed();
    return tool;
  }
}
