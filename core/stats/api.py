"""What the rest of the package uses of the statistics."""

from ite.core.stats.analysis import analyse, check_request, evaluate, recommend
from ite.core.stats.intervals import effect_interval, outcomes_with_intervals
from ite.core.stats.loss import effect_loss
from ite.core.stats.summary.question import Goal, Labels
from ite.core.stats.summary.summary import Summary

__all__ = [
    "Goal",
    "Labels",
    "Summary",
    "analyse",
    "check_request",
    "effect_interval",
    "effect_loss",
    "evaluate",
    "outcomes_with_intervals",
    "recommend",
]
