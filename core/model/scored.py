"""A case with its fit and its scores, for each of its outcomes."""

from collections.abc import Mapping
from typing import Any, Self

import attrs

from ite.core.checks.case import Case
from ite.core.checks.running import after_training
from ite.core.errors import IteError, gathering_warnings
from ite.core.folds import make_folds
from ite.core.inference.acting.guarding import Guard
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.readouts import Readout
from ite.core.inference.several import readout
from ite.core.learner import ArmMeans, Fit, Learner, predict
from ite.core.model.enrolling import enrol_for
from ite.core.model.further import about, same_rows
from ite.core.model.goals import study_costs
from ite.core.model.model import Model
from ite.core.nuisance.mean_outcome import MeanOutcome
from ite.core.nuisance.propensity import FOLDS
from ite.core.question.scores import Scores
from ite.core.run import Run
from ite.core.study import Study
from ite.core.tables.rows.sketch import Sketch
from ite.core.tables.studies import profiles_of


@attrs.frozen(kw_only=True, eq=False)
class Scored:
    """The `further` outcomes share the first one's folds and propensity, where they can."""

    case: Case
    learner: Learner
    fit: Fit
    scores: Scores
    further: tuple["Scored", ...] = ()

    @classmethod
    def of(cls, case: Case, source: Learner | Model, run: Run) -> Self:
        """By training a learner; or by a saved model, which trains only if it has seen the rows."""
        shared: dict[Any, Any] = {}
        first, further = cls._one(case, source, run, shared), []
        folds = first.scores.folds
        if case.further and (folds is None or len(folds) < len(case.study)):
            count = first.learner.fold_count()
            folds = make_folds(case.study, count if count > 1 else FOLDS, run.seed)
        for other in case.further:
            name, alike = other.schema.outcome, same_rows(case, other)
            other = other.with_study(attrs.evolve(other.study, folds=folds)) if alike else other
            own = source.by_outcome[name] if isinstance(source, Model) else source
            with about(name):
                further.append(cls._one(other, own, run, shared if alike else {}))
        return attrs.evolve(first, further=tuple(further))

    @classmethod
    def _one(cls, case: Case, source: Learner | Model, run: Run, shared: dict[Any, Any]) -> Self:
        study, saved = case.study, None
        if not isinstance(source, Model):
            learner = case.question.adapt(source)
        elif case.refit:
            learner, study = source.learner, _without_shares(study)
        else:
            learner, saved = source.learner, source.fitted
        fit, scores = case.question.scores(
            study, case.labels, learner, run=run, model=saved, shared=shared
        )
        after_training(case, scores)
        return cls(case=case, learner=learner, fit=fit, scores=scores)

    def model(self, name: str) -> Model:
        """With only what predicts, and what recognises the training rows."""
        case, complete = self.case, self.case.study.complete
        return Model(
            name="arm means" if isinstance(self.fit.model.learnt, ArmMeans) else name,
            learner=self.learner,
            fitted=self.fit.model,
            schema=case.schema,
            goal=Goal(),
            profiles=profiles_of(case.schema, case.table, case.study, self.scores.profiles),
            sketch=Sketch.of(complete, case.question.outcome.size(complete)),
            further=tuple(each.model(name) for each in self.further),
        )

    def priced(self, goal: Goal) -> Scores:
        """The scores, with any costs of the rows' own."""
        if goal.cost_column is None:
            return self.scores
        costs = study_costs(self.case, goal.cost_column)
        return attrs.evolve(self.scores, cost=costs[self.scores.source])

    def guards(self, goal: Goal) -> list[Guard]:
        known = {each.case.schema.outcome: each for each in (self, *self.further)}
        found = [(rail, known[rail.outcome]) for rail in goal.guardrails]
        return [Guard(rail, each.scores, each.fit.model) for rail, each in found]

    def readouts(self, seed: int) -> Mapping[str, Readout]:
        """Those of the further outcomes."""
        return {
            each.case.schema.outcome: readout(
                each.scores, each.case.labels, each.case.schema.measure, seed
            )
            for each in self.further
        }


def r_loss(model: Model, X: Any, y: Any, roles: Mapping[str, Any]) -> float:
    """Of its effects on new rows, against residuals that owe nothing to it."""
    with gathering_warnings(quiet=True):
        case = enrol_for(model, X, y, roles, checked=False)
        scores = case.question.scores(_without_shares(case.study), case.labels, MeanOutcome())[1]
    return scores.r_loss(predict(model.fitted, case.study.x[scores.source]))


def _without_shares(study: Study) -> Study:
    """Less the inputs that a saved model has for the groups that it compared within."""
    return attrs.evolve(study, x=study.x[:, : len(study.features)])


def check_goal(case: Case, goal: Goal, learner: Learner | None) -> None:
    """Raise, before any training, if the goal or the further outcomes could not be served."""
    several = (case.further or goal.guardrails) and case.study.features
    if several and learner and learner.fold_count() < 2:
        raise IteError("Several outcomes and guardrails need several folds. Use --set folds=5.")
    guarded = {rail.outcome for rail in goal.guardrails}
    for other in case.further:
        if other.schema.outcome in guarded and not same_rows(case, other):
            raise IteError(
                f"The gaps in {other.schema.outcome!r} leave other units to compare than those in "
                f"{case.schema.outcome!r}, so no policy can be judged on both. Keep the units that "
                "have both, or name it in -y without a guardrail."
            )
