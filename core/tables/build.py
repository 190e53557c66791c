"""Turning a training table into a `Study`, and saying how each column was read."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import attrs
import numpy as np

from ite.core.errors import IteError, warn
from ite.core.study import Study
from ite.core.tables import roles
from ite.core.tables.covariates import Choice, choose
from ite.core.tables.frames import find_columns
from ite.core.tables.schema import Rows, Schema


@attrs.frozen
class ColumnReading:
    name: str
    role: Literal[
        "treatment", "outcome", "weight", "cluster", "propensity", "covariate", "left out"
    ]
    kind: str
    note: str


@attrs.frozen(kw_only=True)
class Reading:
    """What to show before training. Its notes quote extreme values, so it is not for saving."""

    rows: int
    rows_dropped: int
    columns: tuple[ColumnReading, ...]


def build_study(
    X: Any,
    y: Any,
    *,
    treatment: Any,
    weight: Any = None,
    cluster: Any = None,
    propensity: Any = None,
    control: object = None,
    positive: object = None,
    categorical: Iterable[object] = (),
    keep: Iterable[object] = (),
) -> tuple[Study, Schema, Reading]:
    """Learn an encoding from a training table, and apply it.

    Rows with no treatment, no outcome or a weight of zero are left out and counted. `categorical`
    names columns to read as labels whatever they hold, and `keep` those that are covariates even
    if they look like identifiers. Either may give the columns of a bare array by position.
    """
    rows = Rows.of(X, y, treatment, weight, cluster)
    if not rows.frame.shape[1]:
        raise IteError(
            f"The table has 0 feature(s) (shape={rows.frame.shape}) while a minimum of 1 is "
            "required. Individual effects need at least one covariate."
        )
    arms = roles.choose_arms(rows.treatment, control)
    outcome_labels = roles.choose_outcome(rows.outcome, positive)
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
    )
    study = schema.study_of(rows, propensity)
    columns = [*_role_readings(rows, schema, study, getattr(propensity, "name", None))]
    for name, choice in choices.items():
        role: Any = "covariate" if choice.covariate else "left out"
        columns.append(ColumnReading(name, role, choice.kind, choice.note))
    return (
        study,
        schema,
        Reading(rows=len(study), rows_dropped=rows.dropped, columns=tuple(columns)),
    )


def _named(rows: Rows, names: Iterable[object] | None) -> set[str]:
    listed = [names] if isinstance(names, str) else [] if names is None else list(names)
    if not rows.named:
        listed = [f"x{name}" if isinstance(name, int | np.integer) else name for name in listed]
    return set(find_columns(rows.frame, listed))


def _choice(rows: Rows, name: str, *, categorical: bool, keep: bool) -> Choice:
    column = rows.frame[name].iloc[rows.kept]
    for role, other in (("treatment", rows.treatment), ("outcome", rows.outcome)):
        if name == other.name and column.equals(other):
            warn(f"Column {name!r} is the {role}, so it is left out of the covariates.")
            return Choice(None, role, f"the {role} cannot be a covariate")
    # Whoever passes a bare array has already chosen its columns.
    return choose(column, categorical=categorical, keep=keep or not rows.named)


def _role_readings(
    rows: Rows, schema: Schema, study: Study, propensity_name: object
) -> Iterator[ColumnReading]:
    sizes = [f"{arm}: {n:,}" for arm, n in zip(schema.arms, np.bincount(study.t), strict=True)]
    note = ", ".join([f"control {sizes[0]}", *sizes[1:]])
    yield ColumnReading(schema.treatment, "treatment", f"{study.arms} arms", note)
    if study.binary:
        note = f"yes is {schema.positive}, in {study.y.mean():.1%} of rows"
        yield ColumnReading(schema.outcome, "outcome", "yes/no", note)
    else:
        yield ColumnReading(schema.outcome, "outcome", "number", _range(study.y))
    if rows.weight is not None:
        yield ColumnReading(str(rows.weight.name), "weight", "number", _range(study.weight))
    if rows.cluster is not None and study.cluster is not None:
        note = f"{study.cluster.max() + 1:,} clusters"
        yield ColumnReading(str(rows.cluster.name), "cluster", "category", note)
    if study.propensity is not None:
        name = str(propensity_name or "propensity")
        yield ColumnReading(name, "propensity", "number", _range(study.propensity[:, 1:]))


def _range(values: Any) -> str:
    low, high = values.min(), values.max()
    return f"{low:.6g}" if low == high else f"{low:.6g} to {high:.6g}"
