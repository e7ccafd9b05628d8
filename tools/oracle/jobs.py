"""Records one case for each job that workspace/oracle/python.ts sends."""

import hashlib
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers

from .activations import write_activations
from .decoding import Outcome, find_outcome, prompts_for
from .errors import Refusal
from .heads import Drafter, find_head, write_drafts
from .loading import load_strictly, parse_config, read_json
from .media import PROCESSOR_FILES, Media, load_media, require_towers, write_default_processor
from .shrink import Config
from .sources import config_of, copy_checkpoint, copy_processor, is_small
from .tiny import tiny_config, write_tiny

TINY_SEEDS = 6


@dataclass
class Job:
    source: str
    out: str  # an empty folder
    weights: str | None = None  # those of the case `source`, which is recorded again
    weights_with_head: str | None = None  # the same synthetic weights, and a draft head
    synth_seed: int | None = None
    overrides: list[str] = field(default_factory=list)
    keep_weights: bool = False
    trust_remote_code: bool = False
    prompt_tokens: int | None = None
    media: list[dict[str, str]] = field(default_factory=list)  # a modality and a file each, in the prompt's order

    @property
    def files(self) -> list[tuple[str, Path]]:
        return [(item["modality"], Path(item["file"])) for item in self.media]

    @property
    def modalities(self) -> set[str]:
        return {item["modality"] for item in self.media}

    @property
    def code(self) -> str | None:
        return self.source if self.trust_remote_code else None

    @property
    def uses_own_weights(self) -> bool:
        return bool(self.weights) or self.keep_weights or (is_small(self.source) and not self.overrides)


def optional_json(path: Path) -> Config:
    return read_json(path) if path.exists() else {}


def earlier_prompt(case: Path) -> object:
    try:
        return read_json(case / "expected.json").get("prompt_ids")
    except Refusal:
        return None


def media_of(job: Job, config: transformers.PreTrainedConfig) -> Media:
    """Also puts the files and the processor's config in the case."""
    if not job.media:
        return Media()
    require_towers(config, job.files)
    out = Path(job.out)
    copy_processor(job.source, out)
    if not any((out / name).exists() for name in PROCESSOR_FILES):
        write_default_processor(config, out)
    for _, file in job.files:
        shutil.copyfile(file, out / file.name)
    return load_media(config, job.files, out)


def digest_of(weights: Path) -> str:
    return hashlib.sha256((weights / "model.safetensors").read_bytes()).hexdigest()


def write_case(job: Job, weights: Path, model: transformers.PreTrainedModel, media: Media, outcome: Outcome) -> None:
    expected = {
        "model_type": read_json(weights / "config.json")["model_type"],
        "reference": f"transformers {transformers.__version__}",
    }
    if job.synth_seed is not None:
        expected["synth"] = {"seed": job.synth_seed, "sha256": digest_of(weights)}
    if media.items:
        expected["media"] = [{"modality": item.modality, "file": item.file.name} for item in media.items]
    expected |= {
        "prompt_ids": outcome.prompt,
        "greedy_ids": outcome.ids,
        "last_logits": [round(logit, 6) for logit in outcome.logits[0].tolist()],
        "min_margin": round(outcome.margin, 4),
    }
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    Path(job.out, "expected.json").write_bytes(f"{{\n{lines}\n}}\n".encode())
    write_activations(model, outcome.prompt, media, Path(job.out))


def record_weights(job: Job, weights: Path, case: Path) -> None:
    """An earlier prompt of the case is kept if it is still sound."""
    loading, with_head = optional_json(case / "loading.json"), Path(job.weights_with_head or weights)
    head = find_head(with_head)
    model = load_strictly(weights, loading, job.code, job.modalities, head and head.at)
    media = media_of(job, model.config)
    earlier = None if job.prompt_tokens else earlier_prompt(case)
    is_synthetic = job.synth_seed is not None
    outcome = find_outcome(
        model, media, prompts_for(model, media, job.prompt_tokens, 200 if is_synthetic else 30, earlier), is_synthetic
    )
    if isinstance(outcome, str):
        raise Refusal(f"no prompt gave a sound reply; most often {outcome}. Try another --prompt-tokens or config.")
    write_case(job, weights, model, media, outcome)
    if head and not job.media:
        digest = digest_of(with_head) if is_synthetic else None
        write_drafts(Drafter(model, head, loading), outcome, digest, Path(job.out))


def record_tiny(job: Job) -> None:
    out = Path(job.out)
    config = tiny_config(config_of(job.source), job.overrides, job.code, bool(job.media))
    media = media_of(job, parse_config(config, job.code))
    for seed in range(TINY_SEEDS):
        write_tiny(config, seed, out, job.code, job.modalities)
        model = load_strictly(out, {}, job.code, job.modalities)
        outcome = find_outcome(model, media, prompts_for(model, media, job.prompt_tokens, 8), varied=True)
        if not isinstance(outcome, str):
            return write_case(job, out, model, media, outcome)
    raise Refusal(f"no prompt gave a sound reply; most often {outcome}. Change the config with --set KEY=VALUE.")


def record(job: Job) -> None:
    # A tiny model gains nothing from threads, and on a busy machine their waits make it many times slower.
    if not job.keep_weights:
        torch.set_num_threads(1)
    if job.weights:
        record_weights(job, Path(job.weights), Path(job.source))
    elif job.uses_own_weights:
        record_weights(job, Path(job.out), copy_checkpoint(job.source, Path(job.out)))
    else:
        record_tiny(job)


def problem_of(job: Job) -> str | None:
    try:
        record(job)
    except Refusal as refusal:
        return str(refusal)
    except ImportError as error:
        return f"this architecture needs another Python package ({' '.join(str(error).split())}). Install it with pip."
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        way_out = (
            "Check its files" if job.uses_own_weights else "Start from a published config, or correct a key with --set"
        )
        return f"transformers failed ({type(error).__name__}: {cause}). {way_out}."
    return None


@torch.no_grad()
def run_jobs(jobs: list[dict[str, Any]]) -> list[str | None]:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return [problem_of(Job(**job)) for job in jobs]
