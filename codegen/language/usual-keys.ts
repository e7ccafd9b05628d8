// Keys of config.json that change the arithmetic wherever they are set, for a descriptor's `pinUsualKeys`.
import type { Pin } from "../model.ts";
import { type PinnedValue, pinned } from "./fields.ts";

function each(keys: string, neutral: PinnedValue): [string, PinnedValue][] {
  return keys.split(" ").map((key) => [key, neutral]);
}

/** With the value that changes nothing. Null always passes. */
export const USUAL_KEYS = new Map([
  ...each("sliding_window sliding_window_size window_size attention_chunk_size", 0),
  ...each("clip_qkv attn_logit_softcapping final_logit_softcapping", 0),
  ...each("embedding_multiplier scale_emb residual_multiplier logits_scaling logit_scale", 1),
  ...each("routed_scaling_factor route_scale n_group num_expert_group rotary_pct rope_pct", 1),
  ...each("attention_multiplier query_pre_attn_scalar scale_depth swiglu_alpha swiglu_limit", null),
  ...each("rotary_dim rope_local_base_freq no_rope_layers", null),
  ...each("use_sliding_window use_bidirectional_attention alibi", false),
  ...each("is_causal", true),
]);

/** Pins for those that are not among `known`. */
export function usualPins(known: readonly string[]): Pin[] {
  return [...USUAL_KEYS].flatMap(([key, neutral]) => (known.includes(key) ? [] : pinned(neutral, key).pin));
}
