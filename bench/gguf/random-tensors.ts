// The parts that random models share. The types are those that `llama-quantize … Q4_0` gives each tensor.
import type { Metadata, TensorInfo, TensorType } from "./container.ts";
import type { DecoderConfig } from "./metadata.ts";

export interface RandomTensor extends TensorInfo {
  fill: "ones" | "minus ones" | { rms: number };
}

export interface Layout {
  metadata: Metadata;
  tensors: RandomTensor[];
}

/**
 * The gain of the matrices that write to the residual stream. It keeps the embedding dominant in every layer: otherwise
 * the hidden states converge, every token picks the same experts, and decoding runs from the processor's cache.
 */
export const RESIDUAL_GAIN = 0.1;

export function decoder(config: DecoderConfig, layerTensors: (layer: number) => RandomTensor[]): RandomTensor[] {
  const { hidden_size: hidden, vocab_size: vocabulary } = config;
  const layers = Array.from({ length: config.num_hidden_layers }, (_, layer) =>
    layerTensors(layer).map((tensor) => ({ ...tensor, name: `blk.${layer}.${tensor.name}` })),
  );
  return [
    { name: "token_embd.weight", type: "Q4_0", shape: [hidden, vocabulary], fill: { rms: 1 } },
    ...layers.flat(),
    norm("output_norm", hidden),
    matrix("output", "Q6_K", [hidden, vocabulary]),
  ];
}

/** The widths of all heads together. Without `head`, the norms span all heads. `gated` adds a gate to each query. */
export function attention(
  hidden: number,
  widths: { queries: number; keys: number; head?: number; gated?: boolean },
): RandomTensor[] {
  const { queries, keys, head, gated } = widths;
  return [
    matrix("attn_q", "Q4_0", [hidden, gated ? 2 * queries : queries]),
    matrix("attn_k", "Q4_0", [hidden, keys]),
    matrix("attn_v", "Q4_0", [hidden, keys]),
    norm("attn_q_norm", head ?? queries),
    norm("attn_k_norm", head ?? keys),
    matrix("attn_output", "Q4_0", [queries, hidden], RESIDUAL_GAIN),
  ];
}

export function routedExperts(hidden: number, inner: number, experts: number): RandomTensor[] {
  return [
    matrix("ffn_gate_inp", "F32", [hidden, experts]),
    matrix("ffn_gate_exps", "Q4_0", [hidden, inner, experts]),
    matrix("ffn_up_exps", "Q4_0", [hidden, inner, experts]),
    matrix("ffn_down_exps", "Q4_0", [inner, hidden, experts], RESIDUAL_GAIN),
  ];
}

export function norm(name: string, size: number): RandomTensor {
  return { name: `${name}.weight`, type: "F32", shape: [size], fill: "ones" };
}

/** `gain` is the rms of the output for an input of rms 1. */
export function matrix(name: string, type: TensorType, shape: TensorInfo["shape"], gain: number = 1): RandomTensor {
  return { name: `${name}.weight`, type, shape, fill: { rms: gain / Math.sqrt(shape[0]) } };
}
