"""A penalty that switches whole covariates off."""

import attrs
import torch
from torch import Tensor, nn

from ite.core.errors import IteError
from ite.core.network.batch import Pass
from ite.core.network.parts import Regularizer
from ite.core.options import option


@attrs.frozen(kw_only=True)
class GroupLasso(Regularizer):
    """Penalise the length of each covariate's first-layer weights, so useless ones drop out.

        cost = weight * sum_j |W[j, :]|                          without `knee`
        cost = weight * sum_j knee * log(1 + |W[j, :]| / knee)   with it, sparing strong covariates

    W is (covariates, units), in every representation that reads the covariates.
    """

    weight: float = option(0.02, search=(1e-3, 0.2), per_member=True)
    knee: float | None = option(None, low=1e-6)

    def penalty(self, forward: Pass, module: nn.Module) -> Tensor | None:
        costs: list[Tensor] = list(forward.network.from_matrices(self._cost).values())
        if not costs:
            raise IteError(
                "The group lasso acts on the first layer of a representation of the covariates, "
                "but none has a layer. Use a representation such as 'mlp', or remove the lasso."
            )
        return self.weight * sum(costs[1:], start=costs[0])

    def _cost(self, matrices: list[Tensor]) -> Tensor:
        lengths: Tensor = torch.linalg.vector_norm(matrices[0], dim=2)
        if self.knee is None:
            return lengths.sum(dim=1)
        return self.knee * torch.log1p(lengths / self.knee).sum(dim=1)
