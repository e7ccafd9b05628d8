// The vision tower of GLM-5.3.
import { CLIP_COLOURS, count, defineTower, flag, float, int, LIMITS } from "coli";
import { bidirectionalAttention } from "coli/blocks/bidirectional-attention";
import { encoderLayers } from "coli/blocks/encoder-layers";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { gridRope } from "coli/blocks/grid-rope";
import { layerNorm, rmsNorm } from "coli/blocks/rms-norm";
import { stagedTower } from "coli/blocks/staged-tower";
import { gelu, mergeSquares, normed, projection, through } from "coli/blocks/tower-stages";

export const glmVision = defineTower({
  when: "vision_config",
  config: {
    token: int("image_token_id").atLeast(0).default(154854),
    patch: int("vision_config.patch_size").atMost(256).default(14),
    frames: int("vision_config.temporal_patch_size").atMost(16).default(2),
    merge: int("vision_config.spatial_merge_size").atMost(16).default(2),
    hidden: int("vision_config.hidden_size").default(1024),
    layers: int("vision_config.depth").atMost(LIMITS.layers).default(24),
    heads: count("vision_config.num_heads", "vision_config.num_attention_heads").default(16),
    theta: float("vision_config.rope_parameters.rope_theta", "vision_config.rope_theta").default(10000),
    eps: float("vision_config.rms_norm_eps").default(1e-5),
    /** Of the feed-forwards too. */
    bias: flag("vision_config.attention_bias").default(true),
    inner: int("vision_config.intermediate_size").default(4096),
    limit: float("vision_config.swiglu_limit").default(10),
    mergerInner: int("vision_config.projection_intermediate_size").default(10240),
    outputs: int("vision_config.out_hidden_size").default(1536),
  },
  pinned: {
    "vision_config.in_channels": 3,
    "vision_config.hidden_act": ["silu", "swish"],
    "vision_config.rope_parameters.rope_type": ["axial", "default"],
  },
  placeholder: (v) => v.token,
  tensors: ["model.visual.*"],
  processor: ({ patch, merge, frames }) => ({
    kind: "padded-patches",
    patch,
    merge,
    frames,
    ...CLIP_COLOURS,
    leastTokens: 16,
    mostTokens: 8000,
  }),
  model: ({ patch, frames, merge, hidden, bias, outputs, ...v }) => {
    const norm = rmsNorm({ eps: v.eps });
    const activation = { limit: v.limit };
    return stagedTower({
      at: "model.visual",
      input: patch.times(patch).times(frames).times(3),
      stages: [
        projection({ at: "patch_embed.proj", outputs: hidden, filter: [3, frames, patch, patch] }),
        encoderLayers({
          at: "blocks",
          count: v.layers,
          norm,
          mixer: bidirectionalAttention({
            at: "attn",
            heads: v.heads,
            fused: "qkv",
            bias,
            qkNorm: norm,
            positions: gridRope({ theta: v.theta, merge }),
          }),
          feedForward: gatedMlp({ at: "mlp", inner: v.inner, activation, bias }),
        }),
        normed({ at: "post_layernorm", norm }),
        mergeSquares({ side: merge, byChannel: true }),
        projection({ at: "downsample", outputs, filter: [hidden, merge, merge] }),
        projection({ at: "merger.proj", outputs, bias: false }),
        normed({ at: "merger.post_projection_norm", norm: layerNorm({ eps: 1e-5 }) }),
        gelu({}),
        through({ sublayer: gatedMlp({ at: "merger", inner: v.mergerInner, activation }) }),
      ],
    });
  },
});
