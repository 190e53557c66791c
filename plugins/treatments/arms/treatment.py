"""Each arm against the control."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs
import numpy as np

from ite.core import limits
from ite.core.errors import IteError
from ite.core.learner import Fit
from ite.core.nuisance.undersmoothing import undersmoothed
from ite.core.question.diagnostics import ArmDiagnostics, Curve, Diagnostics
from ite.core.question.outcome import Outcome
from ite.core.question.scores import Scores
from ite.core.question.task import Task
from ite.core.question.treatment import Population, Treatment
from ite.core.question.words import Assumption, Labels, Premises
from ite.core.rows import take_rows
from ite.core.study import Floats, Ints, Label, Study
from ite.core.tables import roles
from ite.plugins.adjustment import methods
from ite.plugins.adjustment.predictors import predictive_columns
from ite.plugins.adjustment.within import describe
from ite.plugins.treatments.arms import attrition, diagnostics
from ite.plugins.treatments.arms.aipw import AIPW
from ite.plugins.treatments.arms.baseline import characteristics
from ite.plugins.treatments.arms.nuisances import Nuisances

if TYPE_CHECKING:
    from pandas import Series


@attrs.frozen(kw_only=True)
class Arms(Treatment):
    """Separate arms, each compared with the control."""

    def arms(self, column: "Series", control: object) -> tuple[Label, ...]:
        return roles.choose_arms(column, control)

    def read(self, column: "Series", arms: tuple[Label, ...]) -> Ints:
        return roles.positions(column, arms, "arm")

    def check_rows(self, study: Study, labels: Labels) -> None:
        require_rows(study, labels, 2)

    def compare(self, study: Study, task: Task, population: Population) -> tuple[Fit, Scores]:
        if task.model is not None:
            require_rows(study.complete, task.labels, limits.MIN_ROWS_PER_ARM)
        nuisances = Nuisances.of(task.target(study), task)
        fit = task.train(taught := nuisances.for_learner(task))
        rough = task.learner.wants_undersmoothing() and not nuisances.known
        scored = undersmoothed(fit, taught, task.run.seed) if rough else fit
        return fit, diagnosed(nuisances, scored, taught.x, task, population)

    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        if known_propensity:
            sentence = "These are true effects if treatment was assigned with the chances given."
            first = Assumption("Assignment was random,", "with the chances that were given.")
        elif not labels.features:
            sentence = "With no covariates, these are true effects only in an experiment."
            first = Assumption("Assignment was random.", "No covariate was adjusted for.")
        else:
            sentence = "This is read as an observational study."
            first = Assumption(
                "No confounder is missing.",
                f"Whatever drives both {labels.treatment} and {labels.outcome} is among the "
                "covariates. Random assignment ensures this.",
            )
        condition = "no confounder is missing" if labels.features else "assignment was random"
        if not labels.features:
            return Premises(
                sentence=sentence,
                condition=condition * (not known_propensity),
                assumptions=(first,),
                method=methods.PLAIN,
                checked="the arms and the outcome",
            )
        return Premises(
            sentence=sentence,
            condition=condition * (not known_propensity),
            assumptions=(
                first,
                Assumption("The covariates came first.", "None was changed by the treatment."),
                Assumption("Every kind of row could have had every arm."),
            ),
            method=methods.arms(known_propensity=known_propensity),
            references=(methods.ROBINS,),
        )


def require_rows(study: Study, labels: Labels, fewest: int) -> None:
    counts = np.bincount(study.t, minlength=study.arms)
    if counts.min() < fewest:
        sizes = ", ".join(f"{a}: {n}" for a, n in zip(labels.arms, counts, strict=True))
        raise IteError(
            f"Comparing arms needs at least {fewest} rows of positive weight in each, but "
            f"{labels.treatment!r} has {sizes}. Use more rows."
        )


def diagnosed(
    nuisances: Nuisances, fit: Fit, x: Floats, task: Task, population: Population
) -> Scores:
    """The AIPW scores, with their diagnostics. `x` is what the model reads."""
    labels, study, within = task.labels, nuisances.study, nuisances.within
    table = AIPW.of(nuisances, fit, x, task.outcome.margins)
    scores, on_treated = table.scores(), table.scores("treated")
    averaged = scores if population == "all" else table.scores(population)
    sample, losses = averaged.for_searching(task.run.seed), attrition.losses(table, labels)
    assert sample.thin is not None and averaged.thin is not None
    searched, measure = table.like(sample), task.outcome.measure(labels)
    lost = attrition.attrition(table, measure, population) if losses else []
    if losses:
        attrition.note_unequal_loss(losses, lost, measure)
    # Among clusters, levels differ between the arms by more than rows alone would.
    groupings = [name for name in study.levels if name in within.codes or study.cluster is None]
    baseline = characteristics(table, averaged.thin.riesz, sample.x, labels.features)
    # Nothing confounds a propensity that was given.
    rivals = labels.features * (not nuisances.known)
    blocks, by_contrast = [*within.codes.values()], []
    curves, own = _of_outcome(table, task.outcome, labels)
    for arm in range(1, study.arms):
        riesz = sample.thin.riesz[:, arm - 1]
        hidden = diagnostics.hidden_confounding(table, averaged, arm, population, rivals, blocks)
        found = attrs.evolve(
            own[arm - 1],
            unadjusted=table.observed_mean(arm) - table.observed_mean(0),
            att=on_treated.average(arm).estimate,
            overlap=diagnostics.overlap(table, arm),
            balance=diagnostics.balance(searched, riesz, arm, labels.features, groupings),
            sensitivity=hidden[0],
            confounders=hidden[1],
            baseline=baseline[arm - 1],
            attrition=lost[arm - 1] if lost else None,
        )
        by_contrast.append(found)
    return attrs.evolve(
        scores,
        averaged=None if population == "all" else averaged,
        by_contrast=tuple(by_contrast),
        predictive=predictive_columns(searched.study.complete, labels.features),
        profiles=within.profiles,
        diagnostics=Diagnostics(
            control_mean=table.observed_mean(0),
            share_clipped=float(table.clipped.any(axis=1).mean()),
            share_slim=float(table.slim.any(axis=1).mean()),
            losses=losses,
            curves=curves,
            notes=tuple(_notes(nuisances, table)),
        ),
    )


def _of_outcome(
    table: AIPW, outcome: Outcome, labels: Labels
) -> tuple[tuple[Curve, ...], tuple[ArmDiagnostics, ...]]:
    if type(outcome).diagnose is Outcome.diagnose:
        return (), (ArmDiagnostics(),) * (table.study.arms - 1)
    table = table if table.seen.all() else take_rows(table, table.seen)
    own = np.arange(len(table)), table.study.t
    assigned = table.assigned.chances[own]
    # Rows that were seen stand for those like them that were lost.
    weight = table.sampling.weight * assigned / table.reached.chances[own]
    sampling = attrs.evolve(table.sampling, weight=weight)
    return outcome.diagnose(table.study.complete, 1 / assigned, sampling, labels)


def _notes(nuisances: Nuisances, table: AIPW) -> Iterator[str]:
    within = nuisances.within
    yield from within.notes("Arms")
    if (alone := np.count_nonzero(~table.compared.all(axis=1))) > 0:
        yield (
            f"{alone:,} rows are in groups that lack an arm. Their effect is taken to be like that "
            "of similar rows in the other groups."
        )
    for name in nuisances.study.levels:
        if not (nuisances.known or name in within.codes or name in within.whole):
            yield f"No confounding by the {describe(name)} is seen, so rare ones may be pooled."
