"""Doubly robust (AIPW) average effects: overall, on the treated, and by subgroup."""

import numpy as np

from ite.core.stats.columns import Grouping
from ite.core.stats.evidence import Evidence
from ite.core.stats.inference import Inference
from ite.core.stats.summary.results import MIN_CELL, Group

_MIN_PER_ARM = 5


def average_effect(evidence: Evidence, arm: int) -> Inference:
    return evidence.sampling.mean(evidence.effect_score(arm))


def effect_on_treated(evidence: Evidence, arm: int) -> Inference:
    """The average effect among the rows that received `arm`."""
    t = evidence.study.t
    surplus = evidence.study.y - evidence.outcomes[:, 0]
    surplus *= (t == arm) - (t == 0) * evidence.propensity[:, arm] / evidence.propensity[:, 0]
    return evidence.sampling.ratio(surplus, t == arm)


def observed_mean(evidence: Evidence, arm: int) -> float:
    rows = evidence.study.t == arm
    return evidence.sampling.take(rows).average(evidence.study.y[rows])


def group_effects(evidence: Evidence, arm: int, grouping: Grouping) -> tuple[Group, ...]:
    """The average effect in each group that has enough of both arms to compare."""
    scores = evidence.effect_score(arm)
    groups = []
    for code, label in enumerate(grouping.labels):
        rows = np.flatnonzero(grouping.codes == code)
        sampling, t = evidence.sampling.take(rows), evidence.study.t[rows]
        sides = (t == arm, t == 0)
        if len(rows) < MIN_CELL or min(side.sum() for side in sides) < _MIN_PER_ARM:
            continue
        if all(np.count_nonzero(sampling.totals(side * 1.0)) > 1 for side in sides):
            groups.append(Group(label, len(rows), sampling.mean(scores[rows]).estimate))
    return tuple(groups)
