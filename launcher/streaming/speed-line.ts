// What `coli run` says of a turn, on stderr.
import type { Reply, Stats } from "../engine/client.ts";

function percent(part: number, whole: number): string {
  return `${((100 * part) / (whole || 1)).toFixed(1)}%`;
}

export function cacheRemarks(stats: Stats): string[] {
  const { tiers, expert_hits: hits, expert_misses: misses, pilot_predicted: predicted } = stats;
  if (tiers.disk + misses === 0) return [];
  const pins = tiers.pinned > 0 ? `, ${tiers.pinned} pinned` : "";
  const remarks = [`${percent(hits, hits + misses)} of experts were in memory${pins}`];
  if (predicted > 0) remarks.push(`look-ahead was ${percent(stats.pilot_foreseen, predicted)} right`);
  return remarks;
}

function gpuRemarks({ backend, gpu_whole_token, gpu_expert_hits: hits, expert_hits, expert_misses }: Stats): string[] {
  if (gpu_whole_token) return ["the whole token ran on the GPU"];
  const all = expert_hits + expert_misses;
  return backend !== "cpu" && all > 0 ? [`${percent(hits, all)} of experts were in VRAM`] : [];
}

export function speedLine(promptTokens: number, { ids, stats }: Reply): string {
  const speeds = `${promptTokens} prompt tokens at ${stats.prefill_tps.toFixed(1)}/s, ${ids.length} new at ${stats.decode_tps.toFixed(1)}/s (${stats.backend === "cpu" ? "" : `${stats.backend}, `}${stats.isa}, ${stats.threads} threads)`;
  const drafts = stats.draft_proposed
    ? [`${stats.draft_accepted} of ${stats.draft_proposed} drafted tokens were right`]
    : [];
  return [speeds, ...drafts, ...gpuRemarks(stats), ...cacheRemarks(stats)].join("; ");
}

/** Trimming changes the answer, so this is for logs as much as for terminals. */
export function trimmingLine({ picks, trimmed, trimmed_weight }: Stats): string {
  return `Trimmed ${trimmed} of ${picks} routes to experts (${percent(trimmed, picks)}), with ${percent(trimmed_weight, 1)} of their weight.`;
}
