import { count, defineFamily, int, ints, layer } from "coli";
import { compressedAttention } from "coli/blocks/compressed-attention";
import { clampedExperts, compressedConfig, SHORT_NAMES, twoRopes } from "coli/blocks/compressed-config";
import { decoder } from "coli/blocks/decoder";
import { engram, engramConfig } from "coli/blocks/engram";
import { mixedStreams } from "coli/blocks/mixed-streams";
import { rmsNorm } from "coli/blocks/rms-norm";
import { sharedEntries } from "coli/blocks/shared-entries";
import { deepseekVision } from "./shared/deepseek-vision.ts";
import { invokeBlocks, thinkTags } from "./shared/replies.ts";

export default defineFamily({
  id: "deepseek-v41",
  modelTypes: ["deepseek_v41", "deepseek_v41_text"],
  defaultModel: "deepseek-ai/DeepSeek-V4.1-Flash",
  section: "text_config",
  config: {
    ...compressedConfig({ eps: 1e-20 }),
    makers: ints("kv_source_layer_ids"),
    pickers: ints("index_source_layer_ids"),
    candidates: {
      source: int("candidate_source_layer_id").atLeast(-1).default(-1),
      keep: int("candidate_topk_blocks").default(2048),
      entries: count("candidate_block_size").default(8),
    },
    engram: engramConfig(),
    imageLayers: int("vision_config.num_hidden_layers").atLeast(0).default(0),
  },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps });
    const { plain, stretched } = twoRopes(c);
    const { ratios, makers, pickers, index, candidates } = c;
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      names: SHORT_NAMES.decoder,
      residual: mixedStreams({ ...c.mixing, normEps: c.eps, norm, merge: "lagged", names: SHORT_NAMES.norms }),
      beforeMixer: {
        when: c.engram.layers.has(layer),
        use: engram({ at: "engram", ...c.engram, vocabulary: c.vocabulary, eps: c.eps }),
      },
      mixer: compressedAttention({
        at: "attn",
        ...c.attention,
        norm,
        positions: plain,
        requires: [
          { that: layer.lt(ratios.length), message: "compress_ratios must list every layer" },
          // The publisher's router leaves a lone weight as it is, where ours would renormalise it.
          { that: c.topK.gt(1), message: "num_experts_per_tok must be at least 2" },
        ],
        compressed: {
          when: ratios.at(layer).gt(0),
          positions: stretched,
          use: sharedEntries({ ratios, makers, pickers, index, candidates }),
        },
      }),
      feedForward: clampedExperts(c, undefined, c.imageLayers.gt(0)),
    });
  },
  towers: { image: deepseekVision },
  chat: { template: "deepseek-v41.jinja" },
  unused: ["mtp.*", "layers.*.ffn.gate.bias_vl"],
  draftHeadNote:
    "Its checkpoint has a head of another kind, DSpark, which drafts five tokens at once. No block runs it.",
  replies: {
    thinking: {
      ...thinkTags,
      effort: { variable: "reasoning_effort", levels: { low: 50, high: 75, xhigh: 75, max: 100 } },
    },
    tools: [invokeBlocks("｜DSML｜ calls", "｜DSML｜ invoke", "｜DSML｜ parameter")],
  },
});
