// Each geometry as llama.cpp's architecture of that model reads it.
import { z } from "zod";
import { Refusal } from "../../launcher/errors.ts";
import { decoderConfig, metadataOf, size } from "./metadata.ts";
import {
  attention,
  decoder,
  type Layout,
  matrix,
  norm,
  type RandomTensor,
  RESIDUAL_GAIN,
  routedExperts,
} from "./random-tensors.ts";

/** A model's config.json. */
export interface PublishedConfig {
  model_type: string;
  num_hidden_layers?: number;
  text_config?: { num_hidden_layers?: number; rope_parameters?: object };
}

const routedConfig = decoderConfig.extend({ num_experts: size, num_experts_per_tok: size });
const olmoeConfig = routedConfig.extend({ intermediate_size: size });
const qwenConfig = routedConfig.extend({ head_dim: size, moe_intermediate_size: size });
const hybridConfig = qwenConfig.extend({
  shared_expert_intermediate_size: size,
  partial_rotary_factor: z.number(),
  full_attention_interval: size,
  linear_num_key_heads: size,
  linear_num_value_heads: size,
  linear_key_head_dim: size,
  linear_conv_kernel_dim: size,
});

/** The rotary pairs for time, height and width. Text has one position for all three, so the split changes nothing. */
const ROPE_SECTIONS = [11, 11, 10, 0];

/** A field at the top of a nested config wins over the text model's. */
export function layoutOf(geometry: PublishedConfig): Layout {
  const fields = { ...geometry.text_config?.rope_parameters, ...geometry.text_config, ...geometry };
  switch (geometry.model_type) {
    case "olmoe":
      return olmoe(olmoeConfig.parse(fields));
    case "qwen3_moe":
      return qwen3moe(qwenConfig.extend({ intermediate_size: size }).parse(fields));
    case "qwen3_5_moe":
      return qwen35moe(hybridConfig.parse(fields));
    default:
      throw new Refusal(`There is no GGUF layout for ${geometry.model_type}. Add one to bench/gguf/layout.ts.`);
  }
}

function olmoe(config: z.infer<typeof olmoeConfig>): Layout {
  const { hidden_size: hidden } = config;
  const keys = (hidden / config.num_attention_heads) * config.num_key_value_heads;
  return {
    metadata: metadataOf("olmoe", "Q4_0", config, {
      feed_forward_length: config.intermediate_size,
      ...routingKeys(config),
    }),
    tensors: decoder(config, () => [
      norm("attn_norm", hidden),
      ...attention(hidden, { queries: hidden, keys }),
      norm("ffn_norm", hidden),
      ...routedExperts(hidden, config.intermediate_size, config.num_experts),
    ]),
  };
}

function qwen3moe(config: z.infer<typeof qwenConfig> & { intermediate_size: number }): Layout {
  const { hidden_size: hidden } = config;
  return {
    metadata: metadataOf("qwen3moe", "Q4_0", config, {
      feed_forward_length: config.intermediate_size,
      ...qwenKeys(config),
    }),
    tensors: decoder(config, () => [
      norm("attn_norm", hidden),
      ...qwenAttention(config, false),
      norm("ffn_norm", hidden),
      ...routedExperts(hidden, config.moe_intermediate_size, config.num_experts),
    ]),
  };
}

function qwen35moe(config: z.infer<typeof hybridConfig>): Layout {
  const { hidden_size: hidden, shared_expert_intermediate_size: shared } = config;
  return {
    metadata: metadataOf("qwen35moe", "Q4_0", config, {
      ...qwenKeys(config),
      expert_shared_feed_forward_length: shared,
      full_attention_interval: config.full_attention_interval,
      "rope.dimension_count": config.head_dim * config.partial_rotary_factor,
      "rope.dimension_sections": { int32s: ROPE_SECTIONS },
      "ssm.conv_kernel": config.linear_conv_kernel_dim,
      "ssm.state_size": config.linear_key_head_dim,
      "ssm.group_count": config.linear_num_key_heads,
      "ssm.time_step_rank": config.linear_num_value_heads,
      "ssm.inner_size": config.linear_num_value_heads * config.linear_key_head_dim,
    }),
    tensors: decoder(config, (layer) => [
      norm("attn_norm", hidden),
      ...((layer + 1) % config.full_attention_interval === 0 ? qwenAttention(config, true) : gatedDelta(config)),
      norm("post_attention_norm", hidden),
      ...routedExperts(hidden, config.moe_intermediate_size, config.num_experts),
      matrix("ffn_gate_inp_shexp", "F32", [hidden]),
      matrix("ffn_gate_shexp", "Q4_0", [hidden, shared]),
      matrix("ffn_up_shexp", "Q4_0", [hidden, shared]),
      matrix("ffn_down_shexp", "Q4_0", [shared, hidden], RESIDUAL_GAIN),
    ]),
  };
}

function routingKeys(config: z.infer<typeof routedConfig>): Record<string, number> {
  return { expert_count: config.num_experts, expert_used_count: config.num_experts_per_tok };
}

function qwenKeys(config: z.infer<typeof qwenConfig>): Record<string, number> {
  return {
    ...routingKeys(config),
    expert_feed_forward_length: config.moe_intermediate_size,
    "attention.key_length": config.head_dim,
    "attention.value_length": config.head_dim,
  };
}

function qwenAttention(config: z.infer<typeof qwenConfig>, gated: boolean): RandomTensor[] {
  const { head_dim: head } = config;
  const [queries, keys] = [head * config.num_attention_heads, head * config.num_key_value_heads];
  return attention(config.hidden_size, { queries, keys, head, gated });
}

/** llama.cpp has one head size for keys and values. */
function gatedDelta(config: z.infer<typeof hybridConfig>): RandomTensor[] {
  const { hidden_size: hidden, linear_key_head_dim: head, linear_num_value_heads: heads } = config;
  const channels = (2 * config.linear_num_key_heads + heads) * head;
  return [
    matrix("attn_qkv", "Q4_0", [hidden, channels]),
    matrix("attn_gate", "Q4_0", [hidden, heads * head]),
    matrix("ssm_conv1d", "F32", [config.linear_conv_kernel_dim, channels]),
    { name: "ssm_dt.bias", type: "F32", shape: [heads], fill: "ones" },
    // Stored as -exp(A_log). A positive value would make the state grow without bound.
    { name: "ssm_a", type: "F32", shape: [heads], fill: "minus ones" },
    matrix("ssm_beta", "Q4_0", [hidden, heads]),
    matrix("ssm_alpha", "Q4_0", [hidden, heads]),
    norm("ssm_norm", head),
    matrix("ssm_out", "Q4_0", [heads * head, hidden], RESIDUAL_GAIN),
  ];
}
