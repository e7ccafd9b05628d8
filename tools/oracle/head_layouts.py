"""Where each architecture keeps its draft head, and how the head joins its inputs, as the named source has it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from .shrink import Config

# RMS norm and projection by the name of a module of the head, then the embeddings and hidden states of all rows.
Step = Callable[[str, torch.Tensor], torch.Tensor]
Join = Callable[[Step, Step, torch.Tensor, torch.Tensor], torch.Tensor]


@dataclass
class Layout:
    """In names, {root} is the model's prefix and {layers} the count of its layers."""

    source: str
    at: str
    # The start of a name under `at`, and what it is in the model of one layer. The first that fits counts.
    renamed: dict[str, str]
    # Makes the text config that of the head's layer.
    layer: Callable[[Config], Config]
    join: Join
    # A norm's gain is this plus its weight.
    gain: float = 0
    # A hidden state, the model's or the head's, is the last layer's streams, not what the logits are made from.
    takes_streams: bool = False
    # Makes transformers' layer the head's, where no config does.
    adapt: Callable[[torch.nn.Module], None] | None = None
    # The model's own tensors that only fill a place in the model of one layer.
    fillers: list[str] = field(default_factory=list)


class PlainResidual(torch.nn.Module):
    """In place of a hyper-connection: every stream is the one residual."""

    def forward(self, streams: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        return torch.ones(streams.shape[:-1]), torch.eye(streams.shape[-2]), streams[..., 0, :]


def without_streams(model: torch.nn.Module) -> None:
    model.layers[0].attn_hc = model.layers[0].ffn_hc = PlainResidual()


def concatenated(embedding: str, hidden: str, projection: str) -> Join:
    def join(norm: Step, project: Step, embedded: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        halves = [norm(embedding, embedded), norm(hidden, state)]
        return project(projection, torch.cat(halves, dim=-1))

    return join


def summed(embedding: tuple[str, str], hidden: tuple[str, str]) -> Join:
    """Each pair is a norm and a projection. The norm spans the streams if the model keeps them in one row."""

    def join(norm: Step, project: Step, embedded: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        streams = norm(hidden[0], state).reshape(*embedded.shape[:2], -1, embedded.shape[-1])
        token = project(embedding[1], norm(embedding[0], embedded))
        return (project(hidden[1], streams) + token.unsqueeze(2)).reshape(state.shape)

    return join


NUMBERED_ON = {
    "at": "{root}layers.{layers}.",
    "renamed": {"shared_head.norm.": "norm.", "": "layers.0."},
    "join": concatenated("enorm", "hnorm", "eh_proj"),
}
SPARSE = {"indexer_types": ["full"], "mlp_layer_types": ["sparse"], "first_k_dense_replace": 0}

LAYOUTS = {
    "qwen3_5_moe": Layout(
        source="vLLM's qwen3_5_mtp.py",
        at="mtp.",
        renamed={"": ""},
        layer=lambda _: {"layer_types": ["full_attention"]},
        join=concatenated("pre_fc_norm_embedding", "pre_fc_norm_hidden", "fc"),
        gain=1,
    ),
    "qwen4_exp": Layout(
        source="vLLM's qwen4_exp/nvidia/mtp.py",
        at="mtp.",
        renamed={"": ""},
        layer=lambda _: {"layer_types": ["full_attention"], "ple_layer_ids": []},
        join=summed(("pre_fc_norm_embedding", "fc_embedding"), ("pre_fc_norm_hidden", "fc_hidden")),
        gain=1,
        takes_streams=True,
    ),
    "glm_moe_dsa": Layout(source="vLLM's deepseek_v32/nvidia/mtp.py", layer=lambda _: SPARSE, **NUMBERED_ON),
    "glm5_next": Layout(
        source="vLLM's glm5next/common/mtp.py",
        layer=lambda _: {**SPARSE, "layer_types": ["deepseek_sparse_attention"]},
        adapt=without_streams,
        fillers=["layers.0.hc_"],
        **NUMBERED_ON,
    ),
    "deepseek_v4": Layout(
        source="vLLM's deepseek_v4/nvidia/mtp.py",
        at="mtp.0.",
        renamed={"norm.": "norm.", "hc_head_": "hc_head_", "": "layers.0."},
        layer=lambda _: {"layer_types": ["sliding_attention"], "mlp_layer_types": ["moe"], "compress_ratios": [0]},
        join=summed(("enorm", "e_proj"), ("hnorm", "h_proj")),
        takes_streams=True,
    ),
}
