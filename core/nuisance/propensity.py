"""The one home of the propensity: where it comes from, and how it is kept away from 0 and 1."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import special

from ite.core.folds import make_folds
from ite.core.nuisance.classifier import cross_fit_propensity
from ite.core.rows import per_row
from ite.core.study import Floats, Ints, Study

FOLDS = 5
"""For a study whose learner has no folds of its own."""

CLIP = 0.01
"""The least propensity that anything is divided by, as in DoubleML."""
# The others were chosen on the designs with poor overlap in `benchmarks/field.py`.
_NEAR_FLOOR = 1.5
_SLIM = 0.05
_MANY_FLOORED, _MANY_SLIM = 0.04, 0.1
_SURPRISING = 0.01


def with_propensity(study: Study, seed: int, folds: Ints | int = FOLDS) -> Study:
    """The study with its propensity: the one that it has, or else one fitted out of fold.

    `folds`, or their number, should be the learner's, so that no held-out row informs its own.
    """
    if study.propensity is not None:
        return study
    folds = make_folds(study, folds, seed) if isinstance(folds, int) else folds
    return attrs.evolve(study, propensity=cross_fit_propensity(study, folds, seed))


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

    def clipped(self, shares: Floats, *, known: bool) -> tuple[Self, NDArray[Any]]:
        """Chances that are safe to divide by, and (n, arms) true where one was raised.

        `shares`, (arms,), are those of all rows: a fixed floor would clip most of a rare arm.
        """
        floor = np.clip(shares / 10, 1e-9, 1e-9 if known else CLIP)
        raised = self.chances < floor
        if not raised.any():
            return self, raised
        return type(self)(np.clip(self.chances, floor, 1 - floor.min())), raised

    def slim(self, shares: Floats) -> NDArray[Any]:
        """(n, arms) true where an arm was so unlikely that few rows speak for many."""
        return np.asarray(self.chances < np.minimum(shares / 4, _SLIM))

    def true_to_tails(
        self, arm: Ints, weight: Floats, shares: Floats
    ) -> tuple[Self, NDArray[Any] | None]:
        """Lower the smallest chances to what the rows show, so that a floor buys no precision.

        `arm`, (n,), is the one in which a row's outcome was seen, or -1. Also gives (n, arms) true
        for rows in a tail where nobody had the arm, or None if there are none.
        """
        chances, unknown = self.chances, None
        for index, share in enumerate(shares):
            own = self.chances[:, index]
            floored = own <= min(share / 10, CLIP) * _NEAR_FLOOR
            for tail in (floored, ~floored & (own < min(share / 2, _SLIM))):
                had = tail & (arm == index)
                # A small tail can add little bias, and mending it from a few rows adds much noise.
                if tail.mean() <= (_MANY_FLOORED if tail is floored else _MANY_SLIM):
                    continue
                if tail is not floored and special.pdtr(had.sum(), own[tail].sum()) > _SURPRISING:
                    continue
                if not had.any():
                    unknown = np.zeros(chances.shape, dtype=bool) if unknown is None else unknown
                    unknown[tail, index] = True
                elif (covered := (weight[had] / own[had]).sum() / weight[tail].sum()) < 1:
                    chances = chances.copy() if chances is self.chances else chances
                    chances[tail, index] *= covered
        return type(self)(chances), unknown
