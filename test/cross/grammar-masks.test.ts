// Random grammars against the regular expressions that say the same.
import fc from "fast-check";
import { expect, test } from "vitest";
import { openGrammars } from "../../gateway/grammar/open.ts";

const WORDS = ["a", "b", "é", "ab", "aa", "bé", "éa", "abé", "bab"];
const STOP = WORDS.length;
const tokens = {
  vocabularySize: STOP,
  tokenBytes: (id: number) => Buffer.from(WORDS[id] as string),
  isControl: () => false,
};

/** In GBNF, and as a regular expression. */
type Spellings = [string, string];
const leaf = fc.constantFrom<Spellings>(
  ...["a", "b", "é", "ab", "aa", ""].map((text): Spellings => [`"${text}"`, `(?:${text})`]),
  ...["[ab]", "[aé]", "[^a]", "[^é]", "."].map((set): Spellings => [set, set]),
);
function expressions(depth: number): fc.Arbitrary<Spellings> {
  if (depth === 0) return leaf;
  const inner = expressions(depth - 1);
  const group = fc.tuple(
    fc.array(inner, { minLength: 1, maxLength: 3 }),
    fc.constantFrom("", "|"),
    fc.constantFrom("", "", "", "", "?", "*", "+", "{1,2}"),
  );
  const spelt = group.map(([parts, between, count]): Spellings => {
    const inside = (side: 0 | 1) => parts.map((part) => part[side]).join(between);
    return [`(${inside(0)})${count}`, `(?:${inside(1)})${count}`];
  });
  return fc.oneof(leaf, spelt, spelt, spelt);
}

test("a row of tokens may stop exactly where its text matches", async () => {
  const grammars = openGrammars(tokens, STOP + 1, [STOP]);
  const row = fc.array(fc.nat(STOP - 1), { maxLength: 3 });
  const rows = fc.array(row, { minLength: 40, maxLength: 40 });
  let matches = 0;
  const property = fc.asyncProperty(expressions(3), rows, async ([gbnf, pattern], samples) => {
    for (const ids of samples) {
      const constraint = await grammars.constrain({ type: "gbnf", grammar: `root ::= ${gbnf}` });
      let allowed = true;
      for (const id of [...ids, STOP]) {
        allowed &&= (((await constraint.mask())[0] ?? 0) & (1 << id)) !== 0;
        if (allowed) constraint.accept(id);
      }
      constraint.dispose();
      const text = ids.map((id) => WORDS[id]).join("");
      expect(allowed, `${gbnf} on ${ids.map((id) => WORDS[id])}`).toBe(new RegExp(`^${pattern}$`, "u").test(text));
      matches += Number(allowed);
    }
  });
  await fc.assert(property, { seed: 8, numRuns: 100, endOnFailure: true });
  expect(matches).toBeGreaterThan(300);
});

test("a number is allowed exactly if it lies within its bounds", async () => {
  const characters = "0123456789-.";
  const stop = characters.length;
  const digits = { ...tokens, vocabularySize: stop, tokenBytes: (id: number) => Buffer.from(characters.charAt(id)) };
  const grammars = openGrammars(digits, stop + 1, [stop]);
  const tenths = fc.noBias(fc.integer({ min: -1500, max: 12000 }));
  const others = fc.array(tenths, { minLength: 20, maxLength: 20 });
  const property = fc.asyncProperty(tenths, tenths, others, async (one, other, samples) => {
    const [low, high] = [Math.min(one, other), Math.max(one, other) + 1];
    const schema = { minimum: low / 10, exclusiveMaximum: high / 10 };
    for (const value of [low - 1, low, high - 1, high, ...samples]) {
      const constraint = await grammars.constrain({ type: "schema", schema });
      let allowed = true;
      for (const id of [...Array.from(String(value / 10), (character) => characters.indexOf(character)), stop]) {
        allowed &&= (((await constraint.mask())[0] ?? 0) & (1 << id)) !== 0;
        if (allowed) constraint.accept(id);
      }
      constraint.dispose();
      expect(allowed, String(value / 10)).toBe(low <= value && value < high);
    }
  });
  await fc.assert(property, { seed: 8, numRuns: 15, endOnFailure: true });
});
