"""The interfaces of a network's parts.

A part is a frozen attrs value that holds options and no weights; it builds its `nn.Module`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import torch
from torch import Tensor, nn
from torch.nn import functional

from ite.core.network.batch import Batch, Pass, Sample
from ite.core.network.layers import Builder, Dense
from ite.core.network.phases import Phase
from ite.core.network.scaling import OutcomeScale
from ite.core.options import option
from ite.core.registry import interface


@attrs.frozen(kw_only=True)
class Part:
    def check(self, spec: Any) -> None:
        """Raise an `IteError` if this part cannot work in `spec`, the `Wiring` that holds it."""

    def own_phases(self, name: str) -> Mapping[str, Phase]:
        """Phases that this part brings to any spec, where it is called `name`, as a critic does."""
        return {}


@interface("representation")
@attrs.frozen(kw_only=True)
class Representation(Part, ABC):
    """Covariates, or the earlier representation named in `after`, to features."""

    after: str | None = None

    @abstractmethod
    def build(self, inputs: int, builder: Builder) -> nn.Module:
        """A module from (members, rows, inputs) to (members, rows, width), or to a `Latent`."""

    def matrices(self, module: nn.Module) -> list[Tensor]:
        """The weights, each (members, inputs, outputs), first layer first, for regularizers."""
        return [
            layer.weight if isinstance(layer, Dense) else layer.weight.mT
            for layer in module.modules()
            if isinstance(layer, Dense | nn.Linear)
        ]


@interface("head")
@attrs.frozen(kw_only=True)
class Head(Part, ABC):
    """Features to one arm's outcome.

    It reads the representations in `reads` (all of them if empty), side by side, and then the one
    in `arm_reads` for the arm at hand; the last of those serves every later arm. `balance_arms`
    makes each arm count equally in the loss. A spec's first outcome head gives its predictions.

    `outcome_scale` says what `loss` needs `batch.y` to be: "standard" allows centring and scaling,
    "positive" allows only division by a positive number, and "raw" allows nothing. `needs` names
    the columns of `Study.extra` that `loss` finds in `batch.extra`.
    """

    outcome_scale: ClassVar[OutcomeScale] = "standard"
    needs: ClassVar[tuple[str, ...]] = ()

    reads: tuple[str, ...] = ()
    arm_reads: tuple[str, ...] = ()
    weight: float = option(1.0, per_member=True)
    balance_arms: bool = False

    @abstractmethod
    def build(self, inputs: int, builder: Builder) -> nn.Module:
        """A module called as `module(features, arm)`, on the rows of that arm.

        Shapes: (members, rows, inputs) to (members, rows, channels). Channel 0 is the outcome, as
        a logit if it is yes/no; any others are for `loss`.
        """

    def loss(self, output: Tensor, batch: Batch, *, binary: bool) -> Tensor:
        """(members, rows) losses of the (members, rows, channels) output."""
        if binary:
            return functional.binary_cross_entropy_with_logits(
                _first(output), batch.y, reduction="none"
            )
        return functional.mse_loss(_first(output), batch.y, reduction="none")

    @property
    def can_depart(self) -> bool:
        """Whether `constant_start` applies. `loss` must then take any number in every channel."""
        return type(self).loss is Head.loss

    def expected_outcome(self, output: Tensor, *, binary: bool) -> Tensor:
        """(members, rows): the mean of `batch.y` that the output implies; if yes/no, its logit."""
        return output[..., 0]

    def extra_channels(self, output: Tensor, centre: float, scale: float) -> Tensor:
        """The channels after the first, for a user to read. The outcome is centre + scale * y."""
        return output[..., 1:]


def _first(output: Tensor) -> Tensor:
    """Channel 0. Where it is the only one, a view spares the backward pass a copy."""
    return output.squeeze(-1) if output.shape[-1] == 1 else output[..., 0]


@attrs.frozen(kw_only=True)
class TreatmentHead(Head):
    """Features to the probability of each arm. Balancers may reroute what it reads."""

    @abstractmethod
    def build(self, inputs: int, builder: Builder) -> nn.Module:
        """A module from (members, rows, inputs) to (members, rows, arms) logits."""

    def loss(self, output: Tensor, batch: Batch, *, binary: bool) -> Tensor:
        arm = batch.t.expand(len(output), -1).unsqueeze(-1)
        return (output.logsumexp(dim=-1, keepdim=True) - output.gather(-1, arm)).squeeze(-1)


@interface("balancer")
@attrs.frozen(kw_only=True)
class Balancer(Part):
    """Makes the arms look alike in the representations in `on` (all of them if empty)."""

    on: tuple[str, ...] = ()

    def reroute(self, features: Tensor, batch: Batch) -> Tensor:
        """What propensity heads read in place of the (members, rows, width) features."""
        return features

    def penalty(self, features: Tensor, batch: Batch) -> Tensor | None:
        """(members,) cost of the arms' imbalance in the (members, rows, width) features."""
        return None

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        """Weights of its own for one representation of that width, used in training only."""
        return nn.Identity()

    def loss_terms(self, features: Tensor, batch: Batch, module: nn.Module) -> Mapping[str, Tensor]:
        """Further (members,) costs by name, for phases to choose from. `build` made `module`."""
        return {}


@attrs.frozen(kw_only=True)
class Distance(Balancer, ABC):
    """A balancer that costs `weight` times the mean distance of each arm from the control.

    A batch that lacks one of two arms says nothing about their balance and costs zero.
    """

    weight: float = option(0.01, search=(1e-4, 10.0), per_member=True)

    @abstractmethod
    def distance(self, treated: Sample, control: Sample) -> Tensor:
        """(members,) distances. It must be finite even where a sample's weights are all 0."""

    def penalty(self, features: Tensor, batch: Batch) -> Tensor | None:
        control, *others = batch.by_arm(features)
        if not others:
            return None
        distances = [
            self.distance(arm, control) * (arm.weights.sum(1) * control.weights.sum(1) > 0)
            for arm in others
        ]
        return self.weight * torch.stack(distances).mean(dim=0)


@attrs.frozen(kw_only=True)
class Onlooker(Part):
    """A part that sees the whole forward pass, and has no share in predicting."""

    def build(self, widths: dict[str, int], builder: Builder) -> nn.Module:
        """Weights of its own, used in training only. `widths` has each representation's."""
        return nn.Identity()

    def penalty(self, forward: Pass, module: nn.Module) -> Tensor | None:
        """(members,) cost. `module` is what `build` made."""
        return None

    def loss_terms(self, forward: Pass, module: nn.Module) -> Mapping[str, Tensor]:
        """Further (members,) costs by name, for phases to choose from."""
        return {}


@interface("weighting")
@attrs.frozen(kw_only=True)
class Weighting(Onlooker, ABC):
    """Gives each row a weight, on top of any sampling weight.

    `on` names the heads whose losses use it, and the representations whose balancers do. Empty, it
    means every outcome head and every representation.
    """

    on: tuple[str, ...] = ()

    @abstractmethod
    def row_weights(self, forward: Pass, module: nn.Module) -> Tensor:
        """(members, rows), finite and not negative. Only their ratios matter."""


@interface("regularizer")
@attrs.frozen(kw_only=True)
class Regularizer(Onlooker):
    """Any other cost on the weights, the features or the predictions."""

    def decay(self, parameter: str) -> float:
        """An L2 weight on the parameter named like "outcome.arms.0.2.weight".

        The optimiser applies it almost for free, where `penalty` would need a backward pass.
        """
        return 0.0
