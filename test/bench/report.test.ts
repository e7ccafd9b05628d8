import { expect, test } from "vitest";
import { buildReport, formatReport } from "../../bench/report.ts";
import { type Round, summarise } from "../../bench/summary.ts";
import { GEOMETRY } from "../../bench/workload.ts";
import { median } from "../../launcher/median.ts";

type Rates = [prefill: number, decode: number];

function round(ours: Rates, on: Rates, off: Rates): Round {
  const speed = ([prefill_tps, decode_tps]: Rates) => ({ prefill_tps, decode_tps });
  const build = { release: "v1", library: "ggml-cpu-zen4", features: ["AVX2", "AVX512_VNNI"], repacked_bytes: 3e9 };
  const workload = { prompt_tokens: 512, decode_tokens: 64 } as const;
  return {
    ours: { ...speed(ours), ...workload, isa: "avx2", threads: 2, load_s: 1, peak_rss_bytes: 4e9 },
    peer: { build, load_s: 5, peak_rss_bytes: 5e9, flash_attention: { on: speed(on), off: speed(off) } },
  };
}

const rounds: [Round, ...Round[]] = [
  round([100, 20], [50, 8], [40, 10]),
  round([60, 20], [20, 8], [30, 20]),
  round([90, 20], [90, 8], [40, 16]),
];

test("the median of an even count lies between the middle values", () => {
  expect([median([7]), median([10, 9, 2]), median([10, 1, 2, 4])]).toEqual([7, 9, 3]);
});

test("ratios are taken within each round, not between the medians", () => {
  expect(summarise(rounds).prefill_tps).toMatchObject({ ours: 90, peer: 50, ratio: { median: 2, min: 1, max: 3 } });
});

test("the peer gets its faster setting for each phase", () => {
  expect(summarise(rounds)).toMatchObject({
    prefill_tps: { peer_flash_attention: "on" },
    decode_tps: { peer_flash_attention: "off", peer: 16 },
  });
});

test("the report names the processor and the peer's build, and shows ratios with their range", () => {
  const text = formatReport(buildReport("Some CPU", GEOMETRY, rounds));
  expect(text).toContain("Some CPU; threads: 2");
  expect(text).toContain("ggml-cpu-zen4, AVX512_VNNI, 3.00 GB repacked");
  expect(text).toMatch(/^prefill 512, tok\/s +90\.0 +50\.0 +2\.00x \(1\.00-3\.00\)$/m);
  expect(text).toMatch(/^decode 64, tok\/s +20\.0 +16\.0 +1\.25x \(1\.00-2\.00\)$/m);
});
