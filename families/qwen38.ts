import { choice, count, defineFamily, int, ints, layer, layerKinds } from "coli";
import { byLayer } from "coli/blocks/by-layer";
import { decoder } from "coli/blocks/decoder";
import { headDecayDelta } from "coli/blocks/delta";
import { gatedStreams } from "coli/blocks/gated-streams";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { meanPoolIndexer } from "coli/blocks/mean-pool-indexer";
import { multiTokenHead, summedInput } from "coli/blocks/multi-token-head";
import { ngramEmbedding } from "coli/blocks/ngram-embedding";
import { NGRAM_LIMITS } from "coli/blocks/ngrams";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope, rotatedDims } from "coli/blocks/rope";
import { qwenConfig, qwenExperts, qwenPinned } from "./shared/qwen.ts";
import { qwenVision } from "./shared/qwen-vision.ts";
import { functionTags, thinkTagsOnLines } from "./shared/replies.ts";

export default defineFamily({
  id: "qwen38",
  modelTypes: ["qwen4_exp", "qwen4_exp_text"],
  defaultModel: "Qwen/Qwen3.8-Flash-Next",
  section: "text_config",
  config: {
    ...qwenConfig,
    rotated: rotatedDims(qwenConfig.headDim, 1),
    gating: { streams: count("hc_count").default(4), rank: int("hc_lowrank").default(320) },
    kinds: layerKinds(["linear_attention", "full_attention", "qwen_sparse_attention"], "layer_types"),
    index: {
      heads: count("indexer_n_heads"),
      headDim: count("indexer_head_dim"),
      keep: int("indexer_budget"),
      pool: count("indexer_compress_ratio"),
    },
    deltaGate: choice(["silu", "sigmoid"], "output_gate_type"),
    /** Counted from 1. */
    ngramLayers: ints("ple_layer_ids"),
    ngram: {
      longest: int("ngram_size").atLeast(2).atMost(NGRAM_LIMITS.longest).default(3),
      heads: int("heads_per_ngram").atMost(NGRAM_LIMITS.heads).default(8),
      bucketRows: int("ngram_vocab_size_base").atMost(NGRAM_LIMITS.bucketRows).default(20_000_000),
      width: int("ple_embed_dim").default(qwenConfig.hidden),
      padTo: int("make_ngram_vocab_size_divisible_by").atMost(4096).default(128),
      parts: count("split_ngram_parts").default(512),
      taps: count("ple_conv_kernel_size").default(4),
      separators: ints("eos_token_id"),
    },
  },
  pinned: { ...qwenPinned, indexer_kv_heads: 1 },
  containers: { nibbles: "planar", overrides: "experts-int4g64" },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps, gain: "1+w" });
    const positions = rope({ ...c.rope, dims: c.rotated, spatial: c.spatial });
    const residual = gatedStreams({ ...c.gating, norm });
    const attention = groupedAttention({
      at: "self_attn",
      heads: c.heads,
      kvHeads: c.kvHeads,
      headDim: c.headDim,
      bias: c.attentionBias,
      gated: true,
      qkNorm: { norm, over: "head" },
      positions,
      indexer: meanPoolIndexer({ at: "indexer", ...c.index, norm, positions }),
    });
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      names: { root: ["model.language_model", "model"] },
      residual,
      beforeMixer: {
        when: c.ngramLayers.has(layer.plus(1)),
        use: ngramEmbedding({ at: "ple", ...c.ngram, layers: c.ngramLayers, eps: c.eps }),
      },
      mixer: byLayer({
        when: c.kinds.is("linear_attention", layer.plus(1).isMultipleOf(c.fullEvery).not()),
        use: headDecayDelta({
          at: "linear_attn",
          ...c.delta,
          norm: rmsNorm({ eps: c.eps }),
          siluGate: c.deltaGate.is("silu"),
        }),
        otherwise: attention,
      }),
      feedForward: qwenExperts(c),
      draftHead: multiTokenHead({
        at: "mtp",
        layer: "layers.0",
        present: "fc_hidden.weight",
        reads: "stream",
        input: summedInput({
          norm,
          embedding: { norm: "pre_fc_norm_embedding", projection: "fc_embedding" },
          hidden: { norm: "pre_fc_norm_hidden", projection: "fc_hidden" },
          normOver: "row",
        }),
        residual,
        mixer: attention,
        feedForward: qwenExperts(c),
      }),
    });
  },
  towers: { image: qwenVision },
  unused: ["mtp.*"],
  replies: {
    thinking: {
      ...thinkTagsOnLines,
      effort: { variable: "reasoning_effort", levels: { low: "low", medium: "medium", high: "xhigh", xhigh: "xhigh" } },
    },
    tools: [functionTags],
  },
  colibri: { context: "Q38_MAXT" },
});
