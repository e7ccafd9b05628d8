import { count, defineFamily, flag, float, int, layer } from "coli";
import { attentionResiduals } from "coli/blocks/attention-residuals";
import { biasedRouter } from "coli/blocks/biased-router";
import { byLayer } from "coli/blocks/by-layer";
import { decoder } from "coli/blocks/decoder";
import { channelDecayDelta } from "coli/blocks/delta";
import { separateExperts } from "coli/blocks/expert-layout";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { latentAttention } from "coli/blocks/latent-attention";
import { latentExperts } from "coli/blocks/latent-experts";
import { rmsNorm } from "coli/blocks/rms-norm";
import { kimiConfig, kimiPinned, kimiRouter, kimiTokenizer } from "./shared/kimi.ts";
import { kimiVision } from "./shared/kimi-vision.ts";

export default defineFamily({
  id: "kimi-k3",
  modelTypes: ["kimi_k3"],
  defaultModel: "moonshotai/Kimi-K3",
  historyName: "kimi_k3",
  section: "text_config",
  config: {
    ...kimiConfig,
    eps: float("rms_norm_eps").default(1e-6),
    blockLayers: count("attn_res_block_size"),
    // 0 leaves the decay unbounded.
    lowerBound: float("linear_attn_config.gate_lower_bound").signed().default(0),
    fullRankGate: flag("linear_attn_config.use_full_rank_gate"),
    gatedAttention: flag("mla_use_output_gate"),
    activation: {
      softGate: float("activation_situ_beta").default(1),
      // 0 leaves that factor linear.
      softUp: float("activation_situ_linear_beta").default(0),
    },
    denseLayers: int("first_k_dense_replace").atLeast(0).default(0),
    expertWidth: int("routed_expert_hidden_size"),
    expertNorm: flag("latent_moe_use_norm"),
    routedScale: float("routed_scaling_factor").default(1),
  },
  pinned: { ...kimiPinned, hidden_act: "situ", attention_bias: false, num_expert_group: 1, n_group: 1 },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const { activation } = c;
    const norm = rmsNorm({ eps: c.eps });
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      names: { root: ["language_model.model", "model"], head: ["language_model.lm_head", "lm_head"] },
      residual: attentionResiduals({
        blockLayers: c.blockLayers,
        eps: c.eps,
        norm,
        sites: { mixer: "self_attention_res", feedForward: "mlp_res", final: "output_attn_res" },
      }),
      mixer: byLayer({
        when: c.kinds.is("linear_attention", c.deltaLayers.has(layer.plus(1))),
        use: channelDecayDelta({
          at: "self_attn",
          ...c.delta,
          norm,
          lowerBound: c.lowerBound,
          fullRankGate: c.fullRankGate,
          // The checkpoint pads the heads' values with zeros.
          rateShape: [c.delta.heads.max(c.delta.headDim)],
        }),
        otherwise: latentAttention({
          at: "self_attn",
          ...c.latent,
          norm: rmsNorm({ eps: 1e-6 }),
          gated: c.gatedAttention,
        }),
      }),
      feedForward: byLayer({
        when: c.feedForwardKinds.is("dense", layer.lt(c.denseLayers)),
        use: gatedMlp({ at: "mlp", inner: c.denseInner, activation }),
        otherwise: latentExperts({
          at: "block_sparse_moe",
          count: c.experts,
          inner: c.expertInner,
          width: c.expertWidth,
          activation,
          down: "routed_expert_down_proj",
          up: "routed_expert_up_proj",
          norm: { when: c.expertNorm, at: "routed_expert_norm", use: norm },
          router: biasedRouter({
            ...kimiRouter,
            topK: c.topK,
            renormalise: c.renormalise.and(c.topK.gt(1)),
            scale: c.routedScale,
          }),
          layout: separateExperts({ names: ["w1", "w3", "w2"] }),
          shared: gatedMlp({ at: "shared_experts", inner: c.expertInner.times(c.sharedExperts), activation }),
        }),
      }),
    });
  },
  towers: { image: kimiVision },
  tokenizer: kimiTokenizer,
  chat: { template: "kimi-k3.jinja" },
  replies: {
    thinking: {
      open: "<|open|>think<|sep|>",
      close: "<|close|>think<|sep|>",
      effort: { variable: "thinking_effort", levels: { low: "low", high: "high", xhigh: "max", max: "max" } },
    },
    answer: { open: "<|open|>response<|sep|>", close: "<|close|>response<|sep|>" },
    tools: [
      {
        section: "<|open|>tools<|sep|>{calls}<|close|>tools<|sep|>",
        call: '<|open|>call tool="{name}" index="{index}"<|sep|>{arguments}<|close|>call<|sep|>',
        argument: '<|open|>argument key="{key}" type="{type}"<|sep|>{value}<|close|>argument<|sep|>',
        escaped: true,
      },
    ],
    end: "<|close|>message<|sep|>",
  },
  colibri: { context: "K3_MAXT", chatRecords: "K3CHAT1" },
});
