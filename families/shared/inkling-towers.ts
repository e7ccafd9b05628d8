// Inkling's towers have no layers of their own: the decoder sees patches and frames almost as they are.
import { CLIP_COLOURS, count, defineTower, float, int } from "coli";
import { levelEmbedding } from "coli/blocks/level-embedding";
import { patchPyramid } from "coli/blocks/patch-pyramid";
import { rmsNorm } from "coli/blocks/rms-norm";
import { stagedTower } from "coli/blocks/staged-tower";
import { normed } from "coli/blocks/tower-stages";

const norm = rmsNorm({ eps: 1e-6 });

export const inklingVision = defineTower({
  when: "vision_config",
  config: {
    token: int("image_token_id").atLeast(0).default(200054),
    hidden: int("text_config.hidden_size"),
    patch: int("vision_config.patch_size").atMost(256).default(40),
  },
  // The reference finds its levels by solving an assignment problem. We know its answers for these sizes.
  pinned: {
    "vision_config.patch_size": [40, 12],
    "vision_config.temporal_patch_size": 2,
    "vision_config.n_layers": 4,
    "vision_config.num_hidden_layers": 4,
    "vision_config.n_channels": 3,
    "vision_config.num_channels": 3,
    "vision_config.vision_encoder_type": "hmlp",
    "vision_config.use_vision_norm": true,
  },
  placeholder: (v) => v.token,
  tensors: ["model.visual.*"],
  processor: ({ patch }) => ({ kind: "tiles", patch, frames: 2, ...CLIP_COLOURS, scale: 1, mostEnlargedEdge: 2048 }),
  model: ({ patch, hidden }) => {
    const large = patch.eq(40);
    const levels = [
      { side: large.pick(5, 3), outputs: large.pick(128, 64) },
      { side: 2, outputs: large.pick(320, 128) },
      { side: large.pick(4, 2), outputs: large.pick(4800, 448) },
      { frames: 2, outputs: hidden },
    ];
    return stagedTower({
      at: "model.visual",
      input: patch.times(patch).times(2 * 3),
      stages: [patchPyramid({ at: "layers", levels, norm }), normed({ at: "final_norm", norm })],
    });
  },
});

export const inklingAudio = defineTower({
  when: "audio_config",
  config: {
    token: int("audio_token_id").atLeast(0).default(200053),
    hidden: int("text_config.hidden_size"),
    bands: count("audio_config.n_mel_bins").default(80),
    levels: count("audio_config.mel_vocab_size").default(256),
    lowest: float("audio_config.dmel_min_value").signed().default(-7),
    highest: float("audio_config.dmel_max_value").signed().default(2),
  },
  pinned: { "audio_config.bias": false, "audio_config.use_audio_norm": true, "audio_config.audio_mode": "dmel" },
  placeholder: (v) => v.token,
  tensors: ["model.audio.*"],
  processor: ({ bands, levels, lowest, highest }) => ({
    kind: "mel-levels",
    rate: 16000,
    hopSeconds: 0.05,
    hopsPerWindow: 2,
    bands,
    levels,
    lowest,
    highest,
  }),
  model: ({ bands, levels, hidden }) =>
    stagedTower({
      at: "model.audio",
      input: bands,
      stages: [levelEmbedding({ at: "encoder", levels, outputs: hidden }), normed({ at: "final_norm", norm })],
    }),
});
