import { count, defineFamily, Float, float, int } from "coli";
import { commonConfig } from "coli/blocks/common-config";
import { decoder } from "coli/blocks/decoder";
import { stackedExperts } from "coli/blocks/expert-layout";
import { experts } from "coli/blocks/experts";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope } from "coli/blocks/rope";
import { softmaxRouter } from "coli/blocks/softmax-router";

export default defineFamily({
  id: "granitemoe",
  modelTypes: ["granitemoe"],
  defaultModel: "ibm-granite/granite-3.1-1b-a400m-instruct",
  config: {
    ...commonConfig({ eps: 1e-6, maxPositions: 2048 }),
    experts: count("num_local_experts", "num_experts"),
    topK: count("num_experts_per_tok"),
    inner: int("intermediate_size"),
    embeddingScale: float("embedding_multiplier").default(1),
    attentionScale: float("attention_multiplier").default(1),
    branchScale: float("residual_multiplier").default(1),
    logitDivisor: float("logits_scaling").default(1),
  },
  pinned: { hidden_act: ["silu", "swish"] },
  context: (c) => ({ default: 4096, max: c.maxPositions }),
  model: (c) =>
    decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      embeddingScale: c.embeddingScale,
      logitScale: Float.of(1).over(c.logitDivisor),
      residual: preNorm({ norm: rmsNorm({ eps: c.eps }), scale: c.branchScale }),
      mixer: groupedAttention({
        at: "self_attn",
        heads: c.heads,
        kvHeads: c.kvHeads,
        headDim: c.headDim,
        bias: c.attentionBias,
        scale: c.attentionScale,
        positions: rope(c.rope),
      }),
      feedForward: experts({
        at: "block_sparse_moe",
        count: c.experts,
        inner: c.inner,
        router: softmaxRouter({ at: "router.layer", topK: c.topK, renormalise: true }),
        layout: stackedExperts({ gateUp: "input_linear.weight", down: "output_linear.weight" }),
      }),
    }),
  // Version 3.1 writes the alias, though its template asks for the token.
  replies: { tools: [{ call: "<|tool_call|>{list}", alias: "<tool_call>" }] },
});
