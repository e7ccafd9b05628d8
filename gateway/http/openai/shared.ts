// What chat completions and completions have in common.
import { z } from "zod";
import type { Ending, OutputFormat, Reply, TextRequest } from "../../conversation.ts";
import { type Exchange, type Gateway, newId, unixTime } from "../context.ts";
import { type ApiError, openAiError } from "../errors.ts";
import { commonFields, jsonObject, list, only, stopString } from "../fields.ts";
import { REQUEST_LIMITS } from "../limits.ts";
import { textRequest } from "../requests.ts";

const responseFormat = z
  .discriminatedUnion(
    "type",
    [
      z.object({ type: z.literal("text") }),
      z.object({ type: z.literal("json_object"), schema: jsonObject.nullish() }),
      z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: jsonObject }) }),
      z.object({ type: z.literal("gbnf"), grammar: z.string().min(1) }),
    ],
    only("text, json_object, json_schema or gbnf"),
  )
  .transform((format): OutputFormat | undefined => {
    if (format.type === "text") return undefined;
    if (format.type === "gbnf") return format;
    const schema = format.type === "json_schema" ? format.json_schema.schema : format.schema;
    return schema ? { type: "schema", schema } : { type: "json" };
  });

export const openAiFields = commonFields.extend({
  max_tokens: z.int().min(0).optional(),
  max_completion_tokens: z.int().min(0).optional(),
  stop: z
    .preprocess((stop) => (typeof stop === "string" ? [stop] : stop), list(stopString, REQUEST_LIMITS.openAiStops))
    .optional(),
  x_colibri_ignore_leading_stop: z.boolean().optional(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  response_format: responseFormat.optional(),
});

type Fields = z.output<typeof openAiFields>;

export const UNIMPLEMENTED = { n: [1], best_of: [1], suffix: [""] };
export const HARMLESS = ["user", "metadata", "store", "service_tier", "safety_identifier", "cache_prompt"];
export const topLogprobs = z.int().min(0).max(REQUEST_LIMITS.topLogprobs);
export const FINISH_REASONS = { stop: "stop", length: "length", toolCalls: "tool_calls" } as const;

export function openAiRequest(c: Exchange, gateway: Gateway, fields: Fields): TextRequest {
  const request = textRequest(c, gateway, fields, fields.max_completion_tokens ?? fields.max_tokens);
  return {
    ...request,
    stopStrings: fields.stop,
    skipLeadingStops: fields.x_colibri_ignore_leading_stop,
    format: fields.response_format,
  };
}

export function heading({ modelId }: Gateway, prefix: string, object: string): object {
  return { id: newId(prefix), object, created: unixTime(), model: modelId };
}

export function usageOf({ prompt }: Reply, { completionTokens, reasoningTokens, reused }: Ending): object {
  return {
    prompt_tokens: prompt.length,
    completion_tokens: completionTokens,
    total_tokens: prompt.length + completionTokens,
    prompt_tokens_details: { cached_tokens: reused },
    completion_tokens_details: { reasoning_tokens: reasoningTokens },
  };
}

/** The events of one stream. What they share is serialised once. */
export class Chunks {
  private readonly start: string;
  private readonly hasUsage: boolean;

  constructor(head: object, { stream_options }: Fields) {
    this.start = `data: ${JSON.stringify(head).slice(0, -1)},"choices":[`;
    this.hasUsage = stream_options?.include_usage === true;
  }

  choice(choice: object): string {
    return this.start + JSON.stringify(choice) + (this.hasUsage ? '],"usage":null}\n\n' : "]}\n\n");
  }

  done(usage: object): string {
    return `${this.hasUsage ? `${this.start}],"usage":${JSON.stringify(usage)}}\n\n` : ""}data: [DONE]\n\n`;
  }
}

export function errorEvent(error: ApiError): string {
  return `data: ${JSON.stringify(openAiError(error))}\n\n`;
}
