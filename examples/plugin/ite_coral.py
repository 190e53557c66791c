"""An `ite` plugin: one balancer, and a model that uses it."""

import attrs
from torch import Tensor

import ite


@attrs.frozen(kw_only=True)
class Coral(ite.Distance):
    """Match the arms' covariances as well as their means.

    distance = |mean gap|^2 + |covariance gap|^2 / width
    """

    weight: float = ite.option(0.1, search=(1e-3, 10.0), per_member=True)

    def distance(self, treated: ite.Sample, control: ite.Sample) -> Tensor:
        means = (treated.mean() - control.mean()).square().sum(dim=1)
        spreads = (_covariance(treated) - _covariance(control)).square().mean(dim=2).sum(dim=1)
        return means + spreads  # (members,)


def _covariance(arm: ite.Sample) -> Tensor:
    """(members, width, width). Padding rows weigh nothing, so they drop out."""
    centred = arm.values - arm.mean().unsqueeze(1)
    return (centred * arm.weights.unsqueeze(2)).mT @ centred


@ite.hookimpl
def ite_register(registry: ite.Registry) -> None:
    registry.add("coral", Coral)
    registry.add("coralnet", ite.compose(reps=1, balancer=Coral()), "TARNet balanced by CORAL.")
