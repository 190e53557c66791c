"""A head for the time to an event."""

from typing import ClassVar, Literal

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ite.core.network.batch import Batch
from ite.core.network.layers import Builder
from ite.core.network.scaling import OutcomeScale
from ite.core.options import option
from ite.plugins.parts.heads import PerArm

# Intervals share one level of risk, and depart from it only by this much of their own output.
_OWN = 0.3


@attrs.frozen(kw_only=True)
class Hazard(PerArm):
    """Each arm's chance of the event in each of some equal intervals up to the horizon.

        loss = -sum over intervals j of [event_j * log(h_j) + survived_j * log(1 - h_j)]

    A censored row has survived its last interval in part. A fit sets `horizon` and `measure_by`
    from its question, and puts this head in the place of 'per-arm'.
    """

    outcome_scale: ClassVar[OutcomeScale] = "raw"
    needs: ClassVar[tuple[str, ...]] = ("event", "time")

    intervals: int = option(16, low=1, high=1000)
    horizon: float = option(1.0, low=1e-12)
    measure_by: Literal["mean-time", "survival"] = "mean-time"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        outputs = self.intervals + 1
        return _Hazards(
            [
                builder.mlp(inputs, self.widths, self.activation, outputs=outputs)
                for _ in range(builder.arms)
            ]
        )

    def loss(self, output: Tensor, batch: Batch, *, binary: bool) -> Tensor:
        time, event = (batch.extra[name].unsqueeze(-1) for name in ("time", "event"))
        starts = torch.arange(self.intervals, device=output.device)
        # A time of 0 belongs to the first interval.
        past = (time / self.horizon * self.intervals).clamp_min(1e-6) - starts
        happened = event * ((past > 0) & (past <= 1))
        survived = past.clamp(0, 1) * (1 - happened)
        logs = happened * functional.logsigmoid(output) + survived * functional.logsigmoid(-output)
        return -logs.sum(dim=-1)

    @property
    def can_depart(self) -> bool:
        return True

    def expected_outcome(self, output: Tensor, *, binary: bool) -> Tensor:
        survival = functional.logsigmoid(-output).cumsum(dim=-1).exp()
        if self.measure_by == "survival":
            return survival[..., -1]
        return (survival.sum(dim=-1) + (1 - survival[..., -1]) / 2) * (
            self.horizon / self.intervals
        )

    def extra_channels(self, output: Tensor, centre: float, scale: float) -> Tensor:
        return output.sigmoid()


class _Hazards(nn.Module):
    def __init__(self, arms: list[nn.Sequential]) -> None:
        super().__init__()
        self.arms = nn.ModuleList(arms)

    def forward(self, features: Tensor, arm: int) -> Tensor:
        output: Tensor = self.arms[arm](features)
        # At the start, about half of the rows last to the horizon.
        start = float(np.log(0.7 / (output.shape[-1] - 1)))
        return output[..., :1].add(output[..., 1:], alpha=_OWN) + start
