// A small Llama checkpoint as convert_hf_to_gguf.py and llama-quantize would write it, but for the tokenizer.
import { realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../../launcher/errors.ts";
import { readJsonObject } from "../../launcher/files.ts";
import { byteSize, TENSOR_TYPES, type TensorInfo } from "./container.ts";
import { ensureFile, keptPath } from "./kept-file.ts";
import { decoderConfig, metadataOf, size } from "./metadata.ts";
import { type BlockType, quantise } from "./quantise.ts";
import { openSafetensors, type TensorReader } from "./safetensors.ts";

const llamaConfig = decoderConfig.extend({
  model_type: z.literal("llama"),
  intermediate_size: size,
  tie_word_embeddings: z.literal(true),
  attention_bias: z.literal(false).optional(),
  mlp_bias: z.literal(false).optional(),
  rope_scaling: z.null().optional(),
});

type LlamaConfig = z.infer<typeof llamaConfig>;

interface RealTensor extends TensorInfo {
  type: BlockType | "F32";
  source: string;
  /** The size of a head, where the rows are rotated. */
  rotaryHead?: number;
}

/** Returns the path of the checkpoint's GGUF file, and writes it unless the scratch folder has it. */
export function ensureRealGguf(scratch: string, checkpointFolder: string, type: BlockType): string {
  const config = readConfig(join(checkpointFolder, "config.json"), type);
  const metadata = metadataOf("llama", type, config, { feed_forward_length: config.intermediate_size });
  const tensors = tensorsOf(config, type);
  const weights = realpathSync(join(checkpointFolder, "model.safetensors"));
  const inputs = [weights, statSync(weights).mtimeMs, metadata, tensors];
  let read: TensorReader | undefined;
  return ensureFile(keptPath(scratch, `${config.model_type}-${type}`, inputs), metadata, tensors, (tensor) => {
    read ??= openSafetensors(weights);
    const stored = read(tensor.source, [...tensor.shape].reverse());
    const values = tensor.rotaryHead ? pairRows(stored, tensor.shape[0], tensor.rotaryHead) : stored;
    return [tensor.type === "F32" ? new Uint8Array(values.buffer) : quantise(tensor.type, values)];
  });
}

/** The size of that file's tensors. */
export function realGgufBytes(checkpointFolder: string, type: BlockType): number {
  const tensors = tensorsOf(readConfig(join(checkpointFolder, "config.json"), type), type);
  return tensors.reduce((sum, tensor) => sum + byteSize(tensor), 0);
}

function readConfig(path: string, type: BlockType): LlamaConfig {
  const { data: config, error } = llamaConfig.safeParse(readJsonObject(path));
  if (!config)
    throw new Refusal(`${path} cannot be written as GGUF. Use a model like SmolLM2.\n${z.prettifyError(error)}`);
  if (type === "Q4_0" && config.hidden_size % TENSOR_TYPES.Q6_K.blockValues === 0) {
    throw new Refusal(`${path}: at this hidden_size the head would be Q6_K, which is not implemented. Use Q8_0.`);
  }
  return config;
}

function tensorsOf(config: LlamaConfig, type: BlockType): RealTensor[] {
  const { hidden_size: hidden, intermediate_size: inner } = config;
  const head = hidden / config.num_attention_heads;
  const keys = head * config.num_key_value_heads;
  const layer: RealTensor[] = [
    { name: "attn_norm", source: "input_layernorm", type: "F32", shape: [hidden] },
    { name: "attn_q", source: "self_attn.q_proj", type, shape: [hidden, hidden], rotaryHead: head },
    { name: "attn_k", source: "self_attn.k_proj", type, shape: [hidden, keys], rotaryHead: head },
    { name: "attn_v", source: "self_attn.v_proj", type, shape: [hidden, keys] },
    { name: "attn_output", source: "self_attn.o_proj", type, shape: [hidden, hidden] },
    { name: "ffn_norm", source: "post_attention_layernorm", type: "F32", shape: [hidden] },
    { name: "ffn_gate", source: "mlp.gate_proj", type, shape: [hidden, inner] },
    { name: "ffn_up", source: "mlp.up_proj", type, shape: [hidden, inner] },
    { name: "ffn_down", source: "mlp.down_proj", type, shape: [inner, hidden] },
  ];
  const tensors: RealTensor[] = [
    // It is the head too. Q4_0's mix wants that in Q6_K, and falls back on Q8_0 where rows are no whole blocks of 256.
    { name: "token_embd", source: "embed_tokens", type: "Q8_0", shape: [hidden, config.vocab_size] },
    ...Array.from({ length: config.num_hidden_layers }, (_, index) =>
      layer.map((tensor) => ({
        ...tensor,
        name: `blk.${index}.${tensor.name}`,
        source: `layers.${index}.${tensor.source}`,
      })),
    ).flat(),
    { name: "output_norm", source: "norm", type: "F32", shape: [hidden] },
  ];
  return tensors.map((tensor) => ({
    ...tensor,
    name: `${tensor.name}.weight`,
    source: `model.${tensor.source}.weight`,
  }));
}

/** The checkpoint rotates row i of a head with row i + head / 2; llama.cpp rotates neighbours. */
function pairRows(values: Float32Array, columns: number, head: number): Float32Array {
  const paired = new Float32Array(values.length);
  for (let row = 0; row < values.length / columns; row++) {
    const inHead = row % head;
    const from = row - inHead + (inHead >> 1) + (inHead % 2) * (head / 2);
    paired.set(values.subarray(from * columns, (from + 1) * columns), row * columns);
  }
  return paired;
}
