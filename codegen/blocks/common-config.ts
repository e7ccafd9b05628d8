import {
  count,
  type FlagField,
  type FloatField,
  flag,
  float,
  type Int,
  type IntField,
  int,
  isNull,
  type LayerKindsField,
  LIMITS,
  layerKinds,
} from "../index.ts";
import { type RopeConfig, ropeConfig } from "./rope.ts";

export type CommonConfig = Record<
  "vocabulary" | "hidden" | "layers" | "heads" | "kvHeads" | "headDim" | "maxPositions",
  IntField
> & {
  eps: FloatField;
  tied: FlagField;
  attentionBias: FlagField;
  rope: RopeConfig;
};

/** The keys that most decoders in transformers share. The defaults are those of the family's config class. */
export function commonConfig(defaults: {
  eps: number;
  maxPositions: number;
  theta?: number;
  kvHeads?: number;
  headDim?: number;
  partialRope?: boolean;
  mscale?: boolean;
  alpha?: boolean;
}): CommonConfig {
  const hidden = int("hidden_size");
  const heads = count("num_attention_heads");
  const maxPositions = int("max_position_embeddings")
    .atMost(2 ** 31)
    .default(defaults.maxPositions);
  return {
    vocabulary: int("vocab_size"),
    hidden,
    layers: int("num_hidden_layers").atMost(LIMITS.layers),
    heads,
    kvHeads: count("num_key_value_heads").default(defaults.kvHeads ?? heads),
    headDim: count("head_dim").default(defaults.headDim ?? hidden.over(heads)),
    maxPositions,
    eps: float("rms_norm_eps").default(defaults.eps),
    tied: flag("tie_word_embeddings"),
    attentionBias: flag("attention_bias"),
    rope: ropeConfig({
      theta: defaults.theta ?? 10000,
      maxPositions,
      partial: defaults.partialRope,
      mscale: defaults.mscale,
      alpha: defaults.alpha,
    }),
  };
}

/** `sliding_window`, for the `window` of `groupedAttention`: 0 where it is null. */
export function windowSize(defaultTokens: number): Int {
  const tokens = int("sliding_window").atLeast(0).default(defaultTokens);
  return defaultTokens === 0 ? tokens : isNull("sliding_window").pick(0, tokens);
}

/** Which layers have that window. */
export function attentionKinds(): LayerKindsField<"full_attention" | "sliding_attention"> {
  return layerKinds(["full_attention", "sliding_attention"], "layer_types");
}
