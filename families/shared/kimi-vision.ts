// The vision tower of Kimi K3.
import { CENTRED_COLOURS, count, defineTower, flag, float, int, ints, LIMITS } from "coli";
import { bidirectionalAttention } from "coli/blocks/bidirectional-attention";
import { encoderLayers } from "coli/blocks/encoder-layers";
import { geluMlp } from "coli/blocks/gelu-mlp";
import { gridRope } from "coli/blocks/grid-rope";
import { positionTable } from "coli/blocks/position-table";
import { rmsNorm } from "coli/blocks/rms-norm";
import { stagedTower } from "coli/blocks/staged-tower";
import { mergeSquares, normed, projection, through } from "coli/blocks/tower-stages";

// Height and width. If they differ, the projector's shape refuses the checkpoint.
const mergeSides = ints("vision_config.merge_kernel_size");

export const kimiVision = defineTower({
  when: "vision_config",
  config: {
    token: int("media_placeholder_token_id").atLeast(0).default(163605),
    patch: int("vision_config.patch_size").atMost(256).default(14),
    mergeSides,
    merge: mergeSides.length.gt(0).pick(mergeSides.at(0).max(1).min(16), 2),
    cells: {
      height: count("vision_config.init_pos_emb_height").default(64),
      width: count("vision_config.init_pos_emb_width").default(64),
    },
    hidden: int("vision_config.vt_hidden_size").default(1024),
    layers: int("vision_config.vt_num_hidden_layers").atMost(LIMITS.layers).default(27),
    heads: count("vision_config.vt_num_attention_heads").default(12),
    attentionWidth: int("vision_config.qkv_hidden_size").default(1536),
    inner: int("vision_config.vt_intermediate_size").default(4096),
    bias: {
      patches: flag("vision_config.patch_embed_proj_bias"),
      attention: flag("vision_config.attn_bias"),
      feedForward: flag("vision_config.linear_bias"),
    },
    projectorEps: float("vision_config.projector_ln_eps").default(1e-5),
    outputs: int("vision_config.text_hidden_size", "text_config.hidden_size"),
  },
  pinned: {
    "vision_config.pos_emb_type": "divided_fixed",
    "vision_config.pos_emb_interpolation_mode": "bilinear",
    "vision_config.norm_type": "rmsnorm",
    "vision_config.mlp_type": "mlp2",
    "vision_config.activation_func": "gelu_pytorch_tanh",
    "vision_config.merge_type": "sd2_tpool",
    "vision_config.mm_projector_type": "patchmergerv2",
    "vision_config.projector_hidden_act": "gelu",
  },
  placeholder: (v) => v.token,
  tensors: ["vision_tower.*", "mm_projector.*"],
  processor: ({ patch, merge }) => ({
    kind: "native-patches",
    patch,
    merge,
    frames: 1,
    ...CENTRED_COLOURS,
    mostPatches: 65536,
    mostPatchesAlong: 512,
    backdrop: { square: 8, first: 255, second: 180 },
    flattensLast: true,
  }),
  model: ({ patch, merge, hidden, bias, ...v }) => {
    // The publisher leaves it to PyTorch, which takes float32's epsilon for bfloat16 too.
    const norm = rmsNorm({ eps: 2 ** -23 });
    const merged = hidden.times(merge).times(merge);
    return stagedTower({
      input: patch.times(patch).times(3),
      stages: [
        projection({
          at: "vision_tower.patch_embed.proj",
          outputs: hidden,
          filter: [3, patch, patch],
          bias: bias.patches,
        }),
        positionTable({ name: "vision_tower.patch_embed.pos_emb.weight", ...v.cells, merge }),
        encoderLayers({
          at: "vision_tower.encoder.blocks",
          count: v.layers,
          norm,
          names: ["norm0", "norm1"],
          mixer: bidirectionalAttention({
            at: "",
            heads: v.heads,
            headDim: v.attentionWidth.over(v.heads).max(1),
            fused: "wqkv",
            names: { output: "wo" },
            bias: bias.attention,
            positions: gridRope({ theta: 10000, merge, axes: "width-height", interleaved: true, pairs: "adjacent" }),
          }),
          feedForward: geluMlp({
            at: "mlp",
            inner: v.inner,
            names: ["fc0", "fc1"],
            tanh: true,
            bias: bias.feedForward,
          }),
        }),
        normed({ at: "vision_tower.encoder.final_layernorm", norm }),
        mergeSquares({ side: merge }),
        through({
          sublayer: geluMlp({ at: "mm_projector.proj", inner: merged, names: ["0", "2"], bias: false }),
          outputs: v.outputs,
        }),
        normed({ at: "mm_projector.post_norm", norm: rmsNorm({ eps: v.projectorEps }) }),
      ],
    });
  },
});
