"""Units that adopt a treatment, compared with those that have not yet."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.learner import Fit
from ite.core.nuisance.groups import Groups
from ite.core.nuisance.propensity import CLIP
from ite.core.nuisance.screening import Spread
from ite.core.question.diagnostics import ArmDiagnostics, Diagnostics, Related
from ite.core.question.identification import Identification
from ite.core.question.outcome import Outcome
from ite.core.question.question import Question
from ite.core.question.scores import Scores
from ite.core.question.task import Task
from ite.core.question.treatment import Treatment
from ite.core.question.words import Assumption, Labels, Premises
from ite.core.sampling import Estimate, Sampling
from ite.core.study import Floats, Ints, Study
from ite.core.tables.identifiers import constant_within
from ite.core.tables.reshape import Reshape
from ite.core.tables.table import Table
from ite.plugins.identifications.parallel_trends.cells import Cells
from ite.plugins.identifications.parallel_trends.event_study import as_curve, by_cohort, event_study
from ite.plugins.identifications.parallel_trends.nuisances import class_chances, detrended
from ite.plugins.identifications.parallel_trends.units import FEWEST_CONTROLS, FEWEST_TREATED, units

# In standard errors: the evidence that the levels of a column have trends of their own.
_CLEAR = 2.3
_REFERENCES = (
    "Sant'Anna PHC, Zhao J (2020). Doubly robust difference-in-differences estimators. Journal of "
    "Econometrics 219, 101-122.",
    "Callaway B, Sant'Anna PHC (2021). Difference-in-differences with multiple time periods. "
    "Journal of Econometrics 225, 200-230.",
)


@attrs.frozen(kw_only=True)
class ParallelTrends(Identification, Reshape):
    """A panel, in which units adopt the treatment and would otherwise have moved alike, given x.

    The effect is the ATT, averaged over treated periods. A unit's covariates are its first
    period's. Where people are sampled afresh, `independent` says that a group has no swings of its
    own, so that as few as two groups can be compared.
    """

    roles: ClassVar[tuple[str, ...]] = ("unit", "time")

    population: Literal["treated"] = "treated"
    independent: bool = False

    def check(self, outcome: Outcome, treatment: Treatment) -> None:
        if treatment.continuous or outcome.roles:
            what = "a dose" if treatment.continuous else f"the role {outcome.roles[0]!r}"
            raise IteError(
                "A panel compares outcomes before and after a yes/no treatment, so it cannot take "
                f"{what}."
            )

    def reshape(self, table: Table, question: Question, covariates: Sequence[str]) -> Table:
        return units(table, question, covariates, independent=self.independent)

    def check_rows(self, study: Study, labels: Labels) -> None:
        untreated, treated = np.bincount(study.t, minlength=2)
        if treated < FEWEST_TREATED or untreated < FEWEST_CONTROLS:
            raise IteError(
                f"Only {treated} units can be compared after adopting, with {untreated} that adopt "
                f"last or never. To tell the effect from chance takes {FEWEST_TREATED} and "
                f"{FEWEST_CONTROLS}. Name finer units with --unit, if they adopted separately."
            )
        for name, codes in study.levels.items():
            indicators = sum(feature.column == name for feature in labels.features)
            if indicators >= len(np.unique(codes)) - 1 or constant_within(codes, study.t):
                continue
            if _has_trends(study, codes):
                raise IteError(
                    f"The levels of {name!r} have trends of their own, and are too small to "
                    "compare units within each. Group them. Or, if they have no bearing on who "
                    "adopts, leave the column out."
                )

    def scores(self, study: Study, treatment: Treatment, task: Task) -> tuple[Fit, Scores]:
        task.require_folds("A panel")
        study = attrs.evolve(study, weight=study.row_weights * study.extra["size"], binary=False)
        folds, run = make_folds(study, task.folds, task.run.seed), task.run
        classes, chances = class_chances(study, folds, run.seed)
        cells = Cells.of(study, detrended(study, run), classes, chances)
        share = np.clip(1 - chances[:, 0], CLIP, 1 - CLIP)
        fit = task.train(_changes(study, cells, share), folds)
        return fit, _scores(study, cells, fit, share)

    def premises(self, treatment: Treatment, labels: Labels, *, known_propensity: bool) -> Premises:
        return Premises(
            sentence="The average is over the periods in which units had the treatment. A unit's "
            "effect is that of treated units like it; to treat others assumes that they respond "
            "alike.",
            assumptions=(
                Assumption(
                    "Trends are parallel.",
                    f"Without the treatment, {labels.outcome} would have changed in the treated as "
                    "it did in untreated units with the same covariates.",
                ),
                Assumption("Nobody reacts early,", "before the period in which treatment begins."),
                Assumption("The covariates came first.", "They are each unit's first period's."),
            ),
            method="Each cohort's change since its last untreated period was compared with that of "
            "units not yet treated, by doubly robust difference in differences (Sant'Anna and Zhao "
            "2020) with cross-fitted trends and propensities. Effects were averaged over treated "
            "unit-periods, with errors summed within units (Callaway and Sant'Anna 2021).",
            references=_REFERENCES,
            population="among units that adopted it",
            valued_on="units like those that adopted it",
            condition="trends would have been parallel",
            checked="the earlier periods and overlap",
            rows="units",
        )


def _has_trends(study: Study, codes: Ints) -> bool:
    """Whether untreated units of one level change alike. `codes` is (n,)."""
    y = study.extra["outcomes"]
    y = pd.DataFrame(np.where(np.arange(y.shape[1]) < study.extra["adopted"][:, None], y, np.nan))
    changes = y.ffill(axis=1, limit_area="inside").diff(axis=1)
    slopes = (changes - changes.mean()).sum(axis=1) / np.sqrt(changes.count(axis=1).clip(1))
    return Spread.of(slopes.to_numpy(), Groups(codes, np.ones(len(codes)))).z > _CLEAR


def _changes(study: Study, cells: Cells, share: Floats) -> Study:
    """Two arms of units whose outcomes differ by the effect, for any learner."""
    treated = study.t > 0
    periods = np.where(treated, cells.weight, cells.weight[treated].mean() * (cells.weight > 0))
    return Study(
        x=study.x,
        t=study.t,
        y=cells.change,
        weight=study.row_weights * np.maximum(periods, 1e-3),
        cluster=study.cluster,
        propensity=np.column_stack([1 - share, share]),
        features=study.features,
    )


def _scores(study: Study, cells: Cells, fit: Fit, share: Floats) -> Scores:
    """Averages are ratios over the treated periods. For rankings and policies, every unit has a
    doubly robust score, and weighs as much as units like it were treated.
    """
    assert fit.held_out is not None
    top, bottom, effects = (
        cells.top.sum(axis=1),
        cells.bottom.sum(axis=1),
        np.diff(fit.held_out)[:, 0],
    )
    plain, untreated = Sampling.of(study), cells.level - top
    size, mass = plain.average(bottom), plain.weight * bottom / (plain.weight @ bottom)
    expected, level = share * size / plain.average(share), plain.average(untreated) / size
    # `Sampling` itself allows for the treated clusters' leverage, where it sees their periods.
    sampling = _corrected(plain, cells.leverage + mass * (study.cluster is None))
    apart = attrs.evolve(plain, cluster=np.arange(len(study))) if study.cluster is None else plain
    averaged = Scores(
        numerator=top[:, None] / size,
        denominator=bottom[:, None] / size,
        baseline=untreated / size,
        untreated=untreated[:, None] / size,
        predicted=fit.held_out,
        ranking=fit.ranking,
        residual=(cells.change - fit.held_out[:, 0] - share * effects)[:, None],
        treatment_residual=((study.t - share) * (cells.weight > 0))[:, None],
        arm=study.t,
        x=study.x,
        source=np.arange(len(study)),
        sampling=sampling,
        folds=fit.folds,
        propensity=np.column_stack([1 - share, share]),
    )
    return attrs.evolve(
        averaged,
        numerator=(effects + (top - effects * bottom) / expected)[:, None],
        denominator=np.ones((len(study), 1)),
        baseline=level + (untreated - level * bottom) / expected,
        untreated=None,
        sampling=attrs.evolve(
            _corrected(plain, cells.leverage + mass), weight=plain.weight * expected / size
        ),
        averaged=averaged,
        **_diagnostics(study, cells, averaged, _corrected(apart, cells.leverage)),
    )


def _corrected(sampling: Sampling, leverage: Floats) -> Sampling:
    """With the HC2 correction for each unit's leverage, or its cluster's; at most twofold."""
    if sampling.cluster is not None:
        leverage = sampling.totals(leverage)[sampling.cluster]
    return attrs.evolve(sampling, leverage_correction=np.maximum(1 - leverage, 0.25) ** -0.5)


def _diagnostics(
    study: Study, cells: Cells, averaged: Scores, sampling: Sampling
) -> dict[str, Any]:
    outcomes, (points, pretrend_p) = study.extra["outcomes"], event_study(cells, sampling)
    elapsed = sampling.ratio(cells.elapsed, cells.bottom.sum(axis=1)).value
    gap = Estimate(*(each / elapsed for each in attrs.astuple(averaged.average(1).estimate)))
    parting = Related(name="a gap in trends, each period, that would erase it", estimate=gap)
    found = ArmDiagnostics(
        related=(*by_cohort(cells, study, sampling), parting),
        event_study=points,
        pretrend_p=pretrend_p,
    )
    note = (
        f"{np.count_nonzero(study.t):,} of {len(study):,} units adopted, and are compared in "
        f"{cells.bottom.sum():,.0f} treated unit-periods, out of {outcomes.shape[1]} periods."
    )
    untreated = np.arange(outcomes.shape[1]) < study.extra["adopted"][:, None]
    curves = (as_curve(points, pretrend_p),) if points else ()
    told = Diagnostics(
        notes=(note,), curves=curves, control_mean=float(np.nanmean(outcomes[untreated]))
    )
    return {"diagnostics": told, "by_contrast": (found,)}
