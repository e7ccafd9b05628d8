import { existsSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { lruHits, optimalHits, type Steps } from "../../bench/cache/policies.ts";
import { formatReport } from "../../bench/report.ts";
import { withBallast } from "../../bench/streaming/ballast.ts";
import { type Check, judge } from "../../bench/streaming/checks.ts";

const check = (measure: Check["measure"], ...values: number[]): Check => ({
  measure,
  samples: values.map((value) => ({ value, against: 100 })),
});

test("a streaming target bounds the median turn, from below, from above or both", () => {
  const met = (measure: Check["measure"], ...values: number[]) =>
    values.map((value) => judge("M", check(measure, 1, value, 999)).met);
  expect(met("rate", 84, 85)).toEqual([false, true]);
  expect(met("token", 115, 116)).toEqual([true, false]);
  expect(met("plan", 74, 75, 125, 126)).toEqual([false, true, true, false]);
  const result = { title: "M", machine: "", date: "", measurements: [], notes: [], checks: [check("mmap", 150, 250)] };
  const report = formatReport({ mmap: result }, true);
  expect(report).toContain(
    "| M | decode, tokens/s | 200 | 100, llama.cpp on mmap | 2.00× (1.50–2.50) | at least 2× | yes |",
  );
  expect(report).not.toContain("Advantage");
});

test("LRU keeps what was used last, and so misses all of a cycle", () => {
  expect(lruHits([[0], [1], [0], [2], [0], [1]], 2)).toBe(2);
  const cycle = [[0], [1], [2], [0], [1], [2]];
  expect([lruHits(cycle, 2), optimalHits(cycle, 2)]).toEqual([0, 2]);
});

test("the optimum is the best of all choices of what to keep", () => {
  const best = ([needed, ...rest]: Steps, cap: number, cached: number[]): number => {
    if (!needed) return 0;
    const seen = [...new Set([...cached, ...needed])];
    const kept = Array.from({ length: 2 ** seen.length }, (_, bits) => seen.filter((_, at) => (bits >> at) & 1));
    const fullest = kept.filter(({ length }) => length === Math.min(cap, seen.length));
    return cached.length + needed.length - seen.length + Math.max(...fullest.map((each) => best(rest, cap, each)));
  };
  const steps = fc.array(fc.uniqueArray(fc.nat(4), { minLength: 2, maxLength: 2 }), { maxLength: 6 });
  const property = fc.property(steps, fc.integer({ min: 1, max: 3 }), (trace, cap) => {
    expect(optimalHits(trace, cap)).toBe(best(trace, cap, []));
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test.runIf(process.platform === "linux")(
  "the ballast holds what is spare, dies first, and its end is noticed",
  async () => {
    const spare = [140e6, 100e6];
    const available = () => spare.shift() ?? 100e6;
    const pid = await withBallast(
      100e6,
      async (_, pid) => {
        expect(readFileSync(`/proc/${pid}/oom_score_adj`, "utf8")).toBe("1000\n");
        expect(Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])).toBeGreaterThan(20e3);
        return pid;
      },
      available,
    );
    expect(existsSync(`/proc/${pid}`)).toBe(false);
    const killed = withBallast(100e6, async (_, pid) => process.kill(pid, "SIGKILL"), available);
    await expect(killed).rejects.toThrow("The ballast ended");
  },
);
