"""From spells, late entry and late treatment to one row for each person who can be compared."""

from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.checks.case import TableColumn
from ite.core.errors import IteError, warn
from ite.core.question.question import Question
from ite.core.report.phrases import listing
from ite.core.study import Floats, Ints, Label, Mask
from ite.core.tables.cells import Cells, numbers, place
from ite.core.tables.gaps import require_present
from ite.core.tables.table import Table

_CLOSE = 1e-6


def people(
    table: Table,
    question: Question,
    time: Floats,
    event: Callable[[], Floats],
    landmark: float | None,
    horizon: float,
) -> Table:
    """`time` is (n,), NaN where there is none.

    `event` reads the (n,) codes, if spells need them.
    """
    entry, control = _entry(table, time), cache(partial(_control, table, question))
    first: Ints = np.arange(len(time))
    last = first
    began = _began(table, time, control) if "treated_at" in table.columns else None
    if "entry" in table.columns and (spells := _spells(table, entry, time)) is not None:
        name, order, opens = spells
        first, last = order[opens], order[np.roll(opens, -1)]
        if event()[order[~np.roll(opens, -1)]].any():
            raise IteError(
                f"Some {name!r} go on after an event. Keep the spells up to the first one."
            )
        began = _switches(table, order, opens, entry, control) if began is None else began
        warn(
            f"The {len(order):,} rows are consecutive spells of {len(first):,} values of {name!r}, "
            "so they are joined, with the covariates of each first spell.",
            mended="spells",
        )
    if began is not None and landmark is None:
        raise IteError(
            "Treatment begins during follow-up, and the treated had to live until then. Choose a "
            "time by which most had begun, with --landmark (in Python, landmark=): those still "
            "followed then are compared by whether they had."
        )
    start, treatment = landmark or 0.0, table.treatment.iloc[last].astype(object)
    if began is not None:
        began = began[last]
        treatment = treatment.mask(began > start, control()[0])
    entry, time = entry[first], time[last]
    reasons = {
        "left before the landmark": (time <= start) & (start > 0),
        "entered only after the horizon": entry >= horizon,
        "left at the moment they entered": (entry == time) & (time > start),
    }
    told = [f"{rows.sum():,} that {why}" for why, rows in reasons.items() if rows.any()]
    if not (kept := ~np.any([*reasons.values()], axis=0)).any():
        raise IteError(f"No row is left to compare: there are {listing(told)}.")
    if told:
        warn(
            f"These say nothing of the time compared, and are left out: {listing(told)}.",
            mended="late-entry",
        )
    if began is not None:
        _account_for_late_starts(began[kept], start)
    ends = {"outcome": table.outcome} | table.of_roles(("event", "censored"))
    cells: dict[str, Any] = {role: column.iloc[last[kept]].array for role, column in ends.items()}
    cells |= {} if began is None else {"treatment": treatment[kept].array}
    return table.units(first[kept], cells | {"unit": None, "treated_at": None})


def _account_for_late_starts(began: Floats, landmark: float) -> None:
    late = began[(began > landmark) & (began < np.inf)]
    if len(late) and (early := np.count_nonzero(began <= landmark)) < limits.MIN_ROWS_PER_ARM:
        raise IteError(
            f"Only {early} of those still followed had begun treatment by the landmark, "
            f"{landmark:.6g}. Choose a later one: half of the rest had by {np.median(late):.2g}."
        )
    if len(late):
        warn(
            f"{len(late):,} began treatment after the landmark, and count as untreated. The effect "
            "is that of having begun by then.",
            mended="immortal-time",
        )


def _times(column: pd.Series, role: str) -> Floats:
    values = numbers(column, f"; the {role} is a number, counted as the outcome's time is")
    if (negative := values < 0).any():
        raise IteError(
            f"The {role} {column.name!r} is negative in {place(column, negative)}. Write 0 for "
            "one that came before the clock started."
        )
    return values


def _entry(table: Table, time: Floats) -> Floats:
    if (column := table.columns.get("entry")) is None:
        if "unit" in table.columns:
            raise IteError(
                "With an event, --unit joins a person's spells. Name their start with --entry."
            )
        return np.zeros(len(time))
    require_present(column, "entry")
    if (after := (entry := _times(column, "entry")) > time).any():
        raise IteError(
            f"The entry {column.name!r} is later than {table.outcome.name!r} in "
            f"{place(column, after)}. Both must count from the same origin."
        )
    return entry


def _control(table: Table, question: Question) -> tuple[Label, Ints]:
    """The control's label, and each row's arm; -1 where it has none."""
    if question.treatment.continuous:
        raise IteError("A dose cannot change or begin during follow-up. Give each person one.")
    column, found = table.treatment[table.treated], np.full(len(table.frame), -1)
    arms = question.treatment.arms(column, question.control)
    found[table.treated] = question.treatment.read(column, arms)
    return arms[0], found


def _began(table: Table, time: Floats, control: Callable[[], tuple[Label, Ints]]) -> Floats:
    """(n,) when each row's treatment began: never for the controls, whatever their cells hold."""
    column, arm = table.columns["treated_at"], control()[1]
    began = np.where(arm < 0, np.nan, np.inf)
    require_present(column[arm > 0], "start of treatment")
    began[arm > 0] = _times(column[arm > 0], "start of treatment")
    if "entry" not in table.columns and (after := (arm > 0) & (began > time)).any():
        raise IteError(
            f"The start of treatment {column.name!r} is later than {table.outcome.name!r} in "
            f"{place(column, after)}. Both must count from the same origin."
        )
    return began


def _spells(table: Table, entry: Floats, time: Floats) -> tuple[str, Ints, Mask] | None:
    """The column that names people, the rows in order, and which of those are a person's first."""
    named = [*table.of_roles(["unit"]).values()]
    others = (column for frame in (table.unused, table.frame) for _, column in frame.items())
    for column in named or chain(table.of_roles(["cluster"]).values(), others):
        person = TableColumn(name="", cells=column, covariate=False).codes
        if not named and not (
            person.min() >= 0 and len(person) / 1000 < person.max() + 1 < len(person)
        ):
            continue
        order = np.lexsort((time, entry, person))
        opens = np.r_[True, np.diff(person[order]) != 0]
        starts, ends = entry[order], np.roll(time[order], 1)
        # Registries count whole days, and start each spell on the day after the last.
        ends += (starts - ends == 1)[~opens].all()
        broken = ~opens & ~np.isclose(starts, ends, rtol=_CLOSE, atol=0)
        if named:
            require_present(column, "unit")
        if not broken.any():
            return None if opens.all() else (str(column.name), order, opens)
        if named:
            raise IteError(
                f"A spell of {column.name!r} does not begin where the one before ends, in "
                f"{place(column, broken[np.argsort(order)])}. Mend it, or keep the spells before "
                "it."
            )
    return None


def _switches(
    table: Table, order: Ints, opens: Mask, entry: Floats, control: Callable[[], tuple[Label, Ints]]
) -> Floats | None:
    """(n,) when each row's person began treatment; None if nobody's changes between spells."""
    codes = Cells.of(table.treatment).merged(as_codes=False)[1][order]
    if not (changed := ~opens & (codes != np.roll(codes, 1))).any():
        return None
    arm, person = control()[1][order], opens.cumsum() - 1
    if (back := changed & ((np.roll(arm, 1) != 0) | (arm < 0))).any():
        raise IteError(
            f"The treatment {table.treatment.name!r} stops or changes between spells, in "
            f"{place(table.treatment, back[np.argsort(order)])}. Keep the first treatment in all "
            "later spells, which answers for having begun it."
        )
    began = np.where(arm[opens] > 0, 0.0, np.inf)
    began[person[changed]] = entry[order][changed]
    return np.asarray(began[person][np.argsort(order)])
