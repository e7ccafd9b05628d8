// The keys and names that decoders with compressed attention share.
import { type BlockOf, type Bool, count, flag, float, int, ints, LIMITS, pinned } from "../index.ts";
import { biasedRouter } from "./biased-router.ts";
import { separateExperts } from "./expert-layout.ts";
import { experts } from "./experts.ts";
import { gatedMlp } from "./gated-mlp.ts";
import type { positionsRole, sublayerRole } from "./roles.ts";
import { rope, ropeConfig, rotatedDims } from "./rope.ts";

const STRETCHED = ["rope_parameters.compress", "rope_scaling", "rope_parameters"];

export function compressedConfig(defaults: { eps: number }) {
  const headDim = count("head_dim");
  const maxPositions = int("max_position_embeddings")
    .atMost(2 ** 31)
    .default(1048576);
  return {
    vocabulary: int("vocab_size"),
    hidden: int("hidden_size"),
    layers: int("num_hidden_layers").atMost(LIMITS.layers),
    maxPositions,
    eps: float("rms_norm_eps").default(defaults.eps),
    tied: flag("tie_word_embeddings"),
    mixing: {
      streams: count("hc_mult").default(4),
      iterations: count("hc_sinkhorn_iters").default(20),
      eps: float("hc_eps").default(1e-6),
    },
    attention: {
      heads: count("num_attention_heads"),
      headDim,
      queryRank: int("q_lora_rank"),
      outGroups: count("o_groups"),
      outRank: count("o_lora_rank"),
      window: int("sliding_window").default(128),
    },
    /** For each layer, the tokens that an entry stands for; 0 where there is only the window. */
    ratios: ints("compress_ratios"),
    index: { heads: count("index_n_heads"), headDim: count("index_head_dim"), keep: int("index_topk") },
    rotated: count("qk_rope_head_dim").default(rotatedDims(headDim, 0.125)),
    theta: float("rope_parameters.main.rope_theta", "rope_theta").default(10000),
    stretched: {
      ...ropeConfig({ theta: 160000, maxPositions, partial: true, sections: STRETCHED }),
      theta: float("rope_parameters.compress.rope_theta", "compress_rope_theta").default(160000),
      amplitude: float(...STRETCHED.map((section) => `${section}.attention_factor`)).default(1),
    },
    experts: count("n_routed_experts", "num_local_experts"),
    topK: count("num_experts_per_tok"),
    inner: int("moe_intermediate_size", "intermediate_size"),
    routedScale: float("routed_scaling_factor").default(1.5),
    limit: float("swiglu_limit").default(10),
    pins: {
      activation: pinned(["silu", "swish"], "hidden_act"),
      attentionBias: pinned(false, "attention_bias"),
      mlpBias: pinned(false, "mlp_bias"),
      kvHeads: pinned(1, "num_key_value_heads"),
      windowRope: pinned("default", "rope_parameters.main.rope_type", "rope_parameters.main.type"),
      scoring: pinned("sqrtsoftplus", "scoring_func"),
      method: pinned("noaux_tc", "topk_method"),
      renormalise: pinned(true, "norm_topk_prob"),
      shared: pinned(1, "n_shared_experts"),
    },
  };
}

type CompressedConfig = ReturnType<typeof compressedConfig>;

export const SHORT_NAMES = {
  decoder: { root: "", embedding: "embed", head: "head" },
  norms: { mixer: "attn_norm", feedForward: "ffn_norm" },
};

/** Layers with only a window have plain positions; those with entries have stretched ones. */
export function twoRopes(c: CompressedConfig): Record<"plain" | "stretched", BlockOf<typeof positionsRole>> {
  const part = { dims: c.rotated, end: "end", pairs: "adjacent" } as const;
  return { plain: rope({ theta: c.theta, ...part }), stretched: rope({ ...c.stretched, ...part }) };
}

/** Routed experts and a shared one. In the layers `byTokenId`, a table chooses them. Images have their own bias. */
export function clampedExperts(c: CompressedConfig, byTokenId?: Bool, hasImages?: Bool): BlockOf<typeof sublayerRole> {
  const names: [string, string, string] = ["w1", "w3", "w2"];
  const expert = { inner: c.inner, activation: { limit: c.limit } };
  const table = byTokenId && { when: byTokenId, name: "gate.tid2eid", vocabulary: c.vocabulary };
  return experts({
    at: "ffn",
    count: c.experts,
    ...expert,
    layout: separateExperts({ names }),
    router: biasedRouter({
      at: "gate",
      bias: "gate.bias",
      topK: c.topK,
      score: "root-softplus",
      scale: c.routedScale,
      table,
      mediaBias: hasImages && { when: hasImages, name: "gate.bias_vl" },
    }),
    shared: gatedMlp({ at: "shared_experts", ...expert, names }),
  });
}
