"""Shrinks the towers of a multimodal config. Patches keep their size, so the processor's config still fits."""

import re

import transformers

from .loading import TOWERS
from .shrink import HIDDEN, VOCABULARY, Config, is_count

# Heads of 12: no power of two, and two rotary axes of three pairs.
SIZES = {
    r"hidden_size|embed_dim": 36,
    r"num_(attention_)?heads": 3,
    r"depth|num_hidden_layers": 2,
    r"intermediate_size": 50,
    r"projection_intermediate_size|projector_hidden_size": 46,
    r"num_position_embeddings": 25,
}
TEXT_WIDTHS = r"out_hidden_size|text_hidden_size|projection_dim|decoder_dmodel"
SPECIAL_TOKENS = r"(image|audio|video|vision)\w*_token_(id|index)"


def shrink_towers(top: Config, parsed: transformers.PreTrainedConfig, text: Config) -> Config:
    """The keys that change. `text` is the shrunk text_config."""
    sizes = {**SIZES, TEXT_WIDTHS: text.get("hidden_size", HIDDEN)}

    def shrunk(part: Config) -> Config:
        counts = [key for key, value in part.items() if is_count(value)]
        return {key: size for key in counts for pattern, size in sizes.items() if re.fullmatch(pattern, key)}

    towers = {name: shrunk(getattr(parsed, name).to_dict()) for name in parsed.sub_configs if TOWERS.search(name)}
    special = sorted(key for key in top if re.fullmatch(SPECIAL_TOKENS, key))
    last = text.get("unpadded_vocab_size") or text.get("vocab_size", VOCABULARY)
    return {**shrunk(top), **towers, **{key: last - 1 - index for index, key in enumerate(special)}}
