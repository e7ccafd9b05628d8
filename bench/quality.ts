// `npm run bench:quality`: our quantised formats and llama.cpp's on one real model, all against our exact logits.
import { mkdtempSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { openModel } from "../launcher/commands/open-model.ts";
import { Refusal } from "../launcher/errors.ts";
import { discardingAfter } from "../launcher/files.ts";
import { planModel } from "../launcher/model/plan.ts";
import { log, print, printJson, table } from "../launcher/output.ts";
import { createProgram, runProgram } from "../launcher/program.ts";
import type { Quality } from "../launcher/quality/divergence.ts";
import { readRow } from "../launcher/quality/logits-file.ts";
import { enginePredictor, type Predictor, withReference } from "../launcher/quality/measure.ts";
import { textIds } from "../launcher/quality/text.ts";
import type { Settings } from "../launcher/settings.ts";
import { version } from "../package.json";
import { workspaceHost } from "../workspace/host.ts";
import type { BlockType } from "./gguf/quantise.ts";
import { ensureRealGguf, realGgufBytes } from "./gguf/real-model.ts";
import { ensurePeer } from "./peer/install.ts";
import type { QualityRequest } from "./quality-peer.ts";
import { openScratch } from "./scratch.ts";
import { run } from "./subprocess.ts";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const PEER_EIGHT_BITS = "llama.cpp Q8_0";
/** Rounding to 8 bits stays far under this, and a mistake in the GGUF file lands far over it. */
const SOUND_CONVERSION_DIVERGENCE = 0.02;

interface Contender {
  name: string;
  bytes: number;
  predictor: Predictor;
}

interface Row extends Quality {
  name: string;
  bits_per_weight: number;
}

function peerPredictor(root: string, scratch: string, request: Omit<QualityRequest, "out">): Predictor {
  const child = join(ensurePeer(scratch), "quality.mjs");
  buildSync({
    entryPoints: [join(root, "bench/quality-peer.ts")],
    outfile: child,
    bundle: true,
    platform: "node",
    format: "esm",
  });
  return (onRow) => {
    const folder = mkdtempSync(join(scratch, "quality-"));
    const [requestFile, out] = [join(folder, "request.json"), join(folder, "logits.f32")];
    return discardingAfter(folder, async () => {
      writeFileSync(requestFile, JSON.stringify({ ...request, out }));
      run("llama.cpp", process.execPath, [child, requestFile]);
      for (const position of request.tokens.keys()) onRow(readRow(out, position, request.vocabulary));
    });
  };
}

async function measure(root: string, scratch: string): Promise<Row[]> {
  const host = workspaceHost(root);
  const checkpoint = await openModel(host, MODEL, "all");
  const ids = textIds(checkpoint);
  const ours = (name: string, settings: Settings): Contender => ({
    name: `coli ${name}`,
    bytes: planModel(checkpoint, settings, false).dense_bytes,
    predictor: enginePredictor(host, checkpoint, [ids], settings),
  });
  const theirs = (type: BlockType): Contender => ({
    name: `llama.cpp ${type}`,
    bytes: realGgufBytes(checkpoint.folder, type),
    predictor: peerPredictor(root, scratch, {
      model: ensureRealGguf(scratch, checkpoint.folder, type),
      tokens: ids.slice(0, -1),
      vocabulary: checkpoint.sizes.logits,
      threads: availableParallelism(),
    }),
  });
  const contenders = [
    ours("int8", { quant: "int8" }),
    theirs("Q8_0"),
    ours("int4", { quant: "int4" }),
    ours("int4 --exact", { quant: "int4", exact: true }),
    theirs("Q4_0"),
  ];
  const weights = planModel(checkpoint, {}, false).params_total;
  log(`Reading ${ids.length} tokens with --exact`);
  return withReference([ids], enginePredictor(host, checkpoint, [ids], { exact: true }), async (compare) => {
    const rows: Row[] = [];
    for (const { name, bytes, predictor } of contenders) {
      log(`Measuring ${name}`);
      const quality = await compare(predictor);
      if (name === PEER_EIGHT_BITS && !(quality.kl_divergence < SOUND_CONVERSION_DIVERGENCE)) {
        throw new Refusal(
          `${name} is ${quality.kl_divergence} nats from exact, so it runs another model. Delete its GGUF file in ${scratch}; if that doesn't help, check bench/gguf/real-model.ts.`,
        );
      }
      rows.push({ name, bits_per_weight: (8 * bytes) / weights, ...quality });
    }
    return rows;
  });
}

function formatRows(rows: readonly Row[]): string {
  return table([
    [MODEL, "Bits a weight", "Perplexity", "KL divergence", "Same top token"],
    ["coli --exact", "as stored", rows[0]?.exact_perplexity.toFixed(3) ?? ""],
    ...rows.map((row) => [
      row.name,
      row.bits_per_weight.toFixed(2),
      row.perplexity.toFixed(3),
      row.kl_divergence.toPrecision(3),
      `${(100 * row.top_token_agreement).toFixed(1)}%`,
    ]),
  ]);
}

export function main(root: string): Promise<void> {
  const program = createProgram(
    "npm run bench:quality --",
    `Compares what quantising costs in coli and in llama.cpp, on ${MODEL}.`,
    version,
  )
    .option("--scratch <FOLDER>", "keeps llama.cpp and its two models", join(tmpdir(), "coli-bench"))
    .option("--json", "print one JSON value")
    .action(async (options: { scratch: string; json?: boolean }) => {
      const rows = await measure(root, openScratch(options.scratch));
      if (options.json) printJson({ model: MODEL, rows });
      else print(formatRows(rows));
    });
  return runProgram(program);
}
