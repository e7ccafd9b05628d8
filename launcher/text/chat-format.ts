// A chat template, compiled, with what its family declares about replies.
import { messageOf, Refusal } from "../errors.ts";
import type { Modality } from "../media/media.ts";
import { fill, type ReplySyntax, type ThinkingSyntax, type ToolSyntax } from "../reply-syntax.ts";
import type { ChatTemplate } from "./chat-template.ts";
import { type Compiled, compile, GLOBALS, jsonText } from "./jinja.ts";
import { type Shield, secretDigits } from "./shield.ts";

export interface ChatToolCall {
  readonly id?: string | undefined;
  readonly type?: "function";
  readonly function: { readonly name: string; readonly arguments: Readonly<Record<string, unknown>> };
}

/** For an image or a sound, the template writes its tower's placeholder. */
export type ContentPart =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: Modality; readonly width?: number; readonly height?: number };

/** As transformers' templates read it. */
export interface ChatMessage {
  readonly role: string;
  /** A list only where there is more than text. */
  readonly content: string | readonly ContentPart[];
  readonly reasoning_content?: string | undefined;
  readonly tool_calls?: readonly ChatToolCall[] | undefined;
  readonly tool_call_id?: string | undefined;
}

export interface ChatOptions {
  /** Left out, the template's own default holds. */
  readonly thinking?: boolean | undefined;
  readonly effort?: string | undefined;
  readonly tools?: readonly unknown[] | undefined;
  /** More variables for the template. */
  readonly values?: Readonly<Record<string, unknown>> | undefined;
  /** Where the prompt ends: by default with the reply's opening, or else without it, or within the last message. */
  readonly ends?: "opening" | "messages" | "content" | undefined;
}

/** Part of a prompt, encoded on its own. A plain one is only text; the others have a shield's marks in the caller's text. */
export interface Piece {
  readonly text: string;
  readonly plain: boolean;
}

const USUAL_SWITCH = { variable: "enable_thinking", on: true, off: false };

export class ChatFormat {
  readonly origin: string;
  /** The variable that switches thinking, if the template reads one. */
  readonly switch: ThinkingSyntax["switch"];
  /** What both the family and the template have. */
  readonly thinks: boolean;
  readonly hasEffort: boolean;
  readonly tools: ToolSyntax | undefined;
  private readonly compiled: Compiled;
  private readonly boundary = secretDigits();
  private readonly cut = secretDigits();

  constructor(
    { source, origin }: ChatTemplate,
    readonly replies: ReplySyntax,
    private readonly specialTokens: Readonly<Record<string, string>>,
    private readonly shield: Shield,
  ) {
    this.origin = origin;
    this.compiled = this.refusing(() => compile(source));
    const { thinking, tools } = replies;
    this.switch = [thinking?.switch, USUAL_SWITCH].find((each) => each && this.compiled.reads(each.variable));
    this.thinks = thinking !== undefined && (this.switch !== undefined || source.includes(thinking.open.trim()));
    this.hasEffort = thinking?.effort !== undefined && this.compiled.reads(thinking.effort.variable);
    this.tools = this.compiled.reads("tools") ? tools?.find(({ when = "" }) => source.includes(when)) : undefined;
  }

  /** As transformers' `apply_chat_template`. That is one piece, unless the template is ours and calls `plain_text(text)`. */
  render(messages: readonly ChatMessage[], options: ChatOptions): Piece[] {
    const { ends = "opening" } = options;
    const text = this.refusing(() => {
      const own = {
        ...this.specialTokens,
        messages: messages.map((message, index) =>
          this.protectMessage(message, ends === "content" && index === messages.length - 1),
        ),
        tools: this.protect(options.tools ?? null),
        add_generation_prompt: ends === "opening",
        plain_text: (plain: string): string => this.boundary + plain + this.boundary,
        refuse: (cause: string): never => {
          throw new Refusal(`${this.origin} ${this.shield.unmark(cause)}`);
        },
      };
      return this.compiled.render({ documents: null, ...this.variables(options, own), ...own }, this.shield);
    });
    return (ends === "content" ? this.untilCut(text) : text)
      .split(this.boundary)
      .map((piece, index) =>
        index % 2 === 1 ? { text: this.shield.unmark(piece), plain: true } : { text: piece, plain: false },
      )
      .filter((piece) => piece.text !== "");
  }

  /** A caller's text or data, for use within a piece that is not plain. */
  protect<T>(value: T): T {
    return this.shield.protect(value, this.compiled.words);
  }

  private protectMessage({ role, content, ...rest }: ChatMessage, cut: boolean): ChatMessage {
    // Templates build control tokens from roles, which no caller chooses freely.
    const fields = this.protect(rest);
    if (typeof content !== "string") {
      const parts = content.map((part) => (part.type === "text" ? { ...part, text: this.protect(part.text) } : part));
      return { role, content: parts, ...fields };
    }
    const calls =
      fields.tool_calls?.length && !this.compiled.words.has("tool_calls") ? this.written(fields.tool_calls) : "";
    return { role, content: this.protect(content) + calls + (cut ? `${this.cut} ` : ""), ...fields };
  }

  /** Some templates declare tools, but expect a reply's calls in its content. */
  private written(calls: readonly ChatToolCall[]): string {
    const syntax = this.tools;
    if (!syntax || syntax.call.includes("{name}"))
      throw new Refusal(`${this.origin} never reads tool_calls, so earlier calls cannot be shown. Leave them out.`);
    const objects = calls.map(({ function: call }) => ({
      name: call.name,
      [syntax.argumentsKey ?? "arguments"]: call.arguments,
    }));
    const bodies = syntax.call.includes("{list}") ? [jsonText(objects)] : objects.map(jsonText);
    const all = bodies.map((body) => fill(syntax.call, { object: body, list: body })).join("\n");
    return fill(syntax.section ?? "{calls}", { calls: all });
  }

  /** A template that trims the space after the cut would have trimmed the content's own. */
  private untilCut(text: string): string {
    const at = text.lastIndexOf(this.cut);
    if (at < 0) throw new Refusal(`${this.origin} leaves the last message out, so it cannot be continued.`);
    return text[at + this.cut.length] === " " ? text.slice(0, at) : text.slice(0, at).trimEnd();
  }

  private variables({ thinking, effort, values = {} }: ChatOptions, own: object): Record<string, unknown> {
    const asked = new Map<string, unknown>();
    if (thinking !== undefined) {
      if (!this.switch) {
        const { variable } = this.replies.thinking?.switch ?? USUAL_SWITCH;
        throw new Refusal(
          `${this.origin} never reads ${variable}, so thinking cannot be switched on or off. Leave that option out.`,
        );
      }
      asked.set(this.switch.variable, thinking ? this.switch.on : this.switch.off);
    }
    if (effort !== undefined) asked.set(...this.effortVariable(effort));
    for (const [name, value] of Object.entries(values)) {
      if (Object.hasOwn(own, name) || Object.hasOwn(GLOBALS, name) || name === "namespace")
        throw new Refusal(`The template variable ${name} is set by coli. Leave it out.`);
      if (!this.compiled.reads(name)) throw new Refusal(`${this.origin} never reads ${name}. Leave that variable out.`);
      if (asked.has(name) && asked.get(name) !== value)
        throw new Refusal(`The template variable ${name} contradicts the request's thinking or effort. Leave one out.`);
      asked.set(name, this.protect(value));
    }
    return Object.fromEntries(asked);
  }

  private effortVariable(level: string): [string, unknown] {
    const effort = this.replies.thinking?.effort;
    if (!effort) throw new Refusal("This model's family has no levels of reasoning effort. Leave the effort out.");
    const { variable, levels } = effort;
    if (!this.compiled.reads(variable))
      throw new Refusal(`${this.origin} never reads ${variable}, so a reasoning effort cannot be set. Leave it out.`);
    if (!Object.hasOwn(levels, level))
      throw new Refusal(
        `This model has no reasoning effort ${JSON.stringify(level)}. Choose from: ${Object.keys(levels).join(", ")}.`,
      );
    return [variable, levels[level]];
  }

  private refusing<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      const cause = this.shield.unmark(messageOf(error));
      throw new Refusal(
        `${this.origin} could not be rendered (${cause}). Change the messages, repair it, or send a raw prompt.`,
      );
    }
  }
}
