"""Whether a model's predictions tell held-out rows apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ite.core.inference.columns import Grouping
from ite.core.inference.findings.results import Driver, Ranking
from ite.core.inference.methods.averages import group_effects
from ite.core.inference.methods.shapes import FALLS, RISES, Score, score_test
from ite.core.question.scores import Contrast, Scores
from ite.core.sampling import MIN_CELL, TINY, Inference, holm
from ite.core.study import Floats

PREDICTIONS_SHARE = 0.5
"""The share of false alarms allowed to the tests of predictions. The drivers' get the rest."""

_CURVE_POINTS = 20
_ROWS_PER_QUANTILE = 60
_QUANTILE_NAMES = {
    2: ("lower half", "upper half"),
    3: ("lowest third", "middle third", "highest third"),
    4: ("lowest quarter", "second", "third", "highest quarter"),
    5: ("lowest fifth", "second", "third", "fourth", "highest fifth"),
}


def blp_test(scores: Scores, arm: int) -> Inference | None:
    """The slope of true on predicted effects; None if the predictions do not differ.

    It is 1 for a calibrated model, and 0 when the effect is constant or the ranking is noise.
    """
    contrast = scores.contrast(arm)
    deviation = _centred_in_folds(scores, arm)[contrast.rows]
    # Outcomes in single precision leave rounding noise in an effect that is meant to be constant.
    if np.ptp(deviation) <= scores.rounding:
        return None
    regressor = contrast.centred(deviation)
    slope = contrast.sampling.ratio(regressor * contrast.unexplained(), regressor**2)
    return slope.widened(_fold_inflation(scores))


def outcome_trends(scores: Scores) -> list[Score]:
    """For each arm but the control, a test of whether its effect follows the predicted outcome.

    Such a pattern can be spread too thinly over the covariates for any one of them to show it.
    """
    # Mixed as the arms are, the predictions hold least of the noise in their differences.
    shares = np.bincount(scores.arm, scores.sampling.weight, minlength=scores.arms)
    place = np.mean(_places(scores, scores.predicted @ shares / shares.sum()), axis=0)
    found = []
    for contrast in map(scores.contrast, range(1, scores.arms)):
        residual = contrast.unexplained()
        inflation = _fold_inflation(scores, _uneven_noise(contrast, residual))
        found.append(score_test(contrast, residual, place, inflation))
    return found


def p_values(
    slopes: Sequence[Inference | None],
    trends: Sequence[Score],
    drivers: Sequence[Sequence[Driver]],
) -> list[tuple[float, Driver]]:
    """For each arm, the p-value against a constant effect, and its link with the predicted outcome.

    Both allow for every test and arm. The slope finds any pattern that the model learnt; the trend
    and the drivers, simple ones that it did not.
    """
    raw = [1.0 if slope is None else slope.p_positive for slope in slopes] + [t.p for t in trends]
    adjusted = holm(np.array(raw) / PREDICTIONS_SHARE).reshape(2, -1).T.tolist()
    return [
        (
            min([by_slope, by_trend, *(driver.p for driver in found)]),
            Driver(
                "the predicted outcome", RISES if trend.z > 0 else FALLS, abs(trend.z), by_trend
            ),
        )
        for (by_slope, by_trend), trend, found in zip(adjusted, trends, drivers, strict=True)
    ]


def judge_ranking(scores: Scores, arm: int, slope: Inference, *, sign: int) -> Ranking:
    """Effects by predicted quantile, and the curve and areas of Yadlowsky et al.'s RATE."""
    sampling, priority = scores.sampling, scores.priority(arm)
    below, above = _places(scores, priority)
    position = (below + above) / 2

    names = _QUANTILE_NAMES[int(np.clip(len(scores) // _ROWS_PER_QUANTILE, 2, 5))]
    codes = (position * len(names)).astype(np.int16)
    quantiles = group_effects(scores, arm, Grouping(codes, names))
    members = [codes == names.index(group.label) for group in quantiles]

    size, due = scores.size(arm), scores.average(arm).value * scores.denominator[:, arm - 1]
    benefit = sign * (scores.numerator[:, arm - 1] - due)
    benefit /= sampling.average(size)
    # A row's place in the queue runs from `front` to `back`, with all that are tied with it.
    front, back = (1 - above, 1 - below) if sign > 0 else (below, above)
    queue, tied = (front + back) / 2, back > front
    length = np.where(tied, back - front, 1.0)

    def mean(values: NDArray[Any]) -> float:
        return sampling.average(values * size) / sampling.average(size)

    def excess(emphasis: Floats) -> Inference:
        centred = emphasis - mean(emphasis)
        return sampling.mean(benefit * centred).widened(_fold_inflation(scores))

    grid = [step / _CURVE_POINTS for step in range(1, _CURVE_POINTS + 1)]

    def within(share: float) -> Floats:
        return np.where(tied, np.clip((share - front) / length, 0, 1), queue <= share)

    shares = [share for share in grid if within(share).sum() >= MIN_CELL]
    firsts = map(within, shares)
    mean_log = 1 - (special.xlogy(back, back) - special.xlogy(front, front)) / length
    return Ranking(
        slope=slope.estimate,
        quantiles=quantiles,
        predicted=tuple(sampling.take(rows).average(priority[rows]) for rows in members),
        shares=tuple(shares),
        toc=tuple(excess(first / mean(first)).estimate for first in firsts),
        autoc=excess(np.where(tied, mean_log, -np.log(queue))).estimate,
        qini=excess(-queue).estimate,
    )


def _fold_inflation(scores: Scores, twice: float = 1.0) -> float:
    """Each fold is scored by a model of the others, so every pair of folds is counted twice.

    That up to doubles the variance of a statistic that multiplies predictions by outcomes.
    `twice` is the share of the variance that can be doubled.
    """
    return 1.0 if scores.folds is None else float(np.sqrt(1 + twice))


def _uneven_noise(contrast: Contrast, residual: Floats) -> float:
    """0 to 1: the squared correlation of a row's noise in the outcome with that in the effect.

    It is 0 when both arms are as noisy, and near 1 when one has all the events.
    """
    mean, in_effect = contrast.sampling.average, contrast.treatment_residual * residual
    return mean(residual * in_effect) ** 2 / max(mean(residual**2) * mean(in_effect**2), TINY)


def _centred_in_folds(scores: Scores, arm: int) -> Floats:
    """A fold with high outcomes gets low predictions from the others, so folds are not compared."""
    centred = scores.priority(arm).astype(np.float64)
    for rows in scores.fold_rows():
        centred[rows] -= centred[rows].mean()
    return centred


def _places(scores: Scores, priority: Floats) -> tuple[Floats, Floats]:
    """(n,) in 0 to 1: the weighted shares of a row's fold below its ties, and up to their end.

    A row that ties with none has its own middle as both.
    """
    below, above, rounding = np.empty(len(scores)), np.empty(len(scores)), scores.rounding
    for rows in scores.fold_rows():
        ordered = rows[np.argsort(priority[rows])]
        ties = np.r_[0, np.cumsum(np.diff(priority[ordered]) > rounding / 10)]
        weight = scores.sampling.weight[ordered]
        mass = np.bincount(ties, weight) / weight.sum()
        middle, half = np.cumsum(mass) - mass / 2, mass / 2 * (np.bincount(ties) > 1)
        below[ordered], above[ordered] = (middle - half)[ties], (middle + half)[ties]
    return np.clip(below, 1e-12, 1 - 1e-12), np.clip(above, 1e-12, 1 - 1e-12)
