"""The one path from a table to a trained model, for Python and the command line alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import attrs

from ite.core.checks.case import Case
from ite.core.checks.running import after_training, before_training, check_names
from ite.core.errors import IteError, Notice, gathering_warnings, unknown
from ite.core.model.audit import Audit
from ite.core.model.background import background_of
from ite.core.model.goals import goal_of, number
from ite.core.model.labelling import codebook_for, described
from ite.core.model.resolve import Named
from ite.core.model.trained import Trained, Training, context_of
from ite.core.question.codebook import Codebook
from ite.core.question.design import Design
from ite.core.question.outcome import Outcome
from ite.core.registry import registry
from ite.core.report.summary import Summary
from ite.core.run import Run
from ite.core.stats import analysis
from ite.core.stats.findings.goal import Goal
from ite.core.study import Study
from ite.core.tables import Reading, Schema
from ite.core.tables.build import learn_schema, part_of
from ite.core.tables.cells.labels import fold
from ite.core.tables.codebooks import read_codebook
from ite.core.tables.enrolled import Enrolled
from ite.core.tables.given import Given
from ite.core.tables.missing import missing_codes


@attrs.frozen(kw_only=True)
class Request:
    """What the user asks of a table. The fields are `Estimator`'s arguments of the same names."""

    outcome_type: Outcome | str | None = None
    design: Design | str = "arms"
    population: str = "all"
    horizon: Any = None
    measure: str | None = None
    dose: bool = False
    control: object = None
    positive: object = None
    categorical: Iterable[object] = ()
    keep: Iterable[object] = ()
    missing: Any = None
    accept: Any = None
    higher_is_better: bool | None = None
    cost: Any = None
    budget: Any = None
    subgroups: Sequence[str] = ()
    title: str | None = None
    labels: Any = None


@attrs.frozen(kw_only=True, eq=False)
class Problem:
    """A table that has been read, and a request that has been checked against it."""

    case: Case
    enrolled: Enrolled
    schema: Schema
    reading: Reading
    goal: Goal
    subgroups: tuple[str, ...]
    warnings: tuple[Notice, ...]
    title: str | None
    codebook: Codebook

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        roles: Mapping[str, Any],
        request: Request,
        warnings: Sequence[Notice] = (),
        ignored: Any = None,
    ) -> Self:
        """`roles` has the treatment, and any others. `warnings` are those raised so far.

        `ignored` has any columns of the same table that were not chosen.
        """
        missing, accepted = missing_codes(request.missing), check_names(request.accept)
        design, outcome = _design(request, roles), _outcome(request, roles)
        stated = {name for name in ("control", "positive") if getattr(request, name) is not None}

        def read(table: Given) -> Case:
            schema, study, reading = learn_schema(
                table,
                outcome_type=outcome,
                design=design,
                control=request.control,
                positive=request.positive,
                categorical=request.categorical,
                keep=request.keep,
            )
            return Case(
                table=table,
                schema=attrs.evolve(schema, missing=missing, accepted=accepted),
                study=study,
                training=True,
                read=read,
                reading=reading,
                stated=frozenset(stated),
            )

        with gathering_warnings() as heard:
            table = Given.of(
                X,
                y,
                roles.get("treatment"),
                {role: values for role, values in roles.items() if role != "treatment"},
                amounts="treatment" in part_of("design", design).roles,
                unused=ignored,
                missing=missing,
                codebook=None if request.labels is None else read_codebook(request.labels),
            )
            _require_columns(table, missing)
            case = before_training(read(table), accepted)
            schema, reading = case.schema, case.reading
            assert reading is not None
            enrolled = Enrolled.of(schema, case.table, case.study)
            goal = goal_of(schema, request.higher_is_better, request.cost, request.budget)
            codebook = codebook_for(schema, request.labels)
        analysis.check_request(schema.labels, goal, request.subgroups)
        return cls(
            case=case,
            enrolled=enrolled,
            schema=schema,
            reading=reading,
            goal=goal,
            subgroups=tuple(request.subgroups),
            warnings=(*warnings, *heard),
            title=request.title,
            codebook=codebook,
        )

    @property
    def study(self) -> Study:
        return self.enrolled.study

    def fit(self, model: Named, run: Run, *, command: str = "") -> Trained:
        study, schema, question = self.study, self.schema, self.schema.question
        model = attrs.evolve(model, learner=question.adapt(model.learner))
        with gathering_warnings() as heard:
            fit, evidence = question.design.fit(
                study, model.learner, question.outcome, schema.labels, run
            )
            after_training(attrs.evolve(self.case, evidence=evidence), schema.accepted)
        context = context_of(
            self.enrolled,
            schema,
            model=model.name,
            rows_dropped=self.reading.rows_dropped,
            goal=self.goal,
            warnings=(*self.warnings, *heard),
            command=command,
        )
        schema = attrs.evolve(schema, profiles=self.enrolled.profiles(evidence.profiles))
        places, index = self.enrolled.places, self.enrolled.index
        training = Training(
            audit=Audit(evidence=evidence, schema=schema, places=places, index=index),
            fit=fit,
            context=context,
            subgroups=self.subgroups,
            seed=run.seed,
        )
        summary = Summary.of(training.findings(self.goal))
        return Trained(
            model=model,
            fitted=fit.model,
            schema=schema,
            summary=described(summary, schema, self.title, self.codebook),
            background=background_of(schema, study.x, study.row_weights),
            training=training,
        )


def _require_columns(table: Given, missing: Sequence[str]) -> None:
    known = [*table.frame, *table.unused, table.treatment.name, table.outcome.name]
    known += [column.name for column in table.columns.values()]
    for name in filter(None, (code.rpartition("=")[0] for code in missing)):
        if fold(name) not in map(fold, map(str, known)):
            raise unknown("column in --missing", name, known)


def _outcome(request: Request, roles: Mapping[str, Any]) -> Any:
    outcome: Any = request.outcome_type or _asking_for("outcome", roles)
    options = {
        "horizon": None if request.horizon is None else number("horizon", request.horizon),
        "measure_by": request.measure and str(request.measure).lower(),
    }
    if not (given := {name: value for name, value in options.items() if value is not None}):
        return outcome
    outcome = registry().get("outcome", outcome)() if isinstance(outcome, str) else outcome
    if not all(hasattr(outcome, name) for name in given):
        raise IteError(
            "A horizon and a measure are for the time to an event. Name the column that says "
            "whether it happened with --event (in Python, event=), or leave them out."
        )
    return attrs.evolve(outcome, **given)


def _design(request: Request, roles: Mapping[str, Any]) -> Any:
    design: Any = request.design
    if design == "arms":
        design = _asking_for("design", roles) or ("dose" if request.dose else design)
    design = registry().get("design", design)() if isinstance(design, str) else design
    if request.dose and "treatment" not in getattr(design, "roles", ()):
        raise IteError(f"The design {type(design).__name__} takes no dose. Leave one of them out.")
    if request.population == "all":
        return design
    if not hasattr(design, "population"):
        raise IteError(f"The design {type(design).__name__} has no choice of population.")
    return attrs.evolve(design, population=str(request.population).lower())


def _asking_for(kind: str, roles: Mapping[str, Any]) -> str | None:
    """The name of the first outcome or design that needs further columns, all of them given."""
    given = {role for role, values in roles.items() if values is not None} - {"treatment"}
    for part in registry().entries(kind):
        if part.value.roles and {part.value.spellings.get(r, r) for r in given} >= {
            *part.value.roles
        }:
            return part.name
    return None
