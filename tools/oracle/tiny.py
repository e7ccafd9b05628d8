"""Makes a tiny random checkpoint of an architecture."""

import contextlib
import dataclasses
import json
import re
from pathlib import Path

import torch
import transformers

from .errors import Refusal
from .loading import TOWERS, modality_of, model_class, parse_config
from .overrides import parse_overrides
from .shrink import LAYERS, Config, merge, shrink
from .shrink_towers import shrink_towers

MOST_PARAMETERS = 20_000_000
# Logits that spread this far leave clear margins.
LOGIT_SPREAD = 2.0
# These describe the published weights, not the architecture.
STORAGE_KEYS = ("quantization_config", "torch_dtype", "dtype", "transformers_version")


def shallow_towers(config: transformers.PreTrainedConfig) -> Config:
    """Their tensors are left out, but transformers still builds them."""
    towers = {name: part for name, part in config.to_dict().items() if TOWERS.search(name) and isinstance(part, dict)}
    return {name: {key: 1 for key in part if re.fullmatch(f"{LAYERS}|depth", key)} for name, part in towers.items()}


def tiny_config(published: Config, overrides: list[str], code: str | None, has_towers: bool) -> Config:
    given = {key: value for key, value in published.items() if key not in STORAGE_KEYS}
    parsed = parse_config(given, code)
    if "text_config" in parsed.sub_configs:
        text = shrink_part(given.get("text_config", {}), parsed.text_config, overrides, code)
        towers = shrink_towers({**parsed.to_dict(), **given}, parsed, text) if has_towers else shallow_towers(parsed)
        tiny = {**merge(given, towers), "text_config": text}
    else:
        tiny = shrink_part(given, parsed, overrides, code)
    # A bare model_type has no spellings of its own to keep.
    defaults = parse_config(tiny, code).to_diff_dict() if len(given) == 1 else {}
    return {**merge(defaults, tiny), "dtype": "bfloat16"}


def shrink_part(given: Config, parsed: transformers.PreTrainedConfig, overrides: list[str], code: str | None) -> Config:
    def complete(config: Config) -> Config:
        made = type(parsed).from_dict(json.loads(json.dumps(config)))
        names = {field.name for field in dataclasses.fields(made)} | set(made.attribute_map.values())
        return {
            key: value for key, value in json.loads(made.to_json_string(use_diff=False)).items() if key in names or code
        }

    return shrink(given, complete, parse_overrides(overrides, parsed))


def randomise(model: transformers.PreTrainedModel, seed: int) -> None:
    """Every tensor matters afterwards, and activations stay near 1."""
    generator = torch.Generator().manual_seed(seed)
    embedding = model.get_input_embeddings().weight
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        noise = torch.randn(tensor.shape, generator=generator)
        if tensor.data_ptr() == embedding.data_ptr():
            # Some architectures scale it up.
            tensor.copy_(noise * (0.15 if seed % 2 else 0.7))
        elif tensor.dim() >= 4:
            # A convolution over patches.
            tensor.copy_(noise * tensor[0].numel() ** -0.5)
        elif tensor.dim() >= 2:
            tensor.copy_(noise * tensor.shape[-1] ** -0.5)
        else:
            # Large biases would make the reply repeat itself.
            is_gain = bool((tensor == 1).all())
            tensor.copy_(float(is_gain) + noise * (0.1 if name.endswith(".bias") else 0.25))


def spread_logits(model: transformers.PreTrainedModel) -> None:
    """Scales the norm that runs last, whatever multipliers the architecture has after it."""
    tokens = torch.arange(4, 20)[None]
    gains: list[torch.Tensor] = []
    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            if isinstance(getattr(module, "weight", None), torch.Tensor) and module.weight.dim() == 1:
                hooks.enter_context(module.register_forward_hook(lambda norm, *_: gains.append(norm.weight)))
        model(input_ids=tokens, use_cache=False)
    if not gains:
        return
    if model.get_output_embeddings().weight is model.get_input_embeddings().weight:
        # Under gains of one sign, each token would predict itself.
        gains[-1].normal_(std=2)
    for _ in range(3):
        spread = float(model(input_ids=tokens, use_cache=False).logits.std())
        if spread < LOGIT_SPREAD:
            gains[-1].mul_(1.1 * LOGIT_SPREAD / spread)


def write_tiny(config: Config, seed: int, out: Path, code: str | None, modalities: set[str]) -> None:
    parsed = parse_config(config, code)
    architecture = model_class(parsed, code)
    plain = {"attn_implementation": "eager", "experts_implementation": "eager", "dtype": torch.float32}
    with torch.device("meta"):
        model = architecture._from_config(parsed, **plain)
    kept = {None, *modalities}
    sizes = {name: tensor for name, tensor in model.named_parameters() if modality_of(name) in kept}
    if sum(tensor.numel() for tensor in sizes.values()) > MOST_PARAMETERS:
        name = max(sizes, key=lambda name: sizes[name].numel())
        raise Refusal(f"{name} is still {list(sizes[name].shape)}. Shrink the key behind it with --set KEY=VALUE.")
    torch.manual_seed(seed)
    model = architecture._from_config(parsed, **plain).eval()
    randomise(model, seed)
    spread_logits(model)
    tensors = model.to(torch.bfloat16).state_dict()
    model.save_pretrained(
        out, state_dict={name: tensor for name, tensor in tensors.items() if modality_of(name) in kept}
    )
    (out / "generation_config.json").unlink(missing_ok=True)
    written = {"architectures": [architecture.__name__], **config}
    (out / "config.json").write_text(json.dumps(written, indent=2, sort_keys=True) + "\n", encoding="utf-8")
