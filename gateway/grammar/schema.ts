// Rules whose every text is valid under a JSON schema. They leave out valid texts that are only other spellings:
// properties come in the schema's order, and undeclared ones only where none is declared.
//
// XGrammar's own converter lets invalid output through: it skips keywords that it doesn't know or that stand beside
// $ref, enum or anyOf, doesn't escape names and patterns, and takes a number's exclusive bounds as inclusive.
import { unescape as unescapeUri } from "node:querystring";
import { isDeepStrictEqual } from "node:util";
import {
  choice,
  type Expression,
  endlessRules,
  MAX_NESTING,
  oneOf,
  ROOT,
  type Rules,
  rangesOf,
  repeat,
  rule,
  sequence,
} from "./expression.ts";
import { FORMATS, type Keywords, keywordsOf, refuseAt, TYPES, type Type } from "./keywords.ts";
import { ANY_INTEGER, ANY_NUMBER, MAX_DECIMALS, numbersWithin } from "./numbers.ts";
import { patternReader } from "./pattern.ts";
import { STRING_RULES, stringOf } from "./strings.ts";

const MAX_SUBSCHEMAS = 5000;
/** Of schema text, counted each time that it is read. References could multiply it without bound. */
const MAX_READ = 8 << 20;
const MAX_RANGES = 200;
const MAX_INDENT = 20;

const SPACE = rule("space");
const COLON = sequence([":", repeat(" ", 0, 1)]);
const COMMA = sequence([",", SPACE]);

const BASIC_RULES: Readonly<Record<string, Expression>> = {
  space: choice(["", " ", sequence(["\n", repeat(oneOf(rangesOf(" \t")), 0, MAX_INDENT)])]),
  integer: ANY_INTEGER,
  number: ANY_NUMBER,
};

/** A schema that has none of `type` is of the types that its keywords speak of. */
const IMPLIED: readonly (readonly [Type, readonly (keyof Keywords)[]])[] = [
  ["object", ["properties", "required", "additionalProperties", "propertyNames"]],
  ["array", ["items", "prefixItems", "minItems", "maxItems"]],
  ["string", ["minLength", "maxLength", "pattern", "format"]],
  ["number", ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]],
];

function typeOf(value: unknown): Type {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : (typeof value as Type);
}

function valuesOf(schema: Keywords): readonly unknown[] | undefined {
  return "const" in schema ? [schema.const] : schema.enum;
}

/** Integers count as numbers. */
function typesOf(schema: Keywords): Set<Type> {
  const types = [valuesOf(schema)?.map(typeOf) ?? schema.type ?? TYPES].flat();
  return new Set(types.map((type) => (type === "integer" ? "number" : type)));
}

/** Both at once, where their keywords don't bear on each other. */
function merged(one: Keywords, other: Keywords, path: string, through: string): Keywords {
  const clash = (name: string): never =>
    refuseAt(path, `${through} can't be combined with the ${name} on both its sides. Write them as one schema`);
  const result: Record<string, unknown> = { ...one };
  for (const [name, value] of Object.entries(other)) {
    if (name === "required") result.required = [...(one.required ?? []), ...(other.required ?? [])];
    else if (name in one && !isDeepStrictEqual(result[name], value)) clash(name);
    else result[name] = value;
  }
  for (const [open, closed] of [
    [one, other],
    [other, one],
  ]) {
    if (open?.properties && !closed?.properties && closed?.additionalProperties !== undefined) clash("properties");
    if (open?.prefixItems && !closed?.prefixItems && closed?.items !== undefined) clash("items");
  }
  return result;
}

export function readSchema(whole: unknown): Rules {
  const rules: Rules = new Map([...Object.entries(BASIC_RULES), ...STRING_RULES]);
  const readPattern = patternReader();
  /** Rules are written in the order in which they are first named, so references don't deepen the stack. */
  const named = new Map<string, { name: string; schema: Keywords; path: string }>();
  const discriminators = new Map<unknown, Keywords>();
  let [subschemas, ranges, read] = [0, 0, 0];

  function textOf(schema: unknown, path: string): string {
    const text = JSON.stringify(schema);
    read += text.length;
    return read > MAX_READ ? refuseAt(path, "it is too large with its references written out. Simplify it") : text;
  }

  function keywordsAt(schema: unknown, path: string): Keywords {
    if (++subschemas > MAX_SUBSCHEMAS) refuseAt(path, `it has more than ${MAX_SUBSCHEMAS} subschemas. Simplify it`);
    const keywords = keywordsOf(schema, path);
    textOf(keywords, path);
    return keywords;
  }

  /** Equal schemas share a rule. */
  function ruleFor(schema: Keywords, path: string): Expression {
    const key = textOf(schema, path);
    const entry = named.get(key) ?? { name: `${named.size} ${path}`, schema, path };
    named.set(key, entry);
    return rule(entry.name);
  }

  const subschema = (schema: unknown, path: string): Expression => ruleFor(keywordsAt(schema, path), path);

  function target(reference: string, path: string): Keywords {
    if (!/^#(\/|$)/.test(reference)) refuseAt(path, "$ref must point into this schema, as #/$defs/name does");
    let found = whole;
    for (const step of reference.split("/").slice(1)) {
      const name = unescapeUri(step).replaceAll("~1", "/").replaceAll("~0", "~");
      if (typeof found !== "object" || found === null || !Object.hasOwn(found, name))
        refuseAt(path, `$ref points to ${reference.slice(0, 200)}, which is not there`);
      found = Reflect.get(found, name);
    }
    return keywordsAt(found, reference);
  }

  /** With $ref and allOf worked in. */
  function flattened(schema: Keywords, path: string, depth = 0): Keywords {
    if (depth > MAX_NESTING) refuseAt(path, `$ref and allOf lead in a circle, or more than ${MAX_NESTING} steps`);
    const { $ref, allOf = [], ...rest } = schema;
    const own = $ref === undefined ? rest : merged(rest, flattened(target($ref, path), $ref, depth + 1), path, "$ref");
    return allOf.reduce<Keywords>((all, part, index) => {
      const at = `${path}/allOf/${index}`;
      return merged(all, flattened(keywordsAt(part, at), at, depth + 1), path, "allOf");
    }, own);
  }

  /** Whether they are seen to share no value: by their types, their constants, or those of a required property. */
  function areApart(one: Keywords, other: Keywords, path: string, nested = false): boolean {
    const [ones, others] = [valuesOf(one), valuesOf(other)];
    if (ones && others) {
      const markOf = (value: unknown): unknown => (typeof value === "object" && value !== null ? Object : value);
      const marks = new Set(ones.map(markOf));
      return !others.some((value) => marks.has(markOf(value)));
    }
    const otherTypes = typesOf(other);
    const shared = [...typesOf(one)].filter((type) => otherTypes.has(type));
    if (shared.length === 0) return true;
    if (nested || shared.some((type) => type !== "object")) return false;
    const property = ({ properties = {} }: Keywords, name: string): Keywords => {
      const schema = Object.hasOwn(properties, name) ? properties[name] : true;
      if (!discriminators.has(schema)) discriminators.set(schema, flattened(keywordsAt(schema, path), path));
      return discriminators.get(schema) ?? {};
    };
    const required = new Set(other.required);
    return (one.required ?? [])
      .slice(0, 32)
      .some((name) => required.has(name) && areApart(property(one, name), property(other, name), path, true));
  }

  function alternatives(schema: Keywords, keyword: "anyOf" | "oneOf", path: string): Expression {
    const { [keyword]: parts = [], ...rest } = schema;
    const paths = parts.map((_, index) => `${path}/${keyword}/${index}`);
    const options = paths.map((at, index) => merged(rest, flattened(keywordsAt(parts[index], at), at), path, keyword));
    const choices = options.map((option, index) => ruleFor(option, paths[index] ?? path));
    const overlaps = (one: Keywords, index: number): boolean =>
      options.slice(0, index).some((other) => !areApart(one, other, path));
    if (keyword === "oneOf" && (options.length > 256 || options.some(overlaps)))
      refuseAt(path, "oneOf needs up to 256 alternatives that differ in type or in a required constant. Use anyOf");
    return choice(choices);
  }

  function constants(schema: Keywords, path: string): Expression {
    const { const: _, enum: listed, type = TYPES, format: __, ...rest } = schema;
    const [other] = Object.keys(rest);
    if (other) refuseAt(path, `${other} can't be combined with enum or const. Leave it out`);
    const types: readonly Type[] = [type].flat();
    const values = (valuesOf(schema) ?? [])
      .filter((value) => types.includes(typeOf(value)) || (typeof value === "number" && types.includes("number")))
      .filter((value) => !("const" in schema) || (listed?.some((entry) => isDeepStrictEqual(entry, value)) ?? true));
    if (values.length === 0) refuseAt(path, "no value of enum or const is of its type");
    return choice(values.map((value) => JSON.stringify(value)));
  }

  function string({ minLength = 0, maxLength = Infinity, pattern, format }: Keywords, path: string): Expression {
    if (pattern === undefined && format === undefined) {
      if (minLength > maxLength) refuseAt(path, "minLength is above maxLength");
      return stringOf(minLength, maxLength);
    }
    if (minLength > 0 || maxLength < Infinity)
      refuseAt(path, "minLength and maxLength can't be combined with pattern or format. Use one pattern");
    if (pattern === undefined && !FORMATS.has(format ?? ""))
      refuseAt(path, `the format ${JSON.stringify(format)} can't be enforced. Use ${[...FORMATS.keys()].join(", ")}`);
    const source = pattern ?? `^(${FORMATS.get(format ?? "")})$`;
    return sequence(['"', readPattern(source, (cause) => refuseAt(path, `pattern ${cause}`)), '"']);
  }

  function number(schema: Keywords, type: "number" | "integer", path: string): Expression {
    if (!Object.keys(schema).some((name) => /m(in|ax)imum/i.test(name))) return rule(type);
    if (++ranges > MAX_RANGES) refuseAt(path, `it has more than ${MAX_RANGES} different ranges. Simplify it`);
    const none = `no ${type} of up to 15 digits and ${MAX_DECIMALS} decimals lies between its minimum and maximum`;
    return numbersWithin(schema, type === "integer") ?? refuseAt(path, none);
  }

  function bracketed(open: string, inside: Expression | undefined, mayBeEmpty: boolean, close: string): Expression {
    const filled = inside ? [sequence([open, SPACE, inside, SPACE, close])] : [];
    return choice(mayBeEmpty ? [open + close, ...filled] : filled);
  }

  function array({ prefixItems = [], items = true, minItems = 0, maxItems }: Keywords, path: string): Expression {
    const most = Math.min(maxItems ?? Infinity, items === false ? prefixItems.length : Infinity);
    if (minItems > most) refuseAt(path, "minItems is above maxItems, or above the number of items that are allowed");
    // A tuple is written whole.
    const heads = prefixItems.slice(0, most).map((item, index) => subschema(item, `${path}/prefixItems/${index}`));
    const mayBeEmpty = minItems === 0 && heads.length === 0;
    const further = most > heads.length ? subschema(items, `${path}/items`) : undefined;
    if (further && heads.length === 0) heads.push(further);
    const parts = heads.flatMap((head, index) => (index > 0 ? [COMMA, head] : [head]));
    if (further)
      parts.push(repeat(sequence([COMMA, further]), Math.max(0, minItems - heads.length), most - heads.length));
    return bracketed("[", parts.length > 0 ? sequence(parts) : undefined, mayBeEmpty, "]");
  }

  function object(schema: Keywords, path: string): Expression {
    const { properties = {}, additionalProperties = true, propertyNames = true } = schema;
    const required = new Set(schema.required);
    const names = [...new Set([...Object.keys(properties), ...required])];
    const keys = merged({ type: "string" }, flattened(keywordsAt(propertyNames, path), path), path, "propertyNames");
    const undeclared = (): Expression => subschema(additionalProperties, `${path}/additionalProperties`);
    if (names.length === 0) {
      if (additionalProperties === false) return sequence(["{}"]);
      const member = sequence([ruleFor(keys, `${path}/propertyNames`), COLON, undeclared()]);
      return bracketed("{", sequence([member, repeat(sequence([COMMA, member]), 0)]), true, "}");
    }
    const { type: _, enum: allowed, ...limits } = keys;
    if (Object.keys(limits).length > 0 || names.some((name) => allowed?.includes(name) === false))
      refuseAt(path, "propertyNames can't be combined with properties or required. Leave it out");
    // From the last property backwards: `first` is the members from here on, and `after` the same behind a comma.
    let first: Expression | undefined;
    let after = sequence([]);
    let mayEnd = true;
    const define = (body: Expression): Expression => {
      const name = `part ${rules.size}`;
      rules.set(name, body);
      return rule(name);
    };
    for (const name of names.filter((name) => properties[name] !== false || required.has(name)).reverse()) {
      const value = Object.hasOwn(properties, name)
        ? subschema(properties[name], `${path}/properties/${name}`)
        : undeclared();
      const member = sequence([JSON.stringify(name), COLON, value, after]);
      first = define(first && !required.has(name) ? choice([member, first]) : member);
      mayEnd &&= !required.has(name);
      after = mayEnd ? repeat(sequence([COMMA, first]), 0, 1) : sequence([COMMA, first]);
    }
    return bracketed("{", first, mayEnd, "}");
  }

  function typed(schema: Keywords, type: Type, path: string): Expression {
    if (type === "object") return object(schema, path);
    if (type === "array") return array(schema, path);
    if (type === "string") return string(schema, path);
    if (type === "number" || type === "integer") return number(schema, type, path);
    return choice(type === "null" ? ["null"] : ["true", "false"]);
  }

  function body(schema: Keywords, path: string): Expression {
    if (schema.anyOf) return alternatives(schema, "anyOf", path);
    if (schema.oneOf) return alternatives(schema, "oneOf", path);
    if (valuesOf(schema)) return constants(schema, path);
    const implied = IMPLIED.filter(([, names]) => names.some((name) => name in schema)).map(([type]) => type);
    const types = schema.type ?? (implied.length > 0 ? implied : TYPES.filter((type) => type !== "integer"));
    return choice([...new Set([types].flat())].map((type) => typed(schema, type, path)));
  }

  rules.set(ROOT, subschema(whole, "#"));
  for (const { name, schema, path } of named.values()) {
    const isReference = schema.$ref !== undefined && Object.keys(schema).length === 1;
    rules.set(name, body(flattened(schema, path), isReference ? (schema.$ref ?? path) : path));
  }
  const endless = new Set(endlessRules(rules));
  const stuck = [...named.values()].findLast(({ name }) => endless.has(name));
  if (stuck) refuseAt(stuck.path, "every value would have to contain another without end. Make the $ref optional");
  return rules;
}
