import type { SynthOptions } from "../launcher/synth/synth.ts";

/**
 * How each geometry in geometries/ is cut to fit 8 GB. Widths and the experts that a token uses stay as published,
 * and the layers that remain include each mechanism.
 */
export const CUTS: Readonly<Record<string, Partial<SynthOptions>>> = {
  "deepseek-v4": { layers: 8, set: ["n_routed_experts=32"] },
  "deepseek-v41": {
    layers: 8,
    set: [
      "n_routed_experts=24",
      "kv_source_layer_ids=[2]",
      "index_source_layer_ids=[2,6]",
      "candidate_source_layer_id=2",
      "engram_layer_ids=[1]",
      "engram_vocab_size=20000",
      "engram_num_embeddings=[490000]",
    ],
  },
  glm: { layers: 8, set: ["n_routed_experts=32"] },
  glm53: { layers: 8, set: ["n_routed_experts=32"] },
  granitemoe: {},
  inkling: { layers: 12, set: ["n_routed_experts=24"] },
  "kimi-k3": { layers: 4, set: ["num_experts=32"] },
  "kimi-linear": { layers: 12, set: ["num_experts=64"] },
  llama: {},
  "minimax-m3": { layers: 8, set: ["num_local_experts=16"] },
  olmoe: {},
  "qwen3-moe": { layers: 16, set: ["num_experts=64"] },
  qwen36: { layers: 20, set: ["num_experts=64"] },
  qwen38: { layers: 12, set: ["num_experts=64", "ngram_vocab_size_base=200000"] },
};
