"""The input stage: what happens to the scaled covariates before any representation reads them."""

from collections.abc import Iterable, Sequence

import attrs
from torch import Tensor, nn

from ite.core.network.layers import Builder
from ite.core.registry import interface

INPUT_STAGE = "input-stage"
"""The name of its weights and of its loss term."""


@interface("input-stage")
@attrs.frozen(kw_only=True)
class InputStage:
    """Gives each covariate back in its place, and then any further inputs that it made of them."""

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        """A module from (members, rows, inputs) to (members, rows, inputs + added)."""
        return nn.Identity()

    def added(self, builder: Builder) -> Sequence[int]:
        """For each further input, the position of the covariate that it is made of."""
        return ()

    def settle(self, module: nn.Module, samples: Iterable[Tensor]) -> None:
        """Fill the module's buffers from (rows, inputs) of each member's training rows."""

    def penalty(self, module: nn.Module, rows: int) -> Tensor | None:
        """(members,) cost in a study of so many rows, as a share of the squared error."""
        return None


@attrs.frozen(kw_only=True)
class Plain(InputStage):
    """The scaled covariates and nothing more, as in the papers."""
