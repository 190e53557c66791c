"""The outcomes after the first: each a case of its own, on the first one's rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.running import before_training
from ite.core.errors import IteError, gathering_warnings, warn, warned
from ite.core.model.asking import recognised
from ite.core.model.model import Model
from ite.core.tables import gaps
from ite.core.tables.cells import Cells, rows_of
from ite.core.tables.cells.notes import Notes
from ite.core.tables.reshape import Reshape
from ite.core.tables.rows.sketch import Sketch
from ite.core.tables.schema import Schema
from ite.core.tables.studies import outcome_values, study_of
from ite.core.tables.table import Table


@contextmanager
def about(outcome: str) -> Iterator[None]:
    """Name the outcome in any error, and in any warning that the first outcome did not raise."""
    try:
        with gathering_warnings(quiet=True) as heard:
            yield
    except IteError as error:
        raise IteError(f"For the outcome {outcome!r}: {error}") from error
    for notice in heard:
        if not warned(notice):
            text = f"For {outcome!r}: {notice}" if repr(outcome) not in notice else notice
            warn(type(notice)(text, notice.advice, notice.mended))


def further_case(first: Case, whole: Table, name: str, model: Model | None = None) -> Case:
    """`whole` is the table as it came, and `model` this outcome's, if it has been fitted."""
    column, question = whole.further[name], first.question
    own = {role for role, stage in question.owners.items() if stage is question.outcome}
    if selecting := own & whole.roles.keys() & {*question.outcome.optional}:
        raise IteError(
            f"With --{min(selecting).replace('_', '-')}, who is in the study depends on the first "
            "outcome, so fit this one on its own."
        )
    if not (measured := gaps.present(column))[whole.treated].any():
        raise IteError("It is empty in every row that has a treatment.")
    schema = (
        model.schema if model else _schema(first, rows_of(column, measured & whole.treated), own)
    )
    others = {k: v for k, v in whole.further.items() if k != name}
    others[str(whole.outcome.name)] = whole.outcome
    if isinstance(question.identification, Reshape):
        table = attrs.evolve(whole, outcome=column, measured=measured, further=others)
        table = question.identification.reshape(table, schema.question, schema.columns)
        return _own_units(
            first, table.enrolled(continuous=question.treatment.continuous), schema, model
        )
    if first.table.source is not None:
        raise IteError("The first outcome decides which rows are compared, so fit this one apart.")
    kept, study = first.table.kept, first.study
    table = attrs.evolve(
        first.table,
        outcome=rows_of(column, kept),
        measured=measured,
        seen=slice(None) if measured[kept].all() else measured[kept],
        columns={k: v for k, v in first.table.columns.items() if k not in own},
        roles={k: v for k, v in first.table.roles.items() if k not in own},
        further=others,
    )
    assert study.rows is not None
    used = measured & np.isin(np.arange(len(column)), study.rows)
    y, seen = np.zeros(len(column)), measured[study.rows]
    y[used] = outcome_values(schema, rows_of(column, used))
    x = study.x
    if (model and model.profiles) or x.shape[1] > len(schema.features):
        x = schema.encode(table.frame, table.named, study.rows, model.profiles if model else ()).x
    study = attrs.evolve(
        study,
        x=x,
        y=y[study.rows],
        binary=schema.binary,
        seen=None if seen.all() else seen,
        extra={k: v for k, v in study.extra.items() if k not in own},
    )
    case = attrs.evolve(first, table=table, schema=schema, study=study, sketch=_sketch(model))
    return before_training(case, mending=False)


def same_rows(first: Case, other: Case) -> bool:
    """They differ only where a `Reshape` has made other units of an outcome with other gaps."""

    def units(case: Case) -> Any:
        table, rows = case.table, case.study.rows
        if table.source is None or table.origin is None or "unit" not in table.source.columns:
            return rows if table.origin is None else table.origin[rows]
        return table.source.columns["unit"].to_numpy()[table.origin[rows]]

    return np.array_equal(first.study.t, other.study.t) and np.array_equal(
        units(first), units(other)
    )


def _schema(first: Case, cells: pd.Series, own: set[str]) -> Schema:
    """The first outcome's `positive` label holds for any other that has it."""
    question, name = first.question, str(cells.name)
    positive = question.positive
    if positive is not None and (
        first.question.outcome.roles
        or len(pd.unique(cells)) > 2
        or (Cells.of(cells).among((positive,)) < 0).all()
    ):
        positive = None
    outcome = recognised(cells, positive)
    try:
        labels = outcome.labels(cells, positive)
    except IteError as error:
        named = "Name it with --positive"
        if named not in str(error):
            raise
        raise IteError(f"{str(error).partition(named)[0]}Write it as 0 and 1.") from error
    columns = tuple(role for role in question.columns if role.role not in own)
    label = Notes.of(cells).variable_labels.get(name)
    return attrs.evolve(
        first.schema,
        outcome=name,
        outcome_labels=tuple(labels),
        question=attrs.evolve(question, outcome=outcome, positive=positive, columns=columns),
        variable_labels=first.schema.variable_labels | ({name: label} if label else {}),
    )


def _own_units(first: Case, table: Table, schema: Schema, model: Model | None) -> Case:
    def read(rows: Table) -> Case:
        x = schema.encode(rows.frame, rows.named, rows.kept, model.profiles if model else ()).x
        study, sketch = study_of(schema, rows, x), _sketch(model)
        return attrs.evolve(first, table=rows, schema=schema, study=study, read=read, sketch=sketch)

    return before_training(read(table))


def _sketch(model: Model | None) -> Sketch | None:
    return model.sketch if model else None
