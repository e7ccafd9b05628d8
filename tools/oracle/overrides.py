"""Reads --set KEY=VALUE."""

import inspect
import json

import transformers

from .errors import Refusal
from .shrink import Config, merge

# Every class takes these older spellings.
ROPE_KEYS = ("rope_theta", "rope_scaling", "partial_rotary_factor")


def parse_overrides(texts: list[str], config: transformers.PreTrainedConfig) -> Config:
    """A dotted key changes one entry of an object, and keeps the others."""
    known = config.to_dict()
    # Some keys are only read by the class's constructor.
    source = inspect.getsource(inspect.getmodule(type(config)))
    overrides: Config = {}
    for text in texts:
        key, _, spelt = text.partition("=")
        name, *inner = key.removeprefix("text_config.").split(".")
        if not hasattr(config, name) and f'"{name}"' not in source and name not in ROPE_KEYS:
            raise Refusal(f"--set {key}: {config.model_type} has no such key. Use one of its config.json.")
        try:
            value = json.loads(spelt)
        except ValueError:
            value = spelt
        for part in reversed(inner):
            value = {part: value}
        kept = {name: known[name]} if inner and name in known else {}
        overrides = merge({**kept, **overrides}, {name: value})
    return overrides
