"""Separate arms, assigned at random or with no confounder missing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import attrs
import numpy as np

from ite.core.errors import IteError, unknown
from ite.core.learner import Fit, Learner, train
from ite.core.limits import MIN_ROWS_PER_ARM
from ite.core.nuisance.propensity import FOLDS
from ite.core.question.design import Design
from ite.core.question.evidence import Checks, Evidence
from ite.core.question.exhibits import Curve
from ite.core.question.outcome import Outcome
from ite.core.question.sampling import Estimate
from ite.core.question.scores import Scores
from ite.core.question.words import Assumption, Labels, Premises
from ite.core.rows import take_rows
from ite.core.run import Run
from ite.core.study import Floats, Ints, Label, Study
from ite.core.tables import roles
from ite.plugins.designs import attrition, cautions, checks
from ite.plugins.designs.cohort import Cohort
from ite.plugins.designs.paper import methods
from ite.plugins.designs.paper.baseline import characteristics
from ite.plugins.designs.predictors import predictive_columns
from ite.plugins.designs.weighted import Population, Weighted
from ite.plugins.designs.within import describe

if TYPE_CHECKING:
    from pandas import Series


_POPULATIONS = {
    "all": "",
    "treated": "among those who had it",
    "overlap": "among rows that could have had either",
}


@attrs.frozen(kw_only=True)
class Arms(Design):
    """Each arm against the control, where no confounder is missing. Scores are doubly robust.

    `population` is whom averages are for: all rows, those who had each treatment, or rows in
    proportion to how easily they could have had either arm.
    """

    reads_strata: ClassVar[bool] = True

    population: Population = attrs.field(default="all")

    @population.validator
    def _is_known(self, _: object, value: str) -> None:
        if value not in _POPULATIONS:
            raise unknown("population", value, _POPULATIONS)

    def arms(self, column: "Series", control: object) -> tuple[Label, ...]:
        return roles.choose_arms(column, control)

    def read(self, column: "Series", arms: tuple[Label, ...]) -> Ints:
        return roles.positions(column, arms, "arm")

    def fit(
        self, study: Study, learner: Learner, outcome: Outcome, labels: Labels, run: Run
    ) -> tuple[Fit, Evidence]:
        count = learner.fold_count()
        cohort = self.cohort(study, outcome, labels, count if count > 1 else FOLDS, run.seed)
        taught, x = cohort.for_learner()
        fit = train(learner, taught, run)
        evidence = self.weigh(cohort, fit, x, outcome, labels, run.seed)
        return fit, attrs.evolve(evidence, profiles=cohort.within.profiles(cohort.study))

    def judge(
        self, study: Study, fit: Fit, outcome: Outcome, labels: Labels, seed: int
    ) -> Evidence:
        require_every_arm(study, labels)
        cohort = self.cohort(study, outcome, labels, FOLDS, seed)
        return self.weigh(cohort, fit, cohort.study.x, outcome, labels, seed)

    def cohort(
        self, study: Study, outcome: Outcome, labels: Labels, folds: int, seed: int
    ) -> Cohort:
        cohort = Cohort.of(outcome.target(study, seed), labels.features, folds, seed)
        _require_comparison(cohort, labels)
        return cohort

    def weigh(
        self,
        cohort: Cohort,
        fit: Fit,
        x: Floats,
        outcome: Outcome,
        labels: Labels,
        seed: int,
    ) -> Evidence:
        """Scores and checks."""
        table, measure = Weighted.of(cohort, fit, x, outcome.margins), outcome.measure(labels)
        everyone, arms = self.population == "all", range(1, cohort.study.arms)
        on_treated = _averages(table.scores("treated"))
        scores = table.scores()
        averaged = scores if everyone else table.scores(self.population)
        sample = averaged.for_searching(seed)
        assert sample.support is not None
        searched, pull = table.like(sample), sample.support.pull
        complete = searched if searched.seen.all() else take_rows(searched, searched.seen)
        overlaps = [checks.overlap(table, arm) for arm in arms]
        losses = attrition.losses(table, labels)
        lost = attrition.attrition(table, measure, self.population) if losses else []
        # Among clusters, levels differ between the arms by more than rows alone would.
        groupings = [
            name
            for name in cohort.study.levels
            if name in cohort.within.codes or cohort.study.cluster is None
        ]
        assert averaged.support is not None
        baseline = characteristics(table, averaged.support.pull, sample.x, labels.features)
        # Nothing confounds chances that were given.
        rivals, blocks = labels.features * (not cohort.known), [*cohort.within.codes.values()]
        hidden = [
            checks.hidden_confounding(table, averaged, arm, self.population, rivals, blocks)
            for arm in arms
        ]
        found = [
            Checks(
                unadjusted=table.observed_mean(arm) - table.observed_mean(0),
                on_treated=on_treated[arm - 1],
                overlap=overlaps[arm - 1],
                balance=checks.balance(searched, pull[:, arm - 1], arm, labels.features, groupings),
                sensitivity=hidden[arm - 1][0],
                confounders=hidden[arm - 1][1],
                baseline=baseline[arm - 1],
                attrition=lost[arm - 1] if lost else None,
            )
            for arm in arms
        ]
        doubts = [
            *(attrition.unequal_loss(losses, lost, measure) if losses else ()),
            *(cautions.thin_arms(labels, overlaps) if everyone else ()),
        ]
        for label, each, overlap in zip(labels.arms[1:], found, overlaps, strict=True):
            doubts += cautions.imbalance(label, each.balance, overlap)
        return Evidence(
            scores=scores,
            averaged=None if everyone else averaged,
            checks=tuple(found),
            cautions=tuple(doubts),
            predictive=predictive_columns(complete.study, labels.features),
            control_mean=table.observed_mean(0),
            share_clipped=float(table.clipped.any(axis=1).mean()),
            share_slim=float(table.slim.any(axis=1).mean()),
            thin=cautions.thin_shares(table, self.population),
            losses=losses,
            unseen=self.unseen * outcome.unseen,
            curves=_curves(table, outcome, labels),
            notes=tuple(_notes(cohort, table)),
            propensity=table.assigned.chances,
        )

    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        if known_propensity:
            sentence = "These are true effects if treatment was assigned with the chances given."
            first = Assumption("Assignment was random,", "with the chances that were given.")
        else:
            sentence = "This is read as an observational study."
            first = Assumption(
                "No confounder is missing.",
                f"Whatever drives both {labels.treatment} and {labels.outcome} is among the "
                "covariates. Random assignment ensures this.",
            )
        return Premises(
            sentence=sentence,
            condition="" if known_propensity else "no confounder is missing",
            assumptions=(
                first,
                Assumption("The covariates came first.", "None was changed by the treatment."),
                Assumption("Every kind of row could have had every arm."),
            ),
            method=methods.arms(known_propensity=known_propensity),
            references=(methods.ROBINS,),
            population=_POPULATIONS[self.population],
        )


def _averages(scores: Scores) -> list[Estimate]:
    return [scores.average(arm).estimate for arm in range(1, scores.arms)]


def _curves(table: Weighted, outcome: Outcome, labels: Labels) -> tuple[Curve, ...]:
    if type(outcome).curves is Outcome.curves:
        return ()
    table = table if table.seen.all() else take_rows(table, table.seen)
    own = np.arange(len(table)), table.study.t
    assigned = table.assigned.chances[own]
    # Rows that were seen stand for those like them that were lost.
    weight = table.sampling.weight * assigned / table.reached.chances[own]
    return outcome.curves(
        table.study, 1 / assigned, attrs.evolve(table.sampling, weight=weight), labels
    )


def _notes(cohort: Cohort, table: Weighted) -> Iterator[str]:
    for name, codes in cohort.within.codes.items():
        count = np.count_nonzero(np.bincount(codes))
        yield f"Arms are compared within the {count:,} {describe(name)}."
    if (alone := np.count_nonzero(~table.compared.all(axis=1))) > 0:
        yield (
            f"{alone:,} rows are in groups that lack an arm. Their effect is taken to be like that "
            "of similar rows in the other groups."
        )
    for name in cohort.study.levels:
        if not (cohort.known or name in cohort.within.codes or name in cohort.within.whole):
            yield f"No confounding by the {describe(name)} is seen, so rare ones may be pooled."


def _require_comparison(cohort: Cohort, labels: Labels) -> None:
    t, groupings = cohort.study.t, cohort.within.groups(cohort.seen * 1.0)
    for arm, label in enumerate(labels.arms[1:], start=1):
        both = np.all([g.has(t == arm) & g.has(t == 0) for g in groupings], axis=0) & cohort.seen
        if groupings and min(np.count_nonzero(both & (t == side)) for side in (0, arm)) < 2:
            raise IteError(
                f"Hardly any of the {' and '.join(map(describe, cohort.within.codes))} hold both "
                f"{label!r} and the control, so the two cannot be compared within them. If whole "
                "groups were assigned, name them with --cluster and not with --strata."
            )


def require_every_arm(study: Study, labels: Labels) -> None:
    counts = np.bincount(study.t, minlength=study.arms)
    if counts.min() < MIN_ROWS_PER_ARM:
        sizes = ", ".join(f"{a}: {n}" for a, n in zip(labels.arms, counts, strict=True))
        raise IteError(
            f"Comparing arms needs at least {MIN_ROWS_PER_ARM} rows of positive weight in each, "
            f"but {labels.treatment!r} has {sizes}. Use more rows."
        )
