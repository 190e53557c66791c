"""A table's rows as a `Study`, in a schema's encoding."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError, unknown
from ite.core.question.design import Question
from ite.core.question.exhibits import Intake
from ite.core.study import CLUSTERS, STRATA, Floats, Ints, Label, Study
from ite.core.tables import roles
from ite.core.tables.cells import Cells, rows_of
from ite.core.tables.frames import as_column, match_column, with_index
from ite.core.tables.given import COMMON_ROLES, Given
from ite.core.tables.profiles import Profile
from ite.core.tables.schema import Schema

_OWN_FLAGS = {role: f"--{role} (in Python, {role}=)" for role in ("event", "instrument")}


@attrs.frozen(kw_only=True, eq=False)
class Enrolled:
    """A study, and what reading it showed.

    rows: how many have an outcome, `copies` included. levels: the labels of each grouping's codes.
    places: the table's row for each of the study's, and then for each of its `lost`.
    """

    study: Study
    rows: int
    copies: int
    weighted: bool
    levels: dict[str, list[Label]]
    index: pd.Index
    places: Ints
    intake: Intake

    @classmethod
    def of(cls, schema: Schema, given: Given, study: Study) -> Self:
        """`study` is from `study_of`, with any mends."""
        places, seen, rows = study.rows, study.seen, len(rows_of(given.outcome, given.seen))
        assert places is not None
        study = attrs.evolve(study, seen=None, rows=None)
        if seen is not None:
            study = attrs.evolve(study.take(seen), lost=study.take(~seen))
            places = np.concatenate([places[seen], places[~seen]])
        for part in (schema.question.outcome, schema.question.design):
            part.check_rows(study, schema.labels)
        named = {covariate.name for covariate in schema.covariates if covariate.kind == "category"}
        groupings = _groupings(schema, given).items()
        return cls(
            study=study,
            rows=rows,
            copies=rows - len(study),
            weighted="weight" in given.columns,
            levels={k: Cells.of_levels(cells).merged()[0] for k, cells in groupings if k in named},
            index=given.frame.index,
            places=places,
            intake=given.intake(),
        )

    def profiles(self, tables: Mapping[str, Floats]) -> tuple[Profile, ...]:
        """`Evidence.profiles`, by the labels of the levels."""
        study = self.study
        codes: dict[str, Any] = {STRATA: study.strata, CLUSTERS: study.cluster, **study.levels}
        return tuple(
            Profile.of(name, table, codes[name], self.levels.get(name))
            for name, table in tables.items()
        )


def study_of(schema: Schema, given: Given, x: Floats) -> Study:
    """Every enrolled row, whose covariates are `x`. A row with no outcome has y = 0."""
    question = schema.question
    check_roles(question, given)
    if given.dropped:
        for part in (question.outcome, question.design):
            own = given.columns.keys() & {*part.roles, *part.spellings}
            whole = {role: as_column(given.roles[role], role, given.frame) for role in own}
            part.check_gaps(whole, given.treated, given.measured)
    columns, y = given.columns, np.zeros(len(given.outcome))
    y[given.seen] = _outcome(schema, rows_of(given.outcome, given.seen))
    if (propensity := given.roles.get("propensity")) is not None:
        propensity = roles.propensities(propensity, schema.arms, given.frame, given.kept)
    groups = {k: roles.clusters(columns[k], k) for k in ("cluster", "strata") if k in columns}
    return Study(
        x=x,
        t=question.design.read(given.treatment, schema.arms),
        y=y,
        arms=len(schema.arms),
        binary=schema.binary,
        weight=np.array(roles.weights(columns["weight"])) if "weight" in columns else None,
        cluster=groups.get("cluster"),
        strata=groups.get("strata"),
        propensity=propensity,
        extra={
            question.spellings.get(role, role): _read_role(question, role, column)
            for role, column in given.of_roles((*question.roles, *question.spellings)).items()
        },
        features=schema.features,
        levels={
            name: Cells.of_levels(cells).merged()[1] + 1
            for name, cells in _groupings(schema, given).items()
        },
        seen=None if isinstance(given.seen, slice) else given.seen,
        rows=np.arange(len(given.frame))[given.kept],
    )


def with_saved_roles(
    schema: Schema, frame: pd.DataFrame, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The `given` roles, and for the others the columns or values that training used."""
    found = {role: values for role, values in given.items() if values is not None}
    frame, spellings = with_index(frame), schema.question.spellings
    have = {spellings.get(role, role) for role in found}
    for role in dict.fromkeys(
        r.role for r in schema.roles if spellings.get(r.role, r.role) not in have
    ):
        saved = [each for each in schema.roles if each.role == role]
        columns = [each.column and match_column(each.column, list(frame.columns)) for each in saved]
        values = [frame[c] if c else each.value for c, each in zip(columns, saved, strict=True)]
        if any(value is None for value in values):
            continue
        if saved[0].arm is not None:
            found[role] = {each.arm: value for each, value in zip(saved, values, strict=True)}
        else:
            found[role] = values[0] if len(values) == 1 else frame[columns]
    return found


def check_roles(question: Question, given: Given) -> None:
    wanted, design = question.roles, question.design
    for spelling, role in question.spellings.items():
        if {spelling, role} <= given.roles.keys():
            raise IteError(f"--{spelling} takes the place of --{role}. Give one of them.")
    named = {question.spellings.get(role, role) for role in given.roles}
    for role in named - {*COMMON_ROLES, *wanted}:
        raise unknown("role", role, (*COMMON_ROLES, *wanted))
    for role in set(wanted) - {*named, "treatment"}:
        flag = _OWN_FLAGS.get(role, f"--role {role}=COL (in Python, roles=)")
        raise IteError(f"This question needs a column for the role {role!r}. Name it with {flag}.")
    if "strata" in given.columns and not design.reads_strata:
        raise IteError(f"The design {type(design).__name__} takes no strata. Leave them out.")


def _read_role(question: Question, role: str, column: pd.Series) -> Floats:
    values = question.owner(role).read_role(role, column)
    return roles.complete_numbers(column, role) if values is None else values


def _outcome(schema: Schema, column: pd.Series) -> Floats:
    outcome = schema.question.outcome
    y = np.asarray(outcome.read(column, schema.outcome_labels), dtype=np.float64)
    if y.shape != column.shape or not np.isfinite(y).all():
        raise IteError(f"{type(outcome).__name__} did not read a finite number for each row.")
    return y


def _groupings(schema: Schema, given: Given) -> dict[str, pd.Series]:
    found = {}
    for name in schema.groupings:
        if not (given.named and schema.named):
            found[name] = given.frame.iloc[given.kept, schema.columns.index(name)]
        elif source := match_column(name, list(given.frame.columns)):
            found[name] = rows_of(given.frame, given.kept, source)
    return found
