"""How a stack combines its candidates' predictions."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core import limits, saved
from ite.core.blending.arms import effects_of, with_effects
from ite.core.learner import State
from ite.core.study import Floats

UNBOUNDED = np.array([-1e300, 1e300])


@attrs.frozen(kw_only=True, eq=False)
class Blend:
    """For c candidates:

        effect(arm) = constants[arm] + sum over c of effect_weights[c, arm] * effect_c(arm)

    except that the sum is `reined` to stay within 1 / `reins` of `centres`. The arms' mean outcome,
    under `shares`, is that of the candidates under `weights`. Each is first kept within `bounds`,
    (2,).
    Shapes: weights (c,), summing to 1; effect_weights (c, arms - 1), summing to at most 1 for each
    arm; constants, centres and reins (arms - 1,); shares (arms,).
    """

    weights: Floats
    effect_weights: Floats
    constants: Floats
    centres: Floats
    reins: Floats
    shares: Floats
    bounds: Floats
    binary: bool

    def __call__(self, outcomes: Floats) -> Floats:
        """The candidates' (c, ..., arms) outcomes to the stack's (..., arms)."""
        outcomes = outcomes.clip(*self.bounds)
        effects = np.einsum("ck,c...k->...k", self.effect_weights, effects_of(outcomes))
        return self.with_effects(
            outcomes, self.constants + reined(effects, self.centres, self.reins)
        )

    def with_effects(self, outcomes: Floats, effects: Floats) -> Floats:
        level = np.tensordot(self.weights, outcomes, axes=1)
        return with_effects(level, effects, self.shares, binary=self.binary)

    @property
    def used(self) -> NDArray[np.bool_]:
        """(c,) true for the candidates that have any say."""
        return np.asarray((self.weights > 0) | self.effect_weights.any(axis=1))

    def take(self, kept: NDArray[Any]) -> Self:
        return attrs.evolve(
            self, weights=self.weights[kept], effect_weights=self.effect_weights[kept]
        )

    @classmethod
    def from_state(cls, state: State, count: int) -> Self:
        shares = saved.array(state["shares"], None)
        others = saved.whole(len(shares), 1, limits.MAX_ARMS) - 1
        return cls(
            weights=saved.array(state["weights"], count),
            effect_weights=saved.array(state["effect_weights"], count, others),
            constants=saved.array(state["constants"], others),
            centres=saved.array(state.get("centres", np.zeros(others)), others),
            reins=saved.array(state.get("reins", np.zeros(others)), others),
            shares=shares,
            bounds=saved.array(state.get("bounds", UNBOUNDED), 2),
            binary=saved.flag(state["binary"]),
        )


def reined(effects: Floats, centres: Floats | float, reins: Floats | float) -> Floats:
    """Effects near the centre stay as they are, far ones are drawn in, and none changes order."""
    gaps = effects - centres
    return np.asarray(centres + gaps / np.sqrt(np.hypot(1, (gaps * reins) ** 2)))
