"""From a table to a checked study: the one way in, for fit, evaluate, score and tune."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.running import Overruled, before_training, on_new_rows
from ite.core.errors import IteError, Notice, unknown
from ite.core.inference.findings.findings import Facts, Settled
from ite.core.inference.findings.goal import Goal
from ite.core.model.further import about, further_case
from ite.core.model.model import Model
from ite.core.question.question import Question
from ite.core.tables.cells.column import rows_of
from ite.core.tables.cells.notes import Notes
from ite.core.tables.frames import as_column, as_frame, match_column, or_no_columns, outcomes_in
from ite.core.tables.learning import learn_schema
from ite.core.tables.reshape import Reshape
from ite.core.tables.schema import Schema
from ite.core.tables.studies import check_roles, study_of, with_saved_roles
from ite.core.tables.table import Table


def enrol(table: Table, question: Question) -> Case:
    """A training table, read and checked."""
    case = before_training(read_case(units_of(table, question, [*table.frame]), question))
    return _with_further(_answerable(case), table, dict.fromkeys(table.further))


def read_case(rows: Table, question: Question) -> Case:
    schema, choices = learn_schema(rows, question)
    study = study_of(schema, rows, schema.encode(rows.frame, rows.named, rows.kept).x)
    again = partial(read_case, question=question)
    return Case(table=rows, schema=schema, study=study, read=again, choices=choices)


def enrol_for(
    model: Model, X: Any, y: Any, roles: Mapping[str, Any], *, checked: bool = True
) -> Case:
    """New rows for a model. A role that is not given is looked for where training found it."""
    schema, question = model.schema, model.schema.question

    def read(rows: Table) -> Case:
        encoded = schema.encode(rows.frame, rows.named, rows.kept, model.profiles)
        if checked:
            on_new_rows(encoded.tally(), question.accepted)
        study, sketch = study_of(schema, rows, encoded.x), model.sketch
        return Case(
            table=rows, schema=schema, study=study, read=read, training=False, sketch=sketch
        )

    frame = as_frame(or_no_columns(X, y))[0]
    y, others = _saved_outcomes(model, frame, y) if checked else (_first(schema, y), {})
    roles = with_saved_roles(question, frame, roles)
    table = Table.of(X, y, roles, missing=question.missing, covariates=False)
    case = read(units_of(table, question, schema.columns))
    return _with_further(_answerable(before_training(case) if checked else case), table, others)


def _first(schema: Schema, y: Any) -> Any:
    given = outcomes_in(y)
    names = [str(getattr(column, "name", "")) for column in given]
    return given[names.index(match_column(schema.outcome, names) or names[0])]


def _saved_outcomes(model: Model, frame: pd.DataFrame, y: Any) -> tuple[Any, dict[str, Model]]:
    """`y`, with the model's further outcomes that it or the frame has; and their models."""
    given, first = outcomes_in(y), _first(model.schema, y)
    known = dict(frame.items()) | {str(each.name): each for each in given if len(given) > 1}
    guarded, found = {rail.outcome for rail in model.goal.guardrails}, {}
    for name, other in model.by_outcome.items():
        if other is not model and (source := match_column(name, [*known])):
            found[name] = as_column(known[source], "outcome", frame)
        elif other is not model and name in guarded:
            raise IteError(f"The model has a guardrail on {name!r}, which these rows lack. Add it.")
    for column in given if len(given) > 1 else ():
        if not match_column(column.name, [first.name, *found]):
            raise unknown("outcome of this model", column.name, model.by_outcome)
    if not found:
        return first, {}
    first = as_column(first, "outcome", frame)
    y = Notes.of(first).attach(pd.concat({str(first.name): first} | found, axis=1))
    return y, {name: model.by_outcome[name] for name in found}


def _with_further(case: Case, whole: Table, models: Mapping[str, Model | None]) -> Case:
    further = []
    for name, model in models.items():
        with about(name):
            further.append(_answerable(further_case(case, whole, name, model)))
    return attrs.evolve(case, further=tuple(further))


def units_of(table: Table, question: Question, covariates: Sequence[str]) -> Table:
    check_roles(question, table)
    for stage in question.stages.values():
        table = stage.reshape(table, question, covariates) if isinstance(stage, Reshape) else table
    return table.enrolled(continuous=question.treatment.continuous)


def facts_of(case: Case, name: str, goal: Goal, notices: Iterable[Notice], command: str) -> Facts:
    study, table, labels, heard = case.study, case.table, case.labels, dict.fromkeys(notices)
    rows, known = len(rows_of(table.outcome, table.seen)), study.propensity is not None
    return Facts(
        model=name,
        rows=rows,
        copies=rows - int(study.observed.sum()),
        intake=table.intake(),
        rows_dropped=table.dropped,
        warnings=tuple(str(each) for each in heard if not each.mended),
        checks=tuple(
            Settled(each.mended, "accepted" if isinstance(each, Overruled) else "mended", str(each))
            for each in heard
            if each.mended
        ),
        binary=study.binary,
        weighted="weight" in table.columns,
        known_propensity=known,
        goal=goal,
        command=command,
        labels=labels,
        measure=case.question.outcome.measure(labels),
        premises=case.question.premises(labels, known_propensity=known),
    )


def _answerable(case: Case) -> Case:
    complete, labels = case.study.complete, case.question.sides(case.labels)
    for stage in case.question.stages.values():
        stage.check_rows(complete, labels)
    return case
