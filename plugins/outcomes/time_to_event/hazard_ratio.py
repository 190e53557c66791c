"""The hazard ratio of a weighted Cox model whose one term is the arm (Cole and Hernan 2004).

A row counts inversely to its propensity, and to its chance of being under observation at the time
(Robins and Finkelstein 2000). Without the second, an arm that loses its frail rows looks better.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ite.core.sampling import TINY, Estimate, Sampling, critical_value
from ite.core.study import Floats, Ints, Mask
from ite.plugins.outcomes.time_to_event.ipcw import IPCW

_WIDEST = 15.0
# Weights are constant in each of this many stretches of time, which have equal shares of events.
_STRETCHES = 8


def weighted_hazard_ratios(follow_up: IPCW, sampling: Sampling) -> Iterator[Estimate | None]:
    """For each arm but the control. `sampling` has the inverse propensities among its weights."""
    control = _spells(follow_up, 0, sampling.weight)
    for arm in range(1, follow_up.study.arms):
        both = zip(control, _spells(follow_up, arm, sampling.weight), strict=True)
        rows, time, event, entry, weight = map(np.concatenate, both)
        cluster = rows if sampling.cluster is None else sampling.cluster[rows]
        treated = follow_up.study.t[rows] == arm
        yield hazard_ratio(time, event, entry, treated, Sampling(weight, cluster))


def _spells(follow_up: IPCW, arm: int, weight: Floats) -> list[NDArray[Any]]:
    """The arm's follow-up, cut into stretches: each piece's row, end, event, start and weight.

    Weights are stabilised in each stretch, so with no covariates the Cox model is the plain one.
    """
    study, clock, rows = follow_up.study, follow_up.clock, np.flatnonzero(follow_up.study.t == arm)
    time, entry = study.extra["time"], study.extra.get("entered", np.zeros(len(study)))
    steps, shares = clock.events.last[clock.events.left], np.arange(1, _STRETCHES + 1) / _STRETCHES
    lasts = np.unique(np.quantile(steps, shares, method="higher"))
    stretch = np.searchsorted(lasts, steps)
    middles = np.array([int(np.median(steps[stretch == each])) for each in range(len(lasts))])
    # A stretch that starts at 0 would hold the events at 0 over again.
    ends, pieces = np.maximum(clock.ends[lasts], TINY), []
    for start, end, followed in zip(
        [0, *ends[:-1]], ends, follow_up.followed(arm, middles), strict=True
    ):
        inside = ((time[rows] > start) | (start == 0)) & (entry[rows] < end)
        own, mass = rows[inside], (weight[rows] / followed)[inside]
        mass *= study.extra["given weight"][own].sum() / max(mass.sum(), TINY)
        event = clock.events.left[own] & (time[own] <= end)
        pieces.append((own, np.minimum(time[own], end), event, np.maximum(entry[own], start), mass))
    return [np.concatenate(each) for each in zip(*pieces, strict=True)]


def hazard_ratio(
    time: Floats, event: Mask, entry: Floats, treated: Mask, sampling: Sampling
) -> Estimate | None:
    """With Efron's ties and a sandwich error (Lin and Wei 1989); None if it has no finite value.

    All are (n,). A row is at risk after its `entry`, and from the very start if that is 0.
    """
    from scipy.optimize import brentq

    times, counts = np.unique(time[event], return_counts=True)
    first = np.searchsorted(times, entry, "right") * (entry > 0)
    past, weight = np.searchsorted(times, time, "right"), sampling.weight

    def sums(places: Ints, values: Floats) -> Floats:
        return np.bincount(places, values, len(times) + 1)[:-1] * 1.0

    # Efron: tied events leave the risk set one by one, each taking an equal part of their weight.
    tie = np.repeat(np.arange(len(times)), counts)
    gone = (np.arange(len(tie)) - (counts.cumsum() - counts)[tie]) / counts[tie]
    sides = [weight * ~treated, weight * treated]
    leaving = np.array([sums(past[event] - 1, side[event]) for side in sides])
    at_risk = np.array([(sums(first, side) - sums(past, side)).cumsum() for side in sides])
    at_risk = np.maximum(at_risk[:, tie] - gone * leaving[:, tie], 0)
    mass = (leaving.sum(axis=0) / counts)[tie]

    def share(log_ratio: float) -> Floats:
        return np.asarray(1 - at_risk[0] / (at_risk[0] + at_risk[1] * math.exp(log_ratio) + TINY))

    def score(log_ratio: float) -> float:
        return float(leaving[1].sum() - mass @ share(log_ratio))

    if not score(-_WIDEST) > 0 > score(_WIDEST):
        return None
    found = float(brentq(score, -_WIDEST, _WIDEST))
    mean, ratio = share(found), math.exp(found)
    hazard = mass / (at_risk[0] + at_risk[1] * ratio + TINY)
    residual, own = np.zeros(len(time)), past[event] - 1
    residual[event] = treated[event] - (sums(tie, mean) / counts)[own]
    for side, rows in enumerate((~treated, treated)):
        terms = hazard * (side - mean) * ratio**side
        running = np.concatenate([[0], sums(tie, terms).cumsum()])
        residual[rows] -= (running[past] - running[first])[rows]
        residual[event & rows] += sums(tie, terms * gone)[own][rows[event]]
    spread = Sampling(weight, sampling.cluster).mean(residual)
    se = spread.se * weight.sum() / float(mass @ (mean * (1 - mean)))
    margin = min(critical_value(spread.freedom) * se, 2 * _WIDEST)
    return Estimate(ratio, ratio * se, math.exp(found - margin), math.exp(found + margin))
