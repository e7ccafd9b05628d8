// The words that configs use for each thing that a descriptor reads.

export interface Term {
  /** Its usual keys, the likeliest first. */
  readonly keys: readonly string[];
  /** How many of the first keys mean the same, so that a descriptor reads them all. */
  readonly synonyms?: number;
  /** Any other key must match all of these. */
  readonly words: readonly RegExp[];
  readonly not?: RegExp;
  /** It is multiplied with other sizes, so it needs a low bound. */
  readonly small?: boolean;
}

const HEADS = /head/;
const WIDTH = /dim|size|width|channels|(^|_)d(_|$)/;
const INNER = /intermediate|ffn?(_|$)|inner|mlp|feed_?forward/;
const EXPERT = /expert|moe|routed/;
const SCALE = /scal|multipl|mult$|factor/;
const LINEAR = /linear|delta|recurrent/;
const INDEX = /index/;
const OTHER_MIXERS = /linear|delta|index|conv|ssm/;

function term(keys: string, words: readonly RegExp[], rest: Partial<Term> = {}): Term {
  return { keys: keys.split(" "), words, ...rest };
}

function small(keys: string, words: readonly RegExp[], rest: Partial<Term> = {}): Term {
  return term(keys, words, { ...rest, small: true });
}

export const TERMS = {
  vocabulary: term("vocab_size", [/vocab|n(um)?_tokens/]),
  hidden: term("hidden_size d_model n_embd dim", [/hidden|model|emb|width|residual/], { not: /layers|ffn|moe|exp/ }),
  layers: term("num_hidden_layers n_layers n_layer num_layers", [/layer|depth|blocks/], { not: /dense|window|moe/ }),
  maxPositions: term(
    "max_position_embeddings model_max_length max_seq_len n_positions max_sequence_length",
    [/max|context|ctx/, /pos|seq|context|ctx/],
    { not: /original/ },
  ),
  eps: term("rms_norm_eps layer_norm_eps layer_norm_epsilon norm_eps norm_epsilon", [/eps/], { not: /rout/ }),
  tied: term("tie_word_embeddings", [/(^|_)tie|share.*(emb|head)/]),
  theta: term("rope_theta", [/theta|(rope|rotary).*base/]),
  rotaryShare: term("partial_rotary_factor rotary_pct rope_pct", [/rope|rotary/, /partial|pct|percent|frac|share/]),
  rotated: small("rotary_dim", [/rope|rotary/, WIDTH], { not: /qk_/ }),

  heads: small("num_attention_heads n_heads n_head num_heads", [HEADS], {
    not: /dim|size|width|kv|key|value|linear|delta|index/,
  }),
  kvHeads: small("num_key_value_heads n_kv_heads num_kv_heads", [/kv|key_value|query_groups/], {
    not: /linear|delta|index|dim|size|rank|lora|latent|channels/,
  }),
  headDim: small("head_dim attention_head_dim kv_channels", [HEADS, WIDTH], { not: /linear|delta|index|qk_|^v_/ }),
  attentionBias: term("attention_bias qkv_bias use_qkv_bias use_bias", [/bias/, /att|qkv/]),
  mlpBias: term("mlp_bias use_bias", [/bias/, /mlp|ffn/]),
  headBias: term("lm_head_bias use_bias", [/bias/, /head/]),
  window: term("sliding_window sliding_window_size window_size", [/window|sliding|local/], { not: /layers|patt|exp/ }),
  windowed: term("use_sliding_window", [/use|enable/, /window|sliding/]),
  clip: term("clip_qkv", [/clip|clamp/, /qkv|att/]),

  queryRank: term("q_lora_rank", [/(^|_)q(uery)?_/, /rank|lora|latent/]),
  rank: small("kv_lora_rank", [/kv/, /rank|lora|latent/]),
  keyDim: small("qk_nope_head_dim", [/nope/]),
  slice: small("qk_rope_head_dim", [/rope|rotary/, WIDTH]),
  valueDim: small("v_head_dim", [/(^|_)v(alue)?_/, WIDTH], { not: OTHER_MIXERS }),

  indexHeads: small("index_n_heads", [INDEX, HEADS], { not: WIDTH }),
  indexDim: small("index_head_dim", [INDEX, WIDTH], { not: /block/ }),
  indexKeep: small("index_topk index_topk_blocks", [/index|sparse/, /top_?k/], { not: /freq|offset|pattern/ }),
  blockTokens: small("index_block_size", [/index|sparse/, /block_size/]),
  localBlocks: small("index_local_blocks", [/local/, /block/]),

  deltaHeads: small("linear_attn_config.num_heads linear_num_heads", [LINEAR, HEADS], { not: WIDTH, synonyms: 2 }),
  deltaDim: small("linear_attn_config.head_dim linear_head_dim", [LINEAR, WIDTH], { not: /conv/, synonyms: 2 }),
  deltaKeyHeads: small("linear_num_key_heads", [LINEAR, /key|_k_/, HEADS], { not: WIDTH }),
  deltaValueHeads: small("linear_num_value_heads", [LINEAR, /value|_v_/, HEADS], { not: WIDTH }),
  deltaKeyDim: small("linear_key_head_dim", [LINEAR, /key|_k_/, WIDTH]),
  deltaValueDim: small("linear_value_head_dim", [LINEAR, /value|_v_/, WIDTH]),
  taps: small("linear_conv_kernel_dim conv_kernel", [/conv/]),

  inner: term("dense_intermediate_size intermediate_size_mlp intermediate_size ffn_hidden_size ffn_dim", [INNER], {
    not: /expert|moe|shared|layers/,
  }),
  expertInner: term(
    "moe_intermediate_size expert_intermediate_size intermediate_size ffn_hidden_size",
    [new RegExp(`${INNER.source}|(expert|moe).*(${WIDTH.source})`)],
    { not: /shared|dense|layers/ },
  ),
  sharedInner: term("shared_expert_intermediate_size shared_intermediate_size", [/share/, WIDTH]),
  experts: small("num_experts num_local_experts n_routed_experts moe_num_experts", [EXPERT], {
    not: /per_|top|share|group|size|dim|width|layer|active|_k$/,
    synonyms: 2,
  }),
  sharedExperts: small("n_shared_experts num_shared_experts moe_num_shared_experts num_shared_expert", [/share/], {
    not: WIDTH,
  }),
  topK: small(
    "num_experts_per_tok num_experts_per_token moe_k moe_topk moe_top_k",
    [/per_tok|top_?k|active|selected|chosen|(expert|moe|rout).*_k$/],
    { not: /group|index|block|sparse_/ },
  ),
  renormalise: term("norm_topk_prob moe_renormalize route_norm", [
    /norm/,
    /top_?k|prob|rout|renorm|expert|moe|gate|weights/,
  ]),
  routedScale: term("routed_scaling_factor route_scale", [/rout|expert|moe/, SCALE]),
  groups: small("n_group num_expert_group n_groups", [/group/], { not: /top|kept|limited|per_tok|active|query/ }),
  keptGroups: small("topk_group", [/group/, /top|kept|limited|per_tok|active/]),
  scoring: term("scoring_func score_func moe_router_activation_func", [/scor|selection|rout.*act|gat.*func/]),
  activation: term("hidden_act hidden_activation activation_function", [/(^|_)act/], { not: /rout/ }),
  slope: term("swiglu_alpha", [/glu|act/, /alpha|slope/]),
  limit: term("swiglu_limit", [/glu|act/, /limit|clamp|clip/]),

  scoreCap: term("attn_logit_softcapping", [/cap/, /att/]),
  logitCap: term("final_logit_softcapping", [/cap/, /logit|final/], { not: /att|rout/ }),
  jitter: term("router_jitter_noise", [/jitter/]),
  embeddingScale: term("embedding_multiplier scale_emb", [/emb/, SCALE]),
  attentionScale: term("attention_multiplier query_pre_attn_scalar", [/att|query|score/, SCALE], { not: /rope/ }),
  branchScale: term("residual_multiplier scale_depth", [/resid|depth|branch/, SCALE]),
  logitScale: term("logits_scaling logit_scale", [/logit|output|lm_head/, /scal|multipl|factor|divi/]),
} as const satisfies Record<string, Term>;

export type TermName = keyof typeof TERMS;

/** Keys about training, tokens, generation, towers and the file itself. */
export const HARMLESS = new RegExp(
  [
    "^_|^(architectures|model_type|transformers_version|pretraining_tp|is_(?!causal).*|return_dict|torchscript)$",
    "^(auto_map|quantization_config|id2label|label2id|task_specific_params|base_model_.*|.*_parallel(?!_(res|block|att)).*|ep_size)",
    "dtype|drop|initializer|init_(std|method)|_loss|loss_|_aux|aux_|jitter|noise|token_(id|index)|^output_(router|att|hidden)",
    "vision|visual|image|video|audio|speech|projector|merge|mrope|mtp|nextn|implementation|flash|use_cache|checkpoint",
    "^(temperature|top_[kp]|do_sample|num_beam.*|(min|max)_length|.*_penalty|chunk_size_feed_forward|tokenizer.*)$",
  ].join("|"),
);
