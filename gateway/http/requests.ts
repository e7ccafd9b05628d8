// From a request's fields and the server's defaults to what Conversations takes.
import type { z } from "zod";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import type { ChatRequest, TextRequest, Tool } from "../conversation.ts";
import type { Exchange, Gateway } from "./context.ts";
import { ApiError, invalid, quoted } from "./errors.ts";
import { type commonFields, noteIgnored } from "./fields.ts";

export const DEFAULT_SAMPLING = { temperature: 0.7, topP: 0.9 } as const;
/** The engine takes no top_p of 0, and this keeps one token too. */
const LEAST_TOP_P = 1e-9;

export function checkModel({ modelId }: Pick<Gateway, "modelId">, model: string): void {
  if (model === modelId) return;
  const message = `The model ${quoted(model)} is not served here. Ask for ${JSON.stringify(modelId)}.`;
  throw new ApiError(404, "model_not_found", message, "model");
}

export function tokenCeiling({ options, service }: Gateway): number {
  return Math.min(options.maxTokens ?? Infinity, service.plan.context);
}

export function textRequest(
  c: Exchange,
  gateway: Gateway,
  fields: z.output<typeof commonFields>,
  maxTokens = Infinity,
): TextRequest {
  const { options, service } = gateway;
  checkModel(gateway, fields.model);
  const slots = service.status().scheduler.capacity;
  if ((fields.cache_slot ?? 0) >= slots) throw invalid("cache_slot", `must be from 0 to ${slots - 1}.`);
  const topK = fields.top_k ?? options.topK ?? 0;
  return {
    maxTokens: Math.min(maxTokens, tokenCeiling(gateway)),
    sampling: {
      temperature: fields.temperature ?? options.temp ?? DEFAULT_SAMPLING.temperature,
      topP: Math.max(fields.top_p ?? options.topP ?? DEFAULT_SAMPLING.topP, LEAST_TOP_P),
      topK: topK > 0 && topK < service.checkpoint.sizes.logits ? topK : undefined,
      seed: fields.seed ?? options.seed,
      presencePenalty: fields.presence_penalty,
      frequencyPenalty: fields.frequency_penalty,
      repetitionPenalty: fields.repetition_penalty,
    },
    ignoreEos: fields.ignore_eos,
    slot: fields.cache_slot,
    signal: c.req.raw.signal,
  };
}

/** Asking a model that never thinks not to is asking for nothing. */
export function thinkingOf(
  { conversations, options }: Pick<Gateway, "conversations" | "options">,
  asked: boolean | undefined,
): boolean | undefined {
  const thinking = asked ?? options.think;
  return conversations.can.thinking ? thinking : thinking || undefined;
}

/** A default that every request would be refused for is refused at the start. */
export async function checkThinkingDefaults(gateway: Pick<Gateway, "conversations" | "options">): Promise<void> {
  const { effort } = gateway.options;
  const thinking = thinkingOf(gateway, undefined);
  if (thinking === undefined && !effort) return;
  try {
    await gateway.conversations.countTokens({ messages: [{ role: "user", content: "Hello" }], thinking, effort });
  } catch (error) {
    const flag = effort ? `--effort ${effort}` : thinking ? "--think (COLI_THINK)" : "--no-think";
    throw new Refusal(`${flag} is refused: ${messageOf(error)}`);
  }
}

/** To a model with one way of thinking, every effort asks for that one. A reply without thinking has none. */
export function effortOf(
  c: Exchange,
  { conversations, options }: Gateway,
  field: string,
  effort: string | undefined,
  thinking: boolean | undefined,
): string | undefined {
  if (effort === undefined) return thinking === false ? undefined : options.effort;
  if (effort === "none" && !thinking) return undefined;
  if (thinking !== false && effort !== "none" && conversations.can.effort) return effort;
  noteIgnored(c, field);
  return undefined;
}

export function toolsOf(
  tools: readonly Tool[] = [],
  toolChoice: ChatRequest["toolChoice"],
): Pick<ChatRequest, "tools" | "toolChoice"> {
  const names = tools.map(({ name }) => name);
  const repeated = names.find((name, at) => names.indexOf(name) !== at);
  if (repeated) throw invalid("tools", `two are named ${quoted(repeated)}. Give each its own name.`);
  if (typeof toolChoice === "object" && !names.includes(toolChoice.name))
    throw invalid("tool_choice", `${quoted(toolChoice.name)} is not one of the tools.`);
  if (tools.length > 0)
    return { tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })), toolChoice };
  if (toolChoice === "required") throw invalid("tool_choice", "asks for a call, but there are no tools.");
  return {};
}

/** A conversation that ends in the assistant's text asks for the rest of it. */
export function endsMidReply(messages: ChatRequest["messages"]): boolean {
  const last = messages.at(-1);
  return last?.role === "assistant" && last.content !== "" && !last.toolCalls?.length;
}
