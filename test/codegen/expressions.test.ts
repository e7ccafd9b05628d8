import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { C, print, typeScript } from "../../codegen/emit/terms.ts";
import { Bool, Float, Int, int } from "../../codegen/index.ts";
import { Config } from "../../codegen/language/config.ts";
import { Mistake } from "../../codegen/language/mistake.ts";
import { ROOT, scratchFolder } from "../support/commands.ts";
import { put } from "../support/workspace.ts";

const scratch = scratchFolder();
const fields = { p: int("p").atMost(9), q: int("q").atLeast(0).atMost(4096), r: int("r").atMost(2 ** 31) };
type Values = Record<keyof typeof fields, number>;
const CONFIGS: Values[] = [
  { p: 1, q: 0, r: 1 },
  { p: 9, q: 4096, r: 2 ** 31 },
  { p: 3, q: 7, r: 100_003 },
  { p: 4, q: 4, r: 4 },
];

/** An expression, with a value for each config that is worked out in BigInt, apart from both printers. */
interface Sample<Symbolic, Exact> {
  make(): Symbolic;
  value(config: Values): Exact;
}
type Size = Sample<Int, bigint>;
type Condition = Sample<Bool, boolean>;

const ARITHMETIC = {
  plus: (a, b) => a + b,
  minus: (a, b) => a - b,
  times: (a, b) => a * b,
  over: (a, b) => a / b,
  mod: (a, b) => a % b,
  min: (a, b) => (a - b < 0n ? a : b),
  max: (a, b) => (a - b > 0n ? a : b),
  roundedUpTo: (a, b) => ((a + b - 1n) / b) * b,
} satisfies Record<string, (a: bigint, b: bigint) => bigint>;
const COMPARISONS = {
  eq: (a, b) => a === b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
  isMultipleOf: (a, b) => a % b === 0n,
} satisfies Record<string, (a: bigint, b: bigint) => boolean>;

const keyOf = <T extends object>(table: T) => fc.constantFrom(...(Object.keys(table) as (keyof T)[]));

const leaf = fc.oneof(
  keyOf(fields).map((name): Size => ({ make: () => fields[name], value: (c) => BigInt(c[name]) })),
  fc
    .constantFrom(-7, -1, 0, 1, 2, 3, 64, 100_000, 2 ** 31 - 1)
    .map((n): Size => ({ make: () => Int.of(n), value: () => BigInt(n) })),
);

function sizes(depth: number): fc.Arbitrary<Size> {
  if (depth === 0) return leaf;
  const part = sizes(depth - 1);
  const comparison = fc.tuple(keyOf(COMPARISONS), part, part).map(
    ([op, a, b]): Condition => ({
      make: () => a.make()[op](b.make()),
      value: (c) => COMPARISONS[op](a.value(c), b.value(c)),
    }),
  );
  const joined = fc.tuple(fc.constantFrom("and", "or"), comparison, comparison).map(
    ([op, a, b]): Condition => ({
      make: () => a.make()[op](b.make().not()),
      value: (c) => (op === "and" ? a.value(c) && !b.value(c) : a.value(c) || !b.value(c)),
    }),
  );
  const arithmetic = fc.tuple(keyOf(ARITHMETIC), part, part).map(
    ([op, a, b]): Size => ({
      make: () => a.make()[op](b.make()),
      value: (c) => ARITHMETIC[op](a.value(c), b.value(c)),
    }),
  );
  const choice = fc.tuple(fc.oneof(comparison, joined), part, part).map(
    ([when, a, b]): Size => ({
      make: () => when.make().pick(a.make(), b.make()),
      value: (c) => (when.value(c) ? a : b).value(c),
    }),
  );
  return fc.oneof(leaf, { arbitrary: arithmetic, weight: 3 }, choice);
}

/** The language refuses what could overflow or divide by zero. */
function isAccepted({ make }: Size): boolean {
  try {
    return make() instanceof Int;
  } catch (error) {
    if (error instanceof Mistake) return false;
    throw error;
  }
}

const lower = ({ node }: Int | Float) => new Config(fields).lower(node);
const inTypeScript = (value: Int | Float, config: Values): number =>
  new Function("c", `return ${print(lower(value), typeScript("c."))};`)(config);

/** For each config, the value of each expression. */
function inC(values: readonly (Int | Float)[]): number[][] {
  const rows = CONFIGS.map(({ p, q, r }) => `show(&(Config){${p}, ${q}, ${r}});`);
  put(
    scratch,
    "sizes.c",
    `#include <math.h>
     #include <stdio.h>
     #include "runtime/base/util.h"
     typedef struct { int64_t p, q, r; } Config;
     static void show(const Config *c) {
       ${values.map((value) => `printf("%.17g ", (double)(${print(lower(value), C)}));`).join("\n")}
       puts("");
     }
     int main(void) { ${rows.join("")} }`,
  );
  const includes = ["native", "generated/native"].map((folder) => `-I${join(ROOT, folder)}`);
  execFileSync(process.env.CC ?? "cc", ["-std=c11", "-w", ...includes, "sizes.c", "-lm", "-o", "sizes"], {
    cwd: scratch,
  });
  const lines = execFileSync(join(scratch, "sizes"), { encoding: "utf8" }).trim().split("\n");
  return lines.map((line) => line.trim().split(" ").map(Number));
}

test("random sizes have the same exact value in C and in TypeScript, within their bounds", () => {
  // Choices between constants are plain ints in C, whose product would wrap.
  const wide: Size = {
    make: () => fields.p.gt(3).pick(100_000, 3).times(100_000),
    value: ({ p }) => (p > 3 ? 10n ** 10n : 300_000n),
  };
  const samples = [wide, ...fc.sample(sizes(3), { seed: 2, numRuns: 1500 }).filter(isAccepted)];
  const values = samples.map(({ make }) => make());
  expect(values.filter(({ node }) => node.kind === "apply").length).toBeGreaterThan(200);
  const fromC = inC(values);
  for (const [row, config] of CONFIGS.entries()) {
    for (const [index, value] of values.entries()) {
      const exact = Number(samples[index]?.value(config));
      // Adding zero turns JavaScript's -0 into 0.
      const found = [fromC[row]?.[index], inTypeScript(value, config) + 0, value.least <= exact && exact <= value.most];
      expect(found, `${print(lower(value), C)} at ${JSON.stringify(config)}`).toEqual([exact, exact, true]);
    }
  }
});

test("float expressions agree, and divide as floats", () => {
  const p = Float.of(fields.p);
  const cases: [Float, (config: Values) => number][] = [
    [p.over(fields.r), ({ p, r }) => p / r],
    [Float.of(fields.q.over(fields.p)), ({ p, q }) => Math.trunc(q / p)],
    [Float.of(1).over(p.plus(1).pow(-0.5)), ({ p }) => Math.sqrt(p + 1)],
    [Float.of(-2).pow(p), ({ p }) => (-2) ** p],
    [p.gt(3).or(Bool.of(false)).pickFloat(1, 2).over(4), ({ p }) => (p > 3 ? 0.25 : 0.5)],
    [p.log().times(0.1).plus(1), ({ p }) => Math.log(p) * 0.1 + 1],
  ];
  const fromC = inC(cases.map(([value]) => value));
  for (const [row, config] of CONFIGS.entries()) {
    for (const [index, [value, expected]] of cases.entries()) {
      expect(fromC[row]?.[index]).toBeCloseTo(expected(config), 12);
      expect(inTypeScript(value, config)).toBeCloseTo(expected(config), 12);
    }
  }
});

test("a size that could overflow or divide by zero is refused", () => {
  expect(() => fields.r.times(fields.r)).toThrow("2^53");
  expect(() => fields.p.over(fields.q)).toThrow("divisor could be zero");
});
