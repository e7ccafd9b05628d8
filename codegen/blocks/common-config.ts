import { count, type FlagField, type FloatField, flag, float, type IntField, int, LIMITS } from "../index.ts";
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
    rope: ropeConfig({ theta: defaults.theta ?? 10000, maxPositions, partial: defaults.partialRope ?? false }),
  };
}
