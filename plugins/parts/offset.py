"""A head that predicts the control's outcome, and every other arm as a departure from it."""

import attrs
from torch import Tensor, nn

from ite.core.network.layers import Activation, Builder
from ite.core.network.parts import Head
from ite.core.options import option


@attrs.frozen(kw_only=True)
class Offset(Head):
    """Each treatment's outcome is the control's plus an offset, which is kept simple.

        outcome(arm) = f_0(features) + b_arm + scale * f_arm(features)

    Every f is an MLP plus a direct linear path. A given offset needs weights 1 / `scale` times as
    large, so L2 holds it back more than it does the baseline. The constant b is never scaled.
    """

    widths: tuple[int, ...] = attrs.field(default=(16,), converter=tuple)
    activation: Activation = "softplus"
    scale: float = option(0.4, low=1e-3, high=1e3, search=(0.05, 1.0))

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _Offsets(self, inputs, builder)


class _Offsets(nn.Module):
    def __init__(self, head: Offset, inputs: int, builder: Builder) -> None:
        super().__init__()
        arms = range(builder.arms)
        self.scale = head.scale
        self.curves = nn.ModuleList(
            builder.mlp(inputs, head.widths, head.activation, outputs=1) for _ in arms
        )
        self.lines = nn.ModuleList(builder.linear(inputs, 1, bias=False) for _ in arms)
        self.bias = nn.Parameter(builder.normal(1, builder.arms - 1, scale=0))

    def forward(self, features: Tensor, arm: int) -> Tensor:
        control = self._path(features, 0)
        if arm == 0:
            return control
        bias = self.bias[..., arm - 1 : arm]
        return control.add(self._path(features, arm), alpha=self.scale) + bias

    def _path(self, features: Tensor, arm: int) -> Tensor:
        output: Tensor = self.curves[arm](features) + self.lines[arm](features)
        return output
