"""The default input stage."""

from collections.abc import Iterable, Sequence

import attrs
import torch
from torch import Tensor, nn

from ite.core.network.inputs import InputStage
from ite.core.network.layers import Builder
from ite.core.options import option

# Ranks are read off this many knots. Each is a mean of several rows, so no row's value is saved.
_KNOTS = 10
_FEWEST_AT_A_KNOT = 5
# Keeps the ramp between two tied knots from being a step.
_TIE = 1e-3
# Squares stop growing at this many standard deviations.
_FAR = 4


@attrs.frozen(kw_only=True)
class GatedCurves(InputStage):
    """Each number as itself, its rank, its square, and learnt `waves` and `lines` of its rank.

    All that is made of a covariate passes one gate, which a lasso shuts if it is not needed:

        cost = lasso / sqrt(rows) * sum of |gate|

    These are the periodic and the piecewise linear embeddings of Gorishniy, Rubachev and Babenko
    (2022). A line can break at every knot, and so follows a threshold.
    """

    waves: int = option(3, high=64)
    lines: int = option(1, high=64)
    lasso: float = option(0.3, search=(0.03, 3.0))

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _GatedCurves(self, inputs, builder)

    def added(self, builder: Builder) -> Sequence[int]:
        return builder.continuous * (2 + self.waves + self.lines)

    def settle(self, module: nn.Module, samples: Iterable[Tensor]) -> None:
        assert isinstance(module, _GatedCurves)
        for member, x in enumerate(samples):
            module.settle(member, x)

    def penalty(self, module: nn.Module, rows: int) -> Tensor | None:
        return module.get_parameter("gate").abs().sum(dim=(1, 2)).mul(self.lasso / rows**0.5)


class _GatedCurves(nn.Module):
    sources: Tensor
    continuous: Tensor
    centre: Tensor
    gain: Tensor
    starts: Tensor
    slopes: Tensor

    def __init__(self, part: GatedCurves, inputs: int, builder: Builder) -> None:
        super().__init__()
        members, count = builder.members, len(builder.continuous)
        sources = torch.tensor([*range(inputs), *part.added(builder)], dtype=torch.long)
        self.register_buffer("sources", sources, persistent=False)
        self.register_buffer("continuous", sources[inputs : inputs + count], persistent=False)
        self.register_buffer("centre", torch.zeros(members, 1, inputs))
        self.register_buffer("gain", torch.ones(members, 1, inputs))
        self.register_buffer("starts", torch.zeros(members, _KNOTS - 1, 1, count))
        self.register_buffer("slopes", torch.zeros(members, _KNOTS - 1, 1, count))
        self.gate = nn.Parameter(torch.ones(members, 1, inputs))
        self.frequency = nn.Parameter(builder.normal(1, part.waves, count, scale=1.0))
        self.phase = nn.Parameter(builder.uniform(1, part.waves, count, bound=torch.pi))
        self.rise = nn.Parameter(builder.normal(1, part.lines, _KNOTS - 1, 1, count, scale=0.3))

    def settle(self, member: int, x: Tensor) -> None:
        """A yes/no column gets a range of 2: its standard deviation would inflate a rare one."""
        spread = (x.amax(dim=0) - x.amin(dim=0)) / 2
        if len(self.continuous):  # torch warns of the spread of no columns.
            spread[self.continuous] = x[:, self.continuous].std(dim=0, correction=0)
        self.centre[member], self.gain[member] = x.mean(dim=0), 1 / spread.where(spread > 1e-6, 3)
        ordered = ((x - self.centre[member]) * self.gain[member])[:, self.continuous].sort(0).values
        size = min(max(len(x) // _KNOTS, _FEWEST_AT_A_KNOT), len(x))
        firsts = torch.linspace(0, len(x) - size, _KNOTS).round().long().tolist()
        knots = torch.stack([ordered[i : i + size].mean(dim=0) for i in firsts]).unsqueeze(1)
        self.slopes[member] = 1 / (knots.diff(dim=0) + 2 * _TIE)
        self.starts[member] = (_TIE - knots[:-1]) * self.slopes[member]

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.centre) * self.gain
        numbers = x.index_select(2, self.continuous)
        ramps = self.starts.addcmul(self.slopes, numbers.unsqueeze(1)).clamp_(0, 1).sub_(0.5)
        # Ranks and squares are scaled to about the spread of the numbers themselves.
        ranks = ramps.mean(dim=1) * 3
        squares = (numbers.clamp(-_FAR, _FAR).square() - 1) / 2
        waves = self.phase.addcmul(self.frequency, ranks.unsqueeze(2)).cos().flatten(2)
        lines = [(ramps * rise).sum(dim=1) for rise in self.rise.squeeze(1).unbind(1)]
        made = torch.cat([x, ranks, squares, waves, *lines], dim=2)
        return made * self.gate.index_select(2, self.sources)
