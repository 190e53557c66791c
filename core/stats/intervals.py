"""An interval for each row's effect: the average effect among people with its covariates."""

from collections.abc import Sequence

import numpy as np

from ite.core.errors import IteError
from ite.core.learner import CHUNK_ROWS, Fitted
from ite.core.question.sampling import Inference, critical_value
from ite.core.question.scores import Scores
from ite.core.stats.findings.findings import Findings
from ite.core.stats.findings.results import RowError
from ite.core.study import Floats


def row_error(scores: Scores, arm: int, average: Inference, missed: float) -> RowError:
    """The errors that all rows share: the mean prediction's, and that of variation `missed`."""
    offset = average.value - scores.sampling.average(scores.effects(arm))
    level = float(np.hypot(average.estimate.se, offset))
    return RowError(level=level, missed=missed, freedom=average.freedom)


def effect_interval(
    model: Fitted,
    summary: Findings,
    x: Floats,
    *,
    arm: int = 1,
    baseline: int = 0,
    alpha: float = 0.05,
) -> tuple[Floats, Floats]:
    """(n,) lower and upper limits for the effect of `arm` against `baseline`."""
    _, low, high = _predict(model, summary, x, [arm], baseline, alpha)
    return low[:, 0], high[:, 0]


def outcomes_with_intervals(
    model: Fitted, summary: Findings, x: Floats, *, alpha: float = 0.05
) -> tuple[Floats, Floats, Floats]:
    """Outcomes (n, arms), and (n, arms - 1) limits for each arm's effect against the control."""
    return _predict(model, summary, x, range(1, len(summary.labels.arms)), 0, alpha)


def _predict(
    model: Fitted, summary: Findings, x: Floats, arms: Sequence[int], baseline: int, alpha: float
) -> tuple[Floats, Floats, Floats]:
    errors = [arm.row_error for arm in summary.arms.values() if arm.row_error is not None]
    if not summary.has_intervals:
        raise IteError(
            f"Model {summary.model!r} was trained on one split, which leaves no out-of-fold "
            "predictions to base intervals on. Fit it again with --set folds=5."
        )
    if not 0 < alpha < 1:
        raise IteError(f"alpha must lie between 0 and 1, but got {alpha!r}. For 95%, give 0.05.")
    floors = np.array([0.0, *(error.level**2 + error.missed**2 for error in errors)])
    arms = list(arms)
    floor = np.where(np.equal(arms, baseline), 0.0, floors[arms] + floors[baseline])
    multiplier = critical_value(min(error.freedom for error in errors), alpha)

    outcomes = np.empty((len(x), len(floors)))
    low, high = np.empty((len(x), len(arms))), np.empty((len(x), len(arms)))
    for start in range(0, len(x), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        members = model.members(x[rows])
        outcomes[rows] = members.mean(axis=0)
        effects = outcomes[rows][:, arms] - outcomes[rows][:, [baseline]]
        spread = (members[..., arms] - members[..., [baseline]]).var(axis=0)
        variance = floor + (len(members) - 1) * spread
        if (rivals := model.rivals(x[rows])) is not None:
            weights, answers = rivals
            gaps = answers[..., arms] - answers[..., [baseline]] - effects
            variance += np.tensordot(weights, gaps**2, axes=1)
        margin = multiplier * np.sqrt(variance)
        low[rows], high[rows] = effects - margin, effects + margin
    widest = summary.measure.span
    np.clip(low, -widest, widest, out=low)
    np.clip(high, -widest, widest, out=high)
    return outcomes, low, high
