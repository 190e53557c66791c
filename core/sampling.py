"""Standard errors that honour weights and clusters, for anything that is a ratio of sums."""

import math
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import special

from ite.core.limits import MIN_LEVEL_ROWS
from ite.core.rows import per_row, take_rows
from ite.core.study import Floats, Ints, Study

ALPHA = 0.05
POWER = 0.8
MIN_CELL = 10
"""No result describes fewer rows than this."""
TINY = 1e-300


@attrs.frozen
class Estimate:
    value: float
    se: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def times(self, factor: float) -> "Estimate":
        low, high = sorted((factor * self.low, factor * self.high))
        return Estimate(factor * self.value, abs(factor) * self.se, low, high)


@attrs.frozen
class Inference:
    """An estimate with Student's t as its sampling distribution.

    `beyond` are further margins, below and above, for what the rows' own scatter cannot show.
    `margins` take the place of Student's, for a ratio whose interval is lopsided or has no end.
    """

    value: float
    se: float
    freedom: float
    beyond: tuple[float, float] = (0.0, 0.0)
    margins: tuple[float, float] | None = None

    @property
    def estimate(self) -> Estimate:
        """Its `se` is the one that would give an interval this wide."""
        multiplier = critical_value(self.freedom)
        below, above = np.hypot(self.margins or multiplier * self.se, self.beyond).tolist()
        se = (below + above) / 2 / multiplier if any(self.beyond) or self.margins else self.se
        return Estimate(self.value, se, self.value - below, self.value + above)

    @property
    def p_positive(self) -> float:
        """The one-sided p-value against a true value of zero or less."""
        return float(special.stdtr(self.freedom, -self.value / self.se)) if self.se else 1.0

    @property
    def p_value(self) -> float:
        """Two-sided, against zero. It is under ALPHA just where the interval excludes zero."""
        found = self.estimate
        margin = found.value - found.low if found.value > 0 else found.high - found.value
        if margin <= 0:
            return float(found.value == 0)
        t = abs(found.value) / margin * critical_value(self.freedom)
        return float(2 * special.stdtr(self.freedom, -t))

    @property
    def detectable(self) -> float:
        """The true value that an interval this wide would tell from zero, with 80% power."""
        errors = critical_value(self.freedom) + float(special.stdtrit(self.freedom, POWER))
        return errors * self.estimate.se

    def widened(self, factor: float) -> Self:
        return attrs.evolve(self, se=self.se * factor)

    def with_error(self, se: float) -> Self:
        """The same estimate with a further, independent error."""
        return attrs.evolve(self, se=float(np.hypot(self.se, se)))


@attrs.frozen(eq=False)
class Sampling:
    """How rows count: weight (n,), and cluster (n,) codes from 0, or None for independent rows.

    `leverage_correction`, (n,), restores errors that were made too small by fitting a mean to their
    group.
    """

    weight: Floats = per_row()
    cluster: Ints | None = per_row(None)
    leverage_correction: Floats | None = per_row(None)

    @classmethod
    def of(cls, study: Study) -> Self:
        if study.cluster is None:
            return cls(study.row_weights)
        return cls(study.row_weights, np.unique(study.cluster, return_inverse=True)[1])

    def take(self, rows: NDArray[Any]) -> Self:
        return take_rows(self, rows)

    def average(self, values: NDArray[Any]) -> float:
        return float(self.weight @ values / max(self.weight.sum(), TINY))

    def totals(self, values: Floats) -> Floats:
        """(n,) values summed within each independent unit: the cluster, or the row."""
        return values if self.cluster is None else np.asarray(np.bincount(self.cluster, values))

    def errors(self, values: Floats) -> Floats:
        """The independent units' weighted errors, from the rows' (n,), which are overwritten."""
        values *= self.weight
        if self.leverage_correction is not None:
            values *= self.leverage_correction
        return self.totals(values)

    def mean(self, values: Floats) -> Inference:
        return self.ratio(values, 1.0)

    def ratio(self, top: Floats, bottom: NDArray[Any] | float) -> Inference:
        """sum(weight * top) / sum(weight * bottom), with a sandwich standard error.

        `bottom` is not negative. Clusters get the CR2 correction for their leverage. The degrees
        of freedom fall when a few units carry the weight, or the error.
        """
        mass = self.weight * bottom
        total = max(float(mass.sum()), TINY)
        value = float(self.weight @ top) / total
        # In place, since each of these arrays can be ten million long.
        errors = np.subtract(top, value * bottom, dtype=np.float64)
        squares, leverage = self.errors(errors), self.totals(mass)
        squares /= total
        squares *= squares
        leverage /= total
        if self.cluster is not None:
            squares /= np.maximum(1 - leverage, 1e-6)
        variance = float(squares.sum())
        freedom = 1 / max(float(leverage @ leverage), 1 / len(mass)) - 1
        if variance > 0:
            # Normal errors have a kurtosis of 3, and so lose nothing here.
            squares /= variance
            freedom = min(freedom, 3 / float(squares @ squares))
        return Inference(value, variance**0.5, max(freedom, 1.0))

    def anderson_rubin(self, top: Floats, bottom: Floats) -> Inference:
        """mean(top) / mean(bottom), where the second is an estimate too, and may be near zero.

        The interval holds every value v for which mean(top - v * bottom) could be zero (Fieller
        1954; Anderson and Rubin 1949). It has no end unless the bottom is clearly above 0.
        """
        size = self.mean(bottom)
        value = self.average(top) / size.value if size.value else 0.0
        left = self.mean(top - value * bottom)
        square = critical_value(left.freedom) ** 2
        bend = size.value**2 - square * size.se**2
        if size.value <= 0 or bend <= 0:
            return Inference(value, np.inf, left.freedom, margins=(np.inf, np.inf))
        # The bottom is scaled to the top's error, so that neither is lost in rounding.
        scale = left.se / size.se if left.se and size.se else 1.0
        both = self.mean(top - (value - scale) * bottom).se ** 2
        shift = square * (both - left.se**2 - (scale * size.se) ** 2) / (2 * scale)
        half = (shift**2 + bend * square * left.se**2) ** 0.5
        margins = (half + shift) / bend, (half - shift) / bend
        return Inference(value, left.se / size.value, left.freedom, margins=margins)


def critical_value(freedom: float, alpha: float = ALPHA) -> float:
    return float(-special.stdtrit(freedom, alpha / 2))


def holm(p: Floats) -> Floats:
    """P-values adjusted so that the chance of any false finding among them is controlled."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def effective_rows(weight: Floats) -> float:
    """How many equally weighted rows would be as informative (Kish)."""
    return float(weight.sum() ** 2 / max(float(weight @ weight), TINY))


def anonymous(value: float, values: Floats, spread: float, way: Any = round) -> float:
    """A figure taken from (n,) `values`, rounded unless several rows share it.

    It keeps two digits of `spread`. `way` may be `math.floor` or `math.ceil`.
    """
    if np.count_nonzero(values == value) >= MIN_LEVEL_ROWS or not 1e-300 < spread < math.inf:
        return value
    digits = 1 - math.floor(math.log10(spread))
    return float(round(way(value * 10.0**digits) / 10.0**digits, digits))
