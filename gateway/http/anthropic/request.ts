import { z } from "zod";
import type { ChatRequest, Content, Message, TextRequest } from "../../conversation.ts";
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
import { base64, contentOf, type MediaPart, NO_FETCHING } from "../media-parts.ts";
import { effortOf, endsMidReply, thinkingOf, toolsOf } from "../requests.ts";

const image = z
  .object({
    type: z.literal("image"),
    source: z.discriminatedUnion(
      "type",
      [z.object({ type: z.literal("base64"), data: base64 })],
      only(`base64, since ${NO_FETCHING}`),
    ),
    transformations: z
      .object({ oversized_image: z.literal("downsize", "is not implemented. Large images are scaled down").optional() })
      .nullish(),
  })
  .transform(({ type, source }): MediaPart => ({ type, bytes: source.data }));

const toolResult = z.object({
  type: z.literal("tool_result"),
  tool_use_id: z.string(),
  content: content(z.discriminatedUnion("type", [textPart, image], only("text or image"))).nullish(),
  is_error: z.boolean().nullish(),
});
const userBlock = z.discriminatedUnion("type", [textPart, image, toolResult], only("text, image or tool_result"));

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

function asError(content: Content): Content {
  return typeof content === "string" ? `Error: ${content}` : ["Error: ", ...content];
}

/** Tools' results become messages of their own, ahead of what the user says. */
function fromUser(blocks: readonly z.output<typeof userBlock>[], field: string): Message[] {
  const results = blocks.flatMap((block, at): Message[] => {
    if (block.type !== "tool_result") return [];
    const content = contentOf(block.content ?? [], `${field}[${at}].content`);
    return [{ role: "tool", toolCallId: block.tool_use_id, content: block.is_error ? asError(content) : content }];
  });
  const onlyResults = results.length > 0 && results.length === blocks.length;
  return onlyResults ? results : [...results, { role: "user", content: contentOf(blocks, field) }];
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

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.literal("user"), content: content(userBlock) }),
    z.object({ role: z.literal("assistant"), content: content(assistantBlock) }),
    z.object({ role: z.literal("system"), content: textOnly }),
  ],
  only("user, assistant or system", "role"),
);

function messagesOf({ role, content }: z.output<typeof message>, at: number): Message[] {
  if (role === "system") return fromSystem(content);
  return role === "user" ? fromUser(content, `messages[${at}].content`) : [fromAssistant(content)];
}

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
  const messages = [...fromSystem(fields.system), ...fields.messages.flatMap(messagesOf)];
  const thinking = thinkingOf(gateway, asksToThink(gateway, fields));
  return {
    ...toolsOf(fields.tools, choiceOf(fields.tool_choice)),
    messages,
    continues: endsMidReply(messages),
    thinking,
    effort: effortOf(c, gateway, "output_config.effort", fields.output_config?.effort ?? undefined, thinking),
  };
}
