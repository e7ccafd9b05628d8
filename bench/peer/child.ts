// llama.cpp, in a process of its own that answers calls. Its threads last for one batch, so it sleeps between them.
import { copyFileSync, mkdirSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { peakMemory } from "../../launcher/memory.ts";
import { log } from "../../launcher/output.ts";
import type { Binding, Llama, Model } from "./binding.ts";
import { binariesFolder, PEER } from "./install.ts";
import { cpuLibrary, enabledFeatures, repackedBytes } from "./log.ts";
import type { Answer, Call, LoadRequest, PeerCalls } from "./protocol.ts";
import { BATCH_TOKENS, Sequence } from "./sequence.ts";

const script = process.argv[1] as string;
const peerFolder = dirname(script);
const sequences = new Map<boolean, Sequence>();
let loaded: { llama: Llama; model: Model; request: LoadRequest };
let peerLog = "";

/** llama.cpp takes the best library in a folder, and the binding looks for none once one is loaded. */
function preloadLibrary(library: string): void {
  const [binaries, alone] = [binariesFolder(peerFolder), join(peerFolder, library)];
  mkdirSync(alone, { recursive: true });
  for (const file of readdirSync(binaries).filter((name) => name.includes(library))) {
    copyFileSync(join(binaries, file), join(alone, file));
  }
  createRequire(script)(join(binaries, "llama-addon.node")).loadBackends(alone);
}

async function openLlama(): Promise<Llama> {
  const logger = (level: string, message: string): void => {
    peerLog += `${message}\n`;
    if (level === "error" || level === "fatal") log(message);
  };
  const { getLlama }: Binding = await import(PEER.name);
  // `maxThreads: 0` lifts the binding's own cap.
  return getLlama({ gpu: false, build: "never", skipDownload: true, maxThreads: 0, logLevel: "debug", logger });
}

async function sequenceOf(flashAttention: boolean): Promise<Sequence> {
  const open = sequences.get(flashAttention);
  if (open) return open;
  const { model, request } = loaded;
  const { threads } = request;
  // The binding sets both n_batch and n_ubatch from `batchSize`.
  const sizes = { contextSize: request.context, batchSize: BATCH_TOKENS };
  const context = await model.createContext({ ...sizes, threads, flashAttention });
  const granted = context._ctx.getThreads();
  if (granted !== threads) throw new Refusal(`It took ${granted} threads instead of ${threads}. Try other --threads.`);
  const stateName = `${basename(request.model)}-${request.depth}-flash-${flashAttention ? "on" : "off"}.state`;
  const sequence = new Sequence(context, request, join(peerFolder, stateName));
  sequences.set(flashAttention, sequence);
  return sequence;
}

const calls: PeerCalls = {
  async load(request) {
    if (request.library) preloadLibrary(request.library);
    const llama = await openLlama();
    const options = { modelPath: request.model, gpuLayers: 0, useMmap: request.mmap, useDirectIo: false };
    loaded = { llama, request, model: await llama.loadModel(options) };
  },
  rewind: async (flash, depth) => (await sequenceOf(flash)).rewind(depth),
  prefill: async (flash, tokens) => (await sequenceOf(flash)).prefill(tokens),
  decode: async (flash, tokens) => (await sequenceOf(flash)).decode(tokens),
  /** NaNs would send every token to the same experts, and flatter the speed. */
  async requireFiniteLogits(flash) {
    const sampler = new loaded.llama._bindings.AddonSampler(loaded.model._model);
    sampler.applyConfig({ temperature: 0 });
    const [, , , pairs] = await (await sequenceOf(flash)).native.sampleToken(-1, sampler, false, false, true);
    if (pairs?.length !== 2 * loaded.request.vocabulary || !pairs.every(Number.isFinite)) {
      throw new Refusal(`Its logits are not finite. Delete ${loaded.request.model} and run again.`);
    }
  },
  async build() {
    const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
    return {
      release: loaded.llama.llamaCppRelease.release,
      library: cpuLibrary(sharedObjects),
      features: enabledFeatures(loaded.llama.systemInfo),
      repacked_bytes: repackedBytes(peerLog),
    };
  },
  peakBytes: async () => peakMemory(),
};

process.on("disconnect", () => process.exit());
process.on("message", async ({ name, args }: Call) => {
  const answer: Answer = await (calls[name] as (...args: unknown[]) => Promise<unknown>)(...args).then(
    (value) => ({ value }),
    (error) => ({ error: messageOf(error) }),
  );
  process.send?.(answer);
});
