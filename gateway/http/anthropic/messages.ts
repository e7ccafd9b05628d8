// POST /v1/messages and /v1/messages/count_tokens
import type { Ending, Part, Reply, ToolCall } from "../../conversation.ts";
import { type Exchange, type Gateway, newId } from "../context.ts";
import { anthropicError } from "../errors.ts";
import { readFields } from "../fields.ts";
import { checkModel, textRequest } from "../requests.ts";
import { type EventWriter, sendEvents, sendWhole } from "../respond.ts";
import { callChecker } from "../strict-calls.ts";
import { COUNT_FORM, conversationOf, MESSAGE_FORM } from "./request.ts";

const STOP_REASONS = { stop: "end_turn", length: "max_tokens", toolCalls: "tool_use" } as const;

/** One reply, and how its client wants it told. */
interface Telling {
  readonly model: string;
  readonly reply: Reply;
  readonly showsThinking: boolean;
  /** Only for a request with `cache_control` does this API count reused tokens apart from `input_tokens`. */
  readonly countsCache: boolean;
}

function hasCacheControl(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Boolean((value as { cache_control?: unknown }).cache_control) || Object.values(value).some(hasCacheControl);
}

function usageOf({ reply, countsCache }: Telling, ending?: Ending): object {
  const cached = countsCache ? (ending?.reused ?? 0) : 0;
  return {
    input_tokens: reply.prompt.length - cached,
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: cached,
    output_tokens: ending?.completionTokens ?? 0,
    output_tokens_details: { thinking_tokens: ending?.reasoningTokens ?? 0 },
  };
}

function stopOf(ending?: Ending): object {
  if (ending?.reason === "stop" && ending.stopString !== undefined)
    return { stop_reason: "stop_sequence", stop_sequence: ending.stopString };
  return { stop_reason: ending ? STOP_REASONS[ending.reason] : null, stop_sequence: null };
}

function messageWith(telling: Telling, content: readonly object[], ending?: Ending): object {
  const head = { id: newId("msg_"), type: "message", role: "assistant", model: telling.model };
  return { ...head, content, ...stopOf(ending), usage: usageOf(telling, ending) };
}

function textBlock(type: "text" | "reasoning", text: string): object {
  return type === "text" ? { type, text } : { type: "thinking", thinking: text, signature: "" };
}

function callBlock({ id, name }: ToolCall, input: object): object {
  return { type: "tool_use", id, name, input };
}

function blocksOf({ showsThinking }: Telling, parts: readonly Part[]): object[] {
  const blocks: object[] = [];
  let run = "";
  for (const [at, part] of parts.entries()) {
    if (part.type === "toolCall") blocks.push(callBlock(part.call, part.call.arguments));
    if (part.type === "toolCall" || part.type === "logprobs") continue;
    if (part.type === "text" || showsThinking) run += part.text;
    if (parts[at + 1]?.type === part.type) continue;
    blocks.push(textBlock(part.type, run));
    run = "";
  }
  return blocks;
}

function event(data: { readonly type: string; readonly [key: string]: unknown }): string {
  return `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;
}

function events(telling: Telling): EventWriter {
  let index = -1;
  let open: Part["type"] | undefined;
  const delta = (delta: object): string => event({ type: "content_block_delta", index, delta });
  function closeBlock(): string {
    const wasOpen = open !== undefined;
    open = undefined;
    return wasOpen ? event({ type: "content_block_stop", index }) : "";
  }
  function openBlock(type: Part["type"], content_block: object): string {
    const closing = closeBlock();
    open = type;
    return closing + event({ type: "content_block_start", index: ++index, content_block });
  }
  return {
    opening: event({ type: "message_start", message: messageWith(telling, []) }),
    keepAlive: event({ type: "ping" }),
    part(part) {
      if (part.type === "logprobs") return "";
      if (part.type === "toolCall") {
        const input = { type: "input_json_delta", partial_json: JSON.stringify(part.call.arguments) };
        return openBlock(part.type, callBlock(part.call, {})) + delta(input) + closeBlock();
      }
      const opening = open === part.type ? "" : openBlock(part.type, textBlock(part.type, ""));
      if (part.type === "text") return opening + delta({ type: "text_delta", text: part.text });
      return telling.showsThinking ? opening + delta({ type: "thinking_delta", thinking: part.text }) : opening;
    },
    end: (ending) =>
      closeBlock() +
      event({ type: "message_delta", delta: stopOf(ending), usage: usageOf(telling, ending) }) +
      event({ type: "message_stop" }),
    fail: (error) => event(anthropicError(error)),
  };
}

export async function createMessage(c: Exchange, gateway: Gateway): Promise<Response> {
  const fields = readFields(c, MESSAGE_FORM);
  const format = fields.output_config?.format ?? fields.output_format;
  const checkCall = callChecker(fields.tools);
  const reply = await gateway.conversations.chat({
    ...textRequest(c, gateway, fields, fields.max_tokens),
    ...conversationOf(c, gateway, fields),
    stopStrings: fields.stop_sequences,
    thinkingBudget: fields.thinking?.budget_tokens ?? undefined,
    format: format && { type: "schema", schema: format.schema },
  });
  const answer = { reply, checkCall, oneCall: fields.tool_choice?.disable_parallel_tool_use === true };
  const showsThinking = fields.thinking?.display !== "omitted";
  const telling = { model: gateway.modelId, reply, showsThinking, countsCache: hasCacheControl(c.var.body) };
  return fields.stream
    ? sendEvents(c, gateway, answer, events(telling))
    : sendWhole(c, gateway, answer, (parts, ending) => messageWith(telling, blocksOf(telling, parts), ending));
}

export async function countTokens(c: Exchange, gateway: Gateway): Promise<Response> {
  const fields = readFields(c, COUNT_FORM);
  checkModel(gateway, fields.model);
  const conversation = conversationOf(c, gateway, fields);
  return c.json({ input_tokens: await gateway.conversations.countTokens(conversation, c.req.raw.signal) });
}
