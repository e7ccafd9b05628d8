import { z } from "zod";
import { messageOf } from "../../../launcher/errors.ts";
import type { ChatRequest, Message } from "../../conversation.ts";
import { parseJson } from "../body.ts";
import type { Exchange, Gateway } from "../context.ts";
import { invalid } from "../errors.ts";
import {
  content,
  effort,
  jsonObject,
  list,
  noteIgnored,
  only,
  type RequestForm,
  textOnly,
  textPart,
  toolName,
} from "../fields.ts";
import { REQUEST_LIMITS } from "../limits.ts";
import { base64, contentOf, dataUrl, type MediaPart } from "../media-parts.ts";
import { effortOf, endsMidReply, thinkingOf, toolsOf } from "../requests.ts";
import { HARMLESS, openAiFields, openAiRequest, topLogprobs, UNIMPLEMENTED } from "./shared.ts";

const callArguments = z.preprocess((value, context) => {
  try {
    return typeof value === "string" ? parseJson(value.trim() || "{}") : value;
  } catch (error) {
    context.addIssue({ code: "custom", message: `must be JSON: ${messageOf(error)}` });
    return z.NEVER;
  }
}, jsonObject);

const toolCall = z
  .object({ id: z.string().default(""), function: z.object({ name: toolName, arguments: callArguments }) })
  .transform(({ id, function: called }) => ({ id, ...called }));

const imagePart = z
  .object({
    type: z.literal("image_url"),
    image_url: z.preprocess(
      (given) => (typeof given === "string" ? { url: given } : given),
      z.object({ url: dataUrl, detail: z.string().nullish() }),
    ),
  })
  .transform(({ image_url: { url, detail } }): MediaPart & { detail?: unknown } => ({
    type: "image",
    bytes: url,
    detail,
  }));

const audioPart = z
  .object({ type: z.literal("input_audio"), input_audio: z.object({ data: base64 }) })
  .transform(({ input_audio }): MediaPart => ({ type: "audio", bytes: input_audio.data }));

const withMedia = content(
  z.discriminatedUnion("type", [textPart, imagePart, audioPart], only("text, image_url or input_audio")),
);

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.enum(["system", "developer"]), content: textOnly }),
    z.object({ role: z.literal("user"), content: withMedia }),
    z.object({ role: z.literal("tool"), content: withMedia, tool_call_id: z.string().nullish() }),
    z.object({
      role: z.literal("assistant"),
      content: textOnly.nullish(),
      reasoning_content: z.string().nullish(),
      reasoning: z.string().nullish(),
      tool_calls: list(toolCall, REQUEST_LIMITS.parts).nullish(),
      audio: z.null("is not supported. Use text").optional(),
      function_call: z.null("is not supported. Use tool_calls").optional(),
    }),
  ],
  only("system, developer, user, assistant or tool", "role"),
);

function toMessage(given: z.output<typeof message>, at: number): Message {
  const content = contentOf(given.content ?? [], `messages[${at}].content`);
  if (given.role === "tool") return { role: "tool", content, toolCallId: given.tool_call_id ?? undefined };
  if (given.role !== "assistant") return { role: given.role === "user" ? "user" : "system", content };
  const reasoning = given.reasoning_content ?? given.reasoning ?? undefined;
  return { role: "assistant", content, reasoning, toolCalls: given.tool_calls?.length ? given.tool_calls : undefined };
}

function functionWith<Described>(described: z.ZodType<Described>): z.ZodType<Described> {
  const form = z.object({ type: z.literal("function"), function: described });
  return z.discriminatedUnion("type", [form], only("function")).transform((given) => given.function as Described);
}

const tool = functionWith(
  z.object({
    name: toolName,
    description: z.string().nullish(),
    parameters: jsonObject.nullish(),
    strict: z.boolean().nullish(),
  }),
).transform(({ description, parameters, ...rest }) => ({
  ...rest,
  description: description ?? undefined,
  parameters: parameters ?? undefined,
}));

const schema = openAiFields.extend({
  messages: list(message, REQUEST_LIMITS.messages, 1),
  tools: list(tool, REQUEST_LIMITS.tools).optional(),
  tool_choice: z
    .union(
      [z.enum(["auto", "none", "required"]), functionWith(z.object({ name: toolName }))],
      'must be "auto", "none", "required" or one function',
    )
    .optional(),
  strict_tool_calls: z.boolean().optional(),
  parallel_tool_calls: z.boolean().optional(),
  logprobs: z.boolean().optional(),
  top_logprobs: topLogprobs.optional(),
  reasoning_effort: effort.optional(),
  enable_thinking: z.boolean().optional(),
  preserve_thinking: z.boolean().optional(),
  chat_template_kwargs: z.looseObject({ enable_thinking: z.boolean().nullish() }).optional(),
  continue_final_message: z.boolean().optional(),
  add_generation_prompt: z.boolean().optional(),
});

export type ChatFields = z.output<typeof schema>;

export const CHAT_FORM: RequestForm<ChatFields> = {
  schema,
  unimplemented: {
    ...UNIMPLEMENTED,
    echo: [false],
    modalities: [["text"]],
    audio: [],
    functions: [[]],
    function_call: ["none"],
    web_search_options: [],
    verbosity: ["medium"],
  },
  harmless: [
    ...HARMLESS,
    "prediction",
    "moderation",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
  ],
};

function continues(
  messages: readonly Message[],
  { continue_final_message: asked, add_generation_prompt: opens }: ChatFields,
): boolean {
  const can = endsMidReply(messages);
  if (asked && !can) throw invalid("continue_final_message", "the last message must be the assistant's text.");
  const does = asked ?? (can && !opens);
  if (opens === does) throw invalid("add_generation_prompt", "must be false exactly when a message is continued.");
  return does;
}

export function chatRequest(c: Exchange, gateway: Gateway, fields: ChatFields): ChatRequest {
  const request = openAiRequest(c, gateway, fields);
  const limit = fields.max_completion_tokens === undefined ? "max_tokens" : "max_completion_tokens";
  if (fields[limit] === 0) throw invalid(limit, "must be at least 1.");
  if (fields.top_logprobs && !fields.logprobs) throw invalid("top_logprobs", "needs logprobs to be true.");
  const { reasoning_effort, preserve_thinking } = fields;
  const { enable_thinking, ...values } = fields.chat_template_kwargs ?? {};
  const asked = fields.enable_thinking ?? enable_thinking ?? (reasoning_effort && reasoning_effort !== "none");
  const thinking = thinkingOf(gateway, asked);
  const parts = fields.messages.flatMap<object>(({ content }) => content ?? []);
  if (parts.some((part) => "detail" in part && part.detail === "low")) noteIgnored(c, "image_url.detail");
  const messages = fields.messages.map(toMessage);
  return {
    ...request,
    ...toolsOf(fields.tools, fields.tool_choice),
    messages,
    continues: continues(messages, fields),
    logprobs: fields.logprobs ? (fields.top_logprobs ?? 0) : undefined,
    thinking,
    effort: effortOf(c, gateway, "reasoning_effort", reasoning_effort, thinking),
    templateValues: preserve_thinking === undefined ? values : { ...values, preserve_thinking },
  };
}
