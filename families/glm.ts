import { type BoolLike, count, defineFamily, flag, float, int, LIMITS, layer, layerKinds } from "coli";
import { decoder } from "coli/blocks/decoder";
import { denseThenExperts, denseThenExpertsConfig } from "coli/blocks/dense-then-experts";
import { latentAttention, latentConfig } from "coli/blocks/latent-attention";
import { joinedInput, multiTokenHead } from "coli/blocks/multi-token-head";
import { preNorm } from "coli/blocks/pre-norm";
import { layerNorm, rmsNorm } from "coli/blocks/rms-norm";
import { rope, ropeConfig, yarnScoreGain } from "coli/blocks/rope";
import { tokenIndexer } from "coli/blocks/token-indexer";
import { keyValueTags, thinkTags } from "./shared/replies.ts";

const maxPositions = int("max_position_embeddings")
  .atMost(2 ** 31)
  .default(202752);

export default defineFamily({
  id: "glm",
  modelTypes: ["glm_moe_dsa"],
  defaultModel: "zai-org/GLM-5.2",
  historyName: "glm_moe_dsa",
  config: {
    vocabulary: int("vocab_size"),
    hidden: int("hidden_size"),
    layers: int("num_hidden_layers").atMost(LIMITS.layers),
    draftLayers: int("num_nextn_predict_layers").atLeast(0).default(1),
    maxPositions,
    eps: float("rms_norm_eps").default(1e-5),
    tied: flag("tie_word_embeddings"),
    rope: ropeConfig({ theta: 10000, maxPositions, mscale: true }),
    latent: latentConfig(),
    index: { heads: count("index_n_heads"), headDim: count("index_head_dim"), keep: int("index_topk") },
    indexerKinds: layerKinds(["full", "shared"], "indexer_types"),
    indexEvery: int("index_topk_freq").default(1),
    indexOffset: int("index_skip_topk_offset").atLeast(0).default(2),
    feedForward: denseThenExpertsConfig(),
  },
  pinned: {
    hidden_act: ["silu", "swish"],
    rope_interleave: true,
    indexer_rope_interleave: true,
    index_topk_pattern: null,
  },
  context: (c) => ({ default: 4096, max: c.maxPositions }),
  model: (c) => {
    const rotary = { ...c.rope, dims: c.latent.slice, pairs: "adjacent" } as const;
    const betweenIndexers = layer.plus(1).minus(c.indexOffset).max(0).isMultipleOf(c.indexEvery).not();
    const norm = rmsNorm({ eps: c.eps });
    const attention = (reuses: BoolLike): ReturnType<typeof latentAttention> =>
      latentAttention({
        at: "self_attn",
        ...c.latent,
        norm: rmsNorm({ eps: 1e-6 }),
        positions: rope({ ...rotary, end: "end" }),
        scoreGain: yarnScoreGain(c.rope),
        indexer: tokenIndexer({
          at: "indexer",
          ...c.index,
          keyNorm: layerNorm({ eps: 1e-6 }),
          positions: rope(rotary),
          optionalBeside: "kv_b_proj.weight",
          reuses,
        }),
      });
    const feedForward = denseThenExperts(c.feedForward);
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      draftLayers: c.draftLayers,
      tied: c.tied,
      residual: preNorm({ norm }),
      mixer: attention(c.indexerKinds.is("shared", betweenIndexers)),
      feedForward,
      draftHead: multiTokenHead({
        at: "model.layers.{layer}",
        input: joinedInput({ norm }),
        residual: preNorm({ norm, names: { final: "shared_head.norm" } }),
        mixer: attention(false),
        feedForward,
      }),
    });
  },
  replies: {
    thinking: {
      ...thinkTags,
      effort: { variable: "reasoning_effort", levels: { high: "high", xhigh: "max", max: "max" } },
    },
    tools: [keyValueTags],
  },
});
