"""Separate arms, assigned at random or with no confounder missing."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.learner import Fit, Learner, predict, train
from ite.core.limits import MIN_ROWS_PER_ARM
from ite.core.nuisance.propensity import FOLDS, Propensity, with_propensity
from ite.core.question.design import Design
from ite.core.question.evidence import Checks, Evidence
from ite.core.question.outcome import Outcome
from ite.core.question.sampling import Sampling
from ite.core.question.words import Assumption, Labels, Premises
from ite.core.run import Run
from ite.core.study import Ints, Label, Study
from ite.core.tables import roles
from ite.plugins.designs import cautions, checks
from ite.plugins.designs.leaks import associations
from ite.plugins.designs.weighted import Weighted

if TYPE_CHECKING:
    from pandas import Series


@attrs.frozen(kw_only=True)
class Arms(Design):
    """Each arm against the control, where no confounder is missing. Scores are doubly robust."""

    def arms(self, column: "Series", control: object) -> tuple[Label, ...]:
        return roles.choose_arms(column, control)

    def read(self, column: "Series", arms: tuple[Label, ...]) -> Ints:
        return roles.positions(column, arms, "arm")

    def fit(
        self, study: Study, learner: Learner, outcome: Outcome, labels: Labels, run: Run
    ) -> tuple[Fit, Evidence]:
        known, count = study.propensity is not None, learner.fold_count()
        study = outcome.target(study, run.seed)
        study = with_propensity(study, run.seed, count if count > 1 else FOLDS)
        fit = train(learner, study, run)
        held_out = fit.held_out is not None
        return fit, weigh(study, fit, labels, run.seed, known=known, held_out=held_out)

    def judge(
        self, study: Study, fit: Fit, outcome: Outcome, labels: Labels, seed: int
    ) -> Evidence:
        _require_every_arm(study, labels)
        known = study.propensity is not None
        study = with_propensity(outcome.target(study, seed), seed)
        return weigh(study, fit, labels, seed, known=known, held_out=True)

    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        if known_propensity:
            condition = "treatment was assigned at random, with the chances given"
            first = Assumption("Assignment was random,", "with the chances that were given.")
        else:
            condition = "treatment was randomised, or no confounder is missing"
            first = Assumption(
                "No confounder is missing.",
                f"Whatever drives both {labels.treatment} and {labels.outcome} is among the "
                "covariates. Random assignment ensures this.",
            )
        return Premises(
            sentence=f"These are true effects if {condition}.",
            assumptions=(
                first,
                Assumption("The covariates came first.", "None was changed by the treatment."),
                Assumption("Every kind of row could have had every arm."),
            ),
            method="Averages are doubly robust (AIPW).",
        )


def weigh(
    study: Study, fit: Fit, labels: Labels, seed: int, *, known: bool, held_out: bool
) -> Evidence:
    """Scores and checks for a study that has its propensity, `known` or fitted."""
    if (fit.held_out is None) != (fit.folds is None):
        raise IteError(
            "The model returned held-out predictions without their folds, or the reverse. Its "
            "`cross_fit` must set both `held_out` and `folds`."
        )
    outcomes = predict(fit.model, study.x) if fit.held_out is None else fit.held_out
    if outcomes.shape != (len(study), study.arms) or not np.isfinite(outcomes).all():
        raise IteError(
            "The model did not predict a finite outcome for every row and arm, so nothing can be "
            "concluded from it. Try a lower learning rate, or another model."
        )
    propensity, clipped = Propensity.of(study).clipped(study.t, known=known)
    table = Weighted(
        study=study,
        outcomes=outcomes,
        propensity=propensity,
        sampling=Sampling.of(study),
        ranking=fit.ranking,
        folds=fit.folds,
    )
    scores, arms = table.scores(), range(1, study.arms)
    sample = table.like(scores.for_searching(seed))
    links = associations(sample, labels.features)
    overlaps = [checks.overlap(table, arm) for arm in arms]
    found = [
        Checks(
            unadjusted=table.observed_mean(arm) - table.observed_mean(0),
            on_treated=table.on_treated(arm).estimate,
            overlap=overlaps[arm - 1],
            balance=checks.balance(sample, arm, labels.features),
            sensitivity=checks.sensitivity(table, arm, scores.average(arm).estimate),
        )
        for arm in arms
    ]
    doubts = [
        *cautions.leaks(table, labels, links, held_out=held_out),
        *cautions.poor_overlap(float(clipped.mean())),
        *cautions.few_clusters(table),
        *cautions.thin_arms(labels, overlaps),
    ]
    for label, each, overlap in zip(labels.arms[1:], found, overlaps, strict=True):
        doubts += cautions.imbalance(label, each.balance, overlap)
    return Evidence(
        scores=scores,
        checks=tuple(found),
        cautions=tuple(doubts),
        predictive=tuple(link.column for link in sorted(links, key=lambda link: -link.outcome)),
        control_mean=table.observed_mean(0),
        share_clipped=float(clipped.mean()),
    )


def _require_every_arm(study: Study, labels: Labels) -> None:
    counts = np.bincount(study.t, minlength=study.arms)
    if counts.min() < MIN_ROWS_PER_ARM:
        sizes = ", ".join(f"{a}: {n}" for a, n in zip(labels.arms, counts, strict=True))
        raise IteError(
            f"Comparing arms needs at least {MIN_ROWS_PER_ARM} rows of positive weight in each, "
            f"but {labels.treatment!r} has {sizes}. Use more rows."
        )
