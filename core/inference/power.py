"""The chance that the interval of `ite fit` leaves out zero."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from ite.core.question.thin_data import wilson
from ite.core.sampling import TINY, critical_value

# Past this many likely counts on a side, the normal curve is as good as adding them up.
_MOST_COUNTS = 250


def student_power(shift: float, freedom: float, alpha: float) -> float:
    """By the noncentral t, for an effect of `shift` standard errors."""
    critical = critical_value(freedom, alpha)
    found = stats.nct.sf(critical, freedom, shift) if freedom < 1e5 and shift < 30 else math.nan
    return float(special.ndtr(shift - critical) if math.isnan(found) else found)


def binomial_power(rates: Sequence[float], rows: Sequence[float], alpha: float) -> float | None:
    """Summed over the counts of events that two arms may have; None if those are very many.

    Each pair of counts gets the interval that `fit` gives it: the arms' own variances, Student's t
    with fewer degrees of freedom where few rows carry the error, and Wilson's margins.
    """
    if rates[1] < rates[0]:
        rates, rows = rates[::-1], rows[::-1]
    sides = []
    for rate, size, shape in zip(rates, map(round, rows), ((-1, 1), (1, -1)), strict=True):
        low, high = stats.binom.interval(1 - 1e-6, size, rate)
        if high - low > _MOST_COUNTS:
            return None
        counts = np.arange(low, high + 1).reshape(shape)
        sides.append((counts / size, size, stats.binom.pmf(counts, size, rate)))
    variances = [share * (1 - share) / size for share, size, _ in sides]
    fourth = sum(p * (1 - p) * (p**3 + (1 - p) ** 3) / size**3 for p, size, _ in sides)
    freedom = np.clip(3 * sum(variances) ** 2 / (fourth + TINY), 1, sum(rows) - 1)
    critical = special.stdtrit(freedom, alpha / 2) ** 2
    # The lower limit feels the upper margin of the lower rate, and the lower one of the higher.
    margins = wilson(*sides[0][:2])[1], wilson(*sides[1][:2])[0]
    margin = sum(np.maximum(critical * v, m**2) for v, m in zip(variances, margins, strict=True))
    return float(np.sum(sides[0][2] * sides[1][2] * (sides[1][0] - sides[0][0] > np.sqrt(margin))))
