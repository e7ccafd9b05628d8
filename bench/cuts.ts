import type { SynthOptions } from "../launcher/synth/synth.ts";

/**
 * How each geometry in geometries/ is cut to fit 8 GB. Widths and the experts that a token uses stay as published,
 * and the layers that remain include every kind. The format is int4 unless the experts are published in another.
 */
export const CUTS: Readonly<Record<string, Partial<SynthOptions>>> = {
  glm: { layers: 8, set: ["n_routed_experts=32"] },
  glm53: { layers: 8, set: ["text_config.n_routed_experts=32"] },
  granitemoe: {},
  "kimi-linear": { layers: 12, set: ["num_experts=64"] },
  llama: {},
  olmoe: {},
  "qwen3-moe": { layers: 16, set: ["num_experts=64"] },
  qwen36: { layers: 20, set: ["text_config.num_experts=64"] },
};
