// The keywords of JSON Schema that a grammar can enforce. Any other is refused by name.
import { z } from "zod";
import { Refusal } from "../../launcher/errors.ts";
import { isRecord } from "../../launcher/files.ts";
import { MAX_COUNT } from "./expression.ts";

export const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"] as const;
export type Type = (typeof TYPES)[number];

const count = z.int().min(0).max(MAX_COUNT);
const list = z.array(z.unknown());
const keywords = z
  .object({
    $ref: z.string(),
    allOf: list.min(1),
    anyOf: list.min(1),
    oneOf: list.min(1),
    const: z.unknown(),
    enum: list.min(1),
    type: z.union([z.enum(TYPES), z.array(z.enum(TYPES)).min(1)], `expected one or more of ${TYPES.join(", ")}`),
    // z.record would drop a property named __proto__.
    properties: z.custom<Record<string, unknown>>(isRecord, "expected an object"),
    required: z.array(z.string()),
    additionalProperties: z.unknown(),
    propertyNames: z.unknown(),
    items: z.unknown(),
    prefixItems: list,
    minItems: count,
    maxItems: count,
    minLength: count,
    maxLength: count,
    pattern: z.string(),
    format: z.string(),
    minimum: z.number(),
    maximum: z.number(),
    exclusiveMinimum: z.number(),
    exclusiveMaximum: z.number(),
  })
  .partial();

export type Keywords = z.infer<typeof keywords>;

/** They say nothing of which values are valid. */
const ANNOTATION =
  /^(\$(schema|id|comment|defs|anchor)|definitions|title|description|default|examples?|deprecated|(read|write)Only|content(Encoding|MediaType)|discriminator|x-.*)$/s;

const DATE = String.raw`\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29`;
const TIME = String.raw`([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)`;
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const HOST = String.raw`([a-z\d]([a-z\d-]{0,30}[a-z\d])?\.){1,4}[a-z]{2,12}`;

/** The usual spellings of each, all of them valid. */
export const FORMATS: ReadonlyMap<string, string> = new Map([
  ["date", DATE],
  ["time", TIME],
  ["date-time", `(${DATE})T${TIME}`],
  ["duration", String.raw`P(\d{1,4}[YMWD]|(\d{1,4}D)?T(\d{1,4}H(\d{1,4}M)?|\d{1,4}M(\d{1,4}S)?|\d{1,4}S))`],
  ["uuid", String.raw`[\da-f]{8}-[\da-f]{4}-[1-8][\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}`],
  ["ipv4", String.raw`(${OCTET}\.){3}${OCTET}`],
  ["ipv6", String.raw`([\da-f]{1,4}:){7}[\da-f]{1,4}`],
  ["hostname", HOST],
  ["email", String.raw`[\w+-]+(\.[\w+-]+)*@${HOST}`],
  ["uri", String.raw`https?://${HOST}(/([\w.~/?&=+-]|%[\dA-F]{2})*)?`],
]);

/** `path` is a JSON pointer, from `#`. */
export function refuseAt(path: string, cause: string): never {
  throw new Refusal(`The JSON schema, at ${path.slice(0, 200)}: ${cause}.`);
}

export function keywordsOf(schema: unknown, path: string): Keywords {
  if (schema === true) return {};
  if (schema === false) refuseAt(path, "no value is valid here, so none could be written");
  if (!isRecord(schema)) refuseAt(path, "a schema must be an object or a boolean");
  for (const [name, value] of Object.entries(schema)) {
    if (name === "$id" && path !== "#") refuseAt(path, "$id is supported only at the top; use $defs");
    if (Object.hasOwn(keywords.shape, name) || ANNOTATION.test(name) || (name === "uniqueItems" && !value)) continue;
    refuseAt(path, `the keyword ${JSON.stringify(name.slice(0, 80))} can't be enforced. Leave it out`);
  }
  const { data, error } = keywords.safeParse(schema);
  return data ?? refuseAt(`${path}/${error?.issues[0]?.path.join("/")}`, String(error?.issues[0]?.message));
}
