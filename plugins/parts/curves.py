"""The default input stage."""

from collections.abc import Iterable, Sequence

import attrs
import torch
from torch import Tensor, nn

from ite.core.network.inputs import InputStage
from ite.core.network.layers import Builder
from ite.core.options import option

_KNOTS = 10
_FEWEST_AT_A_KNOT = 5


@attrs.frozen(kw_only=True)
class Curves(InputStage):
    """Each number as itself, its square, its rank and some learnt waves, all under one gate."""

    waves: int = option(3, high=64)
    lasso: float = option(0.3, search=(0.03, 3.0))
    fine: float = 0.0
    square: float = 0.5
    line: float = 1.0
    freq: float = 1.0
    amp: float = 1.0
    knee: float = 0.0

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _Curves(self, inputs, builder)

    def added(self, builder: Builder) -> Sequence[int]:
        return builder.continuous * (2 + self.waves)

    def settle(self, module: nn.Module, samples: Iterable[Tensor]) -> None:
        assert isinstance(module, _Curves)
        for member, x in enumerate(samples):
            module.settle(member, x)

    def penalty(self, module: nn.Module, rows: int) -> Tensor | None:
        g = module.gate.abs()
        if self.knee:
            g = self.knee * torch.log1p(g / self.knee)
        cost = self.lasso / rows**0.5 * g.sum(dim=(1, 2))
        if self.fine:
            cost = cost + self.fine / rows**0.5 * module.fine.abs().sum(dim=(1, 2))
        return cost


class _Curves(nn.Module):
    def __init__(self, part: Curves, inputs: int, builder: Builder) -> None:
        super().__init__()
        members, count = builder.members, len(builder.continuous)
        self.part = part
        sources = torch.tensor([*range(inputs), *part.added(builder)], dtype=torch.long)
        self.register_buffer("sources", sources, persistent=False)
        self.register_buffer("continuous", sources[inputs : inputs + count], persistent=False)
        scores = torch.special.ndtri((torch.arange(_KNOTS) + 0.5) / _KNOTS)
        self.register_buffer("steps", scores.diff().view(-1, 1, 1), persistent=False)
        self.lowest = float(scores[0])
        self.register_buffer("centre", torch.zeros(members, 1, inputs))
        self.register_buffer("gain", torch.ones(members, 1, inputs))
        self.register_buffer("knots", torch.zeros(members, _KNOTS, 1, count))
        self.gate = nn.Parameter(torch.ones(members, 1, inputs))
        if part.fine:
            self.fine = nn.Parameter(torch.ones(members, 1, len(sources)))
        self.frequency = nn.Parameter(builder.normal(1, part.waves, count, scale=part.freq))
        self.phase = nn.Parameter(builder.uniform(1, part.waves, count, bound=torch.pi))

    def settle(self, member: int, x: Tensor) -> None:
        spread = (x.amax(dim=0) - x.amin(dim=0)) / 2
        spread[self.continuous] = x[:, self.continuous].std(dim=0, correction=0)
        self.centre[member], self.gain[member] = x.mean(dim=0), 1 / spread.where(spread > 1e-6, 3)
        ordered = ((x - self.centre[member]) * self.gain[member])[:, self.continuous].sort(0).values
        size = min(max(len(x) // _KNOTS, _FEWEST_AT_A_KNOT), len(x))
        starts = torch.linspace(0, len(x) - size, _KNOTS).round().long().tolist()
        self.knots[member, :, 0] = torch.stack([ordered[i : i + size].mean(dim=0) for i in starts])

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.centre) * self.gain
        numbers = x.index_select(2, self.continuous)
        slopes = 1 / (self.knots.diff(dim=1) + 2e-3)
        ramps = ((1e-3 - self.knots[:, :-1]) * slopes).addcmul(slopes, numbers.unsqueeze(1))
        ranks = (ramps.clamp_(0, 1).mean(dim=1) - 0.5) * 3
        waves = self.phase.addcmul(self.frequency, ranks.unsqueeze(2)).cos().flatten(2)
        squares = (numbers.clamp(-4, 4).square() - 1) * self.part.square
        if self.part.amp != 1:
            waves = waves * self.part.amp
        gate = self.gate.index_select(2, self.sources)
        if self.part.fine:
            gate = gate * self.fine
        return torch.cat([x, ranks, squares, waves], dim=2) * gate
