"""A running average of the weights (Polyak averaging), which is what gets validated and kept."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ite.core.network.trainer.objective import Objective, select


class Average:
    """It looks back over about a share `span` of the steps so far. At 0 it is the last step's."""

    def __init__(self, objective: Objective, span: float) -> None:
        self._objective, self._span = objective, span
        self._follow()
        self._means = [weight.clone() for weight in self._weights]

    def update(self, steps: int) -> None:
        for mean, weight in zip(self._means, self._weights, strict=True):
            mean.lerp_(weight, 1 / (1 + self._span * (steps - 1)))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Within this, the network has the averaged weights."""
        latest = [weight.clone() for weight in self._weights]
        for weight, mean in zip(self._weights, self._means, strict=True):
            weight.copy_(mean)
        yield
        for weight, own in zip(self._weights, latest, strict=True):
            weight.copy_(own)

    def keep(self, positions: Sequence[int]) -> None:
        """Follow the objective in going on with only these members."""
        self._means = [select(mean, self._members, positions) for mean in self._means]
        self._follow()

    def _follow(self) -> None:
        self._members = len(self._objective.noise_level)
        weights = self._objective.network.parameters() if self._span else ()
        self._weights = [weight.detach() for weight in weights]
