"""What --from names: a checkpoint folder, a config file, a model_type or a Hub id."""

import shutil
from pathlib import Path

import huggingface_hub
import transformers

from .errors import Refusal
from .loading import read_json
from .media import PROCESSOR_FILES
from .shrink import Config

SMALL_BYTES = 4_000_000
CHECKPOINT_FILES = ["config.json", "*.safetensors", "model.safetensors.index.json"]


def download(source: str, patterns: list[str]) -> Path:
    if "/" not in source:
        raise Refusal(f"it is no folder, file, Hub id or model_type of transformers {transformers.__version__}.")
    try:
        return Path(huggingface_hub.snapshot_download(source, allow_patterns=patterns))
    except (OSError, ValueError) as error:
        raise Refusal(f"it is no folder or file, and the Hub didn't give it: {str(error).splitlines()[0]}") from error


def config_of(source: str) -> Config:
    path = Path(source)
    if path.exists():
        return read_json(path / "config.json" if path.is_dir() else path)
    if source in transformers.CONFIG_MAPPING:
        return {"model_type": source}
    return read_json(download(source, ["config.json"]) / "config.json")


def copy_processor(source: str, out: Path) -> None:
    path = Path(source)
    if path.exists():
        folder = path if path.is_dir() else path.parent
    elif source in transformers.CONFIG_MAPPING:
        return
    else:
        folder = download(source, PROCESSOR_FILES)
    for name in PROCESSOR_FILES:
        if (folder / name).exists():
            shutil.copyfile(folder / name, out / name)


def is_small(source: str) -> bool:
    return 0 < sum(path.stat().st_size for path in Path(source).glob("*.safetensors")) <= SMALL_BYTES


def copy_checkpoint(source: str, out: Path) -> Path:
    """Answers the folder that it came from."""
    has_no_hub = Path(source).exists() or source in transformers.CONFIG_MAPPING
    folder = Path(source) if has_no_hub else download(source, CHECKPOINT_FILES)
    if not any(folder.glob("*.safetensors")):
        raise Refusal("it has no safetensors weights to keep. Leave out --keep-weights to get random ones.")
    for pattern in [*CHECKPOINT_FILES, "loading.json"]:
        for path in folder.glob(pattern):
            shutil.copyfile(path, out / path.name)
    return folder
