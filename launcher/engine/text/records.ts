// For some families, Colibrì's gateway sends a conversation as records, and leaves its format to the engine.
import { Refusal } from "../../errors.ts";
import { isRecord } from "../../files.ts";
import { type ReplySyntax, stepsOf } from "../../reply-syntax.ts";
import type { ChatMessage, ChatOptions, ChatToolCall } from "../../text/chat-format.ts";
import { countIn } from "./codec.ts";

class Records {
  private at = 0;

  constructor(private readonly bytes: Buffer) {}

  fail(cause: string): never {
    throw new Refusal(`The chat records ${cause}, near byte ${this.at}.`);
  }

  header(): string[] {
    const end = this.bytes.indexOf("\n", this.at);
    if (end < 0) this.fail("end too soon");
    const fields = this.bytes.toString("utf8", this.at, end).split(" ");
    this.at = end + 1;
    return fields;
  }

  count(field: string | undefined): number {
    return countIn(field) ?? this.fail("have a bad number");
  }

  body(length: string | undefined): string {
    const [start, end] = [this.at, this.at + this.count(length)];
    if (end > this.bytes.length) this.fail("end too soon");
    this.at = end;
    return this.bytes.toString("utf8", start, end);
  }

  json(text: string): unknown {
    try {
      return JSON.parse(text);
    } catch {
      return this.fail("have bad JSON");
    }
  }

  private argument(): [string, unknown] {
    const [kind, ...lengths] = this.header();
    if (kind !== "V") this.fail("lack an argument");
    const [key, type, value] = [this.body(lengths[0]), this.body(lengths[1]), this.body(lengths[2])];
    return [key, type === "string" ? value : this.json(value)];
  }

  /** Its id is its name, which is all that a result says of it. */
  private call(): ChatToolCall {
    const [kind, nameLength, size] = this.header();
    if (kind !== "F" && kind !== "J") this.fail("lack a call");
    const name = this.body(nameLength);
    const values =
      kind === "F" ? Object.fromEntries(this.several(size, () => this.argument())) : this.json(this.body(size));
    if (!isRecord(values)) this.fail("have arguments that are no JSON object");
    return { id: name, type: "function", function: { name, arguments: values } };
  }

  private several<Item>(count: string | undefined, read: () => Item): Item[] {
    const items: Item[] = [];
    for (let left = this.count(count); left > 0; left--) items.push(read());
    return items;
  }

  message([kind, a, b, c, d]: readonly string[]): ChatMessage & { readonly type?: string } {
    switch (kind) {
      case "M":
        return { role: a === "developer" ? "system" : String(a), content: this.body(b) };
      case "A":
        return { role: "assistant", reasoning_content: this.body(a), content: this.body(b) };
      case "Y":
        return { role: "system", type: this.body(a), content: this.body(b) };
      case "O":
        return { role: "tool", tool_call_id: this.body(b), content: this.body(c) };
      case "B":
        return {
          role: "assistant",
          reasoning_content: this.body(b),
          content: this.body(c),
          tool_calls: this.several(d, () => this.call()),
        };
      default:
        return this.fail("have one of no known kind");
    }
  }
}

/** `bytes` start with the line that names the format. */
export function conversationIn(bytes: Buffer): { messages: ChatMessage[] } & Pick<ChatOptions, "thinking" | "tools"> {
  const records = new Records(bytes);
  const messages: ChatMessage[] = [];
  let tools: unknown[] | undefined;
  records.header();
  for (;;) {
    const header = records.header();
    if (header[0] === "G") return { messages, tools, thinking: records.count(header[1]) > 0 };
    const message = records.message(header);
    // The template writes the declaration, and knows its place.
    const schemas = message.type === "tool-declare" && /```json\n(.*)\n```/s.exec(String(message.content))?.[1];
    if (schemas) tools = [records.json(schemas)].flat();
    else messages.push(message);
  }
}

type Channel = "DATA" | "TOOL";

/**
 * The reply to records has none of the family's markers but those of tool calls, which have a channel of their own, and
 * its thinking ends with `</think>`. A marker starts with a control token, so text that spells one stays text.
 */
export class RecordReply {
  /** Here, each character of a string is one byte. */
  private readonly markers = new Map<string, () => void>();
  private held = "";
  private channel: Channel = "DATA";

  constructor(
    { thinking, answer, end, tools }: ReplySyntax,
    private readonly send: (channel: Channel, bytes: Buffer) => void,
  ) {
    const on = (marker: string | undefined, act: (marker: string) => void): void => {
      const bytes = Buffer.from(marker ?? "").toString("latin1");
      if (bytes) this.markers.set(bytes, () => act(bytes));
    };
    for (const marker of [thinking?.open, answer?.open, answer?.close, end]) on(marker, () => {});
    on(thinking?.close, () => this.write("</think>"));
    const [open, , close] = stepsOf(tools?.[0]?.section ?? "");
    on(open, (marker) => {
      this.channel = "TOOL";
      this.write(marker);
    });
    on(close, (marker) => {
      this.write(marker);
      this.channel = "DATA";
    });
  }

  push(bytes: Uint8Array, isControl: boolean): void {
    const text = Buffer.from(bytes).toString("latin1");
    if (this.held && !this.begins(this.held + text)) this.end();
    if (!this.held && !(isControl && this.begins(text))) {
      this.write(text);
      return;
    }
    this.held += text;
    const act = this.markers.get(this.held);
    if (act) this.held = "";
    act?.();
  }

  end(): void {
    this.write(this.held);
    this.held = "";
  }

  private begins(text: string): boolean {
    return [...this.markers.keys()].some((marker) => marker.startsWith(text));
  }

  private write(text: string): void {
    if (text) this.send(this.channel, Buffer.from(text, "latin1"));
  }
}
