"""A representation that learns a curve for each covariate before it mixes them."""

import attrs
from torch import Tensor, nn

from ite.core import limits
from ite.core.network.layers import Activation, Builder
from ite.core.network.parts import Representation
from ite.core.options import option


@attrs.frozen(kw_only=True)
class Embedding(Representation):
    """Each covariate passes through a few units of its own, and then all share one layer.

        curve_j = x_j + sum_u v_ju * activation(w_ju * x_j + b_ju)
        features = activation(curve @ W + b)

    Shapes: (members, rows, d) to (members, rows, width). W is what a group lasso acts on.
    """

    units: int = option(4, low=1, high=256)
    width: int = option(24, low=1, high=limits.MAX_WIDTH)
    activation: Activation = "silu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        shared = builder.mlp(inputs, [self.width], self.activation)
        return nn.Sequential(_Curves(inputs, self.units, self.activation, builder), *shared)


class _Curves(nn.Module):
    def __init__(self, inputs: int, units: int, activation: Activation, builder: Builder) -> None:
        super().__init__()
        # Covariates stay on the last axis, where the arithmetic is vectorised.
        self.slope = nn.Parameter(builder.normal(units, 1, inputs))
        self.shift = nn.Parameter(builder.normal(units, 1, inputs, scale=0.5))
        self.height = nn.Parameter(builder.normal(units, 1, inputs, scale=0.1))
        self.activation = builder.activation(activation)

    def forward(self, x: Tensor) -> Tensor:
        units: Tensor = self.activation(self.shift.addcmul(self.slope, x.unsqueeze(1)))
        return x + (units * self.height).sum(dim=1)
