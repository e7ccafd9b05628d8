import { count, defineFamily, float, int, ints, layer } from "coli";
import { biasedRouter } from "coli/blocks/biased-router";
import { byLayer } from "coli/blocks/by-layer";
import { decoder } from "coli/blocks/decoder";
import { channelDecayDelta } from "coli/blocks/delta";
import { separateExperts } from "coli/blocks/expert-layout";
import { experts } from "coli/blocks/experts";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { latentAttention } from "coli/blocks/latent-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { kimiConfig, kimiPinned, kimiRouter, kimiTokenizer } from "./shared/kimi.ts";

export default defineFamily({
  id: "kimi-linear",
  modelTypes: ["kimi_linear"],
  defaultModel: "moonshotai/Kimi-Linear-48B-A3B-Instruct",
  config: {
    ...kimiConfig,
    sharedExperts: kimiConfig.sharedExperts.atLeast(0),
    eps: float("rms_norm_eps").default(1e-5),
    fullLayers: ints("linear_attn_config.full_attn_layers"),
    denseLayers: int("first_k_dense_replace").atLeast(0).default(1),
    groups: { count: count("num_expert_group", "n_group").default(1), kept: count("topk_group").default(1) },
    routedScale: float("routed_scaling_factor").default(2.446),
  },
  pinned: {
    ...kimiPinned,
    // Kimi K3's text_config has this model_type too, and sets all of these.
    attn_res_block_size: null,
    routed_expert_hidden_size: null,
    mla_use_output_gate: false,
    "linear_attn_config.use_full_rank_gate": false,
    "linear_attn_config.gate_lower_bound": null,
    hidden_act: ["silu", "swish"],
  },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps });
    const byDefault = layer.eq(0).or(layer.isMultipleOf(4).not());
    const isDelta = c.deltaLayers.length
      .gt(0)
      .pickBool(c.deltaLayers.has(layer.plus(1)), byDefault.and(c.fullLayers.length.eq(0)));
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      residual: preNorm({ norm }),
      mixer: byLayer({
        when: c.kinds.is("linear_attention", isDelta),
        use: channelDecayDelta({ at: "self_attn", ...c.delta, norm, rateShape: [1, 1, c.delta.heads, 1] }),
        otherwise: latentAttention({ at: "self_attn", ...c.latent, norm: rmsNorm({ eps: 1e-6 }) }),
      }),
      feedForward: byLayer({
        when: c.feedForwardKinds.is("dense", layer.lt(c.denseLayers)),
        // transformers saves it under the experts' module.
        use: gatedMlp({ at: "mlp", orAt: "block_sparse_moe", inner: c.denseInner }),
        otherwise: experts({
          at: "block_sparse_moe",
          count: c.experts,
          inner: c.expertInner,
          router: biasedRouter({
            ...kimiRouter,
            topK: c.topK,
            renormalise: c.renormalise,
            scale: c.routedScale,
            groups: c.groups,
          }),
          layout: separateExperts({ names: ["w1", "w3", "w2"] }),
          shared: gatedMlp({ at: "shared_experts", inner: c.expertInner.times(c.sharedExperts.max(1)) }),
          hasShared: c.sharedExperts.gt(0),
        }),
      }),
    });
  },
  tokenizer: kimiTokenizer,
  replies: {
    tools: [
      {
        section: "<|tool_calls_section_begin|>{calls}<|tool_calls_section_end|>",
        call: "<|tool_call_begin|>functions.{name}:{index}<|tool_call_argument_begin|>{json}<|tool_call_end|>",
        id: "functions.{name}:{index}",
      },
    ],
  },
  colibri: { context: "K3_MAXT", chatRecords: "K3CHAT1" },
});
