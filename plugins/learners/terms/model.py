"""A fitted sum of terms, and the scaling of the covariates that it reads."""

from functools import reduce
from typing import Any, Self

import attrs
import numpy as np

from ite.core import limits, saved
from ite.core.learner import Fitted, State
from ite.core.study import Floats, Ints
from ite.plugins.learners.terms.basis import EVERY_ARM, SHAPES, Factor, Term

# Few enough rows that a term's values stay in the processor's cache.
_CHUNK = 16_384
# Beyond this, products of cubes would overflow.
_FARTHEST = 100.0


@attrs.frozen(kw_only=True, eq=False)
class Inputs:
    """Which `columns` of the covariates are read, and how they are standardised; (d,) each."""

    columns: Ints
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, x: Floats, columns: Ints) -> Self:
        x = x[:, columns].astype(np.float64)
        spread = x.std(axis=0)
        spread[spread == 0] = 1
        return cls(columns=columns, centre=x.mean(axis=0), spread=spread)

    def __call__(self, x: Floats) -> Floats:
        """(n, all columns) to (d, n)."""
        z = np.empty((len(self.columns), len(x)), dtype=np.float32)
        for row, column, centre, spread in zip(z, *attrs.astuple(self), strict=True):
            row[:] = (np.subtract(x[:, column], centre, dtype=float) / spread).clip(
                -_FARTHEST, _FARTHEST
            )
        return z


@attrs.frozen(kw_only=True, eq=False)
class FittedTerms(Fitted):
    """Shapes: slopes (terms,); ranges (terms, 2), the values that each term took in training."""

    scaling: Inputs
    terms: tuple[Term, ...]
    slopes: Floats
    ranges: Floats
    arms: int
    binary: bool

    def outcomes(self, x: Floats) -> Floats:
        from scipy.special import expit

        scores = self.scores(x)
        return np.asarray(expit(scores)) if self.binary else scores

    def scores(self, x: Floats) -> Floats:
        """(n, arms) outcomes, as log-odds if they are yes/no."""
        scores = np.empty((len(x), self.arms))
        # Only the columns that some term reads are scaled.
        read = sorted({factor.feature for term in self.terms for factor in term.factors})
        scaling = Inputs(**{name: each[read] for name, each in attrs.asdict(self.scaling).items()})
        for start in range(0, len(x), _CHUNK):
            rows = x[start : start + _CHUNK]
            sums = self._sums(dict(zip(read, scaling(rows), strict=True)), len(rows))
            scores[start : start + _CHUNK] = (sums[:-1] + sums[EVERY_ARM]).T
        return scores

    def _sums(self, z: dict[int, Floats], rows: int) -> Floats:
        """(arms + 1, rows): each arm's own terms, and last those of every arm."""
        factors = {factor for term in self.terms for factor in term.factors}
        known = {f: SHAPES[f.shape](z[f.feature] - f.knot) for f in factors}
        # The constants stay in double precision, and the rest are summed in units of the largest.
        levels, sums = np.zeros((self.arms + 1, 1)), np.zeros((self.arms + 1, rows), np.float32)
        unit = np.abs(self.slopes).max() or 1.0
        slopes, ranges = (self.slopes / unit).tolist(), self.ranges.tolist()
        for term, slope, (low, high) in zip(self.terms, slopes, ranges, strict=True):
            if not term.factors:
                levels[term.arm] += slope
                continue
            # A product of covariates can be far larger in a new row than in any seen before.
            values = reduce(np.multiply, map(known.__getitem__, term.factors)).clip(low, high)
            values *= slope
            sums[term.arm] += values
        return np.asarray(unit * (levels + sums))

    def state(self) -> State:
        return {
            "scaling": attrs.asdict(self.scaling),
            "terms": [[arm, [list(factor) for factor in factors]] for arm, factors in self.terms],
            "slopes": self.slopes,
            "ranges": self.ranges,
            "arms": self.arms,
            "binary": self.binary,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        columns = saved.array(state["scaling"]["columns"], None, kinds="i")
        centre, spread = (
            saved.array(state["scaling"][k], len(columns)) for k in ("centre", "spread")
        )
        if (columns < 0).any() or (spread <= 0).any():
            raise ValueError("the scaling of the covariates is out of range")
        arms = saved.whole(state["arms"], 1, limits.MAX_ARMS)
        terms = tuple(
            Term(
                saved.whole(arm, EVERY_ARM, arms - 1),
                tuple(_read_factor(factor, len(columns)) for factor in factors),
            )
            for arm, factors in state["terms"]
        )
        if not terms:
            raise ValueError("the model has no terms")
        return cls(
            scaling=Inputs(columns=columns, centre=centre, spread=spread),
            terms=terms,
            slopes=saved.array(state["slopes"], len(terms)),
            ranges=saved.array(state["ranges"], len(terms), 2),
            arms=arms,
            binary=saved.flag(state["binary"]),
        )


def _read_factor(state: Any, features: int) -> Factor:
    feature, shape, knot = state
    if shape not in SHAPES:
        raise ValueError(f"a term has the unknown shape {shape!r:.40}")
    return Factor(saved.whole(feature, 0, features - 1), shape, saved.number(knot))
