"""Records what enters and leaves each sublayer. Modules are told by their order and their data, not by their names."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

from .loading import TOWERS
from .media import Media

# Not *.safetensors, which loaders would take for a shard of the weights.
FILE = "expected.activations"
# What a tower reads is summed in runs of this many values.
RUN = 256


@dataclass
class Call:
    input: torch.Tensor  # [positions, width]
    output: torch.Tensor


def find_layers(model: transformers.PreTrainedModel) -> tuple[torch.nn.Module, list[torch.nn.Module]]:
    """The text model and its layers: the list of modules with the most parameters."""
    lists = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.ModuleList) and not TOWERS.search(name)
    }
    name = max(lists, key=lambda name: sum(tensor.numel() for tensor in lists[name].parameters()))
    return model.get_submodule(name.rpartition(".")[0]), list(lists[name])


def rows_of(value: object, positions: int) -> torch.Tensor | None:
    """The first float tensor in a module's arguments or results, with a row for each position."""
    if isinstance(value, torch.Tensor):
        fits = value.is_floating_point() and positions in value.shape[:2]
        return value.reshape(positions, -1).clone() if fits else None
    items = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else []
    return next((rows for item in items if (rows := rows_of(item, positions)) is not None), None)


def sublayers_of(calls: list[Call]) -> list[Call]:
    """A module that reads another's output continues it, and feed-forwards that read the same input add up."""
    found: list[Call] = []
    for call in calls:
        if found and torch.equal(call.input, found[-1].output):
            found[-1] = Call(found[-1].input, call.output)
        elif len(found) > 1 and torch.equal(call.input, found[-1].input):
            found[-1] = Call(call.input, found[-1].output + call.output)
        else:
            found.append(call)
    return found


def capture(model: transformers.PreTrainedModel, prompt: list[int], media: Media) -> Iterator[tuple[str, torch.Tensor]]:
    text, layers = find_layers(model)
    width = model.get_input_embeddings().embedding_dim
    calls: dict[object, list[Call]] = {}
    entering: list[torch.Tensor | None] = []
    leaving: list[torch.Tensor | None] = []

    def enter(_: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        entering.append(rows_of([kwargs.get("hidden_states"), args, kwargs], len(prompt)))

    def leave(layer: int, _module: torch.nn.Module, _args: object, result: object) -> None:
        read, written = entering.pop(), rows_of(result, len(prompt))
        if read is not None and written is not None and read.shape[1] == written.shape[1] == width:
            calls.setdefault(layer, []).append(Call(read, written))

    with contextlib.ExitStack() as hooks:
        hooks.enter_context(layers[0].register_forward_pre_hook(enter, with_kwargs=True))
        hooks.enter_context(text.register_forward_hook(lambda *call: leaving.append(rows_of(call[2], len(prompt)))))
        for index, layer in enumerate(layers):
            for child in layer.children():
                if "norm" not in type(child).__name__.lower() and any(True for _ in child.parameters()):
                    hooks.enter_context(child.register_forward_pre_hook(enter, with_kwargs=True))
                    hooks.enter_context(child.register_forward_hook(partial(leave, index)))
        model(**media.inputs(prompt), use_cache=False)

    if entering and entering[0] is not None:
        # Several streams start as copies of the embedding.
        yield "embedding.output", entering[0][:, :width]
    for index, layer_calls in calls.items():
        sublayers = sublayers_of(layer_calls)
        for point, call in zip(("mixer", "feedForward"), sublayers if len(sublayers) <= 2 else [], strict=False):
            yield f"{index}.{point}.input", call.input
            yield f"{index}.{point}.output", call.output
    if leaving and leaving[0] is not None:
        yield "final.output", leaving[0]


def weighted_sums(rows: torch.Tensor) -> torch.Tensor:
    return (rows.double() @ torch.cos(torch.arange(rows.shape[1], dtype=torch.float64) ** 2)).float()


def write_activations(model: transformers.PreTrainedModel, prompt: list[int], media: Media, out: Path) -> None:
    """Whole rows at three positions, and one weighted sum at every position (launcher/verify/activations.ts)."""
    positions = sorted({min(1, len(prompt) - 1), len(prompt) // 2, len(prompt) - 1})
    tensors = {"prompt": torch.tensor(prompt).float(), "positions": torch.tensor(positions).float()}
    for name, rows in capture(model, prompt, media):
        tensors[f"{name}.rows"] = rows[positions].float().contiguous()
        tensors[f"{name}.sums"] = weighted_sums(rows)
    for index, item in enumerate(media.items):
        values = item.values.flatten().float()
        padded = torch.nn.functional.pad(values, (0, -len(values) % RUN))
        tensors[f"media.{index}.sums"] = weighted_sums(padded.view(-1, RUN))
    (out / FILE).write_bytes(safetensors.torch.save(tensors))
