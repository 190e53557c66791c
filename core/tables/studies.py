"""A table's rows as a `Study`, in a schema's encoding."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ite.core.errors import IteError, unknown
from ite.core.question.question import STAGES, Question
from ite.core.registry import registry
from ite.core.rows import take_rows
from ite.core.study import CLUSTERS, STRATA, Floats, Study
from ite.core.tables import roles
from ite.core.tables.cells import Cells, rows_of
from ite.core.tables.frames import as_column, match_column, with_index
from ite.core.tables.profiles import Profile
from ite.core.tables.schema import Schema
from ite.core.tables.table import COMMON_ROLES, Table


def study_of(schema: Schema, table: Table, x: Floats) -> Study:
    """Every enrolled row, whose covariates are `x`. A row with no outcome has y = 0."""
    question = schema.question
    for stage in question.stages.values() if table.dropped else ():
        own = table.columns.keys() & {*stage.roles, *stage.spellings}
        whole = {role: as_column(table.roles[role], role, table.frame) for role in own}
        stage.check_gaps(whole, table.treated, table.measured)
    columns, y = table.columns, np.zeros(len(table.outcome))
    y[table.seen] = outcome_values(schema, rows_of(table.outcome, table.seen))
    if (propensity := table.roles.get("propensity")) is not None:
        propensity = roles.propensities(propensity, schema.arms, table.frame, table.kept)
    groups = {k: roles.clusters(columns[k], k) for k in ("cluster", "strata") if k in columns}
    extra = {
        question.role(role): _read_role(question, role, column)
        for role, column in table.of_roles(question.owners).items()
    }
    levels = grouping_columns(schema, table)
    return Study(
        x=x,
        t=question.treatment.read(table.treatment, schema.arms),
        y=y,
        arms=len(schema.arms),
        binary=schema.binary,
        weight=np.array(roles.weights(columns["weight"])) if "weight" in columns else None,
        cluster=groups.get("cluster"),
        strata=groups.get("strata"),
        propensity=propensity,
        extra=extra | take_rows(dict(table.extra), table.kept),
        features=schema.features,
        levels={name: Cells.of_levels(cells).merged()[1] + 1 for name, cells in levels.items()},
        seen=None if isinstance(table.seen, slice) else table.seen,
        rows=np.arange(len(table.frame))[table.kept],
    )


def with_saved_roles(
    question: Question, frame: pd.DataFrame, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The `given` roles, and for the others the columns or values that training used."""
    found, frame = (
        {k: values for k, values in given.items() if values is not None},
        with_index(frame),
    )
    have = set(map(question.role, found))
    for role in dict.fromkeys(
        r.role for r in question.columns if question.role(r.role) not in have
    ):
        saved = [each for each in question.columns if each.role == role]
        columns = [each.column and match_column(each.column, list(frame.columns)) for each in saved]
        values = [frame[c] if c else each.value for c, each in zip(columns, saved, strict=True)]
        if any(value is None for value in values):
            continue
        if saved[0].arm is not None:
            found[role] = {each.arm: value for each, value in zip(saved, values, strict=True)}
        else:
            found[role] = values[0] if len(values) == 1 else frame[columns]
    return found


def check_roles(question: Question, table: Table) -> None:
    named = Counter(map(question.role, table.roles))
    for spelling in table.roles:
        if (role := question.role(spelling)) != spelling and named[role] > 1:
            raise IteError(f"--{spelling} takes the place of --{role}. Give one of them.")
        if spelling not in (*COMMON_ROLES, *question.owners):
            if partners := _partners(spelling) - table.roles.keys():
                raise IteError(
                    f"{_flag(spelling)} goes with {' or '.join(sorted(map(_flag, partners)))}. "
                    "Name that column too."
                )
            raise unknown("role", spelling, (*COMMON_ROLES, *question.owners))
    for stage in question.stages.values():
        for role in set(stage.roles) - {*named, "treatment"}:
            raise IteError(
                f"This question needs a column for the role {role!r}. Name it with --role "
                f"{role}=COL (in Python, roles=), or with the flag of that name."
            )
    if "strata" in table.columns and not question.identification.reads_strata:
        raise IteError("This question takes no strata. Leave them out, or list them with -x.")


def _partners(role: str) -> set[str]:
    """The roles that are needed by the stages that read this one."""
    stages = (entry.value for kind in STAGES for entry in registry().entries(kind))
    return {other for cls in stages if role in (*cls.roles, *cls.optional) for other in cls.roles}


def _flag(role: str) -> str:
    return f"--{role.replace('_', '-')}"


def _read_role(question: Question, role: str, column: pd.Series) -> Floats:
    values = question.owners[role].read_role(role, column)
    return roles.complete_numbers(column, role) if values is None else values


def outcome_values(schema: Schema, column: pd.Series) -> Floats:
    outcome = schema.question.outcome
    y = np.asarray(outcome.read(column, schema.outcome_labels), dtype=np.float64)
    if y.shape != column.shape or not np.isfinite(y).all():
        raise IteError(f"{type(outcome).__name__} did not read a finite number for each row.")
    return y


def grouping_columns(schema: Schema, table: Table) -> dict[str, pd.Series]:
    found = {}
    for name in schema.groupings:
        if not (table.named and schema.named):
            found[name] = table.frame.iloc[table.kept, schema.columns.index(name)]
        elif source := match_column(name, list(table.frame.columns)):
            found[name] = rows_of(table.frame, table.kept, source)
    return found


def profiles_of(
    schema: Schema, table: Table, study: Study, tables: Mapping[str, Floats]
) -> tuple[Profile, ...]:
    """`Scores.profiles`, by the labels of those levels that a covariate may name."""
    study, named = (
        study.complete,
        {each.name for each in schema.covariates if each.kind == "category"},
    )
    codes: dict[str, Any] = {STRATA: study.strata, CLUSTERS: study.cluster, **study.levels}
    columns = grouping_columns(schema, table).items()
    labels = {name: Cells.of_levels(cells).merged()[0] for name, cells in columns if name in named}
    return tuple(
        Profile.of(name, rows, codes[name], labels.get(name)) for name, rows in tables.items()
    )
