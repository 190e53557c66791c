"""What the trainer minimises: the heads' losses, plus the balancers and regularizers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np
import torch
from torch import Tensor, nn

from ite.core.network.assembly import Network, Shape
from ite.core.network.batch import Batch
from ite.core.network.layers import replace_tensor
from ite.core.network.parts import TreatmentHead
from ite.core.network.trainer.member import Member
from ite.core.network.trainer.variants import merge

_NOISE_MEMORY = 0.9
_LEAST_NOISE = 1e-4


class Losses(NamedTuple):
    """objective (members,); outcome (members, rows), unweighted, of the predicting head."""

    objective: Tensor
    outcome: Tensor


class Objective(nn.Module):
    """A network together with everything that only training needs."""

    noise_level: Tensor

    def __init__(self, members: Sequence[Member], sample: Batch, penalty_scale: float) -> None:
        super().__init__()
        spec, study = members[0].spec, members[0].study
        seeds = [member.seed for member in members]
        shape = Shape(inputs=study.x.shape[1], arms=study.arms, binary=study.binary)
        self.network = Network(spec, shape, seeds)
        self.extras = nn.ModuleList(
            regularizer.build(
                dict(self.network.widths),
                attrs.evolve(self.network.builder(seeds, f"regularizer {i}"), covariates=sample.x),
            )
            for i, regularizer in enumerate(spec.regularizers)
        )
        self.register_buffer("noise_level", torch.ones(len(members)))
        self.to(sample.x.device)
        self._penalty_scale = penalty_scale
        self._specs = [member.spec for member in members]
        self._seeds, self._draws = seeds, 0
        self.network.spec = merge(self._specs, sample.x.device)

    def keep(self, positions: Sequence[int]) -> None:
        """Go on with only these members."""
        for name, value in self.state_dict().items():
            replace_tensor(self, name, select(value, len(self._specs), positions))
        self._specs = [self._specs[i] for i in positions]
        self._seeds = [self._seeds[i] for i in positions]
        self.network.spec = merge(self._specs, self.noise_level.device)

    def decay(self, key: str) -> float:
        """The L2 weight on one of `named_parameters`."""
        spec = self.network.spec
        owner, _, rest = key.partition(".")
        if owner != "network":
            return spec.training.weight_decay
        added = sum(part.decay(self.network.label(rest)) for part in spec.regularizers)
        return spec.training.weight_decay + self._penalty_scale * added

    def forward(self, batch: Batch) -> Losses:
        spec, binary = self.network.spec, self.network.shape.binary
        noise = partial(self._noise, batch.sizes) if self.training else None
        forward, outputs = self.network(batch, noise)
        terms = []
        for (name, head), output in zip(spec.heads.items(), outputs, strict=True):
            per_row = head.loss(output, batch, binary=binary)
            predicts = name == spec.outcome_head
            if predicts:
                outcome = per_row
            if head.balance_arms:
                shares = batch.arm_share[:, batch.t].clamp_min(1e-12)
                per_row = per_row / (len(batch.sizes) * shares)
            loss = batch.mean(per_row)
            if predicts and spec.training.noise_scaled:
                loss = loss / self._running_root(loss)
            weight = head.weight
            if spec.alpha is not None:
                weight = weight * (
                    1 - spec.alpha if isinstance(head, TreatmentHead) else spec.alpha
                )
            terms.append(_times(weight, loss))
        for balancer in spec.balancers:
            costs = (balancer.penalty(forward.features[k], batch) for k in spec.targets(balancer))
            terms += [cost for cost in costs if cost is not None]
        for regularizer, module in zip(spec.regularizers, self.extras, strict=True):
            if (cost := regularizer.penalty(forward, module)) is not None:
                terms.append(_times(self._penalty_scale, cost))
        return Losses(sum(terms[1:], start=terms[0]), outcome)

    def _running_root(self, loss: Tensor) -> Tensor:
        """Dividing by this makes the penalties follow the outcome's noise level."""
        if self.training:
            self.noise_level.lerp_(loss.detach(), 1 - _NOISE_MEMORY)
        return self.noise_level.clamp_min(_LEAST_NOISE).sqrt()

    def _noise(self, sizes: tuple[int, ...], like: Tensor) -> Tensor:
        """A stream for each member, draw and arm, so that padding shifts no real row's noise."""
        self._draws += 1
        noise = [
            np.random.default_rng([seed, 2, self._draws, arm]).standard_normal(
                (size, like.shape[2]), dtype=np.float32
            )
            for seed in self._seeds
            for arm, size in enumerate(sizes)
        ]
        return torch.from_numpy(np.concatenate(noise)).view(like.shape).to(like.device)


def select(value: Tensor, members: int, positions: Sequence[int]) -> Tensor:
    """A copy of some members' rows of a tensor whose first axis is a multiple of `members`."""
    by_member: Tensor = value.unflatten(0, (members, -1))
    return by_member[list(positions)].flatten(0, 1)


def _times(factor: float | Tensor, loss: Tensor) -> Tensor:
    """Small networks spend their time on the number of operations, so a factor of 1 is skipped."""
    return loss if not isinstance(factor, Tensor) and factor == 1 else factor * loss
