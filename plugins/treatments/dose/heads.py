"""Heads that read a dose. It is their last input, from 0 to 1, and their arms are its intervals."""

from itertools import pairwise
from typing import Any, ClassVar

import attrs
import torch
from torch import Tensor, nn

from ite.core.learner import Learner
from ite.core.network.layers import Activation, Builder
from ite.core.network.parts import Head
from ite.core.network.trainer.spec import Spec
from ite.plugins.compose import compose
from ite.plugins.parts.heads import PerArm, Propensity
from ite.plugins.parts.representations import MLP, layer_widths

# VCNet's own (Nie et al. 2021).
_KNOTS = (1 / 3, 2 / 3)
_BASIS = 3 + len(_KNOTS)


@attrs.frozen(kw_only=True)
class VaryingCoefficients(Head):
    """One network for all doses, whose weights are quadratic splines in the dose.

        layer(h, dose) = sum over k of basis_k(dose) * (W_k h + b_k)

    From VCNet (Nie, Ye, Liu and Nicolae 2021), with knots at thirds.
    """

    needs: ClassVar[tuple[str, ...]] = ("dose",)

    widths: tuple[int, ...] = layer_widths(50)
    activation: Activation = "elu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _Varying([inputs - 1, *self.widths, 1], self.activation, builder)


class _Varying(nn.Module):
    def __init__(self, sizes: list[int], activation: Activation, builder: Builder) -> None:
        super().__init__()
        self.layers = nn.ModuleList(builder.linear(a, b * _BASIS) for a, b in pairwise(sizes))
        self.activation = builder.activation(activation)

    def forward(self, features: Tensor, arm: int) -> Tensor:
        hidden, dose = features[..., :-1], features[..., -1:]
        # Centred and of like size, so that no power learns more slowly than the others.
        centred, bends = 2 * dose - 1, [2 * (dose - knot).relu().square() for knot in _KNOTS]
        basis = torch.stack([torch.ones_like(dose), centred, centred.square(), *bends], dim=-1)
        for index, layer in enumerate(self.layers):
            hidden = self.activation(hidden) if index else hidden
            hidden = (layer(hidden).unflatten(-1, (-1, _BASIS)) * basis).sum(dim=-1)
        return hidden


@attrs.frozen(kw_only=True)
class DoseIntervals(Head):
    """A network for each interval of doses, with the dose fed to every layer.

    From DRNet (Schwab et al. 2020). Its curves jump where the intervals meet.
    """

    needs: ClassVar[tuple[str, ...]] = ("dose",)

    widths: tuple[int, ...] = layer_widths(50, 50)
    activation: Activation = "elu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _Intervals([inputs - 1, *self.widths, 1], self.activation, builder)


class _Intervals(nn.Module):
    def __init__(self, sizes: list[int], activation: Activation, builder: Builder) -> None:
        super().__init__()
        self.arms = nn.ModuleList(
            nn.ModuleList(builder.linear(a + 1, b) for a, b in pairwise(sizes))
            for _ in range(builder.arms)
        )
        self.activation = builder.activation(activation)

    def forward(self, features: Tensor, arm: int) -> Tensor:
        hidden, dose = features[..., :-1], 4 * features[..., -1:] - 2
        for index, layer in enumerate(self.arms[arm].children()):
            hidden = layer(torch.cat([self.activation(hidden) if index else hidden, dose], dim=-1))
        return hidden


_SMALL = MLP(widths=(50, 50))
DOSE_MODELS: dict[str, tuple[Spec, str]] = {
    "vcnet": (
        compose(representation=_SMALL, head=[VaryingCoefficients(), Propensity(weight=0.5)]),
        "For a dose: weights that are splines in it, beside a head for its density.",
    ),
    "dose-drnet": (
        compose(representation=_SMALL, head=DoseIntervals()),
        "For a dose: shared features, and a head for each interval of doses.",
    ),
}


def with_dose_heads(learner: Learner) -> Learner:
    """A network's plain heads become smooth in the dose, and read all that any arm's did."""
    if not isinstance(learner, Spec):
        return learner

    def swapped(head: Head) -> Head:
        if type(head) is not PerArm:
            return head
        reads: dict[str, Any] = {"reads": (*learner.reads(head), *head.arm_reads), "arm_reads": ()}
        return VaryingCoefficients(**attrs.asdict(head, recurse=False) | reads)

    return attrs.evolve(learner, heads={k: swapped(head) for k, head in learner.heads.items()})
