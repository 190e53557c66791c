"""Bayesian averaging over which columns belong in a regression."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.study import Floats


@attrs.frozen(eq=False)
class Posterior:
    """(p,) each: mean slopes, chances of inclusion, and the likeliest set seen, with its slopes."""

    slopes: Floats
    inclusion: Floats
    best: NDArray[np.bool_]
    best_slopes: Floats


def average_subsets(
    gram: Floats,
    costs: Floats,
    start: NDArray[Any],
    *,
    ridge: float,
    rows: float | None,
    flips: int,
    rng: np.random.Generator,
) -> Posterior:
    """Walk among subsets of p columns, adding or dropping one at each step.

    `gram`, (p + 1, p + 1), holds the products of the centred columns and, last, the outcome.
    An included slope has the prior N(0, noise / ridge) and the prior odds `exp(-costs)`. The
    noise is integrated out over `rows` rows, or is 1 if `rows` is None.

    A flip is drawn in proportion to the root of its posterior ratio, so none is ever rejected,
    and weighing each subset by 1 / (the sum of those roots) makes averages exact (Zanella 2020).
    The sweep operator gives all p ratios at once.
    """
    from scipy.linalg.blas import dger

    count = len(costs)
    swept = np.array(gram, dtype=np.float64, order="F")
    swept[np.arange(count), np.arange(count)] += ridge
    swept[-1, -1] += 1e-6
    sign = np.ones(count)  # -1 where included
    pivots, dots = swept.diagonal()[:-1], swept[:-1, -1]

    def flip(index: int) -> None:
        column = swept[:, index].copy()
        pivot = column[index]
        dger(-1 / pivot, column, column, a=swept, overwrite_a=True)
        swept[:, index] = swept[index] = column / abs(pivot)
        swept[index, index] = -1 / pivot
        sign[index] = -sign[index]

    for index in start:
        flip(index)
    prior = 0.5 * np.log(ridge) - costs
    slopes, included = np.empty((flips, count)), np.empty((flips, count), dtype=bool)
    log_weights, heights = np.empty(flips), np.zeros(flips + 1)
    for step, uniform in enumerate(rng.uniform(size=flips)):
        sizes = np.maximum(sign * pivots, 1e-12)
        gains = sign * dots * dots / sizes
        if rows is not None:
            gains = -rows * np.log(np.maximum(1 - gains / max(swept[-1, -1], 1e-9), 1e-9))
        ratios = 0.5 * (gains - np.log(sizes)) + sign * prior
        top = ratios.max()
        rates = np.exp(0.5 * (ratios - top)).cumsum()
        log_weights[step] = -0.5 * top - np.log(rates[-1])
        included[step], slopes[step] = sign < 0, dots
        index = int(rates.searchsorted(uniform * rates[-1]))
        heights[step + 1] = heights[step] + ratios[index]
        flip(index)
    slopes *= included
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    best = heights[:-1].argmax()
    return Posterior(weights @ slopes, weights @ included, included[best], slopes[best])
