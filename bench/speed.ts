// Prefill and decode, with all engines loaded at once.

import { median } from "../launcher/median.ts";
import { log } from "../launcher/output.ts";
import { measureLimit, tokenCosts } from "./limits.ts";
import type { Model } from "./models.ts";
import { withOurs } from "./ours.ts";
import { type Peer, peerContender, requireEqualKernels, withPeer } from "./peer/process.ts";
import type { PeerBuild } from "./peer/protocol.ts";
import type { Outcome } from "./results.ts";
import type { PhaseName, SpeedScenario, TokenCosts } from "./scenarios.ts";
import type { Setup } from "./setup.ts";
import { type Contender, contextOf, fasterSetting, playPhase } from "./turns.ts";

const TRIAL_TOKENS = { prefill: 64, decode: 6 };

type Builds = { ours: Contender; archive?: Contender };

/** The trial runs on the whole prefix, where attention matters most. */
function prefersFlashAttention(peer: Peer, phase: PhaseName, depth: number): Promise<boolean> {
  return fasterSetting(async (flash) => {
    await peer("rewind", flash, depth);
    return peer(phase, flash, TRIAL_TOKENS[phase]);
  });
}

function describePeer({ release, library, repacked_bytes }: PeerBuild): string {
  const parts = [`llama.cpp ${release}`, library, `${(repacked_bytes / 1e9).toFixed(2)} GB repacked`];
  return parts.filter(Boolean).join(", ");
}

function describeLimit(phase: PhaseName, costs: TokenCosts, tokensPerSecond: number): string {
  const [cost, unit] = [costs[phase] / 1e9, phase === "prefill" ? "GMAC" : "GB"];
  return `${cost.toFixed(3)} ${unit} a token, against ${(cost * tokensPerSecond).toFixed(1)} ${unit}/s`;
}

export async function measureSpeed(setup: Setup, scenario: SpeedScenario, model: Model): Promise<Outcome> {
  const { checkpoint, quant } = model;
  const { prefill, decode, isa } = scenario;
  const settings = {
    quant,
    threads: setup.threads,
    ctx: Math.max(contextOf(decode), prefill.depth + prefill.tokens + 1),
  };
  const engine = await setup.local.host.engine(checkpoint.family);

  return withOurs(setup.local.host, checkpoint, settings, decode.depth, (ours, plan) => {
    const { threads, isa: ourIsa } = ours.stats;
    const costs = (!model.cut && scenario.costs) || tokenCosts(checkpoint, plan, decode.depth + decode.tokens / 2);

    const play = async (builds: Builds, peer: Peer): Promise<Outcome> => {
      const build = await peer("build");
      requireEqualKernels(ourIsa, build, isa?.library);
      const outcome: Outcome = { threads, measurements: [], notes: [`coli ${ourIsa}; ${describePeer(build)}.`] };
      for (const name of ["prefill", "decode"] as const) {
        const { depth, tokens, target } = scenario[name];
        const flash = await prefersFlashAttention(peer, name, decode.depth);
        log(`  Timing ${name}`);
        const limit = async (): Promise<number> => (await measureLimit(engine, name, threads)) / costs[name];
        const contenders = { ...builds, peer: peerContender(peer, flash) } as Record<"ours" | "peer", Contender>;
        const samples = await playPhase(contenders, name, { depth, tokens }, setup.rounds, limit);
        await peer("requireFiniteLogits", flash);
        outcome.measurements.push({ measure: name, target, samples });
        const start = depth > 0 ? `a context that was filled once and is rolled back to ${depth}` : "an empty context";
        const against = describeLimit(name, costs, median(samples.map((sample) => sample.limit)));
        outcome.notes.push(
          `${name} of ${tokens} tokens from ${start}; turns: ${samples.length}; ` +
            `llama.cpp's flash attention ${flash ? "on" : "off"}; ${against}.`,
        );
      }
      return outcome;
    };

    const request = {
      model: model.gguf,
      vocabulary: checkpoint.sizes.vocabulary,
      threads,
      context: settings.ctx + TRIAL_TOKENS.prefill,
      depth: decode.depth,
      // With mmap, the weights that it repacks would be in memory twice.
      mmap: false,
      library: isa?.library,
    };
    const against = (builds: Builds): Promise<Outcome> =>
      withPeer(setup.peerScript, request, (peer) => play(builds, peer));
    if (!setup.archive) return against({ ours });
    return withOurs(setup.archive.host, checkpoint, { ...settings, threads }, decode.depth, (archive) =>
      against({ ours, archive }),
    );
  });
}
