import { z } from "zod";
import type { ChatRequest, Message, TextRequest } from "../../conversation.ts";
import type { Exchange, Gateway } from "../context.ts";
import { quoted } from "../errors.ts";
import {
  commonFields,
  content,
  effort,
  joined,
  jsonObject,
  list,
  only,
  type RequestForm,
  stopString,
  textOnly,
  textPart,
  toolName,
} from "../fields.ts";
import { REQUEST_LIMITS } from "../limits.ts";
import { effortOf, endsMidReply, thinkingOf, toolsOf } from "../requests.ts";

const toolResult = z.object({
  type: z.literal("tool_result"),
  tool_use_id: z.string(),
  content: textOnly.nullish(),
  is_error: z.boolean().nullish(),
});
const userBlock = z.discriminatedUnion("type", [textPart, toolResult], only("text or tool_result"));

const assistantBlock = z.discriminatedUnion(
  "type",
  [
    textPart,
    z.object({ type: z.literal("thinking"), thinking: z.string() }),
    // Only Anthropic can read it.
    z.object({ type: z.literal("redacted_thinking") }),
    z.object({ type: z.literal("tool_use"), id: z.string(), name: toolName, input: jsonObject }),
  ],
  only("text, thinking or tool_use"),
);

/** Tools' results become messages of their own, ahead of what the user says. */
function fromUser(blocks: readonly z.output<typeof userBlock>[]): Message[] {
  const results = blocks
    .filter((block) => block.type === "tool_result")
    .map(({ tool_use_id, content, is_error }): Message => {
      return { role: "tool", toolCallId: tool_use_id, content: (is_error ? "Error: " : "") + joined(content ?? []) };
    });
  const texts = blocks.filter((block) => block.type === "text");
  return results.length > 0 && texts.length === 0 ? results : [...results, { role: "user", content: joined(texts) }];
}

function fromAssistant(blocks: readonly z.output<typeof assistantBlock>[]): Message {
  const calls = blocks.filter((block) => block.type === "tool_use");
  return {
    role: "assistant",
    content: joined(blocks.filter((block) => block.type === "text")),
    reasoning: blocks.map((block) => (block.type === "thinking" ? block.thinking : "")).join("") || undefined,
    toolCalls: calls.length > 0 ? calls.map(({ id, name, input }) => ({ id, name, arguments: input })) : undefined,
  };
}

function fromSystem(blocks: readonly { text: string }[] = []): Message[] {
  const text = joined(blocks, "\n");
  return text ? [{ role: "system", content: text }] : [];
}

const message = z
  .discriminatedUnion(
    "role",
    [
      z.object({ role: z.literal("user"), content: content(userBlock) }),
      z.object({ role: z.literal("assistant"), content: content(assistantBlock) }),
      z.object({ role: z.literal("system"), content: textOnly }),
    ],
    only("user, assistant or system", "role"),
  )
  .transform(({ role, content }): Message[] => {
    if (role === "system") return fromSystem(content);
    return role === "user" ? fromUser(content) : [fromAssistant(content)];
  });

const tool = z
  .object({
    type: z
      .literal("custom", { error: ({ input }) => `${quoted(input)} is not supported. Use custom tools` })
      .nullish(),
    name: toolName,
    description: z.string().nullish(),
    input_schema: jsonObject,
    strict: z.boolean().nullish(),
  })
  .transform(({ name, strict, description, input_schema }) => ({
    name,
    strict,
    description: description ?? undefined,
    parameters: input_schema,
  }));

const single = { disable_parallel_tool_use: z.boolean().nullish() };
const toolChoice = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["auto", "any", "none"]), ...single }),
    z.object({ type: z.literal("tool"), name: toolName, ...single }),
  ],
  only("auto, any, tool or none"),
);

const outputFormat = z.object({ type: z.literal("json_schema"), schema: jsonObject });

const countSchema = commonFields.extend({
  messages: list(message, REQUEST_LIMITS.messages, 1),
  system: textOnly.optional(),
  tools: list(tool, REQUEST_LIMITS.tools).optional(),
  tool_choice: toolChoice.optional(),
  thinking: z
    .object({
      type: z.enum(["enabled", "adaptive", "disabled"]),
      budget_tokens: z.int().min(0).nullish(),
      display: z.string().nullish(),
    })
    .optional(),
  output_config: z.object({ effort: effort.exclude(["none"]).nullish(), format: outputFormat.nullish() }).optional(),
  output_format: outputFormat.optional(),
});

const schema = countSchema.extend({
  max_tokens: z.int().min(1),
  stop_sequences: list(stopString, REQUEST_LIMITS.anthropicStops).optional(),
});

type CountFields = z.output<typeof countSchema>;
export type MessageFields = z.output<typeof schema>;

const unimplemented = { container: [], mcp_servers: [[]] };
const harmless = ["metadata", "cache_control", "service_tier", "speed", "inference_geo", "diagnostics"];

export const COUNT_FORM: RequestForm<CountFields> = { schema: countSchema, unimplemented, harmless };
export const MESSAGE_FORM: RequestForm<MessageFields> = { schema, unimplemented, harmless };

function choiceOf(choice: CountFields["tool_choice"]): ChatRequest["toolChoice"] {
  if (choice?.type === "tool") return { name: choice.name };
  return choice?.type === "any" ? "required" : choice?.type;
}

/** In this API, a model thinks only when it is asked to, unless it has no other way. */
function asksToThink({ conversations, options }: Gateway, { thinking }: CountFields): boolean | undefined {
  if (thinking && thinking.type !== "adaptive") return thinking.type === "enabled";
  if (!conversations.can.switchThinking) return undefined;
  return thinking ? true : (options.think ?? false);
}

export function conversationOf(
  c: Exchange,
  gateway: Gateway,
  fields: CountFields,
): Omit<ChatRequest, keyof TextRequest> {
  const messages = [...fromSystem(fields.system), ...fields.messages.flat()];
  const thinking = thinkingOf(gateway, asksToThink(gateway, fields));
  return {
    ...toolsOf(fields.tools, choiceOf(fields.tool_choice)),
    messages,
    continues: endsMidReply(messages),
    thinking,
    effort: effortOf(c, gateway, "output_config.effort", fields.output_config?.effort ?? undefined, thinking),
  };
}
