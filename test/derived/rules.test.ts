import { expect, test } from "vitest";
import { foldedTokens, foldText } from "../../launcher/derived/folded-tokens.ts";
import { derive } from "../../launcher/derived/rules.ts";
import type { Derivation } from "../../launcher/family-table.ts";
import { byteLevel, bytesOf, FIRST_MERGE, folderWith } from "../text/checkpoints.ts";

function values(rule: Derivation["rule"], args: number[], count: number): number[] {
  return Array.from(new BigInt64Array(derive({ rule, args }, count).buffer), Number);
}

test("primes and their offsets go on from those that earlier tables took", () => {
  expect(values("primes", [11, 0], 3)).toEqual([11, 13, 17]);
  expect(values("primes", [11, 3], 3)).toEqual([19, 23, 29]);
  expect(values("prime-offsets", [11, 3], 3)).toEqual([0, 19, 42]);
});

test("multipliers are those that NumPy draws for DeepSeek V4.1's two layers", () => {
  expect(values("multipliers", [10007, 99092], 4)).toEqual([
    76632096046245, 4839876093313, 35959672319349, 73987337458391,
  ]);
  expect(values("multipliers", [10007 * 14, 99092], 4)).toEqual([
    67716810739261, 51510806800915, 30921347202721, 82619226485591,
  ]);
});

test.each([
  [" The", "the"],
  ["ÉTÉ", "ete"],
  ["ﬁ²", "fi2"],
  ["ΟΔΟΣ", "οδοσ"],
  ["कि", "क"],
  ["a\t\r\nb", "a b"],
  ["\n\n", " "],
  ["\u0085a\ufeff", "a\ufeff"],
  ["\u0301", "\u0301"],
  ["a\ue000", "a "],
])("%j folds to %j", (text, folded) => {
  expect(foldText(text)).toBe(folded);
});

test("tokens share a number by their folded text, and parts of characters stay apart", () => {
  const folder = folderWith({ "tokenizer.json": byteLevel() });
  // Of 262 tokens, 26 capitals and 4 more spellings of a space repeat others.
  const numbers = foldedTokens(folder, 270, 232);
  const shared = (ids: number[]): number => new Set(ids.map((id) => numbers[id])).size;
  expect(numbers.slice(0, 12)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 10]);
  expect(shared(bytesOf("aA"))).toBe(1);
  expect(shared([...bytesOf(" \t\r\n"), FIRST_MERGE])).toBe(1);
  expect(shared(bytesOf("€"))).toBe(3);
  expect(() => foldedTokens(folder, 270, 231)).toThrow(/has 232 tokens .* says 231/);
});
