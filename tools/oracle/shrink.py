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
ROUTES = r"num_experts_per_tok(en)?|moe_k|moe_top_?k|top_k_experts|experts_per_token"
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
    r"linear_num_(key_)?heads": 3,
    r"linear_num_value_heads": 6,
    r"index_head_dim": 16,
    # With few heads, many tokens would tie at a score of 0.
    r"index_n_heads": 15,
    r"index_topk": 36,
    r"sparse_num_index_heads": 2,
    r"\w*(d_state|state_size)": 6,
    WINDOWS: 13,
    r"mamba_(n|num)_heads|mamba_d_head|mamba_head_dim": 8,
    r"mamba_d_ssm": 64,
    r"(mamba_)?n_groups": 2,
    r"(mamba_)?chunk_size": 16,
    r"kv_channels": 12,
    r"word_embed_proj_dim": HIDDEN,
    r"query_pre_attn_scalar": 17,
    r"hidden_size_per_layer_input": 6,
    r"first_k_dense_replace|num_dense_layers|moe_layer_start_index": 1,
    r"topk_group": 2,
    EXPERT_GROUPS: 4,
}


def merge(base: Config, changes: Config) -> Config:
    nested = {key: merge(base.get(key) or {}, value) for key, value in changes.items() if isinstance(value, dict)}
    return {**base, **changes, **nested}


def is_count(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def find(config: Config, pattern: str) -> int:
    """The first count whose key matches, or 0."""
    return next((value for key, value in config.items() if re.fullmatch(pattern, key) and is_count(value)), 0)


def head_width(config: Config, width: int) -> int:
    if find(config, "qk_rope_head_dim") == width:
        return SIZES["qk_rope_head_dim|rotary_dim"]
    expansion = find(config, "expand") or 1
    if width * find(config, QUERY_HEADS) == expansion * find(config, WIDTH):
        return expansion * HIDDEN // HEADS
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
    if re.fullmatch(ROUTES, key):
        # Some routers are written for exactly two.
        return 2 if value == 2 else 5
    if re.fullmatch(r"(\w+_)?num_key_value_heads|num_kv_heads|kv_n_heads", key):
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
    if isinstance(value, dict) and key.endswith("_config"):
        return {name: shrink_value({**config, **value}, name, item) for name, item in value.items()}
    if isinstance(value, list) and all(map(is_count, value)):
        return [shrink_count(config, key, item) for item in value]
    return value


def layers_to_keep(lists: list[list[Any]], least: int) -> list[int]:
    """The first layers if every kind is among them, and otherwise the first of each kind."""
    kinds = [repr(kind) for kind in zip(*lists, strict=False)]
    firsts = sorted({kinds.index(kind) for kind in kinds})
    count = max([least, *(index + 1 for index in firsts)])
    return list(range(count)) if count <= MOST_LAYERS else sorted({*firsts, *range(least)})


def is_layer_numbers(key: str, value: object) -> bool:
    is_named = re.search(r"layers$|layer_(ids|idxs?|indices)$|attn_idxs$", key)
    return bool(is_named) and isinstance(value, list) and all(map(is_count, value)) and value == sorted(set(value))


def renumber(config: Config, layers: int, kept: list[int]) -> Config:
    """The lists of layer numbers, for the kept layers. They count from 1 if one of them holds the layers' count."""
    lists = {key: value for key, value in config.items() if is_layer_numbers(key, value)}
    first = int(any(layers in numbers for numbers in lists.values()))
    return {key: [new + first for new, old in enumerate(kept) if old + first in value] for key, value in lists.items()}


def shrink_layers(full: Config, wanted: int) -> Config:
    layers = find(full, LAYERS)
    if not layers:
        return {}
    lists = {
        key: value
        for key, value in full.items()
        if isinstance(value, list) and 0 <= len(value) - layers <= 3 and not is_layer_numbers(key, value)
        if not re.search("token_id|architectures", key)
    }
    periods = [value for key, value in full.items() if re.fullmatch(PERIOD, key) and is_count(value)]
    members = [
        [index in value for index in range(layers)] for key, value in full.items() if is_layer_numbers(key, value)
    ]
    least = min(layers, max([LEAST_LAYERS, *periods]))
    kept = list(range(wanted)) if wanted else layers_to_keep([*lists.values(), *members], least)
    changes = {key: [value[index % layers] for index in kept] for key, value in lists.items()}
    for key, value in full.items():
        if re.fullmatch(LAYERS, key):
            changes[key] = len(kept)
        elif key in ("max_window_layers", "moe_layer_end_index") and is_count(value) and value > 0:
            # It stays at the end, or in the middle.
            changes[key] = len(kept) + min(0, value - layers) if value >= layers - 1 else 1
        elif isinstance(value, dict) and (inner := renumber(value, layers, kept)):
            changes[key] = inner
    return {**changes, **renumber(full, layers, kept)}


def missing_counts(full: Config) -> Config:
    """Some classes of expert models have no default for these."""
    counts = f"{EXPERTS}|{ROUTES}|n_shared_experts"
    unset = [key for key, value in full.items() if value is None and re.fullmatch(counts, key)]
    return {key: 2 if "shared" in key else 8 for key in unset} if full.get("moe_intermediate_size") else {}


def shrink(given: Config, complete: Complete, overrides: Config) -> Config:
    """`given` with small sizes, under its own spellings. A size that it leaves to the class's default is added."""
    # An override may switch a mechanism on. One of these sizes would hide how the published ones relate.
    related = "|".join([LAYERS, WIDTH, QUERY_HEADS])
    given = {**given, **{key: value for key, value in overrides.items() if not re.fullmatch(related, key)}}
    if not find(given, WIDTH):  # a bare model_type
        given = {**given, **missing_counts(complete(given))}
    full = {**complete(given), **given}
    sizes = {key: small for key, value in full.items() if (small := shrink_value(full, key, value)) != value}
    key, heads = "num_key_value_heads", find(overrides, QUERY_HEADS)
    if heads and key in sizes:
        sizes[key] = heads if full[key] == find(full, QUERY_HEADS) else math.gcd(heads, sizes[key])
    # What the class derives from the periods and the dense prefix follows their new values.
    order = {key: value for key, value in sizes.items() if re.fullmatch(rf"{PERIOD}|\w*(dense|layer)_\w+", key)}
    reordered = {**given, **order}
    layers = shrink_layers({**complete(reordered), **reordered}, find(overrides, LAYERS))
    return {**merge({**given, **sizes}, layers), **overrides}
