import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { drawChart } from "../../bench/chart.ts";
import { formatReport } from "../../bench/report.ts";
import { type Measurement, type Result, readResults, resultsFile, saveResult } from "../../bench/results.ts";
import { isMet, summarise } from "../../bench/summary.ts";
import { median } from "../../launcher/median.ts";

const target = { ratio: 3, orShare: 0.7, leastShare: 0.4 };
const prefill: Measurement = {
  measure: "prefill",
  target,
  samples: [
    { ours: 100, peer: 50, limit: 200 },
    { ours: 60, peer: 20, limit: 100 },
    { ours: 90, peer: 90, limit: 300 },
  ],
};
const memory: Measurement = {
  measure: "memory",
  target: { ratio: 1 },
  samples: [{ ours: 4e9, peer: 5e9, archive: 8e9 }],
};

function result(title: string, ...measurements: Measurement[]): Result {
  return { title, machine: "Some <CPU>", date: "today", measurements, notes: ["A note."] };
}

test("the median of an even count lies between the middle values", () => {
  expect([median([7]), median([10, 9, 2]), median([10, 1, 2, 4])]).toEqual([7, 9, 3]);
});

test("ratios and shares are taken within each turn, not between the medians", () => {
  const ratio = { median: 2, min: 1, max: 3 };
  expect(summarise("M", prefill)).toMatchObject({ ours: 90, peer: 50, ratio, share: { ours: 0.5 }, met: false });
});

test("less time or memory is an advantage", () => {
  expect(summarise("M", memory)).toMatchObject({ ratio: { median: 1.25 }, archive: { median: 0.5 }, met: true });
});

test("a target is met by its ratio or by its share, and never under its floor", () => {
  expect([isMet(target, 3, 0.4), isMet(target, 1, 0.7), isMet(target, 2.9, 0.69), isMet(target, 9, 0.39)]).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect([isMet({ ratio: 1 }, 1), isMet({ ratio: 1, strictly: true }, 1), isMet({ ratio: 2 }, 1, 1)]).toEqual([
    true,
    false,
    false,
  ]);
});

test("the table has each ratio's range, the share, the target and the verdict", () => {
  const results = { olmoe: result("M", prefill, memory) };
  expect(formatReport(results)).toMatch(/^M +peak memory, GB +4\.00 +5\.00 +1\.25× +1× +yes +0\.50×$/m);
  expect(formatReport(results, true)).toContain(
    "| M | prefill, tokens/s | 90.0 | 50.0 | 2.00× (1.00–3.00) | 50% (25%) | 3× or 70%; at least 40% | no |",
  );
});

test("the chart's bars are in proportion, and its text is escaped", () => {
  const chart = drawChart({ olmoe: result("M", memory) });
  const [ours, peer] = [...chart.matchAll(/<rect [^>]*width="(\d+)"/g)].slice(-2).map(([, width]) => Number(width));
  expect(Number(ours) / Number(peer)).toBe(0.8);
  expect(chart).toContain("Some &#60;CPU&#62;");
});

test("results accumulate in the table's order, and a damaged file is left alone", () => {
  const scratch = mkdtempSync(join(tmpdir(), "coli-results-"));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  saveResult(scratch, "memory", result("old", memory));
  saveResult(scratch, "olmoe", result("speed", prefill));
  saveResult(scratch, "memory", result("new", memory));
  expect(Object.values(readResults(scratch)).map(({ title }) => title)).toEqual(["speed", "new"]);
  writeFileSync(resultsFile(scratch), '{"olmoe":1}');
  expect(() => saveResult(scratch, "olmoe", result("speed", prefill))).toThrow("Move it away");
  expect(readFileSync(resultsFile(scratch), "utf8")).toBe('{"olmoe":1}');
});
