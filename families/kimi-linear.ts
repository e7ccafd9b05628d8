import { count, defineFamily, flag, float, int, ints, LIMITS, layer, layerKinds } from "coli";
import { biasedRouter } from "coli/blocks/biased-router";
import { byLayer } from "coli/blocks/by-layer";
import { decoder } from "coli/blocks/decoder";
import { channelDecayDelta } from "coli/blocks/delta";
import { separateExperts } from "coli/blocks/expert-layout";
import { experts } from "coli/blocks/experts";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { latentAttention, latentConfig } from "coli/blocks/latent-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";

export default defineFamily({
  id: "kimi-linear",
  modelTypes: ["kimi_linear"],
  defaultModel: "moonshotai/Kimi-Linear-48B-A3B-Instruct",
  config: {
    vocabulary: int("vocab_size"),
    hidden: int("hidden_size"),
    layers: int("num_hidden_layers").atMost(LIMITS.layers),
    maxPositions: int("model_max_length", "max_position_embeddings")
      .atMost(2 ** 31)
      .default(1048576),
    eps: float("rms_norm_eps").default(1e-5),
    tied: flag("tie_word_embeddings"),
    kinds: layerKinds(["linear_attention", "full_attention"], "layer_types"),
    // It counts from 1.
    deltaLayers: ints("linear_attn_config.kda_layers"),
    delta: {
      heads: count("linear_attn_config.num_heads", "linear_num_heads"),
      headDim: count("linear_attn_config.head_dim", "linear_head_dim"),
      taps: count("linear_attn_config.short_conv_kernel_size", "linear_conv_kernel_dim").default(4),
    },
    latent: latentConfig(),
    feedForwardKinds: layerKinds(["dense", "sparse"], "mlp_layer_types"),
    denseLayers: int("first_k_dense_replace").atLeast(0).default(1),
    denseInner: int("intermediate_size"),
    experts: count("num_experts", "num_local_experts"),
    topK: count("num_experts_per_token", "num_experts_per_tok"),
    expertInner: int("moe_intermediate_size"),
    sharedExperts: count("num_shared_experts", "n_shared_experts").default(1),
    renormalise: flag("moe_renormalize", "norm_topk_prob").default(true),
    routedScale: float("routed_scaling_factor").default(2.446),
  },
  pinned: {
    hidden_act: ["silu", "swish"],
    attention_bias: false,
    mla_use_nope: true,
    moe_layer_freq: 1,
    moe_router_activation_func: "sigmoid",
    num_expert_group: 1,
    n_group: 1,
    "linear_attn_config.gate_lower_bound": null,
  },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps });
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      residual: preNorm({ norm }),
      mixer: byLayer({
        when: c.kinds.is("linear_attention", c.deltaLayers.has(layer.plus(1))),
        use: channelDecayDelta({ at: "self_attn", ...c.delta, norm, rateShape: [1, 1, c.delta.heads, 1] }),
        otherwise: latentAttention({ at: "self_attn", ...c.latent, norm: rmsNorm({ eps: 1e-6 }) }),
      }),
      feedForward: byLayer({
        when: c.feedForwardKinds.is("dense", layer.lt(c.denseLayers)),
        use: gatedMlp({ at: "mlp", inner: c.denseInner }),
        otherwise: experts({
          at: "block_sparse_moe",
          count: c.experts,
          inner: c.expertInner,
          router: biasedRouter({
            at: "gate",
            bias: "gate.e_score_correction_bias",
            topK: c.topK,
            renormalise: c.renormalise,
            scale: c.routedScale,
          }),
          layout: separateExperts({ names: ["w1", "w3", "w2"] }),
          shared: gatedMlp({ at: "shared_experts", inner: c.expertInner.times(c.sharedExperts) }),
        }),
      }),
    });
  },
});
