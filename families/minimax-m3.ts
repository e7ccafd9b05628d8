import { count, defineFamily, float, int, ints, layer, layerKinds } from "coli";
import { biasedRouter } from "coli/blocks/biased-router";
import { blockIndexer } from "coli/blocks/block-indexer";
import { byLayer } from "coli/blocks/by-layer";
import { commonConfig } from "coli/blocks/common-config";
import { decoder } from "coli/blocks/decoder";
import { separateExperts } from "coli/blocks/expert-layout";
import { experts } from "coli/blocks/experts";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope, rotatedDims } from "coli/blocks/rope";
import { minimaxVision } from "./shared/minimax-vision.ts";

const { attentionBias: _, ...common } = commonConfig({
  eps: 1e-6,
  maxPositions: 524288,
  theta: 5e6,
  kvHeads: 4,
  headDim: 128,
  partialRope: true,
});

export default defineFamily({
  id: "minimax-m3",
  modelTypes: ["minimax_m3_vl"],
  defaultModel: "MiniMaxAI/MiniMax-M3",
  section: "text_config",
  config: {
    ...common,
    rotated: rotatedDims(common.headDim, 1),
    mixerKinds: layerKinds(["full_attention", "minimax_m3_sparse"], "layer_types"),
    indexed: ints("sparse_attention_config.sparse_attention_freq"),
    index: {
      heads: count("sparse_attention_config.sparse_num_index_heads", "index_n_heads").default(4),
      headDim: count("sparse_attention_config.sparse_index_dim", "index_head_dim").default(128),
      tokens: count("sparse_attention_config.sparse_block_size", "index_block_size").default(128),
      keep: count("sparse_attention_config.sparse_topk_blocks", "index_topk_blocks").default(16),
      local: count("sparse_attention_config.sparse_local_block", "index_local_blocks").atLeast(0).default(1),
    },
    feedForwardKinds: layerKinds(["dense", "sparse"], "mlp_layer_types"),
    routed: ints("moe_layer_freq"),
    denseInner: int("dense_intermediate_size").default(12288),
    sharedInner: int("shared_intermediate_size").default(3072),
    inner: int("intermediate_size"),
    experts: count("num_local_experts", "num_experts"),
    topK: count("num_experts_per_tok"),
    scale: float("routed_scaling_factor").default(2),
    activation: { slope: float("swiglu_alpha").default(1.702), limit: float("swiglu_limit").default(7) },
  },
  pinned: {
    // transformers saves "silu" for the same arithmetic.
    hidden_act: ["swigluoai", "silu"],
    attention_bias: false,
    attention_output_gate: false,
    use_gemma_norm: true,
    use_qk_norm: true,
    qk_norm_type: "per_head",
    scoring_func: "sigmoid",
    use_routing_bias: true,
    n_shared_experts: 1,
    "sparse_attention_config.use_sparse_attention": true,
    "sparse_attention_config.sparse_score_type": "max",
    "sparse_attention_config.sparse_init_block": 0,
  },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps, gain: "1+w" });
    const positions = rope({ ...c.rope, dims: c.rotated });
    const { heads, kvHeads, headDim, topK, scale } = c;
    const attention = { at: "self_attn", heads, kvHeads, headDim, positions, qkNorm: { norm, over: "head" } } as const;
    const activation = { ...c.activation, upOffset: 1 };
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      names: { root: "language_model.model", head: "language_model.lm_head" },
      residual: preNorm({ norm }),
      mixer: byLayer({
        when: c.mixerKinds.is("minimax_m3_sparse", c.indexed.at(layer).gt(0)),
        use: groupedAttention({ ...attention, indexer: blockIndexer({ ...c.index, norm, positions }) }),
        otherwise: groupedAttention(attention),
      }),
      feedForward: byLayer({
        when: c.feedForwardKinds.is("dense", layer.lt(c.routed.length).and(c.routed.at(layer).eq(0))),
        // transformers saves it under the experts' module.
        use: gatedMlp({ at: "mlp", orAt: "block_sparse_moe", inner: c.denseInner, activation }),
        otherwise: experts({
          at: "block_sparse_moe",
          count: c.experts,
          inner: c.inner,
          activation,
          layout: separateExperts({ names: ["w1", "w3", "w2"] }),
          router: biasedRouter({ at: "gate", bias: "e_score_correction_bias", topK, scale }),
          shared: gatedMlp({ at: "shared_experts", inner: c.sharedInner, activation }),
        }),
      }),
    });
  },
  towers: { image: minimaxVision },
  unused: ["mtp.*", "*.mtp.*"],
  draftHeadNote: "Its config counts both 1 and 7 heads, and whether its checkpoint holds their weights is unchecked.",
  replies: {
    thinking: {
      open: "<mm:think>",
      close: "</mm:think>",
      switch: { variable: "thinking_mode", on: "enabled", off: "disabled" },
    },
    tools: [
      {
        section: "]<]minimax[>[<tool_call>\n{calls}]<]minimax[>[</tool_call>",
        call: ']<]minimax[>[<invoke name="{name}">{arguments}]<]minimax[>[</invoke>\n',
        argument: "]<]minimax[>[<{key}>{value}]<]minimax[>[</{key}>",
        item: "item",
      },
    ],
  },
});
