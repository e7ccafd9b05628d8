import { count, defineFamily, int, layer, layerKinds } from "coli";
import { byLayer } from "coli/blocks/by-layer";
import { commonConfig } from "coli/blocks/common-config";
import { decoder } from "coli/blocks/decoder";
import { headDecayDelta } from "coli/blocks/delta";
import { stackedOrSeparateExperts } from "coli/blocks/expert-layout";
import { experts } from "coli/blocks/experts";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope, rotatedDims } from "coli/blocks/rope";
import { sigmoidGated } from "coli/blocks/sigmoid-gated";
import { softmaxRouter } from "coli/blocks/softmax-router";

const common = commonConfig({ eps: 1e-6, maxPositions: 32768, kvHeads: 2, headDim: 256, partialRope: true });

export default defineFamily({
  id: "qwen36",
  modelTypes: ["qwen3_5_moe", "qwen3_5_moe_text"],
  defaultModel: "Qwen/Qwen3.6-35B-A3B",
  section: "text_config",
  config: {
    ...common,
    rotated: rotatedDims(common.headDim, 0.25),
    kinds: layerKinds(["linear_attention", "full_attention"], "layer_types"),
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
    expertInner: int("moe_intermediate_size"),
    sharedInner: int("shared_expert_intermediate_size"),
  },
  pinned: { hidden_act: ["silu", "swish"], attn_output_gate: true, norm_topk_prob: true },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps, gain: "1+w" });
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      names: { root: ["model.language_model", "model"] },
      residual: preNorm({ norm }),
      mixer: byLayer({
        when: c.kinds.is("full_attention", layer.plus(1).isMultipleOf(c.fullEvery)),
        use: groupedAttention({
          at: "self_attn",
          heads: c.heads,
          kvHeads: c.kvHeads,
          headDim: c.headDim,
          bias: c.attentionBias,
          gated: true,
          qkNorm: { norm, over: "head" },
          positions: rope({ ...c.rope, dims: c.rotated }),
        }),
        otherwise: headDecayDelta({ at: "linear_attn", ...c.delta, norm: rmsNorm({ eps: c.eps }), siluGate: true }),
      }),
      feedForward: experts({
        at: "mlp",
        count: c.experts,
        inner: c.expertInner,
        router: softmaxRouter({ at: "gate", topK: c.topK, renormalise: true }),
        layout: stackedOrSeparateExperts({ gateUp: "experts.gate_up_proj", down: "experts.down_proj" }),
        shared: sigmoidGated({
          at: "shared_expert_gate",
          sublayer: gatedMlp({ at: "shared_expert", inner: c.sharedInner }),
        }),
      }),
    });
  },
  unused: ["model.visual.*", "mtp.*"],
});
