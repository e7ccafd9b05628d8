// How both APIs judge a request's fields, and those that they share.
import { z } from "zod";
import { isRecord } from "../../launcher/files.ts";
import { EFFORTS } from "../../launcher/serve-settings.ts";
import type { Exchange } from "./context.ts";
import { ApiError, invalid, quoted } from "./errors.ts";
import { REQUEST_LIMITS } from "./limits.ts";

/** Stops at the first bad item, so that a long list of them costs no more than one. */
export function list<Item>(item: z.ZodType<Item>, max: number, min = 0): z.ZodType<Item[]> {
  return z
    .array(z.unknown())
    .min(min, "must not be empty")
    .max(max, `has more than ${max} items, which is the limit`)
    .transform((values, context) => {
      const items: Item[] = [];
      for (const value of values) {
        const result = item.safeParse(value);
        if (!result.success) {
          const { message, path } = result.error.issues[0] as z.core.$ZodIssue;
          context.addIssue({ code: "custom", message, path: [items.length, ...path] });
          return z.NEVER;
        }
        items.push(result.data);
      }
      return items;
    });
}

/** For a discriminated union: it names the kind that it refuses, such as an image. */
export function only(what: string, key = "type"): { error(issue: { input?: unknown }): string } {
  return {
    error: ({ input }) =>
      isRecord(input) && input[key] !== undefined
        ? `${quoted(input[key])} is not supported. Use ${what}`
        : `must be an object whose ${key} is ${what}`,
  };
}

/** A message's content: parts, or a string that stands for one part of text. */
export function content<Part>(part: z.ZodType<Part>): z.ZodType<Part[]> {
  return z.preprocess(
    (value) => (typeof value === "string" ? [{ type: "text", text: value }] : value),
    z.custom<unknown>(Array.isArray, "must be a string or a list of parts").pipe(list(part, REQUEST_LIMITS.parts)),
  );
}

export const textPart = z.object({ type: z.literal("text"), text: z.string() });
export const textOnly = content(z.discriminatedUnion("type", [textPart], only("text")));

export function joined(parts: readonly { text: string }[], separator = ""): string {
  return parts.map(({ text }) => text).join(separator);
}

/** Passed on as it came. */
export const jsonObject = z.custom<Record<string, unknown>>(isRecord, "must be an object");
export const toolName = z.string().regex(/^[\w.:-]{1,128}$/, "must be 1 to 128 letters, digits or _.:-");
export const stopString = z.string().min(1, "must not be empty").max(REQUEST_LIMITS.stopLength);
export const effort = z.enum(["none", ...EFFORTS]);
const penalty = z.number().min(-2).max(2);

export const commonFields = z.object({
  model: z.string(),
  stream: z.boolean().optional(),
  temperature: z.number().min(0).max(2).optional(),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int().min(-1).optional(),
  // Clients send all 64 bits, and signs.
  seed: z
    .number()
    .refine(Number.isInteger, "must be a whole number")
    .transform((seed) => Number(BigInt.asUintN(53, BigInt(seed))))
    .optional(),
  presence_penalty: penalty.optional(),
  frequency_penalty: penalty.optional(),
  repetition_penalty: z.number().min(0.01).max(100).optional(),
  ignore_eos: z.boolean().optional(),
  cache_slot: z.int().min(0).optional(),
});

export interface RequestForm<Fields> {
  readonly schema: z.ZodType<Fields> & { readonly shape: object };
  /** Those that would change the answer, each with the values that ask for nothing. */
  readonly unimplemented: Readonly<Record<string, readonly unknown[]>>;
  /** Those that mean nothing to a local server. */
  readonly harmless: readonly string[];
}

/** Of other local servers, whose clients send them here too. */
const FOREIGN_SAMPLING: RequestForm<unknown>["unimplemented"] = {
  logit_bias: [{}, []],
  min_p: [0],
  top_a: [0],
  typical_p: [1],
  tfs_z: [1],
  mirostat: [0],
  dry_multiplier: [0],
  xtc_probability: [0],
  dynatemp_range: [0],
  repeat_penalty: [1],
  length_penalty: [1],
  min_tokens: [0],
  use_beam_search: [false],
  stop_token_ids: [[]],
  bad_words: [[]],
  allowed_token_ids: [],
  include_stop_str_in_output: [false],
  skip_special_tokens: [true],
  truncate_prompt_tokens: [],
  prompt_logprobs: [],
  chat_template: [],
  grammar: [""],
  json_schema: [],
  structured_outputs: [],
  guided_json: [],
  guided_regex: [],
  guided_choice: [],
  guided_grammar: [],
  context_compaction: [false],
};

function refuseUnimplemented(given: ReadonlyMap<string, unknown>, table: RequestForm<unknown>["unimplemented"]): void {
  for (const [name, neutral] of Object.entries(table)) {
    const value = given.get(name);
    if (value === undefined || neutral.some((each) => JSON.stringify(each) === JSON.stringify(value))) continue;
    throw invalid(name, `${quoted(value)} is not implemented. Leave it out.`, "unsupported_parameter");
  }
}

export function noteIgnored(c: Exchange, field: string): void {
  c.env.outgoing.appendHeader("x-coli-ignored", field.slice(0, 64).replace(/[^\w.-]/g, "?"));
}

export function noteUnknown(c: Exchange, known: readonly string[]): void {
  const unknown = Object.entries(c.var.body ?? {}).filter(([name, value]) => value !== null && !known.includes(name));
  for (const [name] of unknown.slice(0, 16)) noteIgnored(c, name);
}

/** A null stands for a field that was left out. Fields that nobody knows are named in `x-coli-ignored`. */
export function readFields<Fields>(c: Exchange, { schema, unimplemented, harmless }: RequestForm<Fields>): Fields {
  const { body } = c.var;
  if (!isRecord(body)) throw new ApiError(400, "invalid_json", "The body must be a JSON object.");
  const given = new Map(Object.entries(body).filter(([, value]) => value !== null));
  const refused = { ...FOREIGN_SAMPLING, ...unimplemented };
  refuseUnimplemented(given, refused);
  noteUnknown(c, [...Object.keys(schema.shape), ...Object.keys(refused), ...harmless]);

  const result = schema.safeParse(Object.fromEntries(given));
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0] as z.core.$ZodIssue;
  const param = z.core.toDotPath(path);
  if (!given.has(String(path[0]))) throw invalid(param, "is required.", "missing_required_parameter");
  throw invalid(param, `${message.replace(/^Invalid input: /, "")}.`);
}
