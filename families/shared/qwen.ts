// What Qwen's hybrids of Gated DeltaNet and gated attention have in common.
import { count, flag, int } from "coli";
import { commonConfig } from "coli/blocks/common-config";
import { stackedOrSeparateExperts } from "coli/blocks/expert-layout";
import { experts } from "coli/blocks/experts";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { spatialPairs } from "coli/blocks/rope";
import { sigmoidGated } from "coli/blocks/sigmoid-gated";
import { softmaxRouter } from "coli/blocks/softmax-router";

export const qwenConfig = {
  ...commonConfig({ eps: 1e-6, maxPositions: 32768, kvHeads: 2, headDim: 256, partialRope: true }),
  spatial: spatialPairs(11, 10),
  fullEvery: int("full_attention_interval").default(4),
  delta: {
    keyHeads: count("linear_num_key_heads"),
    valueHeads: count("linear_num_value_heads"),
    keyDim: count("linear_key_head_dim"),
    valueDim: count("linear_value_head_dim"),
    taps: count("linear_conv_kernel_dim").default(4),
  },
  experts: count("num_experts", "num_local_experts"),
  topK: count("num_experts_per_tok"),
  renormalise: flag("norm_topk_prob").default(true),
  expertInner: int("moe_intermediate_size"),
  sharedInner: int("shared_expert_intermediate_size"),
};

export const qwenPinned = { hidden_act: ["silu", "swish"], attn_output_gate: true };

export function qwenExperts(c: typeof qwenConfig): ReturnType<typeof experts> {
  return experts({
    at: "mlp",
    count: c.experts,
    inner: c.expertInner,
    router: softmaxRouter({ at: "gate", topK: c.topK, renormalise: c.renormalise }),
    layout: stackedOrSeparateExperts({ gateUp: "experts.gate_up_proj", down: "experts.down_proj" }),
    shared: sigmoidGated({
      at: "shared_expert_gate",
      sublayer: gatedMlp({ at: "shared_expert", inner: c.sharedInner }),
    }),
  });
}
