"""From a table to a checked study: the one way in, for fit, evaluate, score and tune."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ite.core.checks.case import Case
from ite.core.checks.running import Overruled, before_training, on_new_rows
from ite.core.errors import Notice
from ite.core.inference.findings.findings import Facts, Settled
from ite.core.inference.findings.goal import Goal
from ite.core.model.model import Model
from ite.core.question.question import Question
from ite.core.tables.cells.column import rows_of
from ite.core.tables.frames import as_frame, or_no_columns
from ite.core.tables.learning import learn_schema
from ite.core.tables.reshape import Reshape
from ite.core.tables.studies import check_roles, study_of, with_saved_roles
from ite.core.tables.table import Table


def enrol(table: Table, question: Question) -> Case:
    """A training table, read and checked."""
    return _answerable(
        before_training(read_case(units_of(table, question, [*table.frame]), question))
    )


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

    roles = with_saved_roles(question, as_frame(or_no_columns(X, y))[0], roles)
    case = read(units_of(Table.of(X, y, roles, missing=question.missing), question, schema.columns))
    return _answerable(before_training(case) if checked else case)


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
