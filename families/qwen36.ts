import { defineFamily, layer, layerKinds } from "coli";
import { byLayer } from "coli/blocks/by-layer";
import { decoder } from "coli/blocks/decoder";
import { headDecayDelta } from "coli/blocks/delta";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { joinedInput, multiTokenHead } from "coli/blocks/multi-token-head";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope, rotatedDims } from "coli/blocks/rope";
import { qwenConfig, qwenExperts, qwenPinned } from "./shared/qwen.ts";
import { qwenVision } from "./shared/qwen-vision.ts";
import { functionTags, thinkTagsOnLines } from "./shared/replies.ts";

export default defineFamily({
  id: "qwen36",
  modelTypes: ["qwen3_5_moe", "qwen3_5_moe_text"],
  defaultModel: "Qwen/Qwen3.6-35B-A3B",
  section: "text_config",
  config: {
    ...qwenConfig,
    rotated: rotatedDims(qwenConfig.headDim, 0.25),
    kinds: layerKinds(["linear_attention", "full_attention"], "layer_types"),
  },
  // transformers ignores this key here.
  pinned: { ...qwenPinned, norm_topk_prob: true },
  containers: { nibbles: "signed", meta: "qwen36_meta.json" },
  context: (c) => ({ default: 8192, max: c.maxPositions }),
  model: (c) => {
    const norm = rmsNorm({ eps: c.eps, gain: "1+w" });
    const attention = groupedAttention({
      at: "self_attn",
      heads: c.heads,
      kvHeads: c.kvHeads,
      headDim: c.headDim,
      bias: c.attentionBias,
      gated: true,
      qkNorm: { norm, over: "head" },
      positions: rope({ ...c.rope, dims: c.rotated, spatial: c.spatial }),
    });
    return decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      names: { root: ["model.language_model", "model"] },
      residual: preNorm({ norm }),
      mixer: byLayer({
        when: c.kinds.is("full_attention", layer.plus(1).isMultipleOf(c.fullEvery)),
        use: attention,
        otherwise: headDecayDelta({ at: "linear_attn", ...c.delta, norm: rmsNorm({ eps: c.eps }), siluGate: true }),
      }),
      feedForward: qwenExperts(c),
      draftHead: multiTokenHead({
        at: "mtp",
        layer: "layers.0",
        present: "fc.weight",
        input: joinedInput({
          norm,
          embedding: "pre_fc_norm_embedding",
          hidden: "pre_fc_norm_hidden",
          projection: "fc",
        }),
        residual: preNorm({ norm }),
        mixer: attention,
        feedForward: qwenExperts(c),
      }),
    });
  },
  towers: { image: qwenVision },
  unused: ["mtp.*"],
  replies: { thinking: thinkTagsOnLines, tools: [functionTags] },
  colibri: { context: "Q36_MAXT" },
});
