import { existsSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { Refusal } from "../launcher/errors.ts";
import { log } from "../launcher/output.ts";
import { ensureGguf } from "./gguf/random-model.ts";
import { ensureCheckpoint, measureOurs, type OurRound } from "./ours.ts";
import { ensurePeer } from "./peer/install.ts";
import type { Speed } from "./peer/protocol.ts";
import { bundleChild, measurePeer } from "./peer/round.ts";
import { buildReport, type Report } from "./report.ts";
import { openScratch } from "./scratch.ts";
import type { Round } from "./summary.ts";
import { GEOMETRY } from "./workload.ts";

export interface CompareOptions {
  rounds: number;
  layers: number;
  threads?: number;
  scratch: string;
  archive?: string;
}

/** Prepares both engines and their models, then runs them in turn. */
export function compare(packageRoot: string, options: CompareOptions): Report {
  const geometry = { ...GEOMETRY, num_hidden_layers: options.layers };
  const shipped = options.archive && join(options.archive, "bin/coli");
  if (shipped && !existsSync(shipped)) throw new Refusal(`--archive: ${shipped} is missing. Give the unpacked folder.`);
  const scratch = openScratch(options.scratch);
  const child = bundleChild(packageRoot, ensurePeer(scratch));
  const checkpoint = ensureCheckpoint(packageRoot, scratch, geometry);
  const gguf = ensureGguf(scratch, geometry);

  const playRound = (number: number): Round => {
    log(`Round ${number} of ${options.rounds}`);
    const fromArchive = (): OurRound | undefined =>
      shipped ? measureOurs(shipped, checkpoint, options.threads) : undefined;
    // The two builds take turns to go first.
    const early = number % 2 === 0 ? fromArchive() : undefined;
    const ours = measureOurs(join(packageRoot, "bin/coli.js"), checkpoint, options.threads);
    const archive = early ?? fromArchive();
    showSpeed("coli", ours);
    if (archive) showSpeed("coli from the archive", archive);
    const peer = measurePeer(child, { model: gguf, threads: ours.threads });
    for (const [setting, speed] of Object.entries(peer.flash_attention)) {
      showSpeed(`llama.cpp, flash attention ${setting}`, speed);
    }
    requireEqualKernels(ours.isa, peer.build.features);
    return { ours, peer, archive };
  };
  const rounds: [Round, ...Round[]] = [playRound(1)];
  while (rounds.length < options.rounds) rounds.push(playRound(rounds.length + 1));
  return buildReport(cpus()[0]?.model.trim() ?? "unknown", geometry, rounds);
}

/** A peer that fell back to narrower kernels than ours would make the ratios meaningless. */
export function requireEqualKernels(ourIsa: string, peerFeatures: string[]): void {
  if (/avx-?512/i.test(ourIsa) && !peerFeatures.includes("AVX512_VNNI")) {
    const features = peerFeatures.join(" ");
    throw new Refusal(`coli runs ${ourIsa} but llama.cpp has no AVX512_VNNI (${features}). Set COLI_ISA to match it.`);
  }
}

function showSpeed(engine: string, { prefill_tps, decode_tps }: Speed): void {
  log(`  ${engine.padEnd(32)}prefill ${prefill_tps.toFixed(1)} tok/s, decode ${decode_tps.toFixed(1)} tok/s`);
}
