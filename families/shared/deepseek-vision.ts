// The vision tower of DeepSeek V4.1.
import { CENTRED_COLOURS, count, defineTower, float, int, LIMITS } from "coli";
import { bidirectionalAttention } from "coli/blocks/bidirectional-attention";
import { encoderLayers } from "coli/blocks/encoder-layers";
import { framedSquares } from "coli/blocks/framed-squares";
import { fusedMlp } from "coli/blocks/gated-mlp";
import { geluMlp } from "coli/blocks/gelu-mlp";
import { gridRope } from "coli/blocks/grid-rope";
import { rmsNorm } from "coli/blocks/rms-norm";
import { stagedTower } from "coli/blocks/staged-tower";
import { normed, projection } from "coli/blocks/tower-stages";

export const deepseekVision = defineTower({
  when: "vision_config",
  config: {
    token: int("image_token_id").atLeast(0).default(129264),
    patch: int("vision_config.patch_size").atMost(256).default(14),
    merge: int("vision_config.downsample_ratio").atMost(16).default(3),
    leastPixels: int("vision_config.min_pixels").atLeast(0).default(295936),
    mostTokens: int("vision_config.max_image_tokens").default(1024),
    widest: float("vision_config.max_wh_ratio").default(0),
    hidden: int("vision_config.hidden_size").default(1024),
    // The routers go by this key too, so it has no default.
    layers: int("vision_config.num_hidden_layers").atMost(LIMITS.layers),
    heads: count("vision_config.num_attention_heads").default(16),
    theta: float("vision_config.rope_theta").default(10000),
    inner: int("vision_config.intermediate_size").default(2816),
    outputs: int("text_config.hidden_size", "hidden_size"),
  },
  placeholder: (v) => v.token,
  tensors: ["vision.*", "aligner.*", "image_*"],
  processor: ({ patch, merge, leastPixels, mostTokens, widest }) => ({
    kind: "letterboxed-lines",
    patch,
    merge,
    frames: 1,
    ...CENTRED_COLOURS,
    leastPixels,
    mostTokens,
    widest,
  }),
  model: ({ patch, outputs, ...v }) => {
    const norm = rmsNorm({ eps: 1e-6 });
    return stagedTower({
      input: patch.times(patch).times(3),
      stages: [
        projection({ at: "vision.patch_embed.proj", outputs: v.hidden }),
        encoderLayers({
          at: "vision.blocks",
          count: v.layers,
          norm,
          mixer: bidirectionalAttention({
            at: "attn",
            heads: v.heads,
            fused: "wqkv",
            names: { output: "wo" },
            positions: gridRope({ theta: v.theta }),
          }),
          feedForward: fusedMlp({ at: "mlp", inner: v.inner, names: ["w1", "w2"] }),
        }),
        normed({ at: "vision.norm", norm }),
        framedSquares({
          side: v.merge,
          projector: geluMlp({ at: "aligner", inner: outputs, names: ["w1", "w2"] }),
          outputs,
          marks: { start: "image_start", lineEnd: "image_newline", end: "image_end" },
        }),
      ],
    });
  },
});
