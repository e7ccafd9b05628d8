// What Kimi-Linear and its successors have in common.
import { count, flag, int, ints, LIMITS, layerKinds } from "coli";
import { latentConfig } from "coli/blocks/latent-attention";

export const kimiConfig = {
  vocabulary: int("vocab_size"),
  hidden: int("hidden_size"),
  layers: int("num_hidden_layers").atMost(LIMITS.layers),
  maxPositions: int("model_max_length", "max_position_embeddings")
    .atMost(2 ** 31)
    .default(1048576),
  tied: flag("tie_word_embeddings"),
  kinds: layerKinds(["linear_attention", "full_attention"], "layer_types"),
  // It counts from 1.
  deltaLayers: ints("linear_attn_config.kda_layers"),
  delta: {
    heads: count("linear_attn_config.num_heads", "linear_num_heads"),
    headDim: count("linear_attn_config.head_dim", "linear_head_dim"),
    taps: count("linear_attn_config.short_conv_kernel_size", "linear_conv_kernel_dim").default(4),
  },
  latent: latentConfig(),
  feedForwardKinds: layerKinds(["dense", "sparse"], "mlp_layer_types"),
  denseInner: int("intermediate_size"),
  experts: count("num_experts", "num_local_experts"),
  topK: count("num_experts_per_token", "num_experts_per_tok"),
  expertInner: int("moe_intermediate_size"),
  sharedExperts: count("num_shared_experts", "n_shared_experts").default(1),
  renormalise: flag("moe_renormalize", "norm_topk_prob").default(true),
};

export const kimiPinned = {
  mla_use_nope: true,
  moe_layer_freq: 1,
  moe_router_activation_func: "sigmoid",
};

export const kimiRouter = { at: "gate", bias: "gate.e_score_correction_bias" };

// Han has words of its own, so other words leave it out. Marks and letters without case count as either case.
const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`;
const word = (letters: string): string => String.raw`[^\r\n\p{L}\p{N}]?${letters}(?i:'s|'t|'re|'ve|'m|'ll|'d)?`;

export const kimiTokenizer = {
  split: [
    String.raw`\p{Han}+`,
    word(`${UPPER}*${LOWER}+`),
    word(`${UPPER}+${LOWER}*`),
    String.raw`\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`,
  ].join("|"),
};
