import type { Geometry } from "../workload.ts";
import type { Metadata, TensorInfo, TensorType } from "./container.ts";

export interface RandomTensor extends TensorInfo {
  fill: "ones" | { rms: number };
}

const FILE_TYPE_MOSTLY_Q4_0 = 2;
const QUANTISATION_VERSION = 2;

/**
 * The gain of the matrices that write to the residual stream. It keeps the embedding dominant in every layer: otherwise
 * the hidden states converge, every token picks the same experts, and decoding runs from the processor's cache.
 */
const RESIDUAL_GAIN = 0.1;

export function metadataOf(geometry: Geometry): Metadata {
  const architecture = geometry.model_type;
  return {
    "general.architecture": architecture,
    "general.file_type": { uint32: FILE_TYPE_MOSTLY_Q4_0 },
    "general.quantization_version": { uint32: QUANTISATION_VERSION },
    [`${architecture}.vocab_size`]: { uint32: geometry.vocab_size },
    [`${architecture}.context_length`]: { uint32: geometry.max_position_embeddings },
    [`${architecture}.block_count`]: { uint32: geometry.num_hidden_layers },
    [`${architecture}.embedding_length`]: { uint32: geometry.hidden_size },
    [`${architecture}.feed_forward_length`]: { uint32: geometry.intermediate_size },
    [`${architecture}.expert_count`]: { uint32: geometry.num_experts },
    [`${architecture}.expert_used_count`]: { uint32: geometry.num_experts_per_tok },
    [`${architecture}.attention.head_count`]: { uint32: geometry.num_attention_heads },
    [`${architecture}.attention.head_count_kv`]: { uint32: geometry.num_key_value_heads },
    [`${architecture}.attention.layer_norm_rms_epsilon`]: { float32: geometry.rms_norm_eps },
    [`${architecture}.rope.freq_base`]: { float32: geometry.rope_theta },
    // No text is used, but node-llama-cpp aborts on a model without a tokenizer.
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": Array.from({ length: geometry.vocab_size }, (_, id) => placeholderToken(id)),
  };
}

/** The first 256 are SentencePiece's byte tokens, so that any text can be encoded. */
function placeholderToken(id: number): string {
  return `<0x${id.toString(16).toUpperCase().padStart(2, "0")}>`;
}

/** The types are those that `llama-quantize … Q4_0` gives each tensor. */
export function tensorsOf(geometry: Geometry): RandomTensor[] {
  const { hidden_size: hidden, vocab_size: vocabulary } = geometry;
  return [
    { name: "token_embd.weight", type: "Q4_0", shape: [hidden, vocabulary], fill: { rms: 1 } },
    ...Array.from({ length: geometry.num_hidden_layers }, (_, layer) => layerTensors(geometry, layer)).flat(),
    norm("output_norm", hidden),
    matrix("output", "Q6_K", [hidden, vocabulary]),
  ];
}

function layerTensors(geometry: Geometry, layer: number): RandomTensor[] {
  const { hidden_size: hidden, intermediate_size: inner, num_experts: experts } = geometry;
  const keys = (hidden / geometry.num_attention_heads) * geometry.num_key_value_heads;
  return [
    norm("attn_norm", hidden),
    matrix("attn_q", "Q4_0", [hidden, hidden]),
    matrix("attn_k", "Q4_0", [hidden, keys]),
    matrix("attn_v", "Q4_0", [hidden, keys]),
    norm("attn_q_norm", hidden),
    norm("attn_k_norm", keys),
    matrix("attn_output", "Q4_0", [hidden, hidden], RESIDUAL_GAIN),
    norm("ffn_norm", hidden),
    matrix("ffn_gate_inp", "F32", [hidden, experts]),
    matrix("ffn_gate_exps", "Q4_0", [hidden, inner, experts]),
    matrix("ffn_up_exps", "Q4_0", [hidden, inner, experts]),
    matrix("ffn_down_exps", "Q4_0", [inner, hidden, experts], RESIDUAL_GAIN),
  ].map((tensor) => ({ ...tensor, name: `blk.${layer}.${tensor.name}` }));
}

function norm(name: string, size: number): RandomTensor {
  return { name: `${name}.weight`, type: "F32", shape: [size], fill: "ones" };
}

/** `gain` is the rms of the output for an input of rms 1. */
function matrix(name: string, type: TensorType, shape: TensorInfo["shape"], gain: number = 1): RandomTensor {
  return { name: `${name}.weight`, type, shape, fill: { rms: gain / Math.sqrt(shape[0]) } };
}
