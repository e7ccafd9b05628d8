import type { Derivation } from "../family-table.ts";
import { foldedTokens } from "./folded-tokens.ts";
import { numpyIntegers } from "./numpy-random.ts";
import { primesFrom } from "./primes.ts";

/** `folder` is the checkpoint's. A synthetic one has no tokenizer, and is given none. */
type Rule = (args: readonly number[], count: number, folder: string | undefined) => readonly (number | bigint)[];

const RULES: Record<Derivation["rule"], Rule> = {
  primes: ([start = 2, skip = 0], count) => primesFrom(start, skip, count),
  "prime-offsets"([start = 2, skip = 0], count) {
    const offsets = [0];
    for (const prime of primesFrom(start, skip, count - 1)) offsets.push((offsets.at(-1) as number) + prime);
    return offsets;
  },
  multipliers: ([seed = 0, ids = 1], count) =>
    numpyIntegers(seed, (2n ** 63n - 1n) / BigInt(ids) / 2n, count).map((half) => 2n * half + 1n),
  "folded-tokens": ([distinct = 1], count, folder) =>
    folder === undefined
      ? Array.from({ length: count }, (_, id) => id % distinct)
      : foldedTokens(folder, count, distinct),
};

/** The bytes of an I64 tensor of `count` values. */
export function derive({ rule, args }: Derivation, count: number, folder?: string): Uint8Array {
  return new Uint8Array(BigInt64Array.from(RULES[rule](args, count, folder), BigInt).buffer);
}
