"""Penalties on weights and on predictions."""

from functools import reduce
from typing import Literal

import attrs
import torch
from torch import Tensor, nn

from ite.core.errors import IteError, unknown
from ite.core.network.batch import Pass
from ite.core.network.layers import Builder
from ite.core.network.parts import Regularizer, TreatmentHead
from ite.core.network.wiring import Wiring
from ite.core.options import option


@attrs.frozen(kw_only=True)
class Orthogonality(Regularizer):
    """Make different representations use different covariates.

        cost = weight * sum over pairs r < s of a_r . a_s

    first-layer: a_r[j] sums the absolute first-layer weights of covariate j in representation r.
    product: a_r[j] is the mean absolute value in row j of the product of all r's matrices, and
    (sum(a_r) - 1)^2 is added for each r, or else they would all go to zero.
    """

    weight: float = option(2e-5, search=(1e-6, 0.01), per_member=True)
    form: Literal["first-layer", "product"] = "first-layer"

    def penalty(self, forward: Pass, module: nn.Module) -> Tensor | None:
        if not isinstance(self.weight, Tensor) and self.weight == 0:
            return None
        by_name = forward.network.from_matrices(self._usage)
        if not by_name:
            return None
        # (representations, members, d)
        usage = torch.stack([forward.network.by_covariate(own) for own in by_name.values()])
        cost = (usage[1:] * usage[:-1].cumsum(dim=0)).sum(dim=(0, 2))
        if self.form == "product":
            cost = cost + (usage.sum(dim=2) - 1).square().sum(dim=0)
        return self.weight * cost

    def check(self, spec: Wiring) -> None:
        if sum(part.after is None for part in spec.representations.values()) < 2:
            raise IteError(
                "Orthogonality separates representations of the covariates, but the spec has only "
                "one. Use 3 or 5 representations, or remove it."
            )

    def _usage(self, matrices: list[Tensor]) -> Tensor:
        if self.form == "product":
            return reduce(torch.bmm, matrices).abs().mean(dim=2)
        return matrices[0].abs().sum(dim=2)


@attrs.frozen(kw_only=True)
class L2(Regularizer):
    """Ridge: weight / 2 times the sum of squared weights, biases left out.

    `on` names representations, heads or pieces of heads, such as "outcome.arms"; empty means all.
    """

    weight: float = option(1e-4)
    on: tuple[str, ...] = ()

    def decay(self, parameter: str) -> float:
        chosen = not self.on or any(f"{parameter}.".startswith(f"{name}.") for name in self.on)
        return self.weight if chosen and not parameter.endswith(".bias") else 0.0

    def check(self, spec: Wiring) -> None:
        for name in self.on:
            if name not in spec.representations and name.partition(".")[0] not in spec.heads:
                known = [*spec.representations, *spec.heads]
                raise IteError(f"L2 is on {name!r}. {unknown('part', name, known)}")


@attrs.frozen(kw_only=True)
class Targeted(Regularizer):
    """The targeted regularisation of Shi, Blei and Veitch (2019).

        cost = weight * mean((y - outcome - eps * h)^2),   h = t / g - (1 - t) / (1 - g)

    g is the propensity, kept about 0.01 from 0 and 1. Each arm but the control has its own learnt
    eps, which predictions do not use.
    """

    weight: float = option(1.0, per_member=True)

    def build(self, widths: dict[str, int], builder: Builder) -> nn.Module:
        return nn.ParameterDict({"eps": builder.normal(builder.arms - 1, scale=0.01)})

    def penalty(self, forward: Pass, module: nn.Module) -> Tensor | None:
        batch, logits, eps = forward.batch, forward.propensity, module.get_parameter("eps")
        if logits is None:
            return None
        own = logits.softmax(dim=-1).gather(-1, batch.t.expand(len(logits), -1).unsqueeze(-1))
        g = (own.squeeze(-1) + 0.01) / (1 + 0.01 * len(batch.sizes))
        by_arm = torch.cat([-eps.sum(dim=1, keepdim=True), eps], dim=1)
        outcome = forward.outcome.sigmoid() if forward.network.shape.binary else forward.outcome
        return self.weight * batch.mean((batch.y - outcome - by_arm[:, batch.t] / g).square())

    def check(self, spec: Wiring) -> None:
        if not any(isinstance(head, TreatmentHead) for head in spec.heads.values()):
            raise IteError(
                "Targeted regularisation needs a propensity head. Add one (--head propensity)."
            )
