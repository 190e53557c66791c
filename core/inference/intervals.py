"""An interval for each row's effect: the average effect among people with its covariates."""

from collections.abc import Sequence

import numpy as np

from ite.core.inference.findings.results import RowError
from ite.core.learner import Fitted
from ite.core.question.scores import Scores
from ite.core.rows import chunks
from ite.core.sampling import Inference
from ite.core.study import Floats


def row_error(scores: Scores, arm: int, average: Inference, missed: float) -> RowError:
    """The errors that all rows share: the mean prediction's, and that of variation `missed`."""
    size = scores.size(arm)
    offset = average.value - scores.sampling.ratio(size * scores.effects(arm), size).value
    level = float(np.hypot(average.estimate.se, offset))
    return RowError(level=level, missed=missed, freedom=average.freedom)


def shared_variance(errors: Sequence[RowError], arms: Sequence[int], baseline: int) -> Floats:
    """(arms,) the variance that all rows share, in each arm's effect against `baseline`."""
    each = np.array([0.0, *(error.level**2 + error.missed**2 for error in errors)])
    return np.where(np.equal(arms, baseline), 0.0, each[list(arms)] + each[baseline])


def with_limits(
    model: Fitted, x: Floats, arms: Sequence[int], baseline: int, floor: Floats, multiplier: float
) -> tuple[Floats, Floats, Floats]:
    """Outcomes, and (n, arms) limits for the CATE of each of the `arms` against `baseline`.

    `floor`, which broadcasts to (n, arms), is the variance beside the model's unsteadiness.
    """
    floor, arms, found = np.broadcast_to(floor, (len(x), len(arms))), list(arms), []
    for rows in chunks(len(x)):
        members, rivals = model.members_and_rivals(x[rows])
        outcomes = members.mean(axis=0).astype(np.float64)
        effects = outcomes[:, arms] - outcomes[:, [baseline]]
        spread = (members[..., arms] - members[..., [baseline]]).var(axis=0)
        variance = floor[rows] + (len(members) - 1) * spread
        if rivals is not None:
            weights, answers = rivals
            gaps = answers[..., arms] - answers[..., [baseline]] - effects
            variance += np.tensordot(weights, gaps**2, axes=1)
        margin = multiplier * np.sqrt(variance)
        found.append((outcomes, effects - margin, effects + margin))
    outcomes, low, high = map(np.concatenate, zip(*found, strict=True))
    return outcomes, low, high
