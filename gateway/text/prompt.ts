// Turns a chat request into a prompt and the way to read its reply, or refuses what the model cannot do.
import { Refusal } from "../../launcher/errors.ts";
import type { ChatFormat, ChatOptions, Piece } from "../../launcher/text/chat-format.ts";
import type { TextCodec } from "../../launcher/text/tokenizer.ts";
import type { ChatRequest, TextRequest, Tool } from "../conversation.ts";
import { sharedLength } from "../scheduler/prefixes.ts";
import type { Attachment } from "./attachments.ts";
import { callOpenings, placeAfter } from "./leads.ts";
import { templateMessages, templateTool } from "./messages.ts";
import { refuseOverlong } from "./overlong.ts";
import type { Reading } from "./reply-parser.ts";

type Request = Omit<ChatRequest, keyof TextRequest> & Pick<TextRequest, "format">;

export interface Prompt {
  readonly ids: readonly number[];
  /** So many of them, at the end, are the beginning of the reply. */
  readonly begun: number;
  /** So many are ahead of the reply's opening, which templates write differently once the reply is in the past. */
  stableLength(): number;
  readonly reading: Reading;
  /** The ways to go on after any thinking, if the reply is not free. The grammar follows those that are `formatted`. */
  readonly branches: readonly { readonly ids: readonly number[]; readonly formatted: boolean }[];
}

/** Those that the reply may call, and whether it must. */
function chooseTools(
  format: ChatFormat,
  { messages, tools = [], toolChoice = "auto" }: Request,
): { callable: readonly Tool[]; forced: boolean } {
  const offered = toolChoice === "none" ? [] : tools;
  if (
    !format.tools &&
    (offered.length > 0 || messages.some(({ role, toolCalls }) => role === "tool" || toolCalls?.length))
  ) {
    const cause = format.replies.tools
      ? `${format.origin} never reads tools`
      : "This model's family has no syntax for tools";
    throw new Refusal(`${cause}. Leave out tools, tool calls and their results.`);
  }
  const names = new Set<string>();
  for (const { name } of tools) {
    if (!/^\S+$/.test(name))
      throw new Refusal(`The tool name ${JSON.stringify(name)} is empty or has white space. Rename it.`);
    if (names.has(name)) throw new Refusal(`Two tools are named ${name}. Rename one.`);
    names.add(name);
  }
  if (toolChoice === "auto" || toolChoice === "none") return { callable: offered, forced: false };
  const callable = toolChoice === "required" ? tools : tools.filter(({ name }) => name === toolChoice.name);
  if (callable.length > 0) return { callable, forced: true };
  const wanted =
    toolChoice === "required" ? "a call, but there are no tools" : `${toolChoice.name}, which is not among the tools`;
  throw new Refusal(`The tool choice asks for ${wanted}.`);
}

/** An effort asks for thinking, and `enable_thinking` among the template's values means what `thinking` does. */
function wishes({
  thinking,
  effort,
  templateValues = {},
}: Request): Pick<ChatOptions, "thinking" | "effort" | "values"> {
  const { enable_thinking: enabled, ...values } = templateValues;
  if (enabled !== undefined && typeof enabled !== "boolean")
    throw new Refusal("enable_thinking must be true or false.");
  const asked = new Set(
    [thinking, enabled, effort === undefined ? undefined : effort !== "none"].filter((wish) => wish !== undefined),
  );
  if (asked.size > 1)
    throw new Refusal(
      "The request asks for thinking and for none. Leave out one of thinking, effort and enable_thinking.",
    );
  return { thinking: [...asked][0], effort: effort === "none" ? undefined : effort, values };
}

/** The pieces of `whole` after what it shares with `part`. */
function beyond(whole: readonly Piece[], part: readonly Piece[]): Piece[] {
  const at = sharedLength(
    whole.map(({ text }) => text),
    part.map(({ text }) => text),
  );
  return whole
    .slice(at)
    .map((piece, index) =>
      index > 0 ? piece : { ...piece, text: piece.text.slice(sharedLength(piece.text, part[at]?.text ?? "")) },
    );
}

/** Each of the `attached` is still one placeholder in it. */
export function buildPrompt(
  codec: TextCodec,
  request: Request,
  context: number,
  attached: readonly Attachment[],
): Prompt {
  const format = codec.chatFormat();
  const { replies } = format;
  if (request.messages.length === 0) throw new Refusal("There are no messages. Give at least one.");
  const { callable, forced } = chooseTools(format, request);
  const { thinking, effort, values = {} } = wishes(request);
  if (thinking && !format.thinks) {
    const cause = replies.thinking ? `${format.origin} has no thinking` : "This model's family has no thinking";
    throw new Refusal(`${cause}. Leave out thinking and the reasoning effort.`);
  }
  const steered = forced || request.format !== undefined;
  const last = request.messages.at(-1);
  const continues = request.continues === true && last?.role === "assistant";
  if (continues && (steered || last.toolCalls?.length))
    throw new Refusal(
      "A message cannot be continued if it has tool calls, or with a response format or a forced tool choice.",
    );

  const messages = templateMessages(request.messages, format.tools, attached);
  let options: ChatOptions = {
    thinking: format.switch && thinking,
    effort,
    values,
    tools: callable.length > 0 ? request.tools?.map(templateTool) : undefined,
    ends: continues ? "content" : "opening",
  };
  let pieces = format.render(messages, options);
  const opensThinking = (): boolean => !continues && placeAfter(pieces, replies).start === "thinking";
  if (!format.switch && thinking !== undefined && !continues && thinking !== opensThinking())
    throw new Refusal(`${format.origin} cannot switch thinking ${thinking ? "on" : "off"}. Leave that option out.`);
  // A steered reply has no choice of whether to think. A forced call thinks only on request; an answer, also by default.
  if (
    steered &&
    thinking === undefined &&
    format.switch &&
    !(format.switch.variable in values) &&
    (forced || !opensThinking())
  ) {
    options = { ...options, thinking: false };
    pieces = format.render(messages, options);
  } else if (steered && thinking && replies.thinking && !opensThinking()) {
    pieces = [...pieces, { text: replies.thinking.open, plain: false }];
  }

  const place = placeAfter(pieces, replies);
  const start = continues ? "answer" : place.start;
  const calls = format.tools && callable.length > 0 ? { syntax: format.tools, tools: callable } : undefined;
  const openings = (spell: (name: string) => string): string[] =>
    calls && steered
      ? callable
          .flatMap(({ name }) => callOpenings(calls.syntax, spell(name), replies.header !== undefined))
          .map((text) => place.toCall + text)
      : [];
  const encode = (text: string): number[] => codec.encodePieces([{ text, plain: false }]);
  const branches = openings((name) => format.protect(name)).map((text) => ({ ids: encode(text), formatted: false }));
  const formatted = steered && !forced;
  if (formatted) branches.push({ ids: encode(place.toAnswer), formatted });

  // What all branches share need not be generated.
  const first = start === "thinking" ? [] : (branches[0]?.ids ?? []);
  const begun = branches.reduce((length, { ids }) => Math.min(length, sharedLength(first, ids)), first.length);
  const rest = branches.map((branch) => ({ ...branch, ids: branch.ids.slice(begun) }));
  refuseOverlong(pieces.map(({ text }) => text).join(""), context, encode);
  const ids = codec.encodePieces(pieces);
  return {
    ids: ids.concat(first.slice(0, begun)),
    begun,
    stableLength() {
      if (continues) return ids.length;
      const opening = beyond(pieces, format.render(messages, { ...options, ends: "messages" }));
      return Math.max(0, ids.length - codec.encodePieces(opening).length);
    },
    reading: {
      syntax: replies,
      start,
      calls,
      verbatim: formatted ? { lead: place.toAnswer, calls: openings((name) => name) } : undefined,
    },
    branches: rest.some((branch) => branch.ids.length === 0 && !branch.formatted) ? [] : rest,
  };
}
