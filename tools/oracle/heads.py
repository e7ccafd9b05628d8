"""References for draft heads, which transformers doesn't run.

A head is a join of a hidden state with the next token's embedding, one decoder layer, and a norm. The layer and the
norm are loaded into transformers as a model of one layer. The join and the loop are ours.
"""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from safetensors import safe_open
from safetensors.torch import save_file

from .decoding import AGREEMENT, LEAST_MARGIN, Outcome
from .errors import Refusal
from .head_layouts import LAYOUTS, Layout
from .loading import load_strictly, modality_of, read_json
from .shrink import Config
from .ties import TiltedChoices

DRAFT_TOKENS = 3
# Of the guesses, so many keep their full depth.
LEAST_WHOLE = 6

JOIN_MODULES = ("enorm", "hnorm", "eh_proj", "e_proj", "h_proj", "fc", "fc_embedding", "fc_hidden")
JOIN_MODULES += ("pre_fc_norm_embedding", "pre_fc_norm_hidden")
EMBEDDINGS = ("embed_tokens", "embed")
SHARED_MODULES = (*EMBEDDINGS, "lm_head", "head")


def module_of(name: str) -> str:
    return name.split(".")[-2:][0]


@dataclass
class StoredHead:
    layout: Layout
    config: Config
    files: dict[str, Path]  # by tensor, for the text model and its head
    root: str

    @property
    def at(self) -> str:
        layers = self.config.get("text_config", self.config).get("num_hidden_layers")
        return self.layout.at.format(root=self.root, layers=layers)

    def read(self, name: str) -> torch.Tensor:
        with safe_open(self.files[name], "pt") as file:
            return file.get_tensor(name)

    def join_tensors(self) -> dict[str, torch.Tensor]:
        names = {f"{module}.weight" for module in JOIN_MODULES}
        return {name: self.read(self.at + name).float() for name in names if self.at + name in self.files}

    def name_in_one_layer(self, name: str) -> str | None:
        """None for a tensor that the model of one layer lacks, such as a head's copy of the embedding."""
        if not name.startswith(self.at):
            is_shared = module_of(name) in SHARED_MODULES and "layers." not in name
            return name if is_shared or name.startswith(tuple(self.root + at for at in self.layout.fillers)) else None
        own = name.removeprefix(self.at)
        if own.split(".")[0] in JOIN_MODULES or module_of(own) in SHARED_MODULES:
            return None
        start = next(start for start in self.layout.renamed if own.startswith(start))
        return self.root + self.layout.renamed[start] + own.removeprefix(start)

    def load_one_layer(self, loading: Config) -> transformers.PreTrainedModel:
        tensors = {new: self.read(name) for name in self.files if (new := self.name_in_one_layer(name))}
        text = {**self.config.get("text_config", self.config), "num_hidden_layers": 1, **self.layout.layer(self.config)}
        config = {**self.config, "text_config": text} if "text_config" in self.config else text
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, "config.json").write_text(json.dumps(config), encoding="utf-8")
            save_file(tensors, Path(folder, "model.safetensors"), {"format": "pt"})
            model = load_strictly(Path(folder), loading, None, set())
        if self.layout.adapt:
            self.layout.adapt(model.get_decoder())
        return model


def find_head(weights: Path) -> StoredHead | None:
    """None if the checkpoint has no head, or none that has a reference here."""
    config = read_json(weights / "config.json")
    layout = LAYOUTS.get(str(config.get("model_type")).removesuffix("_text"))
    if not layout:
        return None
    files: dict[str, Path] = {}
    for path in weights.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            files |= {name: path for name in file.keys() if not modality_of(name)}  # noqa: SIM118
    embedding = min((name for name in files if module_of(name) in EMBEDDINGS), key=len, default="")
    head = StoredHead(layout, config, files, embedding.removesuffix(f"{module_of(embedding)}.weight"))
    return head if any(name.startswith(head.at) for name in files) else None


def run(model: transformers.PreTrainedModel, ids: list[int], streams: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The hidden state of every row, from before the last norm if `streams`, and the logits of the last row."""
    decoder, seen = model.get_decoder(), []
    with (decoder.layers[-1] if streams else decoder).register_forward_hook(lambda *call: seen.append(call[2])):
        logits = model(input_ids=torch.tensor([ids]), use_cache=False).logits[0, -1]
    return seen[0] if streams else seen[0].last_hidden_state, logits


class Drafter:
    def __init__(self, model: transformers.PreTrainedModel, head: StoredHead, loading: Config) -> None:
        self.model, self.layout = model, head.layout
        self.joining = head.join_tensors()
        self.one_layer = head.load_one_layer(loading)
        self.config = self.one_layer.config.get_text_config()

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        gain = self.layout.gain + self.joining[f"{name}.weight"]
        return torch.nn.functional.rms_norm(x, gain.shape, gain, self.config.rms_norm_eps)

    def project(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return x @ self.joining[f"{name}.weight"].T

    def step(self, hidden: torch.Tensor, following: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        """Row i is at position i, and joins hidden[i] with the token that follows it."""

        def join(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
            # The layer was about to get the embedding, once for each stream.
            rows = inputs[0]
            joined = self.layout.join(self.norm, self.project, rows.flatten(2)[..., : self.config.hidden_size], hidden)
            return joined if joined.dim() == rows.dim() else joined.unsqueeze(2).expand_as(rows)

        with self.one_layer.get_decoder().layers[0].register_forward_pre_hook(join):
            return run(self.one_layer, following, self.layout.takes_streams)

    def chain(self, hidden: torch.Tensor, known: list[int]) -> torch.Tensor:
        """The logits of each greedy draft that follows the tokens `known`."""
        hidden, following, rows = hidden[:, : len(known) - 1], known[1:], []
        for _ in range(DRAFT_TOKENS):
            output, logits = self.step(hidden, following)
            hidden = torch.cat([hidden, output[:, -1:]], dim=1)
            following.append(int(logits.argmax()))
            rows.append(logits)
        return torch.stack(rows)

    def guess(self, hidden: torch.Tensor, known: list[int]) -> Config:
        """The drafts and their logits, up to the first that hangs on rounding or on a tie."""
        with TiltedChoices(1):
            logits = self.chain(hidden, known)
        with TiltedChoices(-1):
            agrees = (self.chain(hidden, known) - logits).abs().amax(-1) < AGREEMENT
        best = logits.topk(2)
        count = int((agrees & (best.values[:, 0] - best.values[:, 1] >= LEAST_MARGIN)).cumprod(0).sum())
        return {
            "position": len(known),
            "ids": best.indices[:count, 0].tolist(),
            "logits": [round(logit, 5) for logit in best.values[:count, 0].tolist()],
        }

    def guesses(self, outcome: Outcome) -> list[Config]:
        """What the head guesses ahead of each decoding step."""
        tokens = outcome.prompt + outcome.ids[:-1]
        hidden, _ = run(self.model, tokens, self.layout.takes_streams)
        guesses = [self.guess(hidden, tokens[: count + 1]) for count in range(len(outcome.prompt), len(tokens))]
        if sum(len(guess["ids"]) == DRAFT_TOKENS for guess in guesses) < LEAST_WHOLE:
            raise Refusal("most of the head's drafts hung on a tie. Try another --prompt-tokens or config.")
        return [guess for guess in guesses if guess["ids"]]


def write_drafts(drafter: Drafter, outcome: Outcome, digest: str | None, out: Path) -> None:
    about = {"reference": f"a transcription of {drafter.layout.source}"} | ({"sha256": digest} if digest else {})
    lines = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in about.items())
    guesses = ",\n".join(f"    {json.dumps(guess)}" for guess in drafter.guesses(outcome))
    (out / "drafts.json").write_bytes(f'{{\n{lines}  "guesses": [\n{guesses}\n  ]\n}}\n'.encode())
