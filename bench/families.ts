// `npm run bench:families [ID]...`: each family at its real widths, cut down to fit 8 GB, against the memory's limit.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Option } from "commander";
import { openModel } from "../launcher/commands/open-model.ts";
import { selectFamilies } from "../launcher/families.ts";
import { discardingAfter } from "../launcher/files.ts";
import type { Host } from "../launcher/host.ts";
import { median } from "../launcher/median.ts";
import { log, print, table } from "../launcher/output.ts";
import { createProgram, runProgram } from "../launcher/program.ts";
import { formatBytes } from "../launcher/progress.ts";
import { oneOf, typedOption, whole } from "../launcher/settings.ts";
import { version } from "../package.json";
import { workspaceHost } from "../workspace/host.ts";
import { CUTS } from "./cuts.ts";
import { measureLimit, tokenCosts } from "./limits.ts";
import { geometryFile, writeCheckpoint } from "./models.ts";
import { withOurs } from "./ours.ts";
import { percent } from "./report.ts";
import { STREAM_HEADINGS, streamingRow } from "./streaming/family-row.ts";
import { contextOf, playPhase } from "./turns.ts";

interface Options {
  readonly format: "int4" | "fp8" | "mxfp4";
  readonly rounds: number;
  readonly layers?: number;
  readonly stream?: boolean;
}

const DECODE = { depth: 128, tokens: 32 };
const HEADINGS = ["Prefill/s", "Decode/s", "A token reads", "Bandwidth (range)", "Peak", "Planned / peak"];

async function measure(host: Host, folder: string, rounds: number): Promise<string[]> {
  const checkpoint = await openModel(host, folder, "all");
  const engine = await host.engine(checkpoint.family);
  return withOurs(host, checkpoint, { ctx: contextOf(DECODE) }, DECODE.depth, async (ours, plan) => {
    const bandwidth = (): Promise<number> => measureLimit(engine, "decode", ours.stats.threads);
    const decodes = await playPhase({ ours }, "decode", DECODE, rounds, bandwidth);
    const prefills: number[] = [];
    while (prefills.length < rounds) {
      await ours.rewind(0);
      prefills.push(await ours.prefill(DECODE.depth));
    }
    const bytes = tokenCosts(checkpoint, plan, DECODE.depth + DECODE.tokens / 2).decode;
    const shares = decodes.map((turn) => (turn.ours * bytes) / turn.limit);
    const range = `${percent(Math.min(...shares))}–${percent(Math.max(...shares))}`;
    return [
      median(prefills).toFixed(0),
      median(decodes.map((turn) => turn.ours)).toFixed(1),
      formatBytes(bytes),
      `${percent(median(shares))} (${range}) of ${formatBytes(median(decodes.map((turn) => turn.limit)))}/s`,
      formatBytes(ours.stats.peak_rss_bytes),
      (plan.ram_bytes / ours.stats.peak_rss_bytes).toFixed(3),
    ];
  });
}

async function measureFamilies(
  root: string,
  ids: string[],
  { format, rounds, layers, stream }: Options,
): Promise<void> {
  const host = workspaceHost(root);
  const rows = [["Family", "Layers", "Format", ...(stream ? STREAM_HEADINGS : HEADINGS)]];
  const families = (await host.families()).filter(({ id }) => id in CUTS);
  for (const { id } of selectFamilies(families, ids)) {
    log(`Measuring ${id}`);
    const cut = { ...CUTS[id], ...(layers && { layers }) };
    const out = mkdtempSync(join(tmpdir(), "coli-bench-"));
    const cells = await discardingAfter(out, async () => {
      writeCheckpoint(root, { config: geometryFile(root, id), out, format, ...cut });
      if (!stream) return measure(host, out, rounds);
      const checkpoint = await openModel(host, out, "all");
      if (checkpoint.inventory.expertLayers.length > 0) return streamingRow(join(root, "bin/coli.js"), checkpoint);
      log("  It has no experts to stream.");
      return undefined;
    });
    if (cells) rows.push([id, `${cut.layers ?? "all"}`, format, ...cells]);
  }
  print(table(rows));
}

export function main(root: string): Promise<void> {
  const description = "Measures families on random weights at their real widths.";
  const formats = oneOf("int4", "fp8", "mxfp4");
  const program = createProgram("npm run bench:families --", description, version)
    .argument("[ID...]", "by default, all that have a geometry")
    .addOption(typedOption("--format <F>", "of the weights; all but int4 need more than 8 GB", formats).default("int4"))
    .addOption(typedOption("--rounds <N>", "how often each measurement is repeated", whole(1, 1000)).default(3))
    .addOption(typedOption("--layers <N>", "this many layers instead of the usual cut", whole(1)))
    .addOption(
      new Option("--stream", "run each once within a quarter of its size, from a cold page cache").conflicts("rounds"),
    )
    .action((ids: string[], options: Options) => measureFamilies(root, ids, options));
  return runProgram(program);
}
