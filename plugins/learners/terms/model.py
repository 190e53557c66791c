"""A fitted sum of terms, and the scaling of the covariates that it reads."""

from typing import Self

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.learner import Fitted, State
from ite.core.study import Floats, Ints
from ite.plugins.learners.terms.basis import EVERY_ARM, SHAPES, Factor, Term, products

_CHUNK = 20_000
# Beyond this, products of cubes would overflow.
_FARTHEST = 100.0


@attrs.frozen(kw_only=True, eq=False)
class Scaling:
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
        z = np.clip((x[:, self.columns] - self.centre) / self.spread, -_FARTHEST, _FARTHEST)
        return np.ascontiguousarray(z.T, dtype=np.float32)


@attrs.frozen(kw_only=True, eq=False)
class FittedTerms(Fitted):
    """Shapes: slopes (terms,); ranges (terms, 2), the values that each term took in training."""

    scaling: Scaling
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
        arms = np.array([term.arm for term in self.terms])[:, None]
        slopes = self.slopes[:, None] * ((arms == EVERY_ARM) | (arms == np.arange(self.arms)))
        scores = np.empty((len(x), self.arms))
        for start in range(0, len(x), _CHUNK):
            values = products(self.scaling(x[start : start + _CHUNK]), self.terms, {})
            # A product of covariates can be far larger in a new row than in any seen before.
            np.clip(values, self.ranges[:, :1], self.ranges[:, 1:], out=values)
            scores[start : start + _CHUNK] = values.T @ slopes
        return scores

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
        scaling = Scaling(**state["scaling"])
        terms = tuple(
            Term(arm, tuple(Factor(*factor) for factor in factors))
            for arm, factors in state["terms"]
        )
        for factor in (factor for term in terms for factor in term.factors):
            if factor.shape not in SHAPES or not 0 <= factor.feature < len(scaling.columns):
                raise IteError(
                    f"The model holds a term that this version cannot compute: {factor}. "
                    "Upgrade ite, or fit the model again."
                )
        return cls(**state | {"scaling": scaling, "terms": terms})
