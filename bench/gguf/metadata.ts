import { z } from "zod";
import type { Metadata } from "./container.ts";
import type { BlockType } from "./quantise.ts";

export const size = z.int().positive();

/** The fields of a config that every architecture has. */
export const decoderConfig = z.object({
  vocab_size: size,
  max_position_embeddings: size,
  num_hidden_layers: size,
  hidden_size: size,
  num_attention_heads: size,
  num_key_value_heads: size,
  rms_norm_eps: z.number(),
  rope_theta: z.number(),
});

export type DecoderConfig = z.infer<typeof decoderConfig>;

const FILE_TYPES = { Q4_0: 2, Q8_0: 7 } as const;
const QUANTISATION_VERSION = 2;

/** `own` holds the architecture's further keys, without its prefix. A number is a uint32. */
export function metadataOf(
  architecture: string,
  type: BlockType,
  config: DecoderConfig,
  own: Record<string, number | Metadata[string]>,
): Metadata {
  const keys = {
    vocab_size: config.vocab_size,
    context_length: config.max_position_embeddings,
    block_count: config.num_hidden_layers,
    embedding_length: config.hidden_size,
    ...own,
    "attention.head_count": config.num_attention_heads,
    "attention.head_count_kv": config.num_key_value_heads,
    "attention.layer_norm_rms_epsilon": { float32: config.rms_norm_eps },
    "rope.freq_base": { float32: config.rope_theta },
  };
  const prefixed = Object.entries(keys).map(([key, value]) => [
    `${architecture}.${key}`,
    typeof value === "number" ? { uint32: value } : value,
  ]);
  return {
    "general.architecture": architecture,
    "general.file_type": { uint32: FILE_TYPES[type] },
    "general.quantization_version": { uint32: QUANTISATION_VERSION },
    ...Object.fromEntries(prefixed),
    // No text is used, but node-llama-cpp aborts on a model without a tokenizer.
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": Array.from({ length: config.vocab_size }, (_, id) => placeholderToken(id)),
  };
}

/** The first 256 are SentencePiece's byte tokens, so that any text can be encoded. */
function placeholderToken(id: number): string {
  return `<0x${id.toString(16).toUpperCase().padStart(2, "0")}>`;
}
