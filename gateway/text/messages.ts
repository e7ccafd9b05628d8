// A request's messages and tools, in the shape that chat templates read.
import { templatePart } from "../../launcher/media/in-text.ts";
import type { MediaFile } from "../../launcher/media/media.ts";
import { fill, type ToolSyntax } from "../../launcher/reply-syntax.ts";
import type { ChatMessage } from "../../launcher/text/chat-format.ts";
import type { Content, Message, Tool } from "../conversation.ts";
import type { Attachment } from "./attachments.ts";

export function templateTool({ name, description, parameters }: Tool): unknown {
  return {
    type: "function",
    function: { name, ...(description !== undefined && { description }), ...(parameters && { parameters }) },
  };
}

/** Most formats tie a result to its call only by their order, while the APIs do it by id. */
function inOrderOfCalls(messages: readonly Message[]): Message[] {
  const groups: Message[][] = [];
  for (const message of messages) {
    if (message.role !== "tool" || groups.length === 0) groups.push([]);
    groups.at(-1)?.push(message);
  }
  return groups.flatMap((group) => {
    const places = new Map(group[0]?.toolCalls?.map(({ id }, index) => [id, index]));
    const placeOf = ({ toolCallId = "" }: Message): number => places.get(toolCallId) ?? -1;
    const results = group.slice(1);
    return results.every((result) => placeOf(result) >= 0)
      ? group.slice(0, 1).concat(results.sort((a, b) => placeOf(a) - placeOf(b)))
      : group;
  });
}

/** In the order that a template meets them. */
export function filesOf(messages: readonly Message[]): MediaFile[] {
  return inOrderOfCalls(messages)
    .flatMap(({ content }) => content)
    .filter((part) => typeof part !== "string");
}

/** `attached` has an item for each of `filesOf(messages)`. */
export function templateMessages(
  messages: readonly Message[],
  syntax: ToolSyntax | undefined,
  attached: readonly Attachment[],
): ChatMessage[] {
  const parts = attached.map(templatePart);
  const shown = (content: Content): ChatMessage["content"] =>
    typeof content === "string"
      ? content
      : content.flatMap((part) => (typeof part === "string" ? { type: "text", text: part } : parts.splice(0, 1)));
  const ids = new Map<string, string>();
  let count = 0;
  return inOrderOfCalls(messages).map(({ role, content, reasoning, toolCalls = [], toolCallId }) => {
    const calls = toolCalls.map(({ id, name, arguments: given }) => {
      if (syntax?.id) ids.set(id, fill(syntax.id, { name, index: String(count++) }));
      return { id: ids.get(id) ?? id, type: "function" as const, function: { name, arguments: given } };
    });
    return {
      role,
      content: shown(content),
      ...(reasoning && { reasoning_content: reasoning }),
      ...(calls.length > 0 && { tool_calls: calls }),
      ...(toolCallId !== undefined && { tool_call_id: ids.get(toolCallId) ?? toolCallId }),
    };
  });
}
