// The targets of streaming and serving: each bounds the ratio of a figure to the one that it is held against.
import { z } from "zod";
import { median } from "../../launcher/median.ts";

interface Target {
  readonly name: string;
  readonly against: string;
  /** Of the unit in `name`. */
  readonly scale: number;
  readonly least?: number;
  readonly most?: number;
}

const NAMES = ["peak", "rate", "token", "prefill", "mmap", "plan", "streams", "gateway"] as const;

const TARGETS: Record<(typeof NAMES)[number], Target> = {
  peak: { name: "peak memory, GB", against: "--ram", scale: 1e9, most: 1 },
  rate: { name: "read rate in decode, GB/s", against: "the drive's", scale: 1e9, least: 0.85 },
  token: { name: "time for a token, ms", against: "compute or read", scale: 1e-3, most: 1.15 },
  prefill: { name: "experts read in prefill", against: "needed", scale: 1, most: 1 },
  mmap: { name: "decode, tokens/s", against: "llama.cpp on mmap", scale: 1, least: 2 },
  plan: { name: "planned decode, tokens/s", against: "measured", scale: 1, least: 0.75, most: 1.25 },
  streams: { name: "4 streams, tokens/s", against: "one stream", scale: 1, least: 1.5 },
  gateway: { name: "a token over HTTP, ms", against: "the bare engine", scale: 1e-3, most: 1.03 },
};

export const check = z.object({
  measure: z.enum(NAMES),
  samples: z.array(z.object({ value: z.number().min(0), against: z.number().positive() })).min(1),
});

export type Check = z.infer<typeof check>;

export interface CheckRow {
  title: string;
  measure: Check["measure"];
  value: number;
  against: number;
  /** Turn by turn. */
  ratio: { median: number; min: number; max: number };
  met: boolean;
}

export function judge(title: string, { measure, samples }: Check): CheckRow {
  const { least = 0, most = Number.POSITIVE_INFINITY } = TARGETS[measure];
  const ratios = samples.map(({ value, against }) => value / against);
  const ratio = { median: median(ratios), min: Math.min(...ratios), max: Math.max(...ratios) };
  return {
    title,
    measure,
    value: median(samples.map(({ value }) => value)),
    against: median(samples.map(({ against }) => against)),
    ratio,
    met: ratio.median >= least && ratio.median <= most,
  };
}

export const CHECK_HEADINGS = ["Model", "Measure", "coli", "Against", "Ratio (range)", "Target", "Met"];

export function checkCells(row: CheckRow, formatRatio: (ratio: CheckRow["ratio"]) => string): string[] {
  const { name, against, scale, least, most } = TARGETS[row.measure];
  const figure = (value: number): string => (value / scale).toLocaleString("en", { maximumSignificantDigits: 4 });
  const target = least && most ? `${least}× to ${most}×` : least ? `at least ${least}×` : `at most ${most}×`;
  const reference = `${figure(row.against)}, ${against}`;
  return [row.title, name, figure(row.value), reference, formatRatio(row.ratio), target, row.met ? "yes" : "no"];
}
