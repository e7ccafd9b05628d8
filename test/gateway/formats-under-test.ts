// Output formats, each with a judge that owes nothing to the product.
import { expect } from "vitest";
import { z } from "zod";
import type { OutputFormat } from "../../gateway/conversation.ts";

export const SCHEMAS: Record<string, object> = {
  scalars: {
    type: "object",
    properties: {
      'a "name"\\\n é': { type: "string", minLength: 1, maxLength: 6 },
      title: { type: "integer", minimum: -17, exclusiveMaximum: 230 },
      share: { type: "number", exclusiveMinimum: 0, maximum: 0.25 },
      any: { type: "number" },
      mood: { type: ["string", "null"], enum: ["süß", 'say "x"', null, 3] },
      optional: { type: "boolean", description: "may be left out" },
    },
    required: ['a "name"\\\n é', "title", "share", "mood"],
    additionalProperties: false,
  },
  strings: {
    type: "array",
    prefixItems: [
      { type: "string", format: "date-time" },
      { type: "string", format: "uuid" },
      { type: "string", pattern: '^(?:[α-ω]{2}|\\d+?)["\\\\\\n][^a-zé]\\.$' },
    ],
    items: { type: "string", format: "ipv4" },
    maxItems: 4,
  },
  tree: {
    $ref: "#/$defs/node",
    $defs: {
      node: {
        oneOf: [
          { type: "object", properties: { kind: { const: "leaf" } }, required: ["kind"] },
          {
            type: "object",
            properties: {
              kind: { const: "fork" },
              parts: { type: "array", items: { $ref: "#/$defs/node" }, maxItems: 2 },
            },
            required: ["kind", "parts"],
          },
        ],
      },
    },
  },
};

const GBNF = String.raw`# a list
root ::= list-item{1,3} end   # ends here
list-item ::=
  "- " (
    true | [а-я]{2} |
    "\x41B" . |
  ) [^\x00-\x7Fé\]]? "\n"
true ::= [0-9]{2,} "\[" | [-+]
end ::= | "€"
`;

function judgeOf(schema: object) {
  const judge = z.fromJSONSchema(schema as never);
  return (text: string) => expect(judge.safeParse(JSON.parse(text)).error, text).toBeUndefined();
}

export const CASES: { name: string; format: OutputFormat; check(text: string): void }[] = [
  ...Object.entries(SCHEMAS).map(([name, schema]) => ({
    name,
    format: { type: "schema", schema } as const,
    check: judgeOf(schema),
  })),
  { name: "any object", format: { type: "json" }, check: judgeOf({ type: "object" }) },
  {
    name: "GBNF",
    format: { type: "gbnf", grammar: `\uFEFF${GBNF.replaceAll("\n", "\r\n")}` },
    check: (text) => expect(text).toMatch(/^(- (\d{2,}\[|[-+]|[а-я]{2}|AB.|)[^\0-\x7Fé]?\n){1,3}€?$/su),
  },
];
