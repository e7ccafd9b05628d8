import { count, defineFamily, int, layer, layerKinds } from "coli";
import { compressedAttention } from "coli/blocks/compressed-attention";
import { clampedExperts, compressedConfig, SHORT_NAMES, twoRopes } from "coli/blocks/compressed-config";
import { ownEntries } from "coli/blocks/compression";
import { decoder } from "coli/blocks/decoder";
import { mixedStreams } from "coli/blocks/mixed-streams";
import { multiTokenHead, summedInput } from "coli/blocks/multi-token-head";
import { rmsNorm } from "coli/blocks/rms-norm";
import { invokeBlocks, thinkTags } from "./shared/replies.ts";

const [WINDOW, SPARSE, HEAVY] = [
  "sliding_attention",
  "compressed_sparse_attention",
  "heavily_compressed_attention",
] as const;

export default defineFamily({
  id: "deepseek-v4",
  modelTypes: ["deepseek_v4"],
  defaultModel: "deepseek-ai/DeepSeek-V4-Flash",
  historyName: "deepseek_v4",
  config: {
    ...compressedConfig({ eps: 1e-6 }),
    kinds: layerKinds([WINDOW, SPARSE, HEAVY], "layer_types"),
    sparseTokens: count("compress_rate_csa", `compress_rates.${SPARSE}`).default(4),
    heavyTokens: count("compress_rate_hca", `compress_rates.${HEAVY}`).default(128),
    routerKinds: layerKinds(["hash_moe", "moe"], "mlp_layer_types"),
    hashLayers: int("num_hash_layers").atLeast(0).default(3),
  },
  // As transformers saves a model that it built itself.
  containers: {
    renamed: {
      when: "model.hc_head.hc_fn",
      names: {
        "^embed": "model.embed_tokens",
        "^layers": "model.layers",
        "^norm": "model.norm",
        "^hc_head_": "model.hc_head.hc_",
        "attn.kv_norm": "attn.norm",
      },
    },
  },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps });
    const { plain, stretched } = twoRopes(c);
    // Without `layer_types`, a ratio of 0, 4 or 128 names the layer's kind.
    const byDefault = layer.gt(2).and(layer.isMultipleOf(2).not()).pick(4, 128);
    const listed = c.ratios.length.gt(0);
    const ratio = listed.pick(c.ratios.at(layer), byDefault);
    const named = layer
      .lt(c.ratios.length)
      .or(listed.not())
      .and(ratio.eq(0).or(ratio.eq(4)).or(ratio.eq(128)));
    const indexed = c.kinds.is(SPARSE, ratio.eq(4));
    const residual = mixedStreams({ ...c.mixing, normEps: c.eps, norm, merge: "learned", names: SHORT_NAMES.norms });
    const windowed = { at: "attn", ...c.attention, norm, queryEps: c.eps, positions: plain };
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      names: SHORT_NAMES.decoder,
      residual,
      mixer: compressedAttention({
        ...windowed,
        requires: [
          {
            that: layer.lt(c.kinds.length).or(named),
            message: "compress_ratios must give 0, 4 or 128 for every layer",
          },
        ],
        compressed: {
          when: c.kinds.is([SPARSE, HEAVY], ratio.gt(0)),
          positions: stretched,
          use: ownEntries({ tokens: indexed.pick(c.sparseTokens, c.heavyTokens), indexed, index: c.index }),
        },
      }),
      feedForward: clampedExperts(c, c.routerKinds.is("hash_moe", layer.lt(c.hashLayers))),
      draftHead: multiTokenHead({
        at: "mtp.0",
        present: "e_proj.weight",
        reads: "stream",
        input: summedInput({
          norm,
          embedding: { norm: "enorm", projection: "e_proj" },
          hidden: { norm: "hnorm", projection: "h_proj" },
          normOver: "stream",
        }),
        residual,
        mixer: compressedAttention(windowed),
        feedForward: clampedExperts(c),
      }),
    });
  },
  chat: { template: "deepseek-v4.jinja" },
  unused: ["mtp.*"],
  replies: {
    thinking: {
      ...thinkTags,
      effort: { variable: "reasoning_effort", levels: { high: "high", xhigh: "max", max: "max" } },
    },
    tools: [invokeBlocks("｜DSML｜tool_calls", "｜DSML｜invoke", "｜DSML｜parameter")],
  },
});
