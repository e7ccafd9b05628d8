import { count, defineFamily, Float, float, int, ints, isSet, LIMITS, layer, layerKinds } from "coli";
import { byLayer } from "coli/blocks/by-layer";
import { convolved } from "coli/blocks/convolved";
import { decoder } from "coli/blocks/decoder";
import { distanceAttention } from "coli/blocks/distance-attention";
import { interleavedExperts, interleavedMlp } from "coli/blocks/interleaved";
import { jointlyRoutedExperts } from "coli/blocks/jointly-routed";
import { learnedGain } from "coli/blocks/learned-gain";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { inklingContainerNames } from "./shared/inkling-containers.ts";
import { inklingAudio, inklingVision } from "./shared/inkling-towers.ts";

const vocabulary = int("vocab_size");

export default defineFamily({
  id: "inkling",
  modelTypes: ["inkling_mm_model", "inkling_text"],
  defaultModel: "thinkingmachines/Inkling-Small",
  section: "text_config",
  config: {
    vocabulary,
    scored: int("unpadded_vocab_size").default(vocabulary),
    hidden: int("hidden_size"),
    layers: int("num_hidden_layers").atMost(LIMITS.layers),
    maxPositions: int("model_max_length", "max_position_embeddings")
      .atMost(2 ** 31)
      .default(131072),
    eps: float("rms_norm_eps").default(1e-6),
    logitDivisor: float("logits_mup_width_multiplier").default(24),
    taps: count("sconv_kernel_size", "conv_kernel_size").default(4),
    mixerKinds: layerKinds(["hybrid", "hybrid_sliding"], "layer_types"),
    slidingLayers: ints("local_layer_ids"),
    listsSliding: isSet("local_layer_ids"),
    rank: count("d_rel").default(16),
    full: {
      heads: count("num_attention_heads"),
      kvHeads: count("num_key_value_heads").default(8),
      headDim: count("head_dim").default(128),
      extent: int("rel_extent").default(1024),
    },
    logScale: {
      floor: float("log_scaling_n_floor").default(0),
      gain: float("log_scaling_alpha").signed().default(0.1),
    },
    sliding: {
      heads: count("swa_num_attention_heads").default(64),
      kvHeads: count("swa_num_key_value_heads").default(16),
      headDim: count("swa_head_dim").default(128),
      window: int("sliding_window_size", "sliding_window").default(512),
    },
    feedForwardKinds: layerKinds(["dense", "sparse"], "mlp_layer_types"),
    denseLayers: int("dense_mlp_idx").atLeast(0).default(0),
    // `intermediate_size` is the experts' width as published, and the dense one as transformers saves it.
    denseInner: int("dense_intermediate_size", "intermediate_size"),
    routed: {
      inner: int("moe_intermediate_size", "intermediate_size"),
      count: count("n_routed_experts", "num_local_experts"),
      topK: count("num_experts_per_tok"),
      scale: float("route_scale").default(8),
    },
    shared: count("n_shared_experts").default(2),
  },
  pinned: {
    hidden_act: ["silu", "swish"],
    tie_word_embeddings: false,
    q_bias: false,
    o_bias: false,
    use_embed_norm: true,
    use_sconv: true,
    final_logit_softcapping: null,
    shared_expert_sink: true,
    use_gate_bias: true,
    gate_activation: "sigmoid",
    norm_after_topk: true,
    use_global_scale: true,
  },
  containers: { overrides: "dense-int4g64", renamed: inklingContainerNames },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps });
    const attention = { at: "attn", norm, taps: c.taps, rank: c.rank };
    const slides = c.listsSliding.pickBool(c.slidingLayers.has(layer), layer.mod(6).lt(5));
    const mixer = byLayer({
      when: c.mixerKinds.is("hybrid_sliding", slides),
      use: distanceAttention({ ...attention, ...c.sliding, extent: c.sliding.window }),
      otherwise: distanceAttention({ ...attention, ...c.full, logScale: c.logScale }),
    });
    const dense = interleavedMlp({ gateUp: "mlp.w13_dn.weight", down: "mlp.w2_md.weight", inner: c.denseInner });
    const feedForward = byLayer({
      when: c.feedForwardKinds.is("dense", layer.lt(c.denseLayers)),
      use: learnedGain({ name: "mlp.global_scale", sublayer: dense }),
      otherwise: jointlyRoutedExperts({
        at: "mlp",
        router: "gate",
        ...c.routed,
        layout: interleavedExperts({ gateUp: "experts.w13_weight", down: "experts.w2_weight" }),
        shared: {
          count: c.shared,
          gateUp: "shared_experts.shared_w13_weight",
          down: "shared_experts.shared_w2_weight",
        },
      }),
    });
    return decoder({
      vocabulary: c.vocabulary,
      scored: c.scored,
      hidden: c.hidden,
      layers: c.layers,
      names: { root: "model.llm", embedding: "embed", head: "model.llm.unembed" },
      embeddingNorm: { at: "embed_norm", norm },
      logitScale: Float.of(1).over(c.logitDivisor),
      residual: preNorm({ norm, names: { mixer: "attn_norm", feedForward: "mlp_norm" } }),
      mixer: convolved({ at: "attn_sconv", taps: c.taps, sublayer: mixer }),
      feedForward: convolved({ at: "mlp_sconv", taps: c.taps, sublayer: feedForward }),
    });
  },
  towers: { image: inklingVision, audio: inklingAudio },
  unused: ["model.mtp.*"],
  draftHeadNote: "Its checkpoint's head has short convolutions, and a head here can't keep recurrent state.",
  replies: {
    header: "<|message_model|>",
    thinking: {
      open: "<|content_thinking|>",
      close: "<|end_message|>",
      switch: { variable: "reasoning_effort", on: 0.9, off: 0 },
      effort: {
        variable: "reasoning_effort",
        levels: { minimal: 0.1, low: 0.2, medium: 0.7, high: 0.9, xhigh: 0.99, max: 0.99 },
      },
    },
    answer: { open: "<|content_text|>", close: "<|end_message|>" },
    tools: [{ call: "<|content_invoke_tool_json|>{object}<|end_message|>", argumentsKey: "args", compact: true }],
  },
  colibri: { context: "CTX_MAX" },
});
