"""How strong a hidden confounder must be to explain a result away (VanderWeele and Ding 2017)."""

import math

from ite.core.inference.findings.results import EValue
from ite.core.question.scores import Scores
from ite.core.sampling import Estimate

# The log of a risk ratio for each standard deviation of an outcome that is cut in two.
_PER_DEVIATION = 0.91
_LARGEST_LOG = 20.0


def of_risk_ratio(ratio: Estimate) -> EValue | None:
    """None for a ratio of zero, which no finite confounder explains."""
    if ratio.value <= 0:
        return None
    nearest = min(max(ratio.low, 1.0), ratio.high)
    return EValue(estimate=_needed(ratio.value), interval=_needed(nearest))


def of_difference(scores: Scores, arm: int, effect: Estimate) -> EValue | None:
    """By the risk ratio that a difference of so many standard deviations stands for."""
    if scores.thin is None:
        return None
    contrast = scores.contrast(arm)
    y, sampling = scores.thin.y[contrast.rows], contrast.sampling
    if not (spread := sampling.average((y - sampling.average(y)) ** 2) ** 0.5):
        return None
    estimate, interval = (
        _needed(math.exp(min(_PER_DEVIATION * abs(shift) / spread, _LARGEST_LOG)))
        for shift in (effect.value, min(max(effect.low, 0.0), effect.high))
    )
    return EValue(estimate=estimate, interval=interval, approximate=True)


def _needed(ratio: float) -> float:
    ratio = max(ratio, 1 / ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))
