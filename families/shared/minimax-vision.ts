// The vision tower of MiniMax-M3.
import { CLIP_COLOURS, choice, count, defineTower, float, int, isSet, LIMITS } from "coli";
import { bidirectionalAttention } from "coli/blocks/bidirectional-attention";
import { either } from "coli/blocks/either";
import { encoderLayers } from "coli/blocks/encoder-layers";
import { geluMlp, isTanhGelu } from "coli/blocks/gelu-mlp";
import { gridRope } from "coli/blocks/grid-rope";
import { layerNorm } from "coli/blocks/rms-norm";
import { stagedTower } from "coli/blocks/staged-tower";
import { mergeSquares, normed, projection, through } from "coli/blocks/tower-stages";

const COMPRESSION = "vision_config.img_token_compression_config";
const ENCODER = "vision_tower.vision_model";

export const minimaxVision = defineTower({
  when: "vision_config",
  config: {
    token: int("image_token_index", "image_token_id").atLeast(0).default(200025),
    patch: int("vision_config.patch_size").atMost(256).default(14),
    frames: int("vision_config.temporal_patch_size", `${COMPRESSION}.temporal_patch_size`).atMost(16).default(2),
    merge: int("vision_config.spatial_merge_size", `${COMPRESSION}.spatial_merge_size`).atMost(16).default(2),
    hidden: int("vision_config.hidden_size").default(1280),
    layers: int("vision_config.num_hidden_layers").atMost(LIMITS.layers).default(32),
    heads: count("vision_config.num_attention_heads").default(16),
    theta: float("vision_config.rope_parameters.rope_theta", "vision_config.rope_theta").default(10000),
    // The published weights turn by three axes, as transformers did up to 5.16, which saves the type "default".
    // 5.17 leaves the width out. Only a config that says neither can be of a model that was made that way.
    threeAxes: isSet("vision_config.rope_mode").or(
      choice(["axial", "default"], "vision_config.rope_parameters.rope_type").is("default"),
    ),
    eps: float("vision_config.layer_norm_eps").default(1e-5),
    inner: int("vision_config.intermediate_size").default(5120),
    tanh: isTanhGelu("vision_config.hidden_act", "gelu"),
    projectorInner: int("projector_hidden_size").default(6144),
    outputs: int("text_config.hidden_size"),
  },
  pinned: {
    "vision_config.num_channels": 3,
    "vision_config.position_embedding_type": "rope",
    "vision_config.rope_mode": "3d",
    [`${COMPRESSION}.image_token_compression_method`]: "patch_merge",
    projector_hidden_act: "gelu",
    multimodal_projector_bias: true,
    vision_feature_layer: -1,
    vision_feature_select_strategy: "full",
  },
  placeholder: (v) => v.token,
  around: ["]<]start of image[>[", "]<]end of image[>["],
  tensors: ["vision_tower.*", "multi_modal_projector.*", "patch_merge_mlp.*"],
  processor: ({ patch, merge, frames }) => ({
    kind: "stretched-patches",
    patch,
    merge,
    frames,
    ...CLIP_COLOURS,
    leastPixels: 3136,
    mostPixels: 451584,
  }),
  model: ({ patch, frames, merge, theta, outputs, ...v }) => {
    const norm = layerNorm({ eps: v.eps });
    const projector = (at: string): ReturnType<typeof through> =>
      through({ sublayer: geluMlp({ at, inner: v.projectorInner, names: ["linear_1", "linear_2"] }), outputs });
    return stagedTower({
      input: patch.times(patch).times(frames).times(3),
      stages: [
        projection({
          at: `${ENCODER}.embeddings.patch_embedding`,
          outputs: v.hidden,
          filter: [3, frames, patch, patch],
          bias: false,
        }),
        // So the checkpoint spells it.
        normed({ at: `${ENCODER}.pre_layrnorm`, norm }),
        encoderLayers({
          at: `${ENCODER}.encoder.layers`,
          count: v.layers,
          norm,
          names: ["layer_norm1", "layer_norm2"],
          mixer: bidirectionalAttention({
            at: "self_attn",
            heads: v.heads,
            names: { output: "out_proj" },
            positions: either({
              when: v.threeAxes,
              use: gridRope({ theta, merge, axes: "time-height-width" }),
              otherwise: gridRope({ theta, merge, axes: "time-height" }),
            }),
          }),
          feedForward: geluMlp({ at: "mlp", inner: v.inner, tanh: v.tanh }),
        }),
        projector("multi_modal_projector"),
        mergeSquares({ side: merge }),
        projector("patch_merge_mlp"),
      ],
    });
  },
});
