"""Routers and indexers pick their best few. An engine may break a tie another way, so no case may depend on one."""

from collections.abc import Callable
from typing import Any

import torch

NEAR = 1e-6
# What float32 rounding may move a score by, a few layers deep.
LEAST_LEAD = 5e-6


class TiltedChoices(torch.overrides.TorchFunctionMode):
    """Makes every topk replace the winners that lead by less than LEAST_LEAD. Of equal entries, the later ones (1)
    or the earlier ones (-1) count as the winners."""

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
        winners = tilted.topk(k, dim, *rest, **named)
        tilted = tilted.scatter(dim, winners.indices, winners.values - LEAST_LEAD)
        indices = tilted.topk(k, dim, *rest, **named).indices
        return torch.return_types.topk((scores.gather(dim, indices), indices))
