// Architectures that we don't ship, cut down to what their cases need. Between them they use every option of the common
// blocks that no family does. The test makes a family of each export.
import { choice, count, defineFamily, Float, flag, float, int, isSet, layer, layerKinds } from "coli";
import { biasedRouter } from "coli/blocks/biased-router";
import { byLayer } from "coli/blocks/by-layer";
import { attentionKinds, commonConfig, windowSize } from "coli/blocks/common-config";
import { decoder } from "coli/blocks/decoder";
import { headDecayDelta } from "coli/blocks/delta";
import { either } from "coli/blocks/either";
import { separateExperts } from "coli/blocks/expert-layout";
import { experts } from "coli/blocks/experts";
import { gatedConvolution } from "coli/blocks/gated-convolution";
import { fusedMlp, gatedMlp } from "coli/blocks/gated-mlp";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { interleavedExperts } from "coli/blocks/interleaved";
import { latentAttention, latentConfig } from "coli/blocks/latent-attention";
import { marginRouter } from "coli/blocks/margin-router";
import { parallelResidual, postNorm, sandwichNorm } from "coli/blocks/norm-placements";
import { preNorm } from "coli/blocks/pre-norm";
import { layerNorm, rmsNorm } from "coli/blocks/rms-norm";
import { rope, ropeConfig, rotatedDims, yarnScoreGain } from "coli/blocks/rope";
import { sigmoidGated } from "coli/blocks/sigmoid-gated";
import { sigmoidRouter } from "coli/blocks/sigmoid-router";
import { softmaxRouter } from "coli/blocks/softmax-router";

const c = commonConfig({ eps: 1e-6, maxPositions: 512, partialRope: true, mscale: true, alpha: true });
const norm = rmsNorm({ eps: c.eps });
const offsetNorm = rmsNorm({ eps: c.eps, gain: "1+w" });
const dense = int("intermediate_size");
const inner = int("moe_intermediate_size", "intermediate_size");
const topK = count("num_experts_per_tok", "moe_k", "moe_topk");
const expertCount = count("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts");
const slides = attentionKinds().is("sliding_attention", false);
const window = slides.pick(windowSize(0), 0);
const adjacent = rope({ ...c.rope, pairs: "adjacent" });
const numbered = separateExperts({ names: ["w1", "w3", "w2"] });
const renormalised = (at = "gate") => softmaxRouter({ at, topK, renormalise: true });
const shared = (options = {}) => gatedMlp({ at: "shared_experts", inner, ...options });
const routed = (options) => experts({ at: "mlp", count: expertCount, inner, ...options });

function attention(options = {}) {
  const { heads, kvHeads, headDim, attentionBias: bias } = c;
  return groupedAttention({ at: "self_attn", heads, kvHeads, headDim, bias, positions: rope(c.rope), ...options });
}

function family(modelType, parts, config = {}) {
  const { vocabulary, hidden, layers, tied } = c;
  const usual = { residual: preNorm({ norm }), mixer: attention(), feedForward: gatedMlp({ at: "mlp", inner: dense }) };
  return defineFamily({
    id: modelType.replaceAll("_", "-"),
    modelTypes: [modelType],
    defaultModel: "example/model",
    config: { ...c, ...config },
    context: () => ({ default: 512, max: c.maxPositions }),
    model: () => decoder({ vocabulary, hidden, layers, tied, ...usual, ...parts }),
  });
}

export const afmoe = family("afmoe", {
  residual: sandwichNorm({ norm, names: { feedForward: ["pre_mlp_layernorm", "post_mlp_layernorm"] } }),
  mixer: attention({ window, hasPositions: slides, gateAt: "gate_proj", qkNorm: { norm, over: "head" } }),
  feedForward: routed({ router: biasedRouter({ at: "router.gate", bias: "expert_bias", topK }), shared: shared() }),
});

export const cohere2_moe = family("cohere2_moe", {
  residual: parallelResidual({
    norm: either({ when: isSet("rms_norm_eps"), use: norm, otherwise: layerNorm({ eps: 1e-5, bias: false }) }),
  }),
  mixer: attention({ window, positions: adjacent, hasPositions: slides }),
  feedForward: routed({
    router: either({
      when: choice(["softmax", "sigmoid"], "expert_selection_fn").is("sigmoid"),
      use: sigmoidRouter({ at: "gate", topK, renormalise: true }),
      otherwise: renormalised(),
    }),
    shared: shared(),
    outputScale: 0.5,
  }),
  logitScale: float("logit_scale"),
});

const latent = latentConfig();
export const deepseek_v2 = family("deepseek_v2", {
  mixer: latentAttention({
    at: "self_attn",
    ...latent,
    norm,
    positions: rope({ ...c.rope, dims: latent.slice, end: "end", pairs: "adjacent" }),
    scoreGain: yarnScoreGain(c.rope),
  }),
  feedForward: routed({
    router: softmaxRouter({
      at: "gate",
      topK,
      renormalise: false,
      scale: float("routed_scaling_factor"),
      groups: { count: count("n_group"), kept: count("topk_group"), by: "best" },
    }),
    shared: shared(),
  }),
});

const bias = flag("use_bias");
export const ernie4_5_moe = family("ernie4_5_moe", {
  mixer: attention({ bias, positions: adjacent }),
  feedForward: routed({
    router: biasedRouter({
      at: "gate",
      bias: "moe_statics.e_score_correction_bias",
      biasAsRow: true,
      score: "softmax",
      topK,
    }),
    shared: shared({ bias }),
  }),
  headBias: bias,
});

export const flex_olmo = family("flex_olmo", {
  residual: postNorm({ norm }),
  mixer: attention({ qkNorm: { norm, over: "all-heads" } }),
  feedForward: routed({ router: softmaxRouter({ at: "gate", topK, renormalise: false }) }),
});

const gemma = (options) => ({
  embeddingScale: Float.of(c.hidden).pow(0.5),
  residual: sandwichNorm({ norm: offsetNorm }),
  mixer: attention({ window, scale: float("query_pre_attn_scalar").pow(-0.5), ...options }),
  feedForward: gatedMlp({ at: "mlp", inner: dense, activation: { gelu: true } }),
  logitCap: float("final_logit_softcapping").default(0),
});
export const gemma2 = family("gemma2", gemma({ scoreCap: float("attn_logit_softcapping") }));

const sections = ["rope_parameters.sliding_attention"];
const local = ropeConfig({ theta: 1e4, maxPositions: 512, sections, thetaKey: "rope_local_base_freq" });
export const gemma3_text = family(
  "gemma3_text",
  gemma({
    qkNorm: { norm: offsetNorm, over: "head" },
    positions: either({ when: slides, use: rope(local), otherwise: rope(c.rope) }),
  }),
  { local },
);

export const glm4_moe = family("glm4_moe", {
  mixer: attention({
    outputBias: false,
    positions: rope({ ...c.rope, dims: rotatedDims(c.headDim, 0.5) }),
    qkNorm: { norm, over: "head", when: flag("use_qk_norm") },
  }),
});

const stacks = { gateUp: "experts.gate_up_proj", down: "experts.down_proj" };
export const gpt_oss = family("gpt_oss", {
  mixer: attention({ window, sinks: "sinks" }),
  feedForward: routed({
    router: softmaxRouter({ at: "router", topK, renormalise: true, logitBias: true }),
    activation: { limit: 7, slope: 1.702, upOffset: 1 },
    // The key is the test's own, for the same weights stored the usual way.
    layout: either({
      when: flag("rows_first"),
      use: interleavedExperts(stacks),
      otherwise: interleavedExperts({ ...stacks, transposed: true }),
    }),
    biases: { gateUp: `${stacks.gateUp}_bias`, down: `${stacks.down}_bias`, interleaved: true },
  }),
});

export const hunyuan_v1_moe = family("hunyuan_v1_moe", {
  mixer: attention({
    qkNorm: { norm, over: "head", names: ["query_layernorm", "key_layernorm"], afterPositions: true },
  }),
  feedForward: routed({ router: renormalised("gate.wg"), shared: shared({ at: "shared_mlp" }) }),
});

export const lfm2_moe = family("lfm2_moe", {
  residual: preNorm({ norm, names: { mixer: "operator_norm", feedForward: "ffn_norm", final: "embedding_norm" } }),
  mixer: either({
    when: layerKinds(["conv", "full_attention"], "layer_types").is("conv", false),
    use: gatedConvolution({ at: "conv", taps: count("conv_L_cache") }),
    otherwise: attention({
      names: { output: "out_proj" },
      qkNorm: { norm, over: "head", names: ["q_layernorm", "k_layernorm"] },
    }),
  }),
  feedForward: routed({
    at: "feed_forward",
    router: biasedRouter({ at: "gate", bias: "expert_bias", topK }),
    layout: numbered,
  }),
});

export const phi3 = family("phi3", {
  mixer: attention({ fused: "qkv_proj" }),
  feedForward: fusedMlp({ at: "mlp", inner: dense }),
});

export const phimoe = family("phimoe", {
  residual: preNorm({ norm: layerNorm({ eps: c.eps }) }),
  feedForward: routed({
    at: "block_sparse_moe",
    router: marginRouter({ at: "gate", topK, margin: float("router_jitter_noise").times(2) }),
    layout: numbered,
  }),
  headBias: flag("lm_head_bias"),
});

export const qwen3_next = family("qwen3_next", {
  residual: preNorm({ norm: offsetNorm }),
  mixer: byLayer({
    when: layer.eq(0),
    use: headDecayDelta({
      at: "linear_attn",
      keyHeads: count("linear_num_key_heads"),
      valueHeads: count("linear_num_value_heads"),
      keyDim: count("linear_key_head_dim"),
      valueDim: count("linear_value_head_dim"),
      taps: 4,
      norm,
      siluGate: true,
      packed: true,
    }),
    otherwise: attention({ gated: true, qkNorm: { norm: offsetNorm, over: "head" } }),
  }),
  feedForward: routed({
    router: renormalised(),
    shared: sigmoidGated({ at: "shared_expert_gate", sublayer: shared({ at: "shared_expert" }) }),
  }),
});
