"""From a row for each unit and period to a row for each unit, with its path of outcomes."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.checks.case import TableColumn
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.question.question import Question
from ite.core.report.phrases import listing
from ite.core.rows import take_rows
from ite.core.sampling import TINY
from ite.core.study import Floats, Ints, Label, Mask
from ite.core.tables import roles
from ite.core.tables.cells import place, rows_of
from ite.core.tables.covariates import Levels, Numbers, choose
from ite.core.tables.frames import match_column
from ite.core.tables.gaps import require_present
from ite.core.tables.identifiers import constant_within
from ite.core.tables.table import Table
from ite.plugins.identifications.parallel_trends.periods import in_order

FEWEST_CONTROLS = 2
"""With fewer in a comparison, their noise cannot be measured."""


@attrs.frozen(kw_only=True, eq=False)
class _Rows:
    """The m rows of `table` that have an outcome, at these `places`, with codes from 0."""

    table: Table
    places: Ints
    unit: Ints
    period: Ints
    weight: Floats
    shape: tuple[int, int]

    @property
    def cell(self) -> Ints:
        return self.unit * self.shape[1] + self.period

    def sums(self, values: Any) -> Floats:
        """(units, periods)."""
        return np.bincount(self.cell, values, math.prod(self.shape)).reshape(self.shape) * 1.0

    def means(self, values: Floats) -> Floats:
        """(units, periods), NaN where a unit has no row."""
        with np.errstate(invalid="ignore"):
            return self.sums(values * self.weight) / self.sums(self.weight)


def units(table: Table, question: Question, covariates: Sequence[str]) -> Table:
    """`extra` has (n, periods) `outcomes`, and each unit's `adopted`, `base`, `cohort` and `size`.

    The first two are periods: the first with the treatment, and the last outcome before that.
    A unit counts as treated if some period with the treatment can be compared.
    """
    whole = table.enrolled(continuous=False)
    arms = _two_arms(table, whole, question)
    unit, period, names = _codes(whole)
    shape = int(unit.max()) + 1, len(names)
    treated = question.treatment.read(whole.treatment, arms) > 0
    adopted = _adoption(whole, unit, period, treated, shape)
    weight = whole.columns.get("weight")
    rows = _Rows(
        table=table,
        places=np.arange(len(table.frame))[whole.kept][whole.seen],
        unit=unit[whole.seen],
        period=period[whole.seen],
        weight=(np.ones(len(unit)) if weight is None else roles.weights(weight))[whole.seen],
        shape=shape,
    )
    cells, counts = rows_of(whole.outcome, whole.seen), rows.sums(None)
    y = question.outcome.read(cells, question.outcome.labels(cells, question.positive))
    if sampled := _sampled_afresh(rows, counts):
        y = y - _composition(rows, y, covariates, question)
    outcomes, steps = rows.means(y), np.arange(shape[1])
    untreated = ~np.isnan(outcomes) & (steps < adopted[:, None])
    base = np.where(untreated, steps, -1).max(axis=1)
    controls = untreated.T.astype(np.float32) @ untreated
    after = ~np.isnan(outcomes) & ~untreated
    compared = after & (controls[base] >= FEWEST_CONTROLS) & (base >= 0)[:, None]
    kept = compared.any(axis=1) | (untreated.sum(axis=1) > 1)
    _account(whole, compared, after, base, kept)

    order = np.lexsort((rows.period, rows.unit))
    present, first = np.unique(rows.unit[order], return_index=True)
    first, last = (order[each][kept[present]] for each in (first, np.r_[first[1:], len(order)] - 1))
    mass = np.bincount(rows.unit, rows.weight, shape[0]) / np.maximum((counts > 0).sum(axis=1), 1)
    extra = {"outcomes": outcomes, "adopted": adopted, "base": base, "size": mass}
    extra["cohort"] = np.array([*names, ""])[adopted]
    frame = table.frame.iloc[rows.places[first]]
    _require_nesting(rows)
    return table.units(
        rows.places[first],
        {
            **dict.fromkeys(("unit", "time", "weight", "frequency")),
            "treatment": np.array(arms, dtype=object)[compared.any(axis=1)[kept] * 1],
            "outcome": cells.iloc[last].array,
        },
        frame=frame.assign(**_group_means(rows, covariates, first)) if sampled else frame,
        extra=take_rows(extra, kept),
    )


def _two_arms(table: Table, whole: Table, question: Question) -> tuple[Label, ...]:
    name = table.treatment.name
    if (empty := table.measured & ~table.treated).any():
        raise IteError(
            f"The treatment {name!r} is missing in {place(table.treatment, empty)}, so it is not "
            "known when it began. If an empty cell means not treated, fill it in."
        )
    if "propensity" in table.roles:
        raise IteError("A panel compares changes, and takes no propensity. Leave it out.")
    if (
        whole.treatment.nunique() > limits.MAX_ARMS
        or len(arms := question.treatment.arms(whole.treatment, question.control)) > 2
    ):
        raise IteError(
            f"In a panel, {name!r} must say whether the unit had the treatment in that period: no "
            "before it adopts, and yes from then on. It has more than two values."
        )
    return arms


def _codes(table: Table) -> tuple[Ints, Ints, list[str]]:
    """(n,) units and periods from 0, and the periods' names."""
    for role in ("unit", "time"):
        require_present(table.columns[role], role)
    unit, time = (
        pd.factorize(roles.clusters(table.columns["unit"], "unit"))[0],
        table.columns["time"],
    )
    if (period := in_order(TableColumn(name=str(time.name), cells=time, covariate=False))) is None:
        raise IteError(
            f"The order of the periods in {time.name!r} is unclear. Give numbers or dates."
        )
    count = int(period.max()) + 1
    if not 1 < count <= limits.MAX_PERIODS or count * (unit.max() + 1) > limits.MAX_PANEL_CELLS:
        raise IteError(
            f"The panel has {unit.max() + 1:,} units and {count:,} values of {time.name!r}. It "
            f"needs from 2 to {limits.MAX_PERIODS:,} periods, and at most "
            f"{limits.MAX_PANEL_CELLS:,} units times periods. Use periods that the units share, "
            "such as months."
        )
    names = time.iloc[np.unique(period, return_index=True)[1]].astype(str)
    return unit, period, names.str.replace(r"(\.0| 00:00:00)$", "", regex=True).tolist()


def _adoption(
    table: Table, unit: Ints, period: Ints, treated: Mask, shape: tuple[int, int]
) -> Ints:
    """(units,) the first period with the treatment; the number of periods if there is none."""
    adopted = np.full(shape[0], shape[1])
    np.minimum.at(adopted, unit[treated], period[treated])
    if (off := ~treated & (period >= adopted[unit])).any():
        raise IteError(
            f"In {len(np.unique(unit[off])):,} of {table.columns['unit'].name!r}, treatment is off "
            f"in or after a period in which it was on, as in {place(table.treatment, off)}. A "
            "panel needs whole units that adopt it and keep it. Mark every period from the first "
            "on as treated, which answers for ever having had it; or remove those units."
        )
    return adopted


def _sampled_afresh(rows: _Rows, counts: Floats) -> bool:
    """Whether a unit is a group, of which other people are seen in each period."""
    repeated, (unit, time) = counts > 1, (rows.table.columns[k] for k in ("unit", "time"))
    if repeated.any() and repeated.sum() < np.count_nonzero(counts) / 2:
        twice = np.zeros(len(unit), dtype=bool)
        twice[rows.places] = repeated[rows.unit, rows.period]
        raise IteError(
            f"Some {unit.name!r} have two rows for one {time.name!r}, as in {place(unit, twice)}. "
            "Keep one of each, or name a column that tells the units apart."
        )
    if repeated.any():
        warn(
            f"Each {unit.name!r} has several rows in a period, so their means are compared, "
            "allowing for who was sampled. Effects are for whole groups, and a group's covariates "
            "are those of its first period, averaged.",
            mended="panel",
        )
    return bool(repeated.any())


def _composition(rows: _Rows, y: Floats, covariates: Sequence[str], question: Question) -> Floats:
    """(m,) what people's own covariates add, by a regression within each group and period."""
    if question.encoders:
        raise IteError(
            "With several rows for each unit in a period, a panel takes no encoder. Leave "
            f"{min(question.encoders)!r} out, or give it as columns of numbers or labels."
        )
    blocks = [np.zeros((len(y), 0), dtype=np.float32)]
    with gathering_warnings(quiet=True):
        for name in filter(None, (match_column(c, [*rows.table.frame]) for c in covariates)):
            column = rows_of(rows.table.frame, rows.places, name)
            covariate = choose(column, categorical=False, keep=False).covariate
            if isinstance(covariate, Numbers | Levels):
                blocks.append(np.zeros((len(y), len(covariate.features)), dtype=np.float32))
                covariate.encode(column, blocks[-1])
    x = np.hstack(blocks).astype(np.float64)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), TINY)
    within = np.array([z - rows.means(z)[rows.unit, rows.period] for z in (y, *x.T)])
    sums = within * rows.weight @ within.T / rows.weight.mean()
    # One row's worth of ridge keeps a column that is constant within groups at a slope of 0.
    return np.asarray(x @ np.linalg.solve(sums[1:, 1:] + np.eye(x.shape[1]), sums[1:, 0]))


def _group_means(rows: _Rows, covariates: Sequence[str], first: Ints) -> dict[str, Floats]:
    """Numbers are averaged over a group's first period. A label is its first row's."""
    found = {}
    for name in filter(None, (match_column(c, [*rows.table.frame]) for c in covariates)):
        cells = rows_of(rows.table.frame, rows.places, name)
        if (values := TableColumn(name=name, cells=cells, covariate=True).numbers) is not None:
            by_cell = pd.Series(values).groupby(rows.cell)
            if (by_cell.max() > by_cell.min()).any():
                found[name] = by_cell.mean()[rows.cell[first]].to_numpy()
    return found


def _require_nesting(rows: _Rows) -> None:
    if (cluster := rows.table.columns.get("cluster")) is not None and not constant_within(
        rows.unit, roles.clusters(cluster.iloc[rows.places])
    ):
        raise IteError(
            f"Some units are in more than one {cluster.name!r}. Clusters must hold whole units."
        )


def _account(table: Table, compared: Mask, after: Mask, base: Ints, kept: Mask) -> None:
    """Say what cannot be used, and raise if that is everything."""
    name, always = table.treatment.name, after.any(axis=1) & (base < 0)
    if not (after.any(axis=1) & ~always).any():
        raise IteError(
            f"No unit is seen both before and after {name!r} begins. It must be no before a unit "
            "adopts and yes from then on, and not a mark of the group that will be treated."
        )
    if not compared.any():
        raise IteError(
            f"When units have {name!r}, hardly any other is still without it, so its effect cannot "
            "be told from the passing of time. Add units that adopt later, or never."
        )
    counts = {
        "units that had the treatment from their first outcome on": always.sum(),
        "units that are seen only once before any treatment": (~kept & ~always).sum(),
        "treated unit-periods in which too few others were untreated": (after & ~compared)[
            ~always
        ].sum(),
        "rows with no outcome or no weight": table.dropped,
    }
    if told := [f"{count:,} {what}" for what, count in counts.items() if count]:
        warn(f"These cannot be compared, and are left out: {listing(told)}.", mended="panel")
