"""Learning how to read each column from a training table."""

import math
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.question.question import Question
from ite.core.tables.cells.column import keep_only, rows_of
from ite.core.tables.cells.notes import Notes
from ite.core.tables.cells.values import numbers
from ite.core.tables.covariates import Choice, Covariate, Levels, choose
from ite.core.tables.encoders import by_encoder
from ite.core.tables.identifiers import may_be_people, names_units
from ite.core.tables.prose import FREE_TEXT, needs_an_encoder
from ite.core.tables.schema import Schema
from ite.core.tables.table import Table
from ite.core.tables.vectors import Vectors

# By a `Reshape`, which has said why.
_EMPTIED = Choice(None, "left out", "it describes no unit")


def learn_schema(table: Table, question: Question) -> tuple[Schema, dict[str, Choice]]:
    """The encoding of a training table's enrolled rows, and why each column is read as it is."""
    if not (table.frame.shape[1] or question.no_covariates):
        raise IteError(
            f"The table has 0 feature(s) (shape={table.frame.shape}) while a minimum of 1 is "
            "required. For a plain comparison, with no covariates, pass X=None."
        )
    rows = table if table.source is None else table.source.enrolled(continuous=True)
    arms = question.treatment.arms(rows_of(rows.treatment, rows.seen), question.control)
    settled: dict[str, Any] = {
        name: stage.settled(
            table.of_roles((*stage.roles, *stage.spellings, *stage.optional)), question.positive
        )
        for name, stage in question.stages.items()
    }
    question = attrs.evolve(question, columns=tuple(table.remembered()), **settled)
    labels = question.outcome.labels(rows_of(rows.outcome, rows.seen), question.positive)
    choices = {name: _choice(table, name, question) for name in table.frame.columns}
    covariates = tuple(choice.covariate for choice in choices.values() if choice.covariate)
    if not (covariates or question.no_covariates or _EMPTIED in choices.values()):
        if prose := [name for name, choice in choices.items() if choice.kind == FREE_TEXT]:
            raise IteError(" ".join(needs_an_encoder(prose)))
        reasons = ", ".join(f"{name} ({c.kind})" for name, c in list(choices.items())[:10])
        raise IteError(
            f"No covariate is left to tell rows apart: {reasons}. Individual effects need at "
            "least one column that was measured before treatment and varies. For a plain "
            "comparison, give -x none (in Python, X=None)."
        )
    notes, names = Notes.of(table.frame), (str(table.treatment.name), str(table.outcome.name))
    used = {*choices, *names, *(role.column for role in question.columns)}
    schema = Schema(
        treatment=names[0],
        outcome=names[1],
        arms=arms,
        outcome_labels=tuple(labels),
        columns=tuple(choices),
        named=table.named,
        covariates=covariates,
        question=question,
        groupings=tuple(name for name, choice in choices.items() if _groups(table, name, choice)),
        read_options=notes.options,
        variable_labels={k: label for k, label in notes.variable_labels.items() if k in used},
    )
    return schema, choices


def relearnt(schema: Schema, table: Table) -> Schema:
    """With its covariates' encodings learnt from the enrolled rows of `table` alone."""
    with gathering_warnings(quiet=True):
        choices = [_choice(table, each.name, schema.question) for each in schema.covariates]
    return attrs.evolve(schema, covariates=tuple(c.covariate for c in choices if c.covariate))


def _choice(table: Table, name: str, question: Question) -> Choice:
    column = rows_of(table.frame, table.kept, name)
    for role, other in (("treatment", table.treatment), ("outcome", table.outcome)):
        if name == other.name and column.equals(other):
            warn(f"Column {name!r} is the {role}, so it is no covariate.", mended="reading")
            return Choice(None, role, f"the {role} cannot be a covariate")
    if table.source is not None and column.isna().all() and table.source.frame[name].notna().any():
        return _EMPTIED
    if name in question.encoders:
        choice = by_encoder(column, question.encoders[name])
    else:
        choice = _by_cells(table, column, question)
    if isinstance(choice.covariate, Vectors):
        return choice
    if choice.covariate and _identifies(table, column, choice.covariate):
        warn(
            f"Column {name!r} may identify people, so the model holds none of its labels. Where "
            "its groups confound, rows are compared within them.",
            mended="reading",
        )
        choice = Choice(None, "identifier", "its labels are not stored", not column.is_unique)
    # What encoding will ask for again is small; a column's distinct cells may not be.
    few = isinstance(choice.covariate, Levels) or choice.crowded
    keep_only(
        column, *(("cells", "levels") if few else ("numbers", "days") if choice.covariate else ())
    )
    return choice


def _by_cells(table: Table, column: pd.Series, question: Question) -> Choice:
    # Whoever passes a bare array has already chosen its columns.
    keep = column.name in question.keep or not table.named
    categorical = column.name in question.categorical
    if "frequency" in table.columns:
        once = table.frame[column.name].iloc[np.unique(table.kept)]
        with gathering_warnings(quiet=True):
            kind = choose(once, categorical=categorical, keep=keep).kind
        column = once if kind in ("identifier", FREE_TEXT) else column
    return choose(column, categorical=categorical, keep=keep)


def _identifies(table: Table, column: pd.Series, covariate: Covariate) -> bool:
    labelled = isinstance(covariate, Levels)
    if names_units(column.name, math.inf) and names_units(column.name, column.nunique()):
        return labelled or (covariate.kind == "number" and not (numbers(column) % 1 > 0).any())
    if not labelled:
        return False
    cluster = getattr(table.columns.get("cluster"), "name", None) == column.name
    others = (table.frame[name].iloc[table.kept] for name in table.frame if name != column.name)
    return "frequency" not in table.columns and may_be_people(column, others, cluster=cluster)


def _groups(table: Table, name: str, choice: Choice) -> bool:
    """Whether a column has very many levels, or is the clusters or the strata over again."""
    for role in ("cluster", "strata") if choice.covariate else ():
        if role in table.columns:
            columns = table.frame[name].iloc[table.kept], table.columns[role]
            if np.array_equal(*(column.factorize()[0] for column in columns)):
                return True
    return choice.crowded
