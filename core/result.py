"""A model with its summary: what Python and the command line both fit, aim, judge and save."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import attrs

from ite.core.checks.case import Case
from ite.core.checks.running import after_training
from ite.core.errors import IteError, Notice, gathering_warnings
from ite.core.files import PathLike
from ite.core.inference import analysis
from ite.core.inference.findings.consistency import problems
from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.goal import Goal
from ite.core.learner import ArmMeans, Fit
from ite.core.model.audit import Audit
from ite.core.model.background import background_of
from ite.core.model.enrolling import facts_of
from ite.core.model.file import load_model, save_model
from ite.core.model.labelling import described
from ite.core.model.model import Model
from ite.core.model.resolve import Named
from ite.core.model.uses import rivals
from ite.core.report.summary import Summary
from ite.core.run import Run
from ite.core.study import Floats
from ite.core.tables.rows.sketch import Sketch
from ite.core.tables.studies import profiles_of


@attrs.frozen(kw_only=True, eq=False)
class _Rows:
    """What a summary was made from. Neither a model file nor a pickle has it."""

    audit: Audit
    fit: Fit
    analyse: Callable[[Goal], Findings]
    seed: int

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


@attrs.frozen(kw_only=True, eq=False)
class Result:
    model: Model
    summary: Summary
    rows: _Rows | None = None

    @classmethod
    def fit(
        cls,
        case: Case,
        named: Named,
        run: Run,
        goal: Goal,
        subgroups: Sequence[str] = (),
        heard: Iterable[Notice] = (),
        command: str = "",
    ) -> Self:
        """`heard` has the mends and warnings so far."""
        study, schema, question = case.study, case.schema, case.question
        analysis.check_request(case.labels, goal, subgroups)
        learner = question.adapt(named.learner)
        with gathering_warnings() as more:
            fit, scores = question.scores(study, case.labels, learner, run=run)
            after_training(case, scores)
        name = "arm means" if isinstance(fit.model.learnt, ArmMeans) else named.name
        facts = facts_of(case, name, goal, (*heard, *more), command)

        def analyse(goal: Goal) -> Findings:
            how: dict[str, Any] = {
                "subgroups": subgroups,
                "seed": run.seed,
                "unseen": question.unseen,
            }
            return analysis.analyse(scores, fit, attrs.evolve(facts, goal=goal), **how)

        found, complete = analyse(goal), study.complete
        arms, profiles = (
            found.arms.values(),
            profiles_of(schema, case.table, study, scores.profiles),
        )
        model = Model(
            name=name,
            learner=learner,
            fitted=fit.model,
            schema=schema,
            goal=goal,
            errors=tuple(arm.row_error for arm in arms if arm.row_error),
            flat=all(arm.heterogeneity_p is not None and not arm.varies for arm in arms),
            advice={goal.way: found.advice} if found.advice else {},
            profiles=profiles,
            sketch=Sketch.of(complete, question.outcome.size(complete)),
            background=background_of(schema, profiles, complete.x, complete.row_weights),
        )
        rows = _Rows(audit=Audit.of(case, scores), fit=fit, analyse=analyse, seed=run.seed)
        return cls(model=model, summary=Summary.of(found), rows=rows).described()

    def evaluate(
        self,
        case: Case,
        goal: Goal,
        seed: int,
        subgroups: Sequence[str] = (),
        heard: Iterable[Notice] = (),
        command: str = "",
        orders: Mapping[str, Floats] | None = None,
    ) -> tuple[Summary, Audit]:
        """Judge the model on other rows, beside any other `orders` of the table's rows."""
        model, question, study = self.model, case.question, case.study
        analysis.check_request(case.labels, goal, subgroups)
        if case.refit:
            study = attrs.evolve(study, x=study.x[:, : len(study.features)])
        with gathering_warnings() as more:
            saved = None if case.refit else model.fitted
            fit, scores = question.scores(
                study, case.labels, model.learner, run=Run(seed=seed), model=saved
            )
            after_training(case, scores)
            judged = rivals.judged(scores.for_judging(seed), goal, orders or {}, study)
        facts = facts_of(case, model.name, goal, (*heard, *more), command)
        how: dict[str, Any] = {"subgroups": subgroups, "seed": seed, "unseen": question.unseen}
        if case.refit:
            found = analysis.analyse(scores, fit, facts, **how)
        else:
            found = analysis.evaluate(scores, self.summary, facts, **how)
        return self._named_alike(attrs.evolve(found, scores=judged)), Audit.of(case, scores)

    def audit(self) -> Audit:
        """The training rows' scores."""
        if self.rows is None:
            raise IteError(
                "A saved model holds no training row, and so no scores. Take them from the model "
                "that was just fitted, or score other rows with evaluate(return_scores=True)."
            )
        if self.summary.basis == "in_sample":
            raise IteError(
                "This model was trained on one split, so no row has a held-out score. Fit it "
                "again with --set folds=5."
            )
        return self.rows.audit

    def described(self, title: str | None = None, labels: Any = None) -> Self:
        return attrs.evolve(self, summary=described(self.summary, self.model.schema, title, labels))

    def aimed_at(self, goal: Goal) -> Self:
        """As if it had been fitted with this goal.

        Without its rows, only the direction can change.
        """
        model, summary = self.model, self.summary
        if goal == summary.goal:
            return self
        if self.rows is not None:
            summary = self._named_alike(self.rows.analyse(goal))
            advice = {goal.way: summary.advice} if summary.advice else {}
            model = attrs.evolve(model, goal=goal, advice=advice)
            return attrs.evolve(self, model=model, summary=summary)
        goal = attrs.evolve(summary.goal, higher_is_better=goal.higher_is_better)
        if not goal.way:
            summary = attrs.evolve(summary, goal=goal, policy=None, budgets=None)
        elif goal.way in model.advice:
            summary = summary.advised(goal, model.advice[goal.way])
        return attrs.evolve(self, model=model.aimed_at(goal), summary=summary)

    def save(self, path: PathLike, settings: dict[str, Any]) -> None:
        """With advice for both directions, so that one can be given later."""
        model, rows = self.model.aimed_at(self.summary.goal), self.rows
        advice, goals = (
            dict(model.advice),
            [attrs.evolve(model.goal, higher_is_better=h) for h in (True, False)],
        )
        for goal in goals:
            if rows is not None and goal.way not in advice:
                advice[goal.way] = analysis.advise(
                    rows.audit.scores, rows.fit, model.schema.labels, goal, rows.seed
                )
        model = attrs.evolve(model, advice=dict(sorted(advice.items())))
        save_model(model, path, {"summary": self.summary.to_dict(), "settings": settings})

    @classmethod
    def load(cls, path: PathLike) -> tuple[Self, dict[str, Any]]:
        """The result, and the settings that it was saved with."""

        def finish(model: Model, manifest: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
            summary = Summary.from_dict(manifest["summary"])
            if (summary.labels, summary.goal) != (model.schema.labels, model.goal):
                raise ValueError("the summary and the model disagree")
            for way, advice in model.advice.items():
                goal = attrs.evolve(model.goal, higher_is_better=way == "higher")
                if problem := next(problems(summary.advised(goal, advice)), None):
                    raise ValueError(problem)
            return cls(model=model, summary=summary), dict(manifest["settings"])

        return load_model(path, finish)

    def _named_alike(self, found: Findings) -> Summary:
        own = self.summary
        return described(Summary.of(found), self.model.schema, own.title, own.codebook)
