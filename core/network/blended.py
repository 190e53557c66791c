"""A network that had an effect stage."""

from typing import Self

import attrs
import numpy as np

from ite.core.blending.arms import effects_of, with_effects
from ite.core.blending.blended import Blended
from ite.core.learner import Fitted, State
from ite.core.network.fitted import FittedNetwork
from ite.core.network.wiring import Wiring
from ite.core.study import Floats


@attrs.frozen(kw_only=True, eq=False)
class BlendedNetwork(Blended):
    """One network at two moments: `first` before its effect stage, and `second` after it."""

    first: FittedNetwork
    second: FittedNetwork

    @classmethod
    def from_state(cls, spec: Wiring, state: State) -> Self:
        first = FittedNetwork.from_state(spec, state["first"])
        second = attrs.evolve(first, weights=dict(state["second"]))
        return cls(first=first, second=second, **cls.fields(state, 2))

    def state(self) -> State:
        return {"first": self.first.state(), "second": self.second.weights, **super().state()}

    @property
    def spec(self) -> Wiring:
        return self.first.spec

    def features(self, x: Floats, name: str | None = None, member: int = 0) -> Floats:
        return self.first.features(x, name, member)

    def channels(self, x: Floats, name: str | None = None, member: int = 0) -> Floats:
        """Those of `first`, but for the predicting head's outcome, which is the blend's."""
        channels = self.first.channels(x, name, member)
        if name in (None, self.spec.outcome_head):
            channels[..., 0] = self.members(x)[member]
        return channels

    def candidates(self, x: Floats, fold: int | None = None) -> Floats:
        first = self.first.members(x)
        second = self.second.members(x) if self.blend.used[1] or fold is not None else first
        return both(first, second, self.blend.shares, binary=self.blend.binary)


def both(first: Floats, second: Floats, shares: Floats, *, binary: bool) -> Floats:
    """(2, ..., arms). The R-loss ignores the outcomes' level, so both have that of `first`."""
    return np.stack([first, with_effects(first, effects_of(second), shares, binary=binary)])


def network_in(model: Fitted) -> FittedNetwork | None:
    """The network of a fitted model, as its last stage on the outcome left it."""
    model = model.first if isinstance(model, BlendedNetwork) else model
    return model if isinstance(model, FittedNetwork) else None
