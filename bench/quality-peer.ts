// llama.cpp's logits after each token. It runs beside the peer's `node_modules`, and writes its rows to a file.
import { readFileSync } from "node:fs";
import { messageOf, Refusal } from "../launcher/errors.ts";
import { log } from "../launcher/output.ts";
import { appendRow } from "../launcher/quality/logits-file.ts";
import type { Binding } from "./peer/binding.ts";
import { PEER } from "./peer/install.ts";

export interface QualityRequest {
  model: string;
  tokens: number[];
  vocabulary: number;
  threads: number;
  out: string;
}

const BATCH = 512;

/** The binding gives tokens and their logits in turn, the likeliest first. */
function inTokenOrder(pairs: number[] | undefined, vocabulary: number): Float32Array {
  if (pairs?.length !== 2 * vocabulary || !pairs.every(Number.isFinite)) {
    throw new Refusal("Its logits are not finite. Delete the GGUF file in the scratch folder and run again.");
  }
  const row = new Float32Array(vocabulary);
  for (let at = 0; at < pairs.length; at += 2) row[pairs[at] as number] = pairs[at + 1] as number;
  return row;
}

async function writeLogits({ model: modelPath, tokens, vocabulary, threads, out }: QualityRequest): Promise<void> {
  const { getLlama }: Binding = await import(PEER.name);
  const llama = await getLlama({ gpu: false, build: "never", skipDownload: true, maxThreads: 0, logLevel: "error" });
  const model = await llama.loadModel({ modelPath, gpuLayers: 0 });
  // Its flash attention may sum in float16, so the peer is measured without it.
  const context = await model.createContext({
    contextSize: tokens.length,
    batchSize: BATCH,
    threads,
    flashAttention: false,
  });
  const sampler = new llama._bindings.AddonSampler(model._model);
  sampler.applyConfig({ temperature: 0 });
  for (let position = 0; position < tokens.length; position += BATCH) {
    const batch = Uint32Array.from(tokens.slice(position, position + BATCH));
    const rows = batch.map((_, row) => row);
    context._ctx.initBatch(batch.length);
    context._ctx.addToBatch(0, position, batch, rows);
    await context._ctx.decodeBatch();
    for (const row of rows) {
      const [, , , pairs] = await context._ctx.sampleToken(row, sampler, false, false, true);
      appendRow(out, inTokenOrder(pairs, vocabulary));
    }
  }
  await context.dispose();
}

try {
  await writeLogits(JSON.parse(readFileSync(process.argv[2] ?? "", "utf8")));
} catch (error) {
  log(`llama.cpp: ${messageOf(error)}`);
  process.exitCode = 1;
}
