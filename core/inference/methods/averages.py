"""Average effects by subgroup."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.inference.columns import Grouping
from ite.core.inference.findings.results import Group
from ite.core.question.scores import Scores
from ite.core.sampling import MIN_CELL, Inference

# Half of `MIN_CELL`, so that neither arm shows one row.
_MIN_PER_ARM = 5


def group_effects(scores: Scores, arm: int, grouping: Grouping) -> tuple[Group, ...]:
    """The average effect in each group that has enough of both arms to compare."""
    return tuple(group for group, _, _ in compared_groups(scores, arm, grouping))


def compared_groups(
    scores: Scores, arm: int, grouping: Grouping
) -> Iterator[tuple[Group, Scores, Inference]]:
    """Each of the `group_effects`, with the scores and the average behind it."""
    scores = attrs.evolve(scores, x=scores.x[:, :0])  # Taking rows then copies no covariates.
    for code, label in enumerate(grouping.labels):
        group = scores.take(np.flatnonzero(grouping.codes == code))
        sides = [group.informing(arm, side) for side in (arm, 0)]
        treated, controls = (int(side.sum()) for side in sides)
        if len(group) < MIN_CELL or min(treated, controls) < _MIN_PER_ARM:
            continue
        if all(np.count_nonzero(group.sampling.totals(side * 1.0)) > 1 for side in sides):
            average = group.average(arm)
            if np.isfinite((effect := average.estimate).se):
                yield Group(label, len(group), effect, treated, controls), group, average
