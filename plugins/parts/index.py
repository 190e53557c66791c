"""A single-index model in two parts: a few risk scores, and each arm's curve through them."""

import attrs
import torch
from torch import Tensor, nn

from ite.core import limits
from ite.core.network.layers import Builder
from ite.core.network.parts import Head, Representation
from ite.core.options import option

_STEEPEST = 12.0


@attrs.frozen(kw_only=True)
class Projection(Representation):
    """`width` weighted sums of the covariates, with no activation."""

    width: int = option(1, low=1, high=limits.MAX_WIDTH)

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return nn.Sequential(builder.linear(inputs, self.width, bias=False))


@attrs.frozen(kw_only=True)
class Link(Head):
    """Each arm's outcome is a sum of curves, each anywhere from a line to an exponential.

        outcome = b + sum_u a_u * (exp(c_u * feature_u) - 1) / c_u

    Every arm has its own a, b and c. At c = 0 a feature adds to the outcome; otherwise its parts
    multiply, as under a log link. This is the inverse of the Box-Cox transform.
    """

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _Links(inputs, builder)


class _Links(nn.Module):
    def __init__(self, inputs: int, builder: Builder) -> None:
        super().__init__()
        self.arms = nn.ModuleList(builder.linear(inputs, 1) for _ in range(builder.arms))
        self.bends = nn.ParameterList(
            builder.normal(1, inputs, scale=0.01) for _ in range(builder.arms)
        )

    def forward(self, features: Tensor, arm: int) -> Tensor:
        bend = self.bends[arm]
        # The shift steps over the removable gap at 0, and passes the gradient on unchanged.
        bend = bend + torch.where(bend < 0, -1e-3, 1e-3)
        output: Tensor = self.arms[arm]((features * bend).clamp(max=_STEEPEST).expm1() / bend)
        return output
