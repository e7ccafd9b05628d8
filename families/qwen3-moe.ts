import { count, defineFamily, flag, int, ints, layer } from "coli";
import { byLayer } from "coli/blocks/by-layer";
import { commonConfig } from "coli/blocks/common-config";
import { decoder } from "coli/blocks/decoder";
import { experts } from "coli/blocks/experts";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope } from "coli/blocks/rope";
import { softmaxRouter } from "coli/blocks/softmax-router";
import { functionTags, thinkTagsOnLines } from "./shared/replies.ts";

export default defineFamily({
  id: "qwen3-moe",
  modelTypes: ["qwen3_moe"],
  defaultModel: "Qwen/Qwen3-30B-A3B",
  historyName: "qwen36",
  config: {
    ...commonConfig({ eps: 1e-6, maxPositions: 32768, kvHeads: 4 }),
    experts: count("num_experts", "num_local_experts"),
    topK: count("num_experts_per_tok"),
    expertInner: int("moe_intermediate_size"),
    renormalise: flag("norm_topk_prob"),
    denseInner: int("intermediate_size").default(6144),
    denseLayers: ints("mlp_only_layers"),
    sparseStep: int("decoder_sparse_step").default(1),
  },
  pinned: { hidden_act: ["silu", "swish"], use_sliding_window: false },
  containers: { nibbles: "signed", meta: "qwen36_meta.json" },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps });
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      residual: preNorm({ norm }),
      mixer: groupedAttention({
        at: "self_attn",
        heads: c.heads,
        kvHeads: c.kvHeads,
        headDim: c.headDim,
        bias: c.attentionBias,
        qkNorm: { norm, over: "head" },
        positions: rope(c.rope),
      }),
      feedForward: byLayer({
        when: layer.plus(1).isMultipleOf(c.sparseStep).and(c.denseLayers.has(layer).not()),
        use: experts({
          at: "mlp",
          count: c.experts,
          inner: c.expertInner,
          router: softmaxRouter({ at: "gate", topK: c.topK, renormalise: c.renormalise }),
        }),
        otherwise: gatedMlp({ at: "mlp", inner: c.denseInner }),
      }),
    });
  },
  replies: {
    thinking: thinkTagsOnLines,
    // The first is that of the Coder checkpoints.
    tools: [{ ...functionTags, when: "<function=" }, { call: "<tool_call>\n{object}\n</tool_call>" }],
  },
  colibri: { context: "Q36_MAXT" },
});
