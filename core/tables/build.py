"""Turning a training table into a `Study`, and saying how each column was read."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.question.design import Design, Question
from ite.core.question.outcome import Outcome
from ite.core.registry import INTERFACES, registry
from ite.core.study import Study
from ite.core.tables.cells.column import keep_only, rows_of
from ite.core.tables.cells.notes import Notes
from ite.core.tables.cells.values import numbers
from ite.core.tables.covariates import Choice, Covariate, Levels, choose
from ite.core.tables.encoded import Encoded
from ite.core.tables.enrolled import Enrolled, check_roles, study_of
from ite.core.tables.frames import find_columns
from ite.core.tables.given import Given
from ite.core.tables.identifiers import may_be_people, names_units
from ite.core.tables.rows.familiar import Familiar
from ite.core.tables.rows.sketch import Sketch
from ite.core.tables.schema import Schema


@attrs.frozen
class ColumnReading:
    name: str
    role: str
    kind: str
    note: str


@attrs.frozen(kw_only=True)
class Reading:
    """What to show before training. Its notes quote extreme values, so it is not for saving."""

    rows: int
    rows_dropped: int
    columns: tuple[ColumnReading, ...]


def build_study(X: Any, y: Any, *, treatment: Any, **options: Any) -> tuple[Study, Schema, Reading]:
    """A table's study, with no check run on it. `options` are roles, or those of `learn_schema`."""
    own = ("control", "positive", "categorical", "keep", "outcome_type", "design")
    roles = {role: options.pop(role) for role in list(options) if role not in own}
    amounts = "treatment" in part_of("design", options.get("design", "arms")).roles
    rows = Given.of(X, y, treatment, roles, amounts=amounts)
    schema, study, reading = learn_schema(rows, **options)
    return Enrolled.of(schema, rows, study).study, schema, reading


def learn_schema(
    rows: Given,
    *,
    control: object = None,
    positive: object = None,
    categorical: Iterable[object] = (),
    keep: Iterable[object] = (),
    outcome_type: Outcome | str | None = None,
    design: Design | str = "arms",
) -> tuple[Schema, Study, Reading]:
    """Learn an encoding from a training table, and apply it.

    `categorical` names columns to read as labels whatever they hold, and `keep` those that are
    covariates even if they look like serial numbers. Either may give the columns of a bare array
    by position.
    """
    chosen = part_of("design", design)
    if not rows.frame.shape[1]:
        raise IteError(
            f"The table has 0 feature(s) (shape={rows.frame.shape}) while a minimum of 1 is "
            "required. Individual effects need at least one covariate."
        )
    arms = chosen.arms(rows_of(rows.treatment, rows.seen), control)
    outcome = part_of("outcome", outcome_type or _recognised(rows, positive))
    chosen.check(outcome)
    check_roles(Question(outcome, chosen), rows)
    outcome, chosen = (
        part.settled(rows.of_roles((*part.roles, *part.spellings)), positive)
        for part in (outcome, chosen)
    )
    outcome_labels = tuple(outcome.labels(rows_of(rows.outcome, rows.seen), positive))
    as_labels, kept = _named(rows, categorical), _named(rows, keep)
    choices = {
        name: _choice(rows, name, categorical=name in as_labels, keep=name in kept)
        for name in rows.frame.columns
    }
    covariates = tuple(choice.covariate for choice in choices.values() if choice.covariate)
    if not covariates:
        reasons = ", ".join(f"{name} ({c.kind})" for name, c in list(choices.items())[:10])
        raise IteError(
            f"No covariate is left to tell rows apart: {reasons}. Individual effects need at "
            "least one column that was measured before treatment and varies."
        )
    schema = Schema(
        treatment=str(rows.treatment.name),
        outcome=str(rows.outcome.name),
        arms=arms,
        outcome_labels=outcome_labels,
        columns=tuple(choices),
        named=rows.named,
        covariates=covariates,
        question=Question(outcome, chosen),
        groupings=tuple(name for name, choice in choices.items() if _groups(rows, name, choice)),
    )
    encoded = schema.encode_rows(rows.frame, rows.named, rows.kept)
    study = study_of(schema, rows, encoded.x)
    notes, remembered = Notes.of(rows.frame), tuple(rows.remembered())
    used = {*schema.columns, schema.treatment, schema.outcome, *(r.column for r in remembered)}
    complete = study if study.seen is None else study.take(study.seen)
    schema = attrs.evolve(
        schema,
        roles=remembered,
        read_options=notes.options,
        variable_labels={k: label for k, label in notes.variable_labels.items() if k in used},
        familiar=tuple(_familiar(schema, encoded)),
        outcome_size=outcome.size(complete),
        sketch=Sketch.of(complete),
    )
    columns = [*_role_readings(rows, schema, complete)]
    for name, choice in choices.items():
        role = "covariate" if choice.covariate else "grouping" if choice.crowded else "left out"
        columns.append(ColumnReading(name, role, choice.kind, choice.note))
    reading = Reading(rows=len(complete), rows_dropped=rows.dropped, columns=tuple(columns))
    return schema, study, reading


def part_of(kind: str, choice: Any) -> Any:
    if isinstance(choice, str):
        return registry().get(kind, choice)()
    if not isinstance(choice, INTERFACES[kind]):
        raise IteError(f"Name the {kind} as `ite list {kind}` does; {choice!r:.80} is not one.")
    return choice


def _recognised(rows: Given, positive: object) -> str:
    kinds, column = reversed(registry().entries("outcome")), rows_of(rows.outcome, rows.seen)
    return next(kind.name for kind in kinds if kind.value.recognises(column, positive))


def _named(rows: Given, names: Iterable[object] | None) -> set[str]:
    listed = [names] if isinstance(names, str) else [] if names is None else list(names)
    if not rows.named:
        listed = [f"x{name}" if isinstance(name, int | np.integer) else name for name in listed]
    return set(find_columns(rows.frame, listed))


def _choice(rows: Given, name: str, *, categorical: bool, keep: bool) -> Choice:
    column = rows_of(rows.frame, rows.kept, name)
    for role, other in (("treatment", rows.treatment), ("outcome", rows.outcome)):
        if name == other.name and column.equals(other):
            warn(f"Column {name!r} is the {role}, so it is no covariate.", mended="reading")
            return Choice(None, role, f"the {role} cannot be a covariate")
    # Whoever passes a bare array has already chosen its columns.
    keep = keep or not rows.named
    if "frequency" in rows.columns and not keep:
        once = rows.frame[name].iloc[np.unique(rows.kept)]
        with gathering_warnings(quiet=True):
            identifies = choose(once, categorical=categorical, keep=False).kind == "identifier"
        column = once if identifies else column
    choice = choose(column, categorical=categorical, keep=keep)
    if choice.covariate and _identifies(rows, column, choice.covariate):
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


def _identifies(rows: Given, column: pd.Series, covariate: Covariate) -> bool:
    labelled = isinstance(covariate, Levels)
    if names_units(column.name, math.inf) and names_units(column.name, column.nunique()):
        return labelled or (covariate.kind == "number" and not (numbers(column) % 1 > 0).any())
    if not labelled:
        return False
    cluster = getattr(rows.columns.get("cluster"), "name", None) == column.name
    others = (rows.frame[name].iloc[rows.kept] for name in rows.frame if name != column.name)
    return "frequency" not in rows.columns and may_be_people(column, others, cluster=cluster)


def _groups(rows: Given, name: str, choice: Choice) -> bool:
    """Whether a column has very many levels, or is the clusters or the strata over again."""
    for role in ("cluster", "strata") if choice.covariate else ():
        if role in rows.columns:
            columns = rows.frame[name].iloc[rows.kept], rows.columns[role]
            if np.array_equal(*(column.factorize()[0] for column in columns)):
                return True
    return choice.crowded


def _familiar(schema: Schema, encoded: Encoded) -> Iterator[Familiar]:
    rare, start = {odd.familiar.name: float(odd.rows.mean()) for odd in encoded.oddities}, 0
    for covariate in schema.covariates:
        if covariate.kind == "category":
            # New rows have more levels that were too rare to keep than the training rows had.
            share = rare.get(covariate.name, 0.0)
            yield Familiar(name=covariate.name, share=min(2 * share, (1 + share) / 2))
        else:
            yield Familiar.of_numbers(covariate.name, encoded.x[:, start])
        start += len(covariate.features)


def _role_readings(rows: Given, schema: Schema, study: Study) -> Iterator[ColumnReading]:
    question = schema.question
    sizes = [
        f"{arm}: {n:,}"
        for arm, n in zip(schema.arms, np.bincount(study.t, minlength=study.arms), strict=True)
    ]
    kind, note = f"{study.arms} arms", ", ".join([f"control {sizes[0]}", *sizes[1:]])
    extra = {role: question.owner(role).describe_role(role, v) for role, v in study.extra.items()}
    yield ColumnReading(schema.treatment, "treatment", *extra.pop("treatment", (kind, note)))
    kind, note = question.outcome.describe(study.y, schema.outcome_labels)
    yield ColumnReading(schema.outcome, "outcome", kind, note)
    if study.weight is not None and "weight" in rows.columns:
        extra = {"weight": ("number", _range(study.weight))} | extra
    for role, (kind, note) in extra.items():
        role = next(
            (k for k, v in question.spellings.items() if v == role and k in rows.columns), role
        )
        yield ColumnReading(str(rows.columns[role].name), role, kind, note)
    for role, codes, name in (
        ("cluster", study.cluster, "clusters"),
        ("strata", study.strata, "strata"),
    ):
        if codes is not None and role in rows.columns:
            note = f"{np.count_nonzero(np.bincount(codes)):,} {name}"
            yield ColumnReading(str(rows.columns[role].name), role, "category", note)
    if "frequency" in rows.columns:
        note = f"{len(rows.outcome):,} people in all"
        yield ColumnReading(str(rows.columns["frequency"].name), "frequency", "number", note)
    if study.propensity is not None:
        name = str(getattr(rows.roles["propensity"], "name", None) or "propensity")
        yield ColumnReading(name, "propensity", "number", _range(study.propensity[:, 1:]))


def _range(values: Any) -> str:
    low, high = values.min(), values.max()
    return f"{low:.6g}" if low == high else f"{low:.6g} to {high:.6g}"
