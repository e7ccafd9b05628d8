import fc from "fast-check";
import { expect, test } from "vitest";
import type { OutputFormat } from "../../gateway/conversation.ts";
import { writeEbnf } from "../../gateway/grammar/ebnf.ts";
import { ForcedText } from "../../gateway/grammar/forced-text.ts";
import { readGbnf } from "../../gateway/grammar/gbnf.ts";
import { type Grammars, openGrammars } from "../../gateway/grammar/open.ts";
import { readSchema } from "../../gateway/grammar/schema.ts";
import { Refusal } from "../../launcher/errors.ts";
import { CASES } from "./formats-under-test.ts";

const WORDS = ['{"', '":', '",', '"}', '"]', "\n  ", "é", "é\n", "яя", "ω\\", "- ", "12", "true", "€", "a\0"];
const SPELLINGS = [
  ...Array.from({ length: 256 }, (_, byte) => Buffer.of(byte)),
  ...["<s>", "</s>", ...WORDS].map((word) => Buffer.from(word)),
  Buffer.of(0xac, 0xe2),
];
const [CONTROL, STOP] = [256, 257];
const LOGITS = 320;
const tokens = {
  vocabularySize: SPELLINGS.length,
  tokenBytes: (id: number) => SPELLINGS[id] as Uint8Array,
  isControl: (id: number) => id === CONTROL || id === STOP,
  encodeText: (text: string) => [...Buffer.from(text)],
};
const grammars = openGrammars(tokens, LOGITS, [STOP]);

const gbnf = (grammar: string): OutputFormat => ({ type: "gbnf", grammar });
const schema = (schema: unknown): OutputFormat => ({ type: "schema", schema });
const allows = (mask: Int32Array, id: number) => Boolean(((mask[id >> 5] ?? 0) >>> (id % 32)) & 1);
const allowedBy = (mask: Int32Array) => Array.from({ length: LOGITS }, (_, id) => id).filter((id) => allows(mask, id));

/** Those of the texts that the format takes, fed byte by byte. */
async function taken(format: OutputFormat, texts: string[], by: Grammars = grammars) {
  const result: string[] = [];
  for (const text of texts) {
    const constraint = await by.constrain(format);
    let fits = true;
    for (const id of [...Buffer.from(text), STOP]) {
      fits &&= allows(await constraint.mask(), id);
      if (fits) constraint.accept(id);
    }
    constraint.dispose();
    if (fits) result.push(text);
  }
  return result;
}

test.each(CASES)("any walk through the masks of $name ends in valid text", async ({ format, check }) => {
  const dice = fc.sample(fc.noBias(fc.nat()), { seed: 8, numRuns: 4001 });
  let thrown = 0;
  const roll = (sides: number) => (dice[thrown++ % dice.length] as number) % sides;
  const texts = new Set<string>();
  for (let walk = 0; walk < 12; walk++) {
    const constraint = await grammars.constrain(format);
    const bytes: Buffer[] = [];
    const promised: [number, Buffer][] = [];
    for (;;) {
      if (walk % 2) promised.push([bytes.length, Buffer.from(await constraint.forced())]);
      const allowed = allowedBy(await constraint.mask());
      if (allowed.some((id) => id === CONTROL || id >= SPELLINGS.length)) expect.unreachable(String(allowed));
      const rare = allowed.filter((id) => id > 255 || '"]}'.includes(String.fromCharCode(id)));
      const pool = rare.length > 0 && roll(3) === 0 ? rare : allowed;
      const id = pool[roll(pool.length)] as number;
      constraint.accept(id);
      if (id === STOP) break;
      bytes.push(SPELLINGS[id] as Buffer);
    }
    constraint.dispose();
    for (const [at, forced] of promised.filter(([, forced]) => forced.length > 0))
      expect(Buffer.concat(bytes.slice(at), forced.length)).toEqual(forced);
    texts.add(new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(bytes)));
  }
  for (const text of texts) check(text);
  expect(texts.size).toBeGreaterThan(5);
});

const quoted = (length: number) => JSON.stringify("\n".padEnd(length, "a"));
const pair = { properties: { a: { type: "integer" }, b: { type: "null" }, c: { const: 1 } }, required: ["b"] };
test.each<[OutputFormat, string[], string[]]>([
  [
    { type: "json" },
    ["{}", '{\n  "a": [1.5e3, {"b":"\\u00e9\\n"}]\n}'],
    ["[]", "{} ", '{  "a":1}', '{\n\n"a":1}', '{"\t":1}'],
  ],
  [schema(pair), ['{"b":null}', '{"a":1,"b":null,"c":1}'], ["{}", '{"a":1}', '{"b":null,}', '{"b":null,"d":1}']],
  [schema({ required: ["x"], additionalProperties: { enum: [1] } }), ['{"x":1}'], ["{}", '{"x":2}']],
  [schema({ propertyNames: { pattern: "^k" }, additionalProperties: { const: 0 } }), ['{"ka":0,"k":0}'], ['{"a":0}']],
  [
    schema({ minimum: -1.5, exclusiveMaximum: 10.01 }),
    ["-1.5", "-0.001", "0", "10.009"],
    ["-1.51", "10.01", "01", "11"],
  ],
  [schema({ type: "integer", minimum: 0.5 }), ["1", "9007199254740991"], ["0", "1.5", "-1"]],
  [schema({ minLength: 2, maxLength: 3 }), ['"é😀"', '"abc"'], ['"😀"', '"abcd"', '"a\nb"']],
  [schema({ format: "date" }), ['"2024-02-29"', '"2025-12-31"'], ['"2025-02-29"', '"1900-02-29"', '"2025-04-31"']],
  [schema({ pattern: "^\\p{Sc}\\-\\S$" }), ['"€-😀"', '"$-\\""'], ['"é-a"', '"$- "']],
  [
    schema({ allOf: [{ $ref: "#/$defs/a~1b" }], maximum: 2, $defs: { "a/b": { type: "integer" } } }),
    ["2"],
    ["3", "1.5"],
  ],
  [gbnf('root ::= [^é-ü] [ぁ-ゟ一-鿿] "\\x00"?'), ["èぁ", "😀鿿\0", "ý丁"], ["éぁ", "üぁ", "a゠", "aa"]],
  [
    gbnf('root ::= root "a" | "b"{130,132}'),
    ["b".repeat(130), `${"b".repeat(132)}aa`],
    ["b".repeat(129), "b".repeat(133)],
  ],
  [gbnf("root ::= [α-ω]{2,140}"), ["αω", "π".repeat(140)], ["α", "αa", "π".repeat(141)]],
  [schema({ minLength: 33, maxLength: 100 }), [33, 64, 65, 96, 97, 100].map(quoted), [32, 101].map(quoted)],
])("%j takes what it should, and no more", async (format, good, bad) => {
  expect(await taken(format, [...good, ...bad])).toEqual(good);
});

const nested = (depth: number): object => (depth ? { items: nested(depth - 1) } : {});
const doubling = Object.fromEntries(
  Array.from({ length: 30 }, (_, at) => [
    at,
    at < 29 ? { allOf: [0, 1].map(() => ({ $ref: `#/$defs/${at + 1}` })) } : {},
  ]),
);
test.each<[OutputFormat, RegExp]>([
  ...["not", "if", "multipleOf", "uniqueItems", "contains", "patternProperties", "minProperties", "maxlength"].map(
    (name): [OutputFormat, RegExp] => [schema({ items: { [name]: 2 } }), new RegExp(`#/items: the keyword "${name}"`)],
  ),
  [schema({ oneOf: [{ type: "integer" }, { type: "number" }] }), /oneOf.*Use anyOf/],
  [schema({ allOf: [{ minimum: 1 }, { minimum: 2 }] }), /allOf.*minimum/],
  [schema({ allOf: [{ additionalProperties: false }, { properties: { a: {} } }] }), /allOf.*properties/],
  [schema({ enum: ["abc"], maxLength: 2 }), /maxLength can't be combined/],
  [schema({ format: "colour" }), /format "colour"/],
  [schema({ pattern: "(?=a)" }), /lookaround/],
  [schema({ pattern: "(" }), /not a regular expression/],
  [schema({ type: "text" }), /#\/type: expected one or more/],
  [schema({ type: "integer", minimum: 0.2, maximum: 0.8 }), /no integer/],
  [schema({ $ref: "other.json" }), /must point into this schema/],
  [schema({ $ref: "#/constructor" }), /not there/],
  [schema({ $ref: "#" }), /circle/],
  [schema({ properties: { a: { $ref: "#" } }, required: ["a"] }), /without end/],
  [schema({ $ref: "#/$defs/0", $defs: doubling }), /more than 5000 subschemas/],
  [schema(nested(5000)), /deeper than 64/],
  [schema(undefined), /object or a boolean/],
  [gbnf('root ::= "a"\nb ::= missing'), /line 2, column 7: the rule missing is not defined/],
  [gbnf('start ::= "a"'), /no rule named root/],
  [gbnf('root ::= "a'), /" is never closed/],
  [gbnf('root ::= "a" root'), /root never ends/],
  [gbnf('root ::= "a"{3,2}'), /rising order/],
  [gbnf("root ::= [\\d]"), /\\d is not an escape/],
  [gbnf("root ::= <think>"), /can't be named/],
  [gbnf(`root ::= ${"(".repeat(9999)}`), /deeper than 64/],
  [gbnf("#".repeat(300_000)), /limit is 262144/],
])("bad format %# is refused, with its cause", async (format, message) => {
  const error = await grammars.constrain(format).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Refusal);
  expect(error.message).toMatch(message);
});

test("any grammar or pattern is either refused or compiled", async () => {
  const pieces = [...'"[]()|*+?.^$-\\\n#a1é😀 ', "{2}", "{1,}", '"a"', "[a-é]", "root", "\nb ::= ", "\\u00e9", "\\w"];
  const texts = fc.sample(fc.array(fc.constantFrom(...pieces), { maxLength: 8 }), { seed: 8, numRuns: 200 });
  let compiled = 0;
  for (const text of texts.map((parts) => parts.join(""))) {
    for (const [format, read] of [
      [gbnf(`root ::= ${text}`), () => readGbnf(`root ::= ${text}`)],
      [schema({ pattern: `^${text}$` }), () => readSchema({ pattern: `^${text}$` })],
    ] as const) {
      try {
        writeEbnf(read());
      } catch (error) {
        expect(error, text).toBeInstanceOf(Refusal);
        continue;
      }
      const constraint = await grammars.constrain(format);
      await constraint.mask();
      constraint.dispose();
      compiled++;
    }
  }
  expect(compiled).toBeGreaterThan(50);
});

test("a grammar that exhausts its thread is refused, while others go on", async () => {
  const small = openGrammars(tokens, LOGITS, [STOP], { heapBytes: 20 << 20 });
  const running = await small.constrain(gbnf('root ::= "ab"'));
  const huge = gbnf(`root ::= ${'("abcdefghijklmnop"{128}){128} '.repeat(200)}`);
  await expect(small.constrain(huge)).rejects.toThrow(/needs more than 20 MiB/);
  expect(allowedBy(await running.mask())).toEqual([97]);
  running.dispose();
  expect(await taken(gbnf('root ::= "c"'), ["c", "d"], small)).toEqual(["c"]);
  const hasty = openGrammars(tokens, LOGITS, [STOP], { orderSeconds: 0 });
  await expect(hasty.constrain(huge)).rejects.toThrow(/takes more than 0 s/);
});

test("requests wait in order for a thread, within a bound, and can give up", async () => {
  const one = openGrammars(tokens, LOGITS, [STOP], { threads: 1, waiting: 2, grammarsPerThread: 1 });
  const [a, b] = [gbnf('root ::= "a"'), gbnf('root ::= "b"')];
  const holders = [await one.constrain(a), await one.constrain(a)];
  const leaving = new AbortController();
  const [gone, next] = [one.constrain(b, leaving.signal), one.constrain(b)];
  await expect(one.constrain(b)).rejects.toMatchObject({ fault: "queue_full" });
  leaving.abort();
  await expect(gone).rejects.toThrow(/aborted/);
  for (const holder of holders) holder.dispose();
  expect(allowedBy(await (await next).mask())).toEqual([98]);
  (await next).dispose();
  expect(await taken(a, ["a", "b"], one)).toEqual(["a"]);
});

test("forced text is spelt up to the next choice, in whole characters, and leaves the masks as they are", async () => {
  const format = gbnf('root ::= "né: " ("é" | "è") [^x] "fin" "!"?');
  const [asked, quiet] = [await grammars.constrain(format), await grammars.constrain(format)];
  const spans: string[] = [];
  for (const id of Buffer.from("né: è€fin")) {
    spans.push(Buffer.from(await asked.forced()).toString());
    expect(await asked.mask()).toEqual(await quiet.mask());
    for (const constraint of [asked, quiet]) constraint.accept(id);
  }
  expect(spans).toEqual(["né: ", "é: ", "", ": ", " ", "", "", "", "", "", "fin", "in", "n"]);
  expect(await asked.forced()).toEqual([]);
  for (const constraint of [asked, quiet]) constraint.dispose();
});

test.each([
  ["puts a space ahead", (text: string) => ` ${text}`, "ab"],
  ["changes the text", (text: string) => text.toUpperCase(), ""],
])("forced text under a tokenizer that %s", (_, normalise, spelt) => {
  const text = new ForcedText({ ...tokens, encodeText: (text) => joined(normalise(text)) });
  const joined = (text: string) => [...Buffer.from(text.replace(" a", "\xff"), "latin1")];
  text.set("ab");
  expect(Buffer.from(text.spelling()).toString()).toBe(spelt);
});
