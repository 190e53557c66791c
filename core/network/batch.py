"""What parts are given during training. Every tensor has the member axis first."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
from torch import Tensor

from ite.core.errors import IteError
from ite.core.network.context import NORMAL, UNIFORM, Context
from ite.core.rows import per_row


class Latent(NamedTuple):
    """A diagonal normal over features, each (members, rows, width). The network draws from it."""

    mean: Tensor
    scale: Tensor


@attrs.frozen
class Sample:
    """One arm's rows of a batch.

    values (members, rows, width). weights (members, rows) sum to 1 for each member, or to 0 where
    the batch has no row of this arm; padding rows weigh 0. share (members,) is the arm's share of
    all the training rows.
    """

    values: Tensor
    weights: Tensor
    share: Tensor

    def mean(self) -> Tensor:
        """(members, width)."""
        return self.weights.unsqueeze(1).bmm(self.values).squeeze(1)


@attrs.frozen(kw_only=True)
class Batch:
    """Rows sorted by arm and padded, so that shapes never change from one step to the next.

    x (members, rows, d); y and weight (members, rows); t (rows,); `sizes` is the number of rows of
    each arm. Padding has weight 0, and a member's weights sum to 1 on average. `arm_share`
    (members, arms) is each arm's share of the training rows. `epoch` is a scalar, from 1.
    `row` (members, rows) is each row's number in its study, below `Builder.rows`. `extra` has
    the (members, rows) columns of `Study.extra` that a head `needs`, unscaled.
    """

    x: Tensor = per_row()
    y: Tensor = per_row()
    weight: Tensor = per_row()
    t: Tensor
    sizes: tuple[int, ...]
    arm_share: Tensor
    epoch: Tensor
    row: Tensor = per_row(None)
    extra: Mapping[str, Tensor] = per_row(attrs.Factory(dict))
    context: Context = attrs.field(factory=lambda: Context([]), repr=False)

    def normal(self, *shape: int) -> Tensor:
        """(members, rows, *shape) standard normal noise, from each member's own stream."""
        return self.context.draw(NORMAL, (*self.weight.shape, *shape), self.x.device)

    def uniform(self, *shape: int) -> Tensor:
        """(members, rows, *shape) noise from 0 to 1, from each member's own stream."""
        return self.context.draw(UNIFORM, (*self.weight.shape, *shape), self.x.device)

    def mean(self, per_row: Tensor) -> Tensor:
        """The weighted mean of (members, rows) values, as (members,)."""
        return (per_row * self.weight).sum(dim=1)

    def by_arm(self, values: Tensor) -> list[Sample]:
        """Split (members, rows, width) values into one sample for each arm."""
        weights = self.weight.split(self.sizes, 1)
        return [
            Sample(v, w / w.sum(dim=1, keepdim=True).clamp_min(1e-30), self.arm_share[:, arm])
            for arm, (v, w) in enumerate(zip(values.split(self.sizes, 1), weights, strict=True))
        ]


@attrs.frozen(kw_only=True)
class Pass:
    """One forward pass, as a regularizer or a weighting sees it.

    network: the `Network` that made it.
    features: (members, rows, width) by representation; `latents` has the stochastic ones' laws.
    outcome (members, rows): each row's own arm, as a logit if the outcome is yes/no.
    propensity (members, rows, arms): logits of the first propensity head, if there is one.
    outputs: (members, rows, channels) by head, each row for its own arm.
    weighted: `batch` with the weights of every `Weighting`; those themselves see it without.
    """

    network: Any
    batch: Batch
    features: Mapping[str, Tensor]
    latents: Mapping[str, Latent]
    outcome: Tensor
    propensity: Tensor | None
    outputs: Mapping[str, Tensor]
    weighted: Batch
    _arms: Tensor | None = None

    @property
    def binary(self) -> bool:
        """Whether the outcome is yes/no."""
        return bool(self.network.shape.binary)

    def every_arm(self) -> Tensor:
        """(members, rows, arms): `outcome` as it would be in each arm."""
        if self.network.shape.direct or self.network.shape.arms < 2:
            raise IteError(
                "A part of this network compares a row's arms with every_arm(), but a dose has "
                "none, and nor has a regression of effects. Leave that part out."
            )
        if self._arms is not None:
            return self._arms
        outcomes: Tensor = self.network.every_arm(self.features, self.network.spec.outcome_head)
        return outcomes
