"""Routers and indexers pick their best few. An engine may break a tie another way, so no case may depend on one."""

from collections.abc import Callable
from typing import Any

import torch

NEAR = 1e-6


class TiltedChoices(torch.overrides.TorchFunctionMode):
    """Makes every topk prefer later entries (1) or earlier ones (-1) among those that are nearly equal."""

    def __init__(self, direction: int) -> None:
        super().__init__()
        self.direction = direction

    def __torch_function__(
        self, function: Callable[..., Any], _types: object, args: tuple[Any, ...] = (), kwargs: dict | None = None
    ) -> object:
        if function in (torch.topk, torch.Tensor.topk) and args:
            return self.topk(*args, **(kwargs or {}))
        return function(*args, **(kwargs or {}))

    def topk(self, scores: torch.Tensor, k: int, dim: int = -1, *rest: bool, **named: bool) -> object:
        tilt = torch.linspace(0, self.direction * NEAR, scores.shape[dim], dtype=torch.float64)
        tilted = (scores.double().movedim(dim, -1) + tilt).movedim(-1, dim)
        indices = tilted.topk(k, dim, *rest, **named).indices
        return torch.return_types.topk((scores.gather(dim, indices), indices))
