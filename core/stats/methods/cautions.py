"""The warnings that the checks give rise to."""

from collections.abc import Iterator, Sequence

import numpy as np

from ite.core.stats.evidence import Evidence
from ite.core.stats.inference import TINY
from ite.core.stats.methods.leaks import Association, formula_columns
from ite.core.stats.summary.phrases import listing
from ite.core.stats.summary.summary import Summary

_DETERMINES = 0.85
_DETERMINE_TOGETHER = 0.995
_TOO_MANY_CLIPPED = 0.05
_IMBALANCED = 0.1
_FEW_CLUSTERS = 10
_FEW_ROWS = 30
_FEW_EVENTS = 10
_COLUMNS_NAMED = 5


def cautions(summary: Summary, evidence: Evidence, links: Sequence[Association]) -> Iterator[str]:
    yield from _leaks(summary, evidence, links)
    if summary.share_clipped > _TOO_MANY_CLIPPED:
        yield (
            f"Poor overlap: {summary.share_clipped:.0%} of rows had almost no chance of one of the "
            "arms, so their effects are extrapolated and the intervals may be too narrow. Keep "
            "only rows that could have received any arm."
        )
    if summary.clusters is not None and summary.clusters < _FEW_CLUSTERS:
        yield f"There are only {summary.clusters} clusters, so the intervals are wide and rough."
    yield from _thin_arms(summary, evidence)
    yield from _imbalance(summary)


def _leaks(summary: Summary, evidence: Evidence, links: Sequence[Association]) -> Iterator[str]:
    remedy = "If it was measured after the treatment began, leave it out with --drop."
    for role, name, columns in (
        ("treatment", summary.labels.treatment, [a for a in links if a.treatment > _DETERMINES]),
        ("outcome", summary.labels.outcome, [a for a in links if a.outcome > _DETERMINES]),
    ):
        for link in columns[:_COLUMNS_NAMED]:
            yield f"Column {link.column!r} nearly determines the {role}, {name!r}. {remedy}"
    if any(link.outcome > _DETERMINES for link in links):
        return
    named = formula_columns(evidence, summary.labels.features)
    if named or (summary.basis != "in_sample" and _leaves_no_noise(evidence)):
        who = (
            f"Columns {listing([repr(column) for column in named])}" if named else "The covariates"
        )
        yield (
            f"{who} together nearly determine the outcome, {summary.labels.outcome!r}. "
            "If one was measured after the treatment began, leave it out with --drop."
        )


def _leaves_no_noise(evidence: Evidence) -> bool:
    y, t = evidence.study.y, evidence.study.t
    within_arms = np.mean((y - (np.bincount(t, y) / np.bincount(t))[t]) ** 2)
    left = np.mean(evidence.residual**2)
    return bool(within_arms > TINY and left < (1 - _DETERMINE_TOGETHER) * within_arms)


def _thin_arms(summary: Summary, evidence: Evidence) -> Iterator[str]:
    study, first = evidence.study, next(iter(summary.arms.values()))
    effective = [first.overlap.effective_control]
    effective += [arm.overlap.effective_treated for arm in summary.arms.values()]
    sizes, events = np.bincount(study.t), np.bincount(study.t, study.y)
    for label, worth, size, yes in zip(summary.labels.arms, effective, sizes, events, strict=True):
        if worth < _FEW_ROWS:
            yield (
                f"After weighting, arm {label!r} has an effective size of only {worth:.0f}, so the "
                "intervals are rough."
            )
        elif study.binary and min(yes, size - yes) < _FEW_EVENTS:
            yield (
                f"Arm {label!r} has fewer than {_FEW_EVENTS} rows with the rarer outcome, so the "
                "intervals are rough."
            )


def _imbalance(summary: Summary) -> Iterator[str]:
    for label, arm in summary.arms.items():
        worst = max(arm.balance, key=lambda item: abs(item.after), default=None)
        # Even a trial leaves gaps of this size, and larger ones if whole clusters are assigned.
        chance = (1 / arm.overlap.effective_treated + 1 / arm.overlap.effective_control) ** 0.5
        if worst is not None and abs(worst.after) > max(_IMBALANCED, 3.5 * chance):
            yield (
                f"After weighting, arm {label!r} and the control still differ in "
                f"{worst.feature!r} by {abs(worst.after):.2f} standard deviations, so the estimate "
                "leans on the outcome model."
            )
