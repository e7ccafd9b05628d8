"""Records an oracle case: what Hugging Face transformers computes for a synthetic checkpoint.

    pip install -r tools/requirements.txt
    python tools/record_oracle.py families/oracle/FAMILY/CASE...

Each folder holds a small config.json and receives expected.json. The weights come from `coli-gen synth` and are not
kept. transformers must load them strictly, so a case also proves the descriptor's tensor names and shapes.

Where transformers misreads a published config, a loading.json beside it corrects that: `config` holds keys that only
transformers sees, and `text_class` names the class that runs a multimodal model's text part alone.
"""

import argparse
import hashlib
import json
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers

ROOT = Path(__file__).resolve().parent.parent
SEED = 1
NEW_TOKENS = 24
# A case must not hang on rounding: the likeliest token leads by this much, and two ways of running agree this well.
LEAST_MARGIN = 0.02
AGREEMENT = 1e-4
# A reply that repeats a few tokens would say little about the positions after the prompt.
LEAST_DISTINCT = 8
# A synthetic checkpoint has the text model alone.
TOWERS = re.compile(r"visual|vision|audio|projector|patch_merge")


@dataclass
class Outcome:
    ids: list[int]
    logits: torch.Tensor  # [NEW_TOKENS, vocabulary]


def synthesise(case: Path, out: Path) -> None:
    options = ["--config", str(case / "config.json"), "--out", str(out), "--seed", str(SEED)]
    subprocess.run(["node", str(ROOT / "bin/coli-gen.js"), "synth", *options], check=True, stdout=subprocess.DEVNULL)


def merge(into: dict, changes: dict) -> dict:
    for key, value in changes.items():
        into[key] = merge(into.get(key, {}), value) if isinstance(value, dict) else value
    return into


def load_strictly(folder: Path, loading: dict | None = None) -> transformers.PreTrainedModel:
    loading = loading or {}
    config = folder / "config.json"
    config.write_text(json.dumps(merge(json.loads(config.read_text()), loading.get("config", {}))))
    has_text_class = type(transformers.AutoConfig.from_pretrained(folder)) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    loader = transformers.AutoModelForCausalLM if has_text_class else transformers.AutoModelForImageTextToText
    model, report = loader.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
    )
    report["missing_keys"] = [name for name in report["missing_keys"] if not TOWERS.search(name)]
    if any(report.values()):
        raise SystemExit(f"transformers and the descriptor disagree about the tensors: {report}")
    if "text_class" not in loading:
        return model.eval()
    text = getattr(transformers, loading["text_class"])(model.model.language_model.config)
    text.model, text.lm_head = model.model.language_model, model.lm_head
    return text.eval()


def decode_greedily(model: transformers.PreTrainedModel, prompt: list[int]) -> Outcome:
    ids: list[int] = []
    rows: list[torch.Tensor] = []
    cache = None
    for _ in range(NEW_TOKENS):
        output = model(input_ids=torch.tensor([ids[-1:] or prompt]), past_key_values=cache, use_cache=True)
        cache = output.past_key_values
        rows.append(output.logits[0, -1])
        ids.append(int(rows[-1].argmax()))
    return Outcome(ids, torch.stack(rows))


def margin(outcome: Outcome) -> float:
    best = outcome.logits.topk(2).values
    return float((best[:, 0] - best[:, 1]).min())


def is_sound(model: transformers.PreTrainedModel, prompt: list[int], outcome: Outcome) -> bool:
    if margin(outcome) < LEAST_MARGIN or len(set(outcome.ids)) < LEAST_DISTINCT:
        return False
    at_once = model(input_ids=torch.tensor([prompt + outcome.ids[:-1]]), use_cache=False).logits[0, -NEW_TOKENS:]
    return float((at_once - outcome.logits).abs().max()) < AGREEMENT


def write_expected(case: Path, weights: Path, reference: str, prompt: list[int], outcome: Outcome) -> None:
    expected = {
        "model_type": json.loads((weights / "config.json").read_text())["model_type"],
        "reference": reference,
        "synth": {"seed": SEED, "sha256": hashlib.sha256((weights / "model.safetensors").read_bytes()).hexdigest()},
        "prompt_ids": prompt,
        "greedy_ids": outcome.ids,
        "last_logits": [round(logit, 6) for logit in outcome.logits[0].tolist()],
        "min_margin": round(margin(outcome), 4),
    }
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    partial = case / "expected.json.partial"
    partial.write_text(f"{{\n{lines}\n}}\n")
    partial.replace(case / "expected.json")


@torch.no_grad()
def record(case: Path, prompt_tokens: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        weights = Path(scratch)
        synthesise(case, weights)
        loading = case / "loading.json"
        model = load_strictly(weights, json.loads(loading.read_text()) if loading.exists() else None)
        vocabulary = model.get_input_embeddings().num_embeddings
        for attempt in range(200):
            prompt = random.Random(attempt).choices(range(vocabulary), k=prompt_tokens)
            outcome = decode_greedily(model, prompt)
            if is_sound(model, prompt, outcome):
                write_expected(case, weights, f"transformers {transformers.__version__}", prompt, outcome)
                print(f"{case}: recorded, with a margin of {margin(outcome):.3f}")
                return
    raise SystemExit(f"{case}: no prompt gave a varied reply with clear margins. Change its config.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE")
    parser.add_argument("--prompt-tokens", type=int, default=150, help="enough to cross the engines' block sizes")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for case in arguments.cases:
        record(case, arguments.prompt_tokens)


if __name__ == "__main__":
    main()
