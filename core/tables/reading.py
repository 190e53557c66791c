"""How each column was read, to show before training.

It quotes extreme values, so it is not saved.
"""

from collections.abc import Iterator, Mapping
from typing import Self

import attrs
import numpy as np

from ite.core.study import Study
from ite.core.tables.cells.column import rows_of
from ite.core.tables.covariates import Choice
from ite.core.tables.schema import Schema
from ite.core.tables.table import Table


@attrs.frozen
class ColumnReading:
    name: str
    role: str
    kind: str
    note: str


@attrs.frozen(kw_only=True)
class Reading:
    rows: int
    rows_dropped: int
    columns: tuple[ColumnReading, ...]
    noun: str

    @classmethod
    def of(
        cls,
        table: Table,
        schema: Schema,
        study: Study,
        choices: Mapping[str, Choice],
        further: Mapping[Schema, Study],
    ) -> Self:
        """`further` has the outcomes after the first."""
        columns = [ColumnReading(*line) for line in _roles(table, schema, study.complete)]
        for other, rows_with in further.items():
            kind, note = other.question.outcome.describe(rows_with.complete.y, other.outcome_labels)
            lacking = np.count_nonzero(~rows_with.observed)
            note += f", {lacking:,} missing" * bool(lacking)
            columns.append(ColumnReading(other.outcome, "outcome", kind, note))
        for name, choice in choices.items():
            role = "covariate" if choice.covariate else "grouping" if choice.crowded else "left out"
            columns.append(ColumnReading(name, role, choice.kind, choice.note))
        rows = len(rows_of(table.outcome, table.seen))
        return cls(
            rows=rows,
            rows_dropped=table.dropped,
            columns=tuple(columns),
            noun="units" if table.source else "rows",
        )


def _roles(table: Table, schema: Schema, study: Study) -> Iterator[tuple[str, str, str, str]]:
    question, counts = schema.question, np.bincount(study.t, minlength=study.arms)
    sizes = ", ".join(f"{arm}: {count:,}" for arm, count in zip(schema.arms, counts, strict=True))
    told = {"treatment": (f"{study.arms} arms", f"control {sizes}")}
    told["outcome"] = question.outcome.describe(study.y, schema.outcome_labels)
    for role in table.of_roles(question.owners):
        told[role] = question.owners[role].describe_role(role, study.extra[question.role(role)])
    for role, codes in (("cluster", study.cluster), ("strata", study.strata)):
        if codes is not None and role in table.columns:
            told[role] = "category", f"{len(np.unique(codes)):,} {role}{'s' * (role == 'cluster')}"
    if "frequency" in table.columns:
        told["frequency"] = "number", f"{len(table.outcome):,} people in all"
    chances = None if study.propensity is None else study.propensity[:, 1:]
    for role, values in (("weight", study.weight), ("propensity", chances)):
        if values is not None and role in table.roles:
            told[role] = (
                "number",
                " to ".join(dict.fromkeys(f"{v:.6g}" for v in (values.min(), values.max()))),
            )
    given = (table.source or table).roles
    told |= {role: ("", "sets the units") for role in given if role not in table.roles}
    columns = (
        given
        | table.roles
        | table.columns
        | {"treatment": table.treatment, "outcome": table.outcome}
    )
    for role, (kind, note) in told.items():
        yield str(getattr(columns[role], "name", None) or role), role, kind, note
