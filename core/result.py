"""A model with its summary: what Python and the command line both fit, aim, judge and save."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import attrs

from ite.core.checks.case import Case
from ite.core.errors import IteError, Notice, gathering_warnings
from ite.core.files import PathLike
from ite.core.inference import analysis, monitoring
from ite.core.inference.findings.consistency import problems
from ite.core.inference.findings.findings import Facts, Findings
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.readouts import Readout
from ite.core.inference.several import with_outcomes
from ite.core.model.audit import Audit
from ite.core.model.background import background_of
from ite.core.model.enrolling import enrol_for, facts_of
from ite.core.model.file import load_model, save_model
from ite.core.model.goals import goal_of, study_costs, with_cap
from ite.core.model.labelling import described
from ite.core.model.model import Model
from ite.core.model.resolve import Named
from ite.core.model.scored import Scored, check_goal
from ite.core.model.uses import rivals
from ite.core.model.uses.launch import Launch
from ite.core.report.summary import Summary
from ite.core.run import Run


@attrs.frozen(kw_only=True, eq=False)
class _Rows:
    """What a summary was made from. Neither a model file nor a pickle has it."""

    scored: Scored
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
        analysis.check_request(case.labels, goal, subgroups)
        check_goal(case, goal, named.learner)
        with gathering_warnings() as more:
            scored = Scored.of(case, named.learner, run)
        model, readouts = scored.model(named.name), scored.readouts(run.seed)
        facts = facts_of(case, model.name, goal, (*heard, *more), command)

        def analyse(goal: Goal) -> Findings:
            check_goal(case, goal, named.learner)
            return _analysed(scored, attrs.evolve(facts, goal=goal), readouts, subgroups, run.seed)

        found, study = analyse(goal), case.study
        complete = study.complete
        model = attrs.evolve(
            model,
            goal=goal,
            errors=tuple(arm.row_error for arm in found.arms.values() if arm.row_error),
            flat=found.flat,
            advice={goal.way: found.advice} if found.advice else {},
            background=background_of(case.schema, model.profiles, complete.x, complete.row_weights),
            shares=monitoring.shares_of(study.x, study.features),
        )
        rows = _Rows(scored=scored, analyse=analyse, seed=run.seed)
        return cls(model=model, summary=Summary.of(found), rows=rows).described()

    def evaluate(
        self,
        X: Any,
        y: Any,
        roles: Mapping[str, Any],
        goal: Goal,
        *,
        seed: int,
        budget: Any = None,
        orders: Any = None,
        subgroups: Sequence[str] = (),
        heard: Iterable[Notice] = (),
        command: str = "",
    ) -> tuple[Summary, Audit]:
        """Judge the model on other rows, under any `budget` for them, beside any other `orders`."""
        model, trained = self.model.aimed_at(goal), self.summary
        promised = attrs.evolve(goal, budget=trained.goal.budget) == trained.goal
        with gathering_warnings() as more:
            if launch := Launch.of(model, goal, X, y, roles):
                if budget is not None or orders is not None:
                    raise IteError(
                        "Only the list that was launched can be judged on these rows, since the "
                        "others had no chance of treatment. Give no other budget or score."
                    )
                goal = attrs.evolve(goal, costs=goal.costs and (0.0, launch.cost), budget=None)
                X, y, roles, model = launch.X, launch.y, launch.roles, launch.model
                trained = attrs.evolve(trained, policy=None)
            case = enrol_for(model, X, y, roles)
            goal = with_cap(goal, case, budget)
            analysis.check_request(case.labels, goal, subgroups)
            check_goal(case, goal, None)
            ranks, scored = rivals.orders_of(case, orders), Scored.of(case, model, Run(seed=seed))
            judged = rivals.judged(scored.priced(goal).for_judging(seed), goal, ranks, case.study)
        facts = facts_of(case, model.name, goal, (*heard, *more), command)
        found = _analysed(
            scored, facts, scored.readouts(seed), subgroups, seed, None if case.refit else trained
        )
        if not case.refit:
            x, shares = launch.x if launch else case.study.x, model.shares
            drifted = None if shares is None else monitoring.drifts(shares, trained, x)
            picked = launch.picked if launch else None
            found = monitoring.monitored(found, self.summary, drifted, picked, promised)
        summary = self._named_alike(attrs.evolve(found, scores=judged), model)
        return summary, Audit.of(case, scored.scores)

    def goal(self, said: Mapping[str, Any]) -> Goal:
        """From any of the arguments of `Estimator`, by name."""
        own, schemas = self.summary.goal, [m.schema for m in self.model.by_outcome.values()]

        def full_cost(name: str) -> float | None:
            if name == own.cost_column or self.rows is None:
                return own.full_cost if name == own.cost_column else None
            return float(study_costs(self.rows.scored.case, name).sum())

        return goal_of(schemas, said, full_cost)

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
        return Audit.of(self.rows.scored.case, self.rows.scored.scores)

    def described(self, title: str | None = None, labels: Any = None) -> Self:
        return attrs.evolve(self, summary=described(self.summary, self.model, title, labels))

    def aimed_at(self, goal: Goal) -> Self:
        """As if it had been fitted with this goal.

        Without its rows, only the direction can change.
        """
        model, summary = self.model, self.summary
        if goal == summary.goal:
            return self
        if self.rows is not None:
            summary = self._named_alike(self.rows.analyse(goal), model)
            advice = {goal.way: summary.advice} if summary.advice else {}
            model = attrs.evolve(model, goal=goal, advice=advice)
            return attrs.evolve(self, model=model, summary=summary)
        goal = attrs.evolve(summary.goal, higher_is_better=goal.higher_is_better)
        if not goal.way:
            summary = attrs.evolve(summary, goal=goal, policy=None, budgets=None)
        elif goal.way in model.advice:
            summary = summary.advised(goal, model.advice[goal.way])
        return attrs.evolve(self, model=model.aimed_at(goal), summary=summary).described()

    def save(self, path: PathLike, settings: dict[str, Any]) -> None:
        """With advice for both directions, so that one can be given later."""
        model, rows = self.model.aimed_at(self.summary.goal), self.rows
        advice = dict(model.advice)
        for higher in (True, False):
            goal = attrs.evolve(model.goal, higher_is_better=higher)
            if rows is not None and goal.way not in advice:
                scored, labels = rows.scored, model.schema.labels
                advice[goal.way] = analysis.advise(
                    scored.priced(goal), scored.fit, labels, goal, rows.seed, scored.guards(goal)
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

    def _named_alike(self, found: Findings, model: Model) -> Summary:
        return described(Summary.of(found), model, self.summary.title, self.summary.codebook)


def _analysed(
    scored: Scored,
    facts: Facts,
    readouts: Mapping[str, Readout],
    subgroups: Sequence[str],
    seed: int,
    trained: Findings | None = None,
) -> Findings:
    """Of the training rows; or of new ones, beside what was `trained`."""
    scores = scored.priced(facts.goal)
    how: dict[str, Any] = {"subgroups": subgroups, "seed": seed}
    how |= {"unseen": scored.case.question.unseen, "guards": scored.guards(facts.goal)}
    if trained is None:
        return with_outcomes(analysis.analyse(scores, scored.fit, facts, **how), readouts)
    return with_outcomes(analysis.evaluate(scores, trained, facts, **how), readouts)
