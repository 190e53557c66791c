"""The one home of the propensity: where it comes from, and how it is kept away from 0 and 1."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.folds import make_folds
from ite.core.nuisance.chances import cross_fit_chances
from ite.core.rows import per_row
from ite.core.study import Floats, Ints, Study

FOLDS = 5
"""For a study whose learner has no folds of its own."""

_FLOOR = 0.01


def with_propensity(study: Study, seed: int, folds: Ints | int = FOLDS) -> Study:
    """The study with its propensity: the one that it has, or else one fitted out of fold.

    `folds`, or their number, should be the learner's, so that no held-out row informs its own.
    """
    if study.propensity is not None:
        return study
    folds = make_folds(study, folds, seed) if isinstance(folds, int) else folds
    return attrs.evolve(study, propensity=cross_fit_chances(study, folds, seed))


@attrs.frozen(eq=False)
class Propensity:
    """(n, arms) chances."""

    chances: Floats = per_row()

    @classmethod
    def of(cls, study: Study) -> Self:
        assert study.propensity is not None, "call with_propensity first"
        return cls(study.propensity)

    def against_control(self, arm: int, clip: float = 0.0) -> Floats:
        """(n,) the chance of `arm`, given it or the control, kept `clip` away from 0 and 1."""
        pair = np.maximum(self.chances[:, 0] + self.chances[:, arm], 1e-300)
        return np.asarray(np.clip(self.chances[:, arm] / pair, clip, 1 - clip))

    def clipped(self, t: Ints, *, known: bool) -> tuple[Self, NDArray[Any]]:
        """Chances that are safe to divide by, and (n,) true where one was changed."""
        # A fixed floor would clip nearly every row of a rare arm.
        shares = np.bincount(t, minlength=self.chances.shape[1]) / len(t)
        floor = np.clip(shares / 10, 1e-9, 1e-9 if known else _FLOOR)
        changed = np.asarray((self.chances < floor).any(axis=1))
        if not changed.any():
            return self, changed
        return type(self)(np.clip(self.chances, floor, 1 - floor.min())), changed
