"""Notes on arms that few rows speak for."""

from collections.abc import Iterator, Sequence

from ite.core.question.evidence import Balance, Overlap
from ite.core.question.words import Labels
from ite.plugins.designs.weighted import Population, Weighted

_IMBALANCED = 0.1
_FEW_ROWS = 30


def thin_shares(table: Weighted, population: Population) -> tuple[float, float]:
    """The shares whose chance was clipped, and was slim.

    The treated need only that of the control.
    """
    rows, arms = (table.study.t > 0, [0]) if population == "treated" else (slice(None), slice(None))
    clipped, slim = (flags[rows][:, arms].any(axis=1) for flags in (table.clipped, table.slim))
    return float(clipped.mean()), float(slim.mean())


def thin_arms(labels: Labels, overlaps: Sequence[Overlap]) -> Iterator[str]:
    effective = [overlaps[0].effective_control, *(each.effective_treated for each in overlaps)]
    for label, worth in zip(labels.arms, effective, strict=True):
        if worth < _FEW_ROWS:
            yield (
                f"After weighting, arm {label!r} has an effective size of only {worth:.0f}, so the "
                "intervals are rough."
            )


def imbalance(label: str, gaps: Sequence[Balance], overlap: Overlap) -> Iterator[str]:
    worst = max(gaps, key=lambda item: abs(item.after), default=None)
    if worst is not None and abs(worst.after) > max(_IMBALANCED, overlap.tolerated_gap):
        yield (
            f"After weighting, arm {label!r} and the control still differ in "
            f"{worst.feature!r} by {abs(worst.after):.2f} standard deviations, so the estimate "
            "leans on the outcome model."
        )
