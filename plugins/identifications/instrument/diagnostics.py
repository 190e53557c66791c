"""What is shown beside the effect on compliers."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.errors import Notice, warn
from ite.core.learner import Fit
from ite.core.question.diagnostics import ArmDiagnostics, Loss, Related, Trait
from ite.core.question.scores import Scores
from ite.core.question.task import Task
from ite.core.question.words import Labels
from ite.core.report.phrases import share_text
from ite.core.sampling import MIN_CELL
from ite.plugins.identifications.instrument.first_stage import FirstStage
from ite.plugins.identifications.instrument.late import LATE, SELDOM
from ite.plugins.treatments.arms.attrition import uneven_shares

_WEAK = 10  # Staiger and Stock (1997)
_TRAITS = 12


def with_diagnostics(late: LATE, fit: Fit, first: FirstStage, named: Labels, task: Task) -> Scores:
    """The scores for a `fit` of the effect. `named` are the labels of the offer's study."""
    own, study, taken, seen = late.offer, late.study, late.taken, late.study.observed
    assert fit.held_out is not None
    scores = late.scores(own, fit.held_out, fit.ranking)
    averaged = own.averaged and late.scores(own.averaged, fit.held_out, fit.ranking)
    sampling, centred = (
        scores.sampling.take(seen),
        taken[seen] - scores.sampling.take(seen).average(taken[seen]),
    )
    arms = () if late.continuous or seen.all() else enumerate(task.labels.arms)
    losses = tuple(
        Loss(k, int(np.sum(taken == a)), int(np.sum(~seen[taken == a]))) for a, k in arms
    )
    if losses and (shares := uneven_shares(losses)):
        warn(
            f"Outcomes are missing unequally by the treatment taken: {shares}. The result assumes "
            "that the offer and the covariates explain who was lost."
        )
    for doubt in _doubts(late):
        warn(doubt)
    (offer,), unoffered = own.by_contrast, (scores.arm == 0) & seen
    found = ArmDiagnostics(
        rows=int(np.count_nonzero(seen if late.continuous else seen & (taken > 0))),
        unadjusted=sampling.ratio(centred * study.y[seen], centred**2).value,
        overlap=offer.overlap if late.sign > 0 else None,
        balance=offer.balance,
        baseline=tuple(each.swapped() if late.sign < 0 else each for each in offer.baseline),
        related=_related(late),
    )
    told = attrs.evolve(
        own.diagnostics,
        control_mean=scores.sampling.take(unoffered).average(study.y[unoffered]),
        losses=losses,
        curves=(),
        notes=(*own.diagnostics.notes, *_notes(late, first, named)),
        traits=_traits((averaged or scores).for_searching(task.run.seed), task.labels),
    )
    return attrs.evolve(scores, averaged=averaged, by_contrast=(found,), diagnostics=told)


def _related(late: LATE) -> tuple[Related, ...]:
    asked = late.offer.averaged or late.offer
    effect, share, amounts = asked.average(1).estimate, late.share(asked).estimate, late.continuous
    if late.sign < 0:
        effect = attrs.evolve(effect, value=-effect.value, low=-effect.high, high=-effect.low)
    name = "its change in the dose" if amounts else "share who comply"
    first = Related(name=name, estimate=share, share=not amounts, plain=amounts)
    return Related(name="the offer itself", estimate=effect), first


def _notes(late: LATE, first: FirstStage, named: Labels) -> Iterator[str]:
    offer = f"{named.treatment} = {named.arms[late.sign > 0]}"
    yield f"The offer is {offer}. Overlap and balance are judged between its two sides."
    without, offered = first.fixed[:: late.sign]
    if without == 0:
        yield "Nobody was treated without the offer, so the treated are all compliers."
    if offered == 1:
        yield "All who had the offer took the treatment."


def _doubts(found: LATE) -> Iterator[str]:
    share = found.share(found.offer)
    if share.value**2 < _WEAK * share.se**2:
        strength = (share.value / share.se) ** 2
        yield (
            f"The instrument is weak: its squared t-statistic is {strength:.1f}, "
            f"and under {_WEAK} the estimate leans towards the confounded one. Quote the interval, "
            "which allows for that."
        )
    own = found.sign * np.diff(found.chances)[:, 0]
    if (seldom := float(np.mean(own < SELDOM * share.value))) > 0.1 and share.value > 6 * share.se:
        yield Notice(
            f"The offer hardly moves {share_text(seldom)} of rows, so they count for little, and "
            "their own effects are borrowed from other rows.",
            "The column `compliance` of `ite predict` shows which.",
        )


def _traits(scores: Scores, labels: Labels) -> tuple[Trait, ...]:
    """The features in which compliers differ most from all rows."""
    found, sampling, size = [], scores.sampling, scores.denominator[:, 0]
    for index, feature in enumerate(labels.features):
        values = scores.x[:, index].astype(np.float64)
        if (
            feature.kind in ("date", "encoded")
            or min((values > values.min()).sum(), (values < values.max()).sum()) < MIN_CELL
        ):
            continue
        among, overall = sampling.anderson_rubin(values * size, size), sampling.average(values)
        if np.isfinite(among.se):
            share = bool(np.isin(values, (0, 1)).all())
            trait = Trait(feature=feature.name, overall=overall, among=among.estimate, share=share)
            found.append((-abs(among.value - overall) / values.std(), index, trait))
    return tuple(trait for _, _, trait in sorted(found)[:_TRAITS])
