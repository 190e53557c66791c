"""The one path from a table to a trained model, for Python and the command line alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import attrs

from ite.core.errors import IteError, gathering_warnings
from ite.core.model.resolve import Named
from ite.core.model.trained import Trained, context_of
from ite.core.question.design import Design
from ite.core.question.outcome import Outcome
from ite.core.registry import registry
from ite.core.report.summary import Summary
from ite.core.run import Run
from ite.core.stats import analysis
from ite.core.stats.findings.goal import Goal
from ite.core.study import Study
from ite.core.tables import Reading, Schema
from ite.core.tables.build import read_training_table
from ite.core.tables.enrolled import Enrolled


@attrs.frozen(kw_only=True)
class Request:
    """What the user asks of a table. The fields are `Estimator`'s arguments of the same names."""

    outcome_type: Outcome | str | None = None
    design: Design | str = "arms"
    population: str = "all"
    control: object = None
    positive: object = None
    categorical: Iterable[object] = ()
    keep: Iterable[object] = ()
    higher_is_better: bool = True
    cost: Any = None
    budget: Any = None
    subgroups: Sequence[str] = ()


@attrs.frozen(kw_only=True, eq=False)
class Problem:
    """A table that has been read, and a request that has been checked against it."""

    enrolled: Enrolled
    schema: Schema
    reading: Reading
    goal: Goal
    subgroups: tuple[str, ...]
    warnings: tuple[str, ...]

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        roles: Mapping[str, Any],
        request: Request,
        warnings: Sequence[str] = (),
        ignored: Any = None,
    ) -> Self:
        """`roles` has the treatment, and any others. `warnings` are those raised so far.

        `ignored` has any columns of the same table that were not chosen.
        """
        with gathering_warnings() as heard:
            enrolled, schema, reading = read_training_table(
                X,
                y,
                **roles,
                outcome_type=request.outcome_type,
                design=_design(request),
                ignored=ignored,
                control=request.control,
                positive=request.positive,
                categorical=request.categorical,
                keep=request.keep,
            )
        goal = _goal(schema, request)
        analysis.check_request(schema.labels, goal, request.subgroups)
        return cls(
            enrolled=enrolled,
            schema=schema,
            reading=reading,
            goal=goal,
            subgroups=tuple(request.subgroups),
            warnings=(*warnings, *heard),
        )

    @property
    def study(self) -> Study:
        return self.enrolled.study

    def fit(self, model: Named, run: Run, *, command: str = "") -> Trained:
        study, schema, question = self.study, self.schema, self.schema.question
        with gathering_warnings() as heard:
            fit, evidence = question.design.fit(
                study, model.learner, question.outcome, schema.labels, run
            )
        context = context_of(
            self.enrolled,
            schema,
            model=model.name,
            rows_dropped=self.reading.rows_dropped,
            goal=self.goal,
            warnings=(*self.warnings, *heard),
            command=command,
        )
        found = analysis.analyse(evidence, fit, context, subgroups=self.subgroups, seed=run.seed)
        schema = attrs.evolve(schema, profiles=self.enrolled.profiles(evidence.profiles))
        return Trained(model=model, fitted=fit.model, schema=schema, summary=Summary.of(found))


def _design(request: Request) -> Any:
    design: Any = request.design
    if request.population == "all":
        return design
    design = registry().get("design", design)() if isinstance(design, str) else design
    if not hasattr(design, "population"):
        raise IteError(f"The design {type(design).__name__} has no choice of population.")
    return attrs.evolve(design, population=str(request.population).lower())


def _goal(schema: Schema, request: Request) -> Goal:
    """`cost` is one number for every arm but the control, or a mapping from arm to cost."""
    cost, budget, costs = request.cost, request.budget, None
    if isinstance(cost, Mapping):
        by_arm = {schema.arm_index(label): _number("cost", v) for label, v in cost.items()}
        costs = tuple(by_arm.get(arm, 0.0) for arm in range(len(schema.arms)))
    elif cost is not None:
        costs = (0.0, *[_number("cost", cost)] * (len(schema.arms) - 1))
    share = None if budget is None else _number("budget", budget)
    return Goal(bool(request.higher_is_better), costs, share)


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise IteError(f"A {name} must be a number such as 0.2, but got {value!r:.80}.") from None
