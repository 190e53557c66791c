"""One optimisation step for all members: gradients, clipping and fused Adam."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ite.core.network.batch import Batch
from ite.core.network.trainer.objective import Objective, select
from ite.core.network.trainer.replay import Replay, can_replay


class Stepper:
    """Adam with coupled weight decay. Nothing in a step waits for the device.

    It calls torch's fused kernel directly: `torch.optim` takes seconds to import, and cannot drop
    members. `loss` is the (members,) objective summed over the steps so far.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._clip = objective.network.spec.training.clip
        self._replays = objective.noise_level.is_cpu and can_replay(objective.network.spec)
        self._collect()
        self._means = [torch.zeros_like(p) for p in self._parameters]
        self._squares = [torch.zeros_like(p) for p in self._parameters]
        self.loss = torch.zeros_like(objective.noise_level)
        # A CUDA graph would freeze a float, and only CUDA's kernel gains from a tensor.
        self._rate: Any = self.loss.new_zeros(()) if self.loss.is_cuda else 0.0
        self._count = self.loss.new_zeros(())

    def set_rate(self, rate: float) -> None:
        self._rate = self._rate.fill_(rate) if isinstance(self._rate, Tensor) else rate

    def keep(self, positions: Sequence[int]) -> None:
        """Follow the objective in going on with only these members."""
        members = len(self.loss)
        self._collect()
        self._means = [select(value, members, positions) for value in self._means]
        self._squares = [select(value, members, positions) for value in self._squares]
        self.loss = select(self.loss, members, positions)

    def __call__(self, batch: Batch) -> None:
        gradients = self._replay(self._gradients, batch) if self._replay else self._gradients(batch)
        with torch.no_grad():
            self._update(gradients)

    def _gradients(self, batch: Batch) -> list[Tensor]:
        loss = self._objective(batch).objective
        found = torch.autograd.grad(loss.sum(), self._parameters, materialize_grads=True)
        self.loss += loss.detach()
        gradients = [gradient.contiguous() for gradient in found]
        return gradients if self._clip is None else clipped(gradients, len(self.loss), self._clip)

    def _collect(self) -> None:
        self._replay = Replay() if self._replays else None
        named = [(k, p) for k, p in self._objective.named_parameters() if p.requires_grad]
        self._parameters: list[Tensor] = [parameter for _, parameter in named]
        self._by_decay: dict[float, list[int]] = defaultdict(list)
        for position, (name, _) in enumerate(named):
            self._by_decay[self._objective.decay(name)].append(position)

    def _update(self, gradients: list[Tensor]) -> None:
        self._count += 1
        for decay, chosen in self._by_decay.items():
            torch._fused_adam_(
                [self._parameters[i] for i in chosen],
                [gradients[i] for i in chosen],
                [self._means[i] for i in chosen],
                [self._squares[i] for i in chosen],
                [],
                [self._count] * len(chosen),
                lr=self._rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )


def clipped(gradients: list[Tensor], members: int, most: float) -> list[Tensor]:
    """Scale each member's gradients so that their joint norm is at most `most`."""
    flat = [gradient.view(members, -1) for gradient in gradients]
    norms = torch.stack([torch.linalg.vector_norm(rows, dim=1) for rows in flat])
    factor = (most / (torch.linalg.vector_norm(norms, dim=0) + 1e-6)).clamp(max=1).unsqueeze(1)
    return [(rows * factor).view_as(g) for rows, g in zip(flat, gradients, strict=True)]
