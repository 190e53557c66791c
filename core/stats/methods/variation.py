"""Whether predicted effects tell held-out rows apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ite.core.question.sampling import MIN_CELL, Inference, holm
from ite.core.question.scores import Scores
from ite.core.stats.columns import Grouping
from ite.core.stats.findings.results import Driver, Ranking
from ite.core.stats.methods.averages import group_effects
from ite.core.study import Floats

CALIBRATION_SHARE = 0.5
"""The share of false alarms allowed to the calibration test. The drivers' tests get the rest."""

_CURVE_POINTS = 20
_ROWS_PER_QUANTILE = 60
_QUANTILE_NAMES = {
    2: ("lower half", "upper half"),
    3: ("lowest third", "middle third", "highest third"),
    4: ("lowest quarter", "second", "third", "highest quarter"),
    5: ("lowest fifth", "second", "third", "fourth", "highest fifth"),
}


def calibration(scores: Scores, arm: int) -> Inference | None:
    """The slope of true on predicted effects; None if the predictions do not differ.

    It is 1 for a calibrated model, and 0 when the effect is constant or the ranking is noise.
    """
    contrast = scores.contrast(arm)
    deviation = _centred_in_folds(scores, arm)[contrast.rows]
    # Outcomes in single precision leave rounding noise in an effect that is meant to be constant.
    if np.ptp(deviation) <= 1e-6 * max(scores.predicted.max(), -scores.predicted.min()):
        return None
    regressor = contrast.centred(deviation)
    slope = contrast.sampling.ratio(regressor * contrast.unexplained(), regressor**2)
    return slope.widened(_fold_inflation(scores))


def p_values(
    slopes: Sequence[Inference | None], drivers: Sequence[Sequence[Driver]]
) -> list[float]:
    """For each arm, the p-value against a constant effect, allowing for every test and arm.

    The slope finds any pattern that the model learnt; the drivers, simple ones that it did not.
    """
    raw = np.array([1.0 if slope is None else slope.p_positive for slope in slopes])
    adjusted = holm(raw / CALIBRATION_SHARE).tolist()
    return [min([p, *(d.p for d in found)]) for p, found in zip(adjusted, drivers, strict=True)]


def judge_ranking(scores: Scores, arm: int, slope: Inference, *, sign: int, seed: int) -> Ranking:
    """Effects by predicted quantile, and the curve and areas of Yadlowsky et al.'s RATE."""
    sampling, priority = scores.sampling, scores.priority(arm)
    position = _positions(scores, priority, seed)

    names = _QUANTILE_NAMES[int(np.clip(len(scores) // _ROWS_PER_QUANTILE, 2, 5))]
    codes = (position * len(names)).astype(np.int16)
    quantiles = group_effects(scores, arm, Grouping(codes, names))
    members = [codes == names.index(group.label) for group in quantiles]

    size = scores.denominator[:, arm - 1]
    benefit = sign * (scores.numerator[:, arm - 1] - scores.average(arm).value * size)
    benefit /= sampling.average(size)
    queue = 1 - position if sign > 0 else position

    def mean(values: NDArray[Any]) -> float:
        return sampling.average(values * size) / sampling.average(size)

    def excess(emphasis: Floats) -> Inference:
        centred = emphasis - mean(emphasis)
        return sampling.mean(benefit * centred).widened(_fold_inflation(scores))

    grid = [step / _CURVE_POINTS for step in range(1, _CURVE_POINTS + 1)]
    shares = [share for share in grid if np.count_nonzero(queue <= share) >= MIN_CELL]
    firsts = (queue <= share for share in shares)
    return Ranking(
        slope=slope.estimate,
        quantiles=quantiles,
        predicted=tuple(sampling.take(rows).average(priority[rows]) for rows in members),
        shares=tuple(shares),
        toc=tuple(excess(first / mean(first)).estimate for first in firsts),
        autoc=excess(-np.log(queue)).estimate,
        qini=excess(-queue).estimate,
    )


def _fold_inflation(scores: Scores) -> float:
    """Each fold is scored by a model of the others, so every pair of folds is counted twice.

    That up to doubles the variance of a statistic that multiplies predictions by outcomes.
    """
    return 1.0 if scores.folds is None else 2**0.5


def _centred_in_folds(scores: Scores, arm: int) -> Floats:
    """A fold with high outcomes gets low predictions from the others, so folds are not compared."""
    centred = scores.priority(arm).astype(np.float64)
    for rows in scores.fold_rows():
        centred[rows] -= centred[rows].mean()
    return centred


def _positions(scores: Scores, priority: Floats, seed: int) -> Floats:
    """(n,) in (0, 1): the weighted share of a row's fold below it. Ties fall at random."""
    rng = np.random.default_rng(seed)
    position = np.empty(len(scores))
    for rows in map(rng.permutation, scores.fold_rows()):
        ordered = rows[np.argsort(priority[rows], kind="stable")]
        weight = scores.sampling.weight[ordered]
        position[ordered] = (np.cumsum(weight) - weight / 2) / weight.sum()
    return np.clip(position, 1e-12, 1 - 1e-12)
