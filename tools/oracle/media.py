"""Runs a checkpoint's own processor on the images and sounds of a case."""

import inspect
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from .errors import Refusal
from .loading import read_json
from .shrink_towers import SPECIAL_TOKENS

PROCESSOR_FILES = ["preprocessor_config.json", "processor_config.json"]
# A modality's keyword in a processor's call, and its value in mm_token_type_ids.
KEYWORDS = {"image": "images", "audio": "audio"}
TOKEN_TYPES = {"image": 1, "audio": 3}
TEXT_KEYS = ("input_ids", "attention_mask", "mm_token_type_ids")
# An image processor's keys, and those of vision_config that must agree with them.
SHARED_KEYS = {
    "patch_size": "patch_size",
    "temporal_patch_size": "temporal_patch_size",
    "merge_size": "spatial_merge_size",
}


@dataclass
class Item:
    modality: str
    file: Path
    placeholder: int
    rows: int
    values: torch.Tensor  # what the tower reads


@dataclass
class Media:
    items: list[Item] = field(default_factory=list)
    tensors: dict[str, torch.Tensor] = field(default_factory=dict)
    has_token_types: bool = False
    # Placeholders and markers, which mean something to the model wherever they stand.
    reserved: frozenset[int] = frozenset()

    def inputs(self, ids: list[int]) -> dict[str, torch.Tensor]:
        """A model's arguments for a sequence that starts with the prompt."""
        inputs = {"input_ids": torch.tensor([ids]), **self.tensors}
        if self.has_token_types:
            types = {item.placeholder: TOKEN_TYPES[item.modality] for item in self.items}
            inputs["mm_token_type_ids"] = torch.tensor([[types.get(token, 0) for token in ids]])
        return inputs


def image_processor_class(config: transformers.PreTrainedConfig) -> type:
    return transformers.IMAGE_PROCESSOR_MAPPING[type(config)]["torchvision"]


def write_default_processor(config: transformers.PreTrainedConfig, out: Path) -> None:
    """The defaults of the processor's class, with the tower's patches."""
    processor = image_processor_class(config)()
    for key, source in SHARED_KEYS.items():
        if hasattr(processor, key) and hasattr(config.vision_config, source):
            setattr(processor, key, getattr(config.vision_config, source))
    parts = {"image_processor": json.loads(processor.to_json_string())}
    if type(config) in transformers.FEATURE_EXTRACTOR_MAPPING:
        parts["feature_extractor"] = json.loads(transformers.FEATURE_EXTRACTOR_MAPPING[type(config)]().to_json_string())
    (out / "processor_config.json").write_text(json.dumps(parts, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def load_processor(config: transformers.PreTrainedConfig, folder: Path) -> transformers.ProcessorMixin:
    """A case has no tokenizer, so this one knows the placeholders and nothing else."""
    kind = transformers.PROCESSOR_MAPPING[type(config)]
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, unk_token="?", pad_token="?")
    makers = {
        "tokenizer": lambda: tokenizer,
        "image_processor": lambda: image_processor_class(config).from_pretrained(folder),
        "feature_extractor": lambda: transformers.FEATURE_EXTRACTOR_MAPPING[type(config)].from_pretrained(folder),
        "video_processor": lambda: transformers.VIDEO_PROCESSOR_MAPPING[type(config)](),
    }
    own = folder / "processor_config.json"
    accepted = inspect.signature(kind.__init__).parameters
    parts = {key: value for key, value in (read_json(own) if own.exists() else {}).items() if key in accepted}
    parts |= {name: makers[name]() for name in kind.get_attributes()}
    first = kind(**parts)
    tokenizer.add_tokens([token for name in (*KEYWORDS, "video") if (token := getattr(first, f"{name}_token", None))])
    return kind(**parts)


def decode(processor: transformers.ProcessorMixin, modality: str, file: Path) -> object:
    if modality == "image":
        return transformers.image_utils.load_image(str(file.resolve()))
    import soundfile

    samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    wanted = processor.feature_extractor.sampling_rate
    if rate != wanted:
        raise Refusal(f"{file} has {rate} samples a second, and the processor doesn't resample. Save it at {wanted}.")
    return samples.mean(axis=1)


def process(processor: transformers.ProcessorMixin, files: list[tuple[str, Path]]) -> dict[str, Any]:
    given: dict[str, list[object]] = {}
    for modality, file in files:
        given.setdefault(KEYWORDS[modality], []).append(decode(processor, modality, file))
    text = "".join(getattr(processor, f"{modality}_token") for modality, _ in files)
    return dict(processor(text=[text], return_tensors="pt", **given))


def load_media(config: transformers.PreTrainedConfig, files: list[tuple[str, Path]], folder: Path) -> Media:
    """`folder` has the processor's config."""
    processor = load_processor(config, folder)
    items = []
    for modality, file in files:
        placeholder = getattr(config, f"{modality}_token_id")
        if placeholder >= config.get_text_config().vocab_size:
            raise Refusal(f"{modality}_token_id is {placeholder}, outside the vocabulary. Correct it in config.json.")
        alone = process(processor, [(modality, file)])
        token = processor.tokenizer.convert_tokens_to_ids(getattr(processor, f"{modality}_token"))
        values = max((alone[key] for key in alone if key not in TEXT_KEYS), key=torch.Tensor.numel)
        items.append(Item(modality, file, placeholder, int((alone["input_ids"] == token).sum()), values))
    together = process(processor, files)

    return Media(
        items,
        {key: value for key, value in together.items() if key not in TEXT_KEYS},
        "mm_token_type_ids" in together,
        frozenset(value for key, value in config.to_dict().items() if re.fullmatch(SPECIAL_TOKENS, key)),
    )


def require_towers(config: transformers.PreTrainedConfig, files: list[tuple[str, Path]]) -> None:
    for modality, file in files:
        if type(config) not in transformers.PROCESSOR_MAPPING or not hasattr(config, f"{modality}_token_id"):
            raise Refusal(f"transformers' {config.model_type} takes no {modality}. Leave out {file}.")
