// POST /v1/chat/completions
import type { Ending, Part, Reply, ToolCall } from "../../conversation.ts";
import type { Exchange, Gateway } from "../context.ts";
import { readFields } from "../fields.ts";
import { type EventWriter, sendEvents, sendWhole, textOf } from "../respond.ts";
import { callChecker } from "../strict-calls.ts";
import { CHAT_FORM, type ChatFields, chatRequest } from "./chat-request.ts";
import { chatLogprobs, type Scored } from "./logprobs.ts";
import { Chunks, errorEvent, FINISH_REASONS, heading, usageOf } from "./shared.ts";

function spellCall({ id, name, arguments: given }: ToolCall): object {
  return { id, type: "function", function: { name, arguments: JSON.stringify(given) } };
}

function whole(gateway: Gateway, fields: ChatFields, reply: Reply, parts: readonly Part[], ending: Ending): object {
  const calls = parts.flatMap((part) => (part.type === "toolCall" ? spellCall(part.call) : []));
  const message = {
    role: "assistant",
    content: textOf(parts, "text") || (calls.length > 0 ? null : ""),
    reasoning_content: textOf(parts, "reasoning") || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    refusal: null,
  };
  const scored = parts.filter((part) => part.type === "logprobs");
  const logprobs = fields.logprobs ? chatLogprobs(gateway.conversations, scored) : null;
  return {
    ...heading(gateway, "chatcmpl-", "chat.completion"),
    choices: [{ index: 0, message, logprobs, finish_reason: FINISH_REASONS[ending.reason] }],
    usage: usageOf(reply, ending),
  };
}

function events(gateway: Gateway, fields: ChatFields, reply: Reply): EventWriter {
  const chunks = new Chunks(heading(gateway, "chatcmpl-", "chat.completion.chunk"), fields);
  /** They travel with the next delta. */
  const scored: Scored[] = [];
  let calls = 0;
  function chunk(delta: object, finish_reason: string | null = null): string {
    const logprobs = scored.length > 0 ? chatLogprobs(gateway.conversations, scored.splice(0)) : null;
    return chunks.choice({ index: 0, delta, logprobs, finish_reason });
  }
  return {
    opening: chunk({ role: "assistant", content: "" }),
    keepAlive: chunk({ reasoning_content: "" }),
    part(part) {
      switch (part.type) {
        case "text":
          return chunk({ content: part.text });
        case "reasoning":
          return chunk({ reasoning_content: part.text });
        case "toolCall":
          return chunk({ tool_calls: [{ index: calls++, ...spellCall(part.call) }] });
        case "logprobs":
          scored.push(part);
          return "";
      }
    },
    end: (ending) => chunk({}, FINISH_REASONS[ending.reason]) + chunks.done(usageOf(reply, ending)),
    fail: errorEvent,
  };
}

export async function chatCompletion(c: Exchange, gateway: Gateway): Promise<Response> {
  const fields = readFields(c, CHAT_FORM);
  const checkCall = callChecker(fields.tools, fields.strict_tool_calls);
  const reply = await gateway.conversations.chat(chatRequest(c, gateway, fields));
  const answer = { reply, checkCall, oneCall: fields.parallel_tool_calls === false };
  return fields.stream
    ? sendEvents(c, gateway, answer, events(gateway, fields, reply))
    : sendWhole(c, gateway, answer, (parts, ending) => whole(gateway, fields, reply, parts, ending));
}
