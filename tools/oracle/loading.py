"""Loads configs and checkpoints with transformers, in float32 and with its plainest kernels."""

import copy
import json
import re
from pathlib import Path

import torch
import transformers

from .errors import Refusal
from .shrink import Config, merge

# A case without images or audio needs none of these tensors.
TOWERS = re.compile(r"visual|vision|audio|projector|patch_merge")


def modality_of(tensor: str) -> str | None:
    return ("audio" if "audio" in tensor else "image") if TOWERS.search(tensor) else None


def read_json(path: Path) -> Config:
    try:
        value = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise Refusal(f"{path} can't be read as JSON: {error}") from error
    if not isinstance(value, dict):
        raise Refusal(f"{path} must hold a JSON object.")
    return value


def config_class(config: Config, code: str | None) -> type[transformers.PreTrainedConfig]:
    """`code` is the folder or Hub id whose Python files may be run."""
    model_type = config.get("model_type")
    own = config.get("auto_map", {}).get("AutoConfig")
    if own and code:
        return transformers.dynamic_module_utils.get_class_from_dynamic_module(own, code)
    if isinstance(model_type, str) and model_type in transformers.CONFIG_MAPPING:
        return transformers.CONFIG_MAPPING[model_type]
    way_out = "Its own code runs only with --trust-remote-code." if own else "A newer transformers may have it."
    raise Refusal(f"transformers {transformers.__version__} has no model_type {json.dumps(model_type)}. {way_out}")


def parse_config(config: Config, code: str | None) -> transformers.PreTrainedConfig:
    return config_class(config, code).from_dict(copy.deepcopy(config))


def model_class(config: transformers.PreTrainedConfig, code: str | None) -> type[transformers.PreTrainedModel]:
    own = getattr(config, "auto_map", {}).get("AutoModelForCausalLM")
    if own and code:
        return transformers.dynamic_module_utils.get_class_from_dynamic_module(own, code)
    causal, wrapped = transformers.MODEL_FOR_CAUSAL_LM_MAPPING, transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    for mapping in (wrapped, causal) if "text_config" in config.sub_configs else (causal,):
        if type(config) in mapping:
            return mapping[type(config)]
    raise Refusal(f"{config.model_type} is not a causal language model.")


def apply_once(model: torch.nn.Module, name: str) -> None:
    """After its first call in a pass, the module passes its input on."""
    calls = []

    def leave(_module: torch.nn.Module, args: tuple[torch.Tensor], result: torch.Tensor) -> torch.Tensor:
        calls.append(name)
        return result if len(calls) == 1 else args[0]

    model.register_forward_pre_hook(lambda *_: calls.clear())
    model.get_submodule(name).register_forward_hook(leave)


def load_strictly(
    folder: Path, loading: Config, code: str | None, modalities: set[str], head: str | None = None
) -> transformers.PreTrainedModel:
    """`loading` is a case's loading.json: `config` has keys that only transformers sees, `text_class` names the
    class that runs a multimodal model's text part alone, `once` lists modules that transformers applies twice, and
    `transformers` is the one version that may record the case.
    Tensors whose names start with `head` are a draft head's, which transformers passes over."""
    if (wanted := loading.get("transformers", transformers.__version__)) != transformers.__version__:
        raise Refusal(
            f"its loading.json asks for transformers {wanted}, but this is {transformers.__version__}. "
            f"Set PYTHON to a Python that has `transformers=={wanted}`."
        )
    config = parse_config(merge(read_json(folder / "config.json"), loading.get("config", {})), code)
    model, report = model_class(config, code).from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        use_safetensors=True,
        trust_remote_code=bool(code),
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    report["missing_keys"] = [name for name in report["missing_keys"] if modality_of(name) in {None, *modalities}]
    report["unexpected_keys"] = [name for name in report["unexpected_keys"] if not (head and name.startswith(head))]
    problems = [f"{kind.replace('_', ' ')} {sorted(map(str, names))[:5]}" for kind, names in report.items() if names]
    if problems:
        raise Refusal(f"the tensors are not those that transformers reads for this config: {'; '.join(problems)}.")
    for name in loading.get("once", []):
        apply_once(model, name)
    if modalities or "text_class" not in loading:
        return model.eval()
    text = getattr(transformers, loading["text_class"])(model.model.language_model.config)
    text.model, text.lm_head = model.model.language_model, model.lm_head
    return text.eval()
