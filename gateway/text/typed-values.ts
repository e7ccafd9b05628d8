// Most syntaxes write the number 1 and the text "1" alike. The tool's schema tells them apart.
import { isRecord } from "../../launcher/files.ts";

/** A value as the model wrote it: text, the elements nested in it, or JSON where the syntax says what it is. */
export type Written = string | readonly (readonly [key: string, value: Written])[] | { readonly json: unknown };

type Schema = Readonly<Record<string, unknown>>;

/** Some templates print these as Python does. */
const PYTHON_WORDS = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);

/** Undefined for what is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(PYTHON_WORDS.get(text.trim()) ?? text);
  } catch {
    return undefined;
  }
}

function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function member(value: unknown, key: string): unknown {
  return isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** These schemas, and all that they refer to or combine. */
function alternatives(schemas: readonly unknown[], root: unknown): Schema[] {
  const found = new Set(schemas.filter(isRecord));
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    const path = typeof $ref === "string" && $ref.startsWith("#") ? $ref.split("/").slice(1) : undefined;
    const target = path?.reduce((at, key) => member(at, key.replaceAll("~1", "/").replaceAll("~0", "~")), root);
    for (const each of [target, anyOf, oneOf, allOf].flat().filter(isRecord)) found.add(each);
  }
  return [...found];
}

function typesOf(schema: Schema): unknown[] {
  if (schema.type !== undefined) return [schema.type].flat().map((type) => (type === "integer" ? "number" : type));
  if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
  if ("const" in schema) return [typeOf(schema.const)];
  return schema.properties ? ["object"] : schema.items ? ["array"] : [];
}

/** `item` is the key of a list's members, where values nest. */
export function typedArguments(entries: Written, root: unknown, item: string | undefined): Record<string, unknown> {
  function typed(written: Written, given: readonly unknown[], outermost = false): unknown {
    const schemas = alternatives(given, root);
    const types = new Set(schemas.flatMap(typesOf));
    if (typeof written === "string") {
      if (item !== undefined && written.trim() === "" && !types.has("string"))
        return types.has("array") ? [] : types.has("object") ? {} : written;
      const value = parseJson(written);
      if (value === undefined || typeof value === "string" || value === Infinity || value === -Infinity) return written;
      return types.has("string") && !types.has(typeOf(value)) ? written : value;
    }
    if ("json" in written) return written.json;
    if (!outermost && written.every(([key]) => key === item) && (types.has("array") || !types.has("object"))) {
      const ofMember = (index: number): unknown[] =>
        schemas.map(({ prefixItems, items }) => (Array.isArray(prefixItems) && prefixItems[index]) || items);
      return written.map(([, value], index) => typed(value, ofMember(index)));
    }
    const ofKey = (key: string): unknown[] =>
      schemas.map((schema) => member(schema.properties, key) ?? schema.additionalProperties);
    return Object.fromEntries(written.map(([key, value]) => [key, typed(value, ofKey(key))]));
  }
  return typed(entries, [root], true) as Record<string, unknown>;
}
