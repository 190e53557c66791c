"""Heads made of dense layers."""

import attrs
import torch
from torch import Tensor, nn

from ite.core import limits
from ite.core.network.layers import Activation, Builder
from ite.core.network.parts import Head, TreatmentHead
from ite.core.options import option
from ite.plugins.parts.representations import layer_widths


@attrs.frozen(kw_only=True)
class PerArm(Head):
    """A network of its own for each arm's outcome."""

    widths: tuple[int, ...] = layer_widths(100, 100)
    activation: Activation = "elu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        nets = [
            builder.mlp(inputs, self.widths, self.activation, outputs=1)
            for _ in range(builder.arms)
        ]
        return Branches(nn.Identity(), nets)


class Branches(nn.Module):
    """Layers that all arms share, then each arm's own."""

    def __init__(self, shared: nn.Module, arms: list[nn.Sequential]) -> None:
        super().__init__()
        self.shared, self.arms = shared, nn.ModuleList(arms)

    def forward(self, features: Tensor, arm: int) -> Tensor:
        output: Tensor = self.arms[arm](self.shared(features))
        return output


@attrs.frozen(kw_only=True)
class Joint(Head):
    """One network for all arms, with the treatment as an input beside the features."""

    widths: tuple[int, ...] = layer_widths(100, 100)
    activation: Activation = "elu"

    @property
    def can_depart(self) -> bool:
        """Its arms share every weight, so its effect starts nearly constant as it is."""
        return False

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        layers = builder.mlp(inputs + builder.arms - 1, self.widths, self.activation, outputs=1)
        return _Joint(layers, builder.arms)


class _Joint(nn.Module):
    def __init__(self, layers: nn.Module, arms: int) -> None:
        super().__init__()
        self.layers, self._arms = layers, arms

    def forward(self, features: Tensor, arm: int) -> Tensor:
        indicators = features.new_zeros(*features.shape[:2], self._arms - 1)
        if arm > 0:
            indicators[..., arm - 1].fill_(1)
        output: Tensor = self.layers(torch.cat([features, indicators], dim=-1))
        return output


@attrs.frozen(kw_only=True)
class Residual(Head):
    """Each treatment adds a residual block to the features; one linear layer reads all arms.

        control = out(h)        treated = out(h + second(activation(first(h))))

    From Zhao and Heffernan's residual counterfactual network (RCN).
    """

    width: int = option(100, low=1, high=limits.MAX_WIDTH)
    activation: Activation = "relu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _Residual(self, inputs, builder)


class _Residual(nn.Module):
    def __init__(self, head: Residual, inputs: int, builder: Builder) -> None:
        super().__init__()
        self.out = builder.linear(inputs, 1)
        self.residuals = nn.ModuleList(
            builder.mlp(inputs, [head.width], head.activation, outputs=inputs)
            for _ in range(builder.arms - 1)
        )

    def forward(self, features: Tensor, arm: int) -> Tensor:
        if arm > 0:
            features = features + self.residuals[arm - 1](features)
        output: Tensor = self.out(features)
        return output


@attrs.frozen(kw_only=True)
class Propensity(TreatmentHead):
    """The probability of each arm. With no `widths` it is linear."""

    widths: tuple[int, ...] = layer_widths()
    activation: Activation = "elu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return builder.mlp(inputs, self.widths, self.activation, outputs=builder.arms)
