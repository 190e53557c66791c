"""A table with the columns that have a role, and which of its rows make a study."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ite.core.errors import IteError, warn
from ite.core.question.codebook import Codebook
from ite.core.question.diagnostics import Intake
from ite.core.question.question import Role
from ite.core.study import Ints, Mask
from ite.core.tables import gaps
from ite.core.tables.cells import Cells, label_key, rows_of
from ite.core.tables.cells.column import has_number_type
from ite.core.tables.cells.notes import Notes
from ite.core.tables.frames import as_column, as_frame, or_no_columns, outcomes_in, with_index
from ite.core.tables.missing import emptied
from ite.core.tables.roles import frequencies, weights

COMMON_ROLES = ("weight", "frequency", "cluster", "strata", "propensity")
"""Those that any question may be given. A stage may ask for more."""
_APART = ("propensity", "strata")


@attrs.frozen(kw_only=True, eq=False)
class Table:
    """`treatment`, `outcome` and `columns`, by role, hold the enrolled rows; `roles` is as it came.

    unused: the columns that were given no part, which only checks read.
    further: every row of any outcomes after the first.
    source, origin, extra: after a `Reshape`, the table as it came; one of its rows for each row of
        `frame`; and arrays that have an entry for each of those.
    kept: the enrolled rows' places in `frame`, or a slice of all of it, which copies nothing.
    seen: a mask of those that have an outcome, or likewise a slice.
    treated, measured: masks of the rows of `frame` that have a treatment, and an outcome.
    gaps: the ways in which an empty treatment was spelled.
    """

    frame: pd.DataFrame
    unused: pd.DataFrame
    named: bool
    treatment: pd.Series
    outcome: pd.Series
    columns: dict[str, pd.Series]
    roles: dict[str, Any]
    treated: Mask
    measured: Mask
    gaps: tuple[str, ...]
    further: Mapping[str, pd.Series] = attrs.field(factory=dict)
    source: "Table | None" = None
    origin: Ints | None = None
    extra: Mapping[str, NDArray[Any]] = attrs.field(factory=dict)
    kept: Any = attrs.field(factory=lambda: slice(None))
    seen: Any = attrs.field(factory=lambda: slice(None))

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        roles: Mapping[str, Any],
        *,
        unused: pd.DataFrame | None = None,
        missing: Sequence[str] = (),
        codebook: Codebook | None = None,
        covariates: bool = True,
    ) -> Self:
        """Every row, with the `missing` codes emptied. `roles` has the treatment.

        `y` may be a frame of several outcomes. `covariates` says that all of `X` is meant as such.
        """
        frame, named = as_frame(or_no_columns(X, y))
        if not len(frame):
            raise IteError("The table has no rows. Check that no filter removed them all.")
        counts: dict[Any, int] = {}

        def cleared(column: pd.Series) -> pd.Series:
            if (found := emptied(column, missing)) is not column:
                counts[column.name] = found.isna().sum() - column.isna().sum()
            return found

        outcome, *more = (cleared(as_column(each, "outcome", frame)) for each in outcomes_in(y))
        further = {str(column.name): column for column in more}
        for name in further.keys() & set(frame):
            if covariates:
                warn(f"Column {name!r} is an outcome, so it is no covariate.", mended="reading")
            del frame[name]
        treatment = cleared(as_column(roles.get("treatment"), "treatment", frame))
        others = {
            k: values for k, values in roles.items() if values is not None and k != "treatment"
        }
        columns = {k: as_column(v, k, frame) for k, v in others.items() if k not in _APART}
        columns |= {k: cleared(v) for k, v in columns.items() if k not in COMMON_ROLES}
        if "strata" in others:
            columns["strata"] = _crossed(others["strata"], frame)
        for name in frame.columns if missing else ():
            frame[name] = cleared(frame[name])
        if counts:
            tally = ", ".join(f"{count:,} in {name!r}" for name, count in counts.items())
            warn(f"Cells with a code for unknown were emptied: {tally}.", mended="codes")
        if codebook:
            outcome, treatment = (_with_codebook(each, codebook) for each in (outcome, treatment))
            further = {name: _with_codebook(each, codebook) for name, each in further.items()}
        unused = with_index(frame[[]] if unused is None else unused, frame.columns)
        treated, measured = gaps.present(treatment), gaps.present(outcome)
        if not (treated & measured).any():
            raise IteError(
                f"No row has both a treatment ({treatment.name!r}) and an outcome "
                f"({outcome.name!r}). Check that these are the right columns."
            )
        return cls(
            frame=frame,
            unused=unused.drop(columns=[*further], errors="ignore"),
            further=further,
            named=named,
            treatment=treatment,
            outcome=outcome,
            columns=columns,
            roles=others,
            treated=treated,
            measured=measured,
            gaps=() if has_number_type(treatment) else Cells.of(treatment).gaps,
        )

    def enrolled(self, *, continuous: bool) -> Self:
        """Those rows that have a treatment and some weight, each as often as it is counted."""
        columns, measured = self.columns, self.measured
        mask, lost = self.treated & measured, self.treated & ~measured
        if lost.any():
            usable = continuous or _in_an_arm_with_outcomes(lost, self.treatment, mask)
            mask[lost] = usable & _can_be_followed(lost, columns, self.roles, self.frame)
        for role in {"weight", "frequency"} & columns.keys():
            mask[mask] = weights(columns[role][mask], role) > 0
            if not (mask & measured).any():
                raise IteError(
                    f"The {role} {columns[role].name!r} is zero in all rows. Give some weight."
                )
        kept: Any = slice(None) if mask.all() else np.flatnonzero(mask)
        if "frequency" in columns:
            kept = np.repeat(np.flatnonzero(mask), frequencies(columns["frequency"][mask]))
        return attrs.evolve(
            self,
            treatment=rows_of(self.treatment, kept),
            outcome=rows_of(self.outcome, kept),
            columns={role: column.iloc[kept] for role, column in columns.items()},
            kept=kept,
            seen=slice(None) if measured[kept].all() else measured[kept],
        )

    def units(self, rows: Ints, cells: Mapping[str, Any], **changes: Any) -> Self:
        """For a `Reshape`: these rows, each standing for a unit.

        `cells` has new values for the outcome, the treatment or a role; None takes a role away.
        `changes` may give the units' `frame` and `extra`.
        """
        frame = changes.pop("frame", self.frame.iloc[rows])

        def taken(role: str, values: Any) -> Any:
            if isinstance(values, Mapping):
                return {arm: taken(role, each) for arm, each in values.items()}
            if np.ndim(values) != 1:
                return (
                    pd.DataFrame(values).iloc[rows].set_axis(frame.index)
                    if np.ndim(values)
                    else values
                )
            column = as_column(values, role, self.frame).iloc[rows]
            if role in cells:
                column = Notes.of(column).attach(
                    pd.Series(cells[role], name=column.name).set_axis(frame.index)
                )
            return column

        given = self.roles | self.columns | {"treatment": self.treatment, "outcome": self.outcome}
        roles = {k: taken(k, values) for k, values in given.items() if cells.get(k, 0) is not None}
        made = self.of(frame, roles.pop("outcome"), roles, unused=self.unused.iloc[rows])
        return attrs.evolve(made, named=self.named, source=self, origin=rows, **changes)

    @property
    def dropped(self) -> int:
        """How many rows of `frame` have no treatment, no outcome or no weight."""
        used = np.zeros(len(self.frame), dtype=bool)
        used[self.kept] = True
        return int(np.count_nonzero(~(used & self.measured)))

    def with_role(self, role: str, column: pd.Series) -> Self:
        columns = self.columns | {role: column.iloc[self.kept]}
        return attrs.evolve(self, columns=columns, roles=self.roles | {role: column})

    def intake(self) -> Intake:
        if self.source is not None:
            return Intake(read=len(self.source.frame), no_treatment=0, units=len(self.outcome))
        read, treated = len(self.frame), int(np.count_nonzero(self.treated))
        used = read if isinstance(self.kept, slice) else np.count_nonzero(np.bincount(self.kept))
        people = len(self.outcome) if "frequency" in self.columns else None
        return Intake(
            read=read, no_treatment=read - treated, unusable=treated - int(used), people=people
        )

    def of_roles(self, names: Iterable[str]) -> dict[str, pd.Series]:
        """The columns of those roles that were given. The treatment is one."""
        columns = self.columns | {"treatment": self.treatment}
        return {role: columns[role] for role in names if role in columns}

    def remembered(self) -> Iterator[Role]:
        for role, given in (self.roles | (self.source or self).roles).items():
            pieces: Any = given.items() if isinstance(given, Mapping) else [(None, given)]
            if role == "strata" and isinstance(given, pd.DataFrame):
                pieces = [(None, column) for _, column in given.items()]
            for arm, values in pieces:
                name = getattr(values, "name", None)
                yield Role(
                    role=role,
                    column=name.strip() if isinstance(name, str) else None,
                    value=float(values) if isinstance(values, Real | str) else None,
                    arm=None if arm is None else str(arm),
                )


def _crossed(strata: Any, frame: pd.DataFrame) -> pd.Series:
    """One column of strata; or several, whose every combination is one."""
    if np.ndim(strata) != 2 or np.shape(strata)[1] == 1:
        return as_column(strata, "strata", frame)
    columns = [as_column(column, "strata", frame) for _, column in as_frame(strata)[0].items()]
    codes = pd.DataFrame({i: Cells.of_levels(c).merged()[1] for i, c in enumerate(columns)})
    crossed = codes.groupby(list(codes)).ngroup().where((codes >= 0).all(axis=1))
    name = ", ".join(str(column.name) for column in columns)
    return pd.Series(crossed.to_numpy(), frame.index, name=name)


def _in_an_arm_with_outcomes(lost: Any, treatment: pd.Series, complete: Any) -> Any:
    arms = set(map(label_key, treatment[complete].unique()))
    cells = Cells.of(treatment[lost])
    usable = cells.spread(np.array([label_key(value) in arms for value in cells.values]), False)
    if not usable.all():
        warn(
            f"No row with the treatment {str(treatment[lost][~usable].iloc[0])[:60]!r} has an "
            "outcome, so that arm is left out.",
            mended="empty-cells",
        )
    return usable


def _can_be_followed(
    lost: Any, columns: Mapping[str, pd.Series], others: Mapping[str, Any], frame: pd.DataFrame
) -> Any:
    """Which of the `lost` rows have all else that a study needs."""
    usable, needed = np.ones(np.count_nonzero(lost), dtype=bool), list(columns.values())
    chances: Any = others.get("propensity")
    for values in chances.values() if isinstance(chances, Mapping) else [chances]:
        if np.ndim(values):
            needed += [column for _, column in pd.DataFrame(np.asarray(values)).items()]
    for column in needed:
        if len(column) == len(frame):
            usable &= gaps.present(column[lost])
    return usable


def _with_codebook(column: pd.Series, codebook: Codebook) -> pd.Series:
    """The column, with the codebook's value labels among its notes, under those of its file."""
    notes = Notes.of(column)
    labels = {name: entry.values for name, entry in codebook.items() if entry.values}
    return attrs.evolve(notes, value_labels=labels | dict(notes.value_labels)).attach(column)
