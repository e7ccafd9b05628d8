// `npm run bench:families [ID]...`: each family at its real widths, cut down to fit 8 GB, against the memory's limit.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { selectFamilies } from "../launcher/families.ts";
import { log, print, table } from "../launcher/output.ts";
import { createProgram, runProgram } from "../launcher/program.ts";
import { formatBytes } from "../launcher/progress.ts";
import { type SynthOptions, synthesise } from "../launcher/synth/synth.ts";
import { version } from "../package.json";
import { workspaceHost } from "../workspace/host.ts";
import { CUTS } from "./cuts.ts";
import { runForJson } from "./subprocess.ts";

const measured = z.object({
  prefill_tps: z.number(),
  decode_tps: z.number(),
  token_bytes: z.number(),
  bandwidth_bytes_per_s: z.number(),
  bandwidth_share: z.number(),
  peak_rss_bytes: z.number(),
  planned_ram_bytes: z.number(),
});

async function measure(root: string, id: string, cut: Partial<SynthOptions>): Promise<string[]> {
  const out = mkdtempSync(join(tmpdir(), "coli-bench-"));
  try {
    log(`Measuring ${id}`);
    const config = join(root, "bench/geometries", `${id}.json`);
    const { format } = await synthesise(await workspaceHost(root).families(), { config, out, format: "int4", ...cut });
    const result = runForJson(
      "coli bench",
      [join(root, "bin/coli.js"), "bench", "--model", out, "--prompt-tokens", "128", "--max-tokens", "32", "--json"],
      measured,
    );
    return [
      id,
      `${cut.layers ?? "all"}`,
      format,
      result.prefill_tps.toFixed(0),
      result.decode_tps.toFixed(1),
      formatBytes(result.token_bytes),
      `${(100 * result.bandwidth_share).toFixed(0)}% of ${formatBytes(result.bandwidth_bytes_per_s)}/s`,
      formatBytes(result.peak_rss_bytes),
      (result.planned_ram_bytes / result.peak_rss_bytes).toFixed(3),
    ];
  } finally {
    rmSync(out, { recursive: true, force: true });
  }
}

export function main(root: string): Promise<void> {
  const program = createProgram(
    "npm run bench:families --",
    "Measures families on random weights at their real widths.",
    version,
  );
  program.argument("[ID...]", "by default, all that have a geometry").action(async (ids: string[]) => {
    const rows = [
      ["Family", "Layers", "Format", "Prefill/s", "Decode/s", "A token reads", "Bandwidth", "Peak", "Planned / peak"],
    ];
    const families = (await workspaceHost(root).families()).filter(({ id }) => id in CUTS);
    for (const { id } of selectFamilies(families, ids)) rows.push(await measure(root, id, CUTS[id] ?? {}));
    print(table(rows));
  });
  return runProgram(program);
}
