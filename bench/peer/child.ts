// One round of llama.cpp, in a process of its own so that its load time and peak memory are its alone.
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { randomTokens, seededBytes } from "../random.ts";
import { GEOMETRY, WORKLOAD } from "../workload.ts";
import type { Binding, Context, Llama, Model, NativeContext, Sampler } from "./binding.ts";
import { PEER } from "./install.ts";
import { cpuLibrary, enabledFeatures, repackedBytes } from "./log.ts";
import type { PeerRequest, PeerRound, Speed } from "./protocol.ts";

const SEQUENCE = 0;
const WARM_UP_STEPS = 4;

async function round({ model: modelPath, threads }: PeerRequest): Promise<PeerRound> {
  let peerLog = "";
  const llama = await openLlama((level, message) => {
    peerLog += `${message}\n`;
    if (level === "error" || level === "fatal") log(message);
  });
  const started = performance.now();
  // With mmap, repacked weights would count twice in its peak memory.
  const model = await llama.loadModel({ modelPath, gpuLayers: 0, useMmap: false, useDirectIo: false });
  const flashContext = await openContext(model, threads, true);
  const load_s = secondsSince(started);

  const sampler = new llama._bindings.AddonSampler(model._model);
  sampler.applyConfig({ temperature: 0 });
  const on = await measure(flashContext, sampler);
  const off = await measure(await openContext(model, threads, false), sampler);

  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  const build = {
    release: llama.llamaCppRelease.release,
    library: cpuLibrary(sharedObjects),
    features: enabledFeatures(llama.systemInfo),
    repacked_bytes: repackedBytes(peerLog),
  };
  return { build, load_s, peak_rss_bytes: process.resourceUsage().maxRSS * 1024, flash_attention: { on, off } };
}

async function openLlama(logger: (level: string, message: string) => void): Promise<Llama> {
  const { getLlama }: Binding = await import(PEER.name);
  // `maxThreads: 0` lifts the binding's own cap.
  return getLlama({ gpu: false, build: "never", skipDownload: true, maxThreads: 0, logLevel: "debug", logger });
}

async function openContext(model: Model, threads: number, flashAttention: boolean): Promise<Context> {
  // The binding sets both n_batch and n_ubatch from `batchSize`.
  const sizes = { contextSize: WORKLOAD.context, batchSize: WORKLOAD.promptTokens };
  const context = await model.createContext({ ...sizes, threads, flashAttention });
  const granted = context._ctx.getThreads();
  if (granted !== threads) throw new Refusal(`It took ${granted} threads instead of ${threads}. Try other --threads.`);
  return context;
}

/** Warms up, measures, and frees the context. */
async function measure(context: Context, sampler: Sampler): Promise<Speed> {
  const native = context._ctx;
  const random = seededBytes(WORKLOAD.seed);
  const tokens = (count: number): Uint32Array => randomTokens(random, count, GEOMETRY.vocab_size);
  // A whole prompt, as in llama-bench, so that every page of the compute buffer has been touched.
  await timePass(native, tokens(WORKLOAD.promptTokens), tokens(WARM_UP_STEPS));
  const speed = await timePass(native, tokens(WORKLOAD.promptTokens), tokens(WORKLOAD.decodeTokens));
  await requireFiniteLogits(native, sampler);
  await context.dispose();
  return speed;
}

async function timePass(native: NativeContext, prompt: Uint32Array, steps: Uint32Array): Promise<Speed> {
  native.disposeSequence(SEQUENCE);
  const prefillSeconds = await timeBatch(native, 0, prompt);
  let decodeSeconds = 0;
  for (const [step, token] of steps.entries()) {
    decodeSeconds += await timeBatch(native, prompt.length + step, Uint32Array.of(token));
  }
  return { prefill_tps: prompt.length / prefillSeconds, decode_tps: steps.length / decodeSeconds };
}

/** Times one llama_decode call that yields logits for its last token only. */
async function timeBatch(native: NativeContext, position: number, tokens: Uint32Array): Promise<number> {
  native.initBatch(tokens.length);
  native.addToBatch(SEQUENCE, position, tokens, Uint32Array.of(tokens.length - 1));
  const started = performance.now();
  await native.decodeBatch();
  return secondsSince(started);
}

/** NaNs would send every token to the same experts, and flatter the speed. */
async function requireFiniteLogits(native: NativeContext, sampler: Sampler): Promise<void> {
  const [, , , pairs] = await native.sampleToken(0, sampler, false, false, true);
  if (pairs?.length !== 2 * GEOMETRY.vocab_size || !pairs.every(Number.isFinite)) {
    throw new Refusal("Its logits are not finite. Delete the GGUF file in the scratch folder and run again.");
  }
}

function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

try {
  process.stdout.write(JSON.stringify(await round(JSON.parse(process.argv[2] ?? ""))));
} catch (error) {
  log(`llama.cpp: ${messageOf(error)}`);
  process.exitCode = 1;
}
