import { count, defineFamily, flag, float, int, ints, isNull, LIMITS, layer, layerKinds } from "coli";
import { byLayer } from "coli/blocks/by-layer";
import { decoder } from "coli/blocks/decoder";
import { channelDecayDelta } from "coli/blocks/delta";
import { denseThenExperts, denseThenExpertsConfig } from "coli/blocks/dense-then-experts";
import { latentAttention, latentConfig } from "coli/blocks/latent-attention";
import { mixedStreams } from "coli/blocks/mixed-streams";
import { joinedInput, multiTokenHead } from "coli/blocks/multi-token-head";
import { preNorm } from "coli/blocks/pre-norm";
import { layerNorm, rmsNorm } from "coli/blocks/rms-norm";
import { tokenIndexer } from "coli/blocks/token-indexer";
import { glmVision } from "./shared/glm-vision.ts";
import { keyValueTags, thinkTags } from "./shared/replies.ts";

export default defineFamily({
  id: "glm53",
  modelTypes: ["glm5_next", "glm5_next_text"],
  defaultModel: "zai-org/GLM-5.3-Flash",
  section: "text_config",
  config: {
    vocabulary: int("vocab_size"),
    hidden: int("hidden_size"),
    layers: int("num_hidden_layers").atMost(LIMITS.layers),
    draftLayers: int("num_nextn_predict_layers").atLeast(0).default(1),
    maxPositions: int("max_position_embeddings")
      .atMost(2 ** 31)
      .default(1048576),
    eps: float("rms_norm_eps").default(1e-5),
    tied: flag("tie_word_embeddings"),
    mixing: {
      streams: count("hc_mult").default(4),
      iterations: count("hc_sinkhorn_iters").default(20),
      eps: float("hc_eps").default(1e-6),
    },
    kinds: layerKinds(["linear_attention", "deepseek_sparse_attention", "full_attention"], "layer_types"),
    deltaLayers: ints("linear_attn_config.kda_layers"),
    delta: {
      heads: count("linear_attn_config.num_heads", "linear_num_heads"),
      headDim: count("linear_attn_config.head_dim", "linear_head_dim"),
      taps: count("linear_attn_config.short_conv_kernel_size", "linear_conv_kernel_dim").default(4),
      lowerBound: float("linear_attn_config.gate_lower_bound", "linear_lower_bound").signed().default(-5),
    },
    // A null bound leaves the decay unbounded, unless `linear_attn_config` is there and asks for a safe gate.
    nullBound: { flat: isNull("linear_lower_bound"), nested: isNull("linear_attn_config.gate_lower_bound") },
    safeGate: flag("linear_attn_config.safe_gate").default(true),
    latent: latentConfig(),
    index: {
      heads: count("index_n_heads"),
      headDim: count("index_head_dim"),
      keep: int("index_topk"),
      pool: count("index_kpool").default(16),
    },
    // No published checkpoint of this family shares an indexer, so only "full" is accepted.
    indexerKinds: layerKinds(["full"], "indexer_types"),
    limit: float("swiglu_limit").default(10),
    feedForward: denseThenExpertsConfig(),
  },
  pinned: {
    hidden_act: ["silu", "swish"],
    mla_use_nope: true,
    mhc: true,
    index_kpool_compress: true,
    index_kpool_always_select_tail: true,
  },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps });
    const listed = c.deltaLayers.length.gt(0);
    const unbounded = c.nullBound.nested.or(c.nullBound.flat).and(c.safeGate.and(listed.or(c.nullBound.nested)).not());
    const lowerBound = unbounded.pickFloat(0, c.delta.lowerBound);
    const attention = latentAttention({
      at: "self_attn",
      ...c.latent,
      norm,
      indexer: tokenIndexer({ at: "indexer", ...c.index, keyNorm: layerNorm({ eps: 1e-6 }) }),
    });
    const feedForward = denseThenExperts(c.feedForward, { limit: c.limit });
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      draftLayers: c.draftLayers,
      tied: c.tied,
      names: { root: ["model.language_model", "model"] },
      residual: mixedStreams({ ...c.mixing, normEps: c.eps, norm, merge: "mean" }),
      mixer: byLayer({
        when: c.kinds.is("linear_attention", listed.pickBool(c.deltaLayers.has(layer), layer.mod(4).lt(3))),
        use: channelDecayDelta({ at: "self_attn", ...c.delta, lowerBound, norm }),
        otherwise: attention,
      }),
      feedForward,
      // Unlike the model, it has one residual stream.
      draftHead: multiTokenHead({
        at: "{root}.layers.{layer}",
        input: joinedInput({ norm }),
        residual: preNorm({ norm, names: { final: "shared_head.norm" } }),
        mixer: attention,
        feedForward,
      }),
    });
  },
  towers: { image: glmVision },
  replies: {
    thinking: {
      ...thinkTags,
      effort: { variable: "reasoning_effort", levels: { low: "low", high: "high", xhigh: "max", max: "max" } },
    },
    tools: [keyValueTags],
  },
  colibri: { context: "GLM53_MAXT" },
});
