"""What rows with no outcome could mean for the result."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import special

from ite.core.errors import warn
from ite.core.nuisance.propensity import CLIP, Propensity
from ite.core.question.diagnostics import Attrition, Loss
from ite.core.question.treatment import Population
from ite.core.question.words import Labels, Measure
from ite.core.report.phrases import Units, listing, share_text
from ite.core.rows import take_rows
from ite.plugins.treatments.arms.aipw import AIPW

_CHANCE = 0.01
_NOTABLE_GAP = 0.03
# Manski's bounds need the outcome's range. Percentiles stand for it, since its ends are single
# rows'.
_EXTREME = 0.01


def losses(table: AIPW, labels: Labels) -> tuple[Loss, ...]:
    if table.seen.all():
        return ()
    t = table.study.t
    counts = zip(labels.arms, np.bincount(t), np.bincount(t, ~table.seen), strict=True)
    return tuple(Loss(label, int(enrolled), int(lost)) for label, enrolled, lost in counts)


def attrition(table: AIPW, measure: Measure, population: Population) -> list[Attrition]:
    """For each treatment. The bounds give every lost row the lowest outcome, or the highest."""
    study, chances = table.study, table.reached.chances
    among = Propensity(chances / chances.sum(axis=1, keepdims=True))
    alone = take_rows(attrs.evolve(table, assigned=among, reached=among), table.seen)
    complete = alone.scores(population)
    # The very ends of an open range belong to single rows.
    low, high = np.quantile(study.y[table.seen], [_EXTREME, 1 - _EXTREME])
    ends = (
        low if measure.low is None else measure.low,
        high if measure.high is None else measure.high,
    )

    def mean(arm: int, lost: float) -> float:
        own = study.t == arm
        weight = table.sampling.weight[own] / np.maximum(
            table.assigned.chances[own, arm], CLIP / 10
        )
        return float(np.average(np.where(table.seen[own], study.y[own], lost), weights=weight))

    return [
        Attrition(
            complete_case=complete.average(arm).estimate,
            low=mean(arm, ends[0]) - mean(0, ends[1]),
            high=mean(arm, ends[1]) - mean(0, ends[0]),
        )
        for arm in range(1, study.arms)
    ]


def uneven_shares(counts: Sequence[Loss]) -> str:
    """Each arm's loss in words, if they clearly differ; else nothing."""
    enrolled, lost = np.array([(each.enrolled, each.lost) for each in counts], dtype=float).T
    rates, rate = lost / enrolled, lost.sum() / enrolled.sum()
    p = special.chdtrc(len(counts) - 1, enrolled @ (rates - rate) ** 2 / (rate * (1 - rate)))
    if p > _CHANCE or np.ptp(rates) < _NOTABLE_GAP:
        return ""
    shares = [f"{share_text(r)} in {each.arm!r}" for each, r in zip(counts, rates, strict=True)]
    return listing(shares)


def note_unequal_loss(counts: Sequence[Loss], found: Sequence[Attrition], measure: Measure) -> None:
    if not (shares := uneven_shares(counts)):
        return
    figures = []
    for each, arm in zip(counts[1:], found, strict=True):
        unit = Units.resolving(2 * arm.complete_case.se, measure)
        figures.append(
            f"For {each.arm!r}, the complete cases alone give "
            f"{unit.change(arm.complete_case.value)}{unit.suffix} "
            f"({unit.span(arm.complete_case)}), and the bounds, if the missing "
            f"outcomes were extreme, are {unit.change(arm.low)} to {unit.change(arm.high)}."
        )
    warn(
        f"Outcomes are missing unequally: {shares}. The result is for all who were "
        "enrolled, and holds only if the covariates explain who was lost. " + " ".join(figures)
    )
