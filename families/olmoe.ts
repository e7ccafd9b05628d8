import { count, defineFamily, flag, float, int } from "coli";
import { commonConfig } from "coli/blocks/common-config";
import { decoder } from "coli/blocks/decoder";
import { experts } from "coli/blocks/experts";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope } from "coli/blocks/rope";
import { softmaxRouter } from "coli/blocks/softmax-router";

export default defineFamily({
  id: "olmoe",
  modelTypes: ["olmoe"],
  defaultModel: "allenai/OLMoE-1B-7B-0125-Instruct",
  config: {
    ...commonConfig({ eps: 1e-5, maxPositions: 4096 }),
    experts: count("num_experts", "num_local_experts"),
    topK: count("num_experts_per_tok"),
    inner: int("intermediate_size"),
    renormalise: flag("norm_topk_prob"),
    clip: float("clip_qkv").default(0),
  },
  pinned: { hidden_act: ["silu", "swish"] },
  context: (c) => ({ default: 4096, max: c.maxPositions }),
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
        qkNorm: { norm, over: "all-heads" },
        clip: c.clip,
        positions: rope(c.rope),
      }),
      feedForward: experts({
        at: "mlp",
        count: c.experts,
        inner: c.inner,
        router: softmaxRouter({ at: "gate", topK: c.topK, renormalise: c.renormalise }),
      }),
    });
  },
});
