"""Shrinks a config by the meaning of its keys. Sizes differ from each other, so that each can be told by its value."""

import math
import re
from collections.abc import Callable
from typing import Any

Config = dict[str, Any]
# Makes the complete config, with the class's defaults and what it derives, from a config.json.
Complete = Callable[[Config], Config]

HIDDEN = 32
HEADS = 4
VOCABULARY = 101
LEAST_LAYERS = 3
MOST_LAYERS = 6

LAYERS = r"num_hidden_layers|n_layers?|num_layers"
EXPERTS = r"(moe_)?(num|n)_(local_|routed_)?experts"
EXPERT_GROUPS = r"n_group|num_expert_groups?"
QUERY_HEADS = r"(\w+_)?num_attention_heads|n_heads?|num_heads"
WIDTH = r"hidden_size|n_embd|d_model"
WINDOWS = r"\w*sliding_window(_size)?|window_size|attention_chunk_size"
PERIOD = r"\w*(period|interval|pattern|every_n_layers|sparse_step|layer_freq)"

# The first pattern that matches a key gives its size. A value of 0 or 1 switches a mechanism off, and stays.
SIZES: dict[str, int] = {
    WIDTH: HIDDEN,
    QUERY_HEADS: HEADS,
    r"(unpadded_)?vocab_size\w*": VOCABULARY,
    r"\w*shared\w*_intermediate_size|moe_shared\w*_size": 22,
    r"(moe|expert)_(intermediate|ffn_hidden)_size|expert_ffn_dim": 14,
    r"\w*dense_intermediate_size|intermediate_size_mlp": 52,
    r"intermediate_size|ffn_dim|ffn_hidden_size|n_inner|d_ff": 44,
    r"q_lora_rank": 28,
    r"kv_lora_rank": 20,
    r"\w+_rank": 7,
    r"qk_rope_head_dim|rotary_dim": 8,
    r"qk_nope_head_dim": 6,
    r"qk_head_dim": 14,
    r"v_head_dim": 10,
    r"linear_key_head_dim": 8,
    r"linear_value_head_dim": 10,
    r"linear_num_key_heads": 3,
    r"linear_num_value_heads": 6,
    r"index_head_dim": 16,
    r"index_n_heads": 6,
    r"index_topk": 19,
    r"\w*(d_state|state_size)": 6,
    WINDOWS: 13,
    r"query_pre_attn_scalar": 17,
    r"hidden_size_per_layer_input": 6,
    r"first_k_dense_replace|num_dense_layers|moe_layer_start_index": 1,
    r"topk_group": 2,
    EXPERT_GROUPS: 4,
}


def is_count(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def find(config: Config, pattern: str) -> int:
    """The first count whose key matches, or 0."""
    return next((value for key, value in config.items() if re.fullmatch(pattern, key) and is_count(value)), 0)


def head_width(config: Config, width: int) -> int:
    if find(config, "qk_rope_head_dim") == width:
        return SIZES["qk_rope_head_dim|rotary_dim"]
    if width * find(config, QUERY_HEADS) == find(config, WIDTH):
        return HIDDEN // HEADS
    share = (config.get("rope_parameters") or {}).get("partial_rotary_factor") or config.get("partial_rotary_factor")
    # The rotated part is made of pairs.
    return next((size for size in (12, 24, 16, 20) if size * (share or 1) % 2 == 0), 24)


def shrink_count(config: Config, key: str, value: int) -> int:
    if key.endswith(("token_id", "token_index")):
        return value if value < VOCABULARY else {"pad": 0, "bos": 1, "eos": 2}.get(key[:3], 3)
    if value <= 1:
        return value
    if re.fullmatch(EXPERTS, key):
        return 12 if find(config, EXPERT_GROUPS) > 1 else 9
    if re.fullmatch(r"num_experts_per_tok(en)?|moe_k|moe_top_?k|top_k_experts|experts_per_token", key):
        # Some routers are written for exactly two.
        return 2 if value == 2 else 5
    if re.fullmatch(r"(\w+_)?num_key_value_heads|num_kv_heads", key):
        return HEADS if value == find(config, QUERY_HEADS) else 2
    if key == "intermediate_size" and find(config, EXPERTS) and not find(config, r"(moe|expert)_\w+_size"):
        return 18  # the experts' width too
    if re.fullmatch(PERIOD, key):
        return value if value <= MOST_LAYERS else 4
    if key.endswith("layer_offset"):
        return min(value, 2)
    size = next((size for pattern, size in SIZES.items() if re.fullmatch(pattern, key)), None)
    return size or (head_width(config, value) if key.endswith("head_dim") else value)


def shrink_value(config: Config, key: str, value: object) -> object:
    if is_count(value):
        return shrink_count(config, key, value)
    if isinstance(value, list) and all(map(is_count, value)):
        return [shrink_count(config, key, item) for item in value]
    return value


def layers_to_keep(lists: list[list[Any]], least: int) -> list[int]:
    """The first layers if every kind is among them, and otherwise the first of each kind."""
    kinds = [repr(kind) for kind in zip(*lists, strict=False)]
    firsts = sorted({kinds.index(kind) for kind in kinds})
    count = max([least, *(index + 1 for index in firsts)])
    return list(range(count)) if count <= MOST_LAYERS else sorted({*firsts, *range(least)})


def shrink_layers(given: Config, full: Config, wanted: int) -> Config:
    layers = find(full, LAYERS)
    if not layers:
        return {}
    lists = {key: value for key, value in full.items() if isinstance(value, list) and 0 <= len(value) - layers <= 3}
    lists = {key: value for key, value in lists.items() if not re.search("token_id|architectures", key)}
    periods = [value for key, value in full.items() if re.fullmatch(PERIOD, key) and is_count(value)]
    least = min(layers, max([LEAST_LAYERS, *periods]))
    kept = list(range(wanted)) if wanted else layers_to_keep(list(lists.values()), least)
    changes: Config = {key: [value[index % layers] for index in kept] for key, value in lists.items()}
    for key, value in full.items():
        if re.fullmatch(LAYERS, key):
            changes[key] = len(kept)
        elif key in ("max_window_layers", "moe_layer_end_index") and is_count(value):
            changes[key] = value if value < 0 else len(kept) - (layers - value == 1) if value >= layers - 1 else 1
        elif key in given and key not in lists and isinstance(value, list) and re.search(r"layers$|_ids$|_idxs$", key):
            changes[key] = [kept.index(index) for index in value if index in kept] if "layer" in key else value
    return changes


def shrink(given: Config, complete: Complete, overrides: Config) -> Config:
    """`given` with small sizes, under its own spellings. A size that it leaves to the class's default is added."""
    # An override may switch a mechanism on. One of these sizes would hide how the published ones relate.
    related = "|".join([LAYERS, WIDTH, QUERY_HEADS])
    given = {**given, **{key: value for key, value in overrides.items() if not re.fullmatch(related, key)}}
    full = {**complete(given), **given}
    sizes = {key: small for key, value in full.items() if (small := shrink_value(full, key, value)) != value}
    key, heads = "num_key_value_heads", find(overrides, QUERY_HEADS)
    if heads and key in sizes:
        sizes[key] = heads if full[key] == find(full, QUERY_HEADS) else math.gcd(heads, sizes[key])
    # What the class derives from the periods and the dense prefix follows their new values.
    order = {key: value for key, value in sizes.items() if re.fullmatch(rf"{PERIOD}|\w*(dense|layer)_\w+", key)}
    reordered = {**given, **order}
    layers = shrink_layers(given, {**complete(reordered), **reordered}, find(overrides, LAYERS))
    return {**given, **sizes, **layers, **overrides}
