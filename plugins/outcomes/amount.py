"""An outcome such as revenue or days in hospital: never negative, skewed, and often zero."""

from typing import TYPE_CHECKING

import attrs
import numpy as np
from scipy import special

from ite.core.errors import IteError
from ite.core.question.thin_data import Side
from ite.core.question.words import Labels, Measure
from ite.core.sampling import ALPHA
from ite.core.study import Floats, Label, Study
from ite.core.tables.cells import numbers, place
from ite.plugins.outcomes.number import Number
from ite.plugins.outcomes.outliers import outlier_note, outliers

if TYPE_CHECKING:
    from pandas import Series

_SKEWED = 2.0
# A mean with less skew than this has a good normal interval.
_NEARLY_NORMAL = 0.2


@attrs.frozen(kw_only=True)
class Amount(Number):
    """Not negative, skewed and often zero. Intervals allow for a large value not yet seen."""

    @classmethod
    def recognises(cls, column: "Series", positive: object) -> bool:
        if not Number.recognises(column, positive) or (y := numbers(column)).min() < 0:
            return False
        return is_skewed(y)

    def labels(self, column: "Series", positive: object) -> tuple[Label, ...]:
        if (negative := numbers(column) < 0).any():
            raise IteError(
                f"The amount {column.name!r} is negative in {place(column, negative)}. Use "
                "--outcome-type number."
            )
        return super().labels(column, positive)

    def describe(self, y: Floats, labels: tuple[Label, ...]) -> tuple[str, str]:
        return "amount", f"{y.min():.6g} to {y.max():.6g}, zero in {np.mean(y == 0):.1%} of rows"

    def measure(self, labels: Labels) -> Measure:
        return attrs.evolve(super().measure(labels), low=0.0)

    def margins(self, side: Side) -> tuple[float, float] | None:
        """Gamma limits, the upper one with a further large value (Fay and Feuer 1997)."""
        share, squares = float(side.weight @ side.weight), side.pooled**2
        if not squares.any() or _skew(side.pooled) * share**0.5 < _NEARLY_NORMAL:
            return None
        mean = float(side.weight @ side.y)
        large = share * float(squares @ np.abs(side.pooled) / squares.sum())
        high = _gamma_quantile(mean + large, side.variance + large**2, 1 - ALPHA / 2)
        return mean - _gamma_quantile(mean, side.variance, ALPHA / 2), high - mean

    def cautions(self, study: Study, labels: Labels) -> tuple[str, ...]:
        return outlier_note(study.y, outliers(study.y, skewed=True), labels.outcome)


def is_skewed(values: Floats) -> bool:
    """Whether they have a long upper tail, apart from a few strays."""
    rest = values[~np.isin(values, outliers(values))]
    return _skew(rest if np.ptp(rest) else values) > _SKEWED


def _skew(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))


def _gamma_quantile(mean: float, variance: float, level: float) -> float:
    if mean <= 0 or variance <= 0:
        return mean
    return float(special.gammaincinv(mean**2 / variance, level) * variance / mean)
