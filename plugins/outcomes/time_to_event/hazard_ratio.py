"""The hazard ratio of a weighted Cox model whose one term is the arm (Cole and Hernan 2004)."""

import math

import numpy as np

from ite.core.sampling import TINY, Estimate, Sampling, critical_value
from ite.core.study import Floats, Ints, Mask

_WIDEST = 15.0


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
