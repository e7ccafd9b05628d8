import { defineFamily, flag, int } from "coli";
import { commonConfig } from "coli/blocks/common-config";
import { decoder } from "coli/blocks/decoder";
import { gatedMlp } from "coli/blocks/gated-mlp";
import { groupedAttention } from "coli/blocks/grouped-attention";
import { preNorm } from "coli/blocks/pre-norm";
import { rmsNorm } from "coli/blocks/rms-norm";
import { rope } from "coli/blocks/rope";

export default defineFamily({
  id: "llama",
  modelTypes: ["llama"],
  defaultModel: "HuggingFaceTB/SmolLM2-135M-Instruct",
  config: {
    ...commonConfig({ eps: 1e-6, maxPositions: 2048 }),
    inner: int("intermediate_size"),
    mlpBias: flag("mlp_bias"),
  },
  pinned: { hidden_act: ["silu", "swish"] },
  context: (c) => ({ default: 4096, max: c.maxPositions }),
  model: (c) =>
    decoder({
      vocabulary: c.vocabulary,
      hidden: c.hidden,
      layers: c.layers,
      tied: c.tied,
      residual: preNorm({ norm: rmsNorm({ eps: c.eps }) }),
      mixer: groupedAttention({
        at: "self_attn",
        heads: c.heads,
        kvHeads: c.kvHeads,
        headDim: c.headDim,
        bias: c.attentionBias,
        positions: rope(c.rope),
      }),
      feedForward: gatedMlp({ at: "mlp", inner: c.inner, bias: c.mlpBias }),
    }),
  // Older checkpoints saved the frequencies, which transformers recomputes too.
  unused: ["*.rotary_emb.inv_freq"],
});
