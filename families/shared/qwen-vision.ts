// The vision tower of Qwen's hybrids.
import { CENTRED_COLOURS, count, defineTower, Float, float, int, LIMITS, pinned } from "coli";
import { bidirectionalAttention } from "coli/blocks/bidirectional-attention";
import { encoderLayers } from "coli/blocks/encoder-layers";
import { geluMlp, isTanhGelu } from "coli/blocks/gelu-mlp";
import { gridRope } from "coli/blocks/grid-rope";
import { positionTable } from "coli/blocks/position-table";
import { layerNorm } from "coli/blocks/rms-norm";
import { stagedTower } from "coli/blocks/staged-tower";
import { mergeSquares, normed, projection, through } from "coli/blocks/tower-stages";

const ROPE_SECTIONS = ["text_config.rope_scaling", "text_config.rope_parameters"];

export const qwenVision = defineTower({
  when: "vision_config",
  config: {
    token: int("image_token_id").atLeast(0).default(248056),
    patch: int("vision_config.patch_size").atMost(256).default(16),
    frames: int("vision_config.temporal_patch_size").atMost(16).default(2),
    merge: int("vision_config.spatial_merge_size").atMost(16).default(2),
    cells: int("vision_config.num_position_embeddings").default(2304),
    hidden: int("vision_config.hidden_size").default(1152),
    layers: int("vision_config.depth").atMost(LIMITS.layers).default(27),
    heads: count("vision_config.num_heads", "vision_config.num_attention_heads").default(16),
    theta: float("vision_config.rope_parameters.rope_theta", "vision_config.rope_theta").default(10000),
    inner: int("vision_config.intermediate_size").default(4304),
    tanh: isTanhGelu("vision_config.hidden_act", "gelu_pytorch_tanh"),
    outputs: int("vision_config.out_hidden_size").default(3584),
    interleaved: pinned(true, ...ROPE_SECTIONS.map((section) => `${section}.mrope_interleaved`)),
  },
  pinned: { "vision_config.in_channels": 3, "vision_config.rope_parameters.rope_type": ["axial", "default"] },
  placeholder: (v) => v.token,
  tensors: ["model.visual.*"],
  processor: ({ patch, merge, frames }) => ({
    kind: "stretched-patches",
    patch,
    merge,
    frames,
    ...CENTRED_COLOURS,
    leastPixels: 65536,
    mostPixels: 16777216,
  }),
  model: ({ patch, frames, merge, hidden, ...v }) => {
    const norm = layerNorm({ eps: 1e-6 });
    const side = Float.of(v.cells).pow(0.5).toInt(1, 4096);
    const names: [string, string] = ["linear_fc1", "linear_fc2"];
    return stagedTower({
      at: "model.visual",
      input: patch.times(patch).times(frames).times(3),
      stages: [
        projection({ at: "patch_embed.proj", outputs: hidden, filter: [3, frames, patch, patch] }),
        positionTable({ name: "pos_embed.weight", height: side, width: side, flat: true, merge, corners: true }),
        encoderLayers({
          at: "blocks",
          count: v.layers,
          norm,
          mixer: bidirectionalAttention({
            at: "attn",
            heads: v.heads,
            fused: "qkv",
            positions: gridRope({ theta: v.theta, merge }),
          }),
          feedForward: geluMlp({ at: "mlp", inner: v.inner, names, tanh: v.tanh }),
        }),
        normed({ at: "merger.norm", norm }),
        mergeSquares({ side: merge }),
        through({
          sublayer: geluMlp({ at: "merger", inner: hidden.times(merge).times(merge), names }),
          outputs: v.outputs,
        }),
      ],
    });
  },
});
