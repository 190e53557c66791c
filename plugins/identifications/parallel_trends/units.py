"""From a row for each unit and period to a row for each unit, with its path of outcomes."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.checks.case import TableColumn
from ite.core.errors import IteError, warn
from ite.core.question.question import Question
from ite.core.question.words import Labels
from ite.core.report.phrases import listing
from ite.core.rows import take_rows
from ite.core.study import Floats, Ints, Label, Mask, Study
from ite.core.tables import roles
from ite.core.tables.cells import place, rows_of
from ite.core.tables.gaps import present, require_present
from ite.core.tables.identifiers import constant_within
from ite.core.tables.table import Table
from ite.plugins.identifications.parallel_trends import people
from ite.plugins.identifications.parallel_trends.periods import in_order
from ite.plugins.identifications.parallel_trends.rows import Rows

FEWEST_TREATED, FEWEST_CONTROLS = limits.MIN_LEVEL_ROWS, 2
"""With fewer in a comparison, their noise cannot be measured."""


@attrs.frozen(kw_only=True, eq=False)
class _Paths:
    """(units, periods) each, but for `base`, a unit's last untreated period with an outcome or -1.

    `controls` is how many others a treated outcome can be compared with.
    """

    outcomes: Floats
    untreated: Mask
    treated: Mask
    base: Ints
    controls: Floats

    @classmethod
    def of(cls, outcomes: Floats, adopted: Ints) -> Self:
        steps, seen = np.arange(outcomes.shape[1]), ~np.isnan(outcomes)
        untreated = seen & (steps < adopted[:, None])
        base, treated = np.where(untreated, steps, -1).max(axis=1), seen & ~untreated
        controls = (untreated.T.astype(np.float32) @ untreated)[base] * (base >= 0)[:, None]
        controls *= treated
        return cls(
            outcomes=outcomes, untreated=untreated, treated=treated, base=base, controls=controls
        )

    @property
    def compared(self) -> Mask:
        return self.controls >= FEWEST_CONTROLS

    @property
    def kept(self) -> Mask:
        return np.asarray(self.compared.any(axis=1) | (self.untreated.sum(axis=1) > 1))


def units(
    table: Table, question: Question, covariates: Sequence[str], *, independent: bool
) -> Table:
    """`extra` has (n, periods) `outcomes`, and each unit's `adopted`, `base`, `cohort` and `size`.

    The first two are periods: the first with the treatment, and the last outcome before that.
    A unit counts as treated if some period with the treatment can be compared.
    """
    whole = table.enrolled(continuous=False)
    arms = _two_arms(table, whole, question)
    (unit, period, names), weight = _codes(whole), whole.columns.get("weight")
    every = Rows(
        table=table,
        places=np.arange(len(table.frame))[whole.kept],
        unit=unit,
        period=period,
        weight=np.ones(len(unit)) if weight is None else roles.weights(weight),
        adopted=_adoption(whole, unit, period, question.treatment.read(whole.treatment, arms) > 0),
        periods=len(names),
    )
    rows, cells = every.take(whole.seen), rows_of(whole.outcome, whole.seen)
    _require_nesting(rows)
    y = question.outcome.read(cells, question.outcome.labels(cells, question.positive))
    labels = Labels(str(whole.treatment.name), str(cells.name), tuple(map(str, arms)), None, ())
    plain = Study(x=np.zeros((len(y), 0), np.float32), t=~rows.untreated * 1, y=y)
    for caution in question.outcome.cautions(plain, labels):
        warn(caution)
    if people.sampled_afresh(rows):
        y = y - people.composition(rows, y, covariates, question)
        groups, (rows, banded) = rows, people.kinds(rows, covariates, question)
        if independent:
            rows = rows.split(people.batches(rows))
            _account(whole, paths := _Paths.of(rows.means(y), rows.adopted))
        else:
            paths = _within_groups(whole, groups, rows, y)
            if len(rows.adopted) > len(groups.adopted) and "cluster" not in table.columns:
                table = table.with_role("cluster", table.columns["unit"])
        changed = {name: values[rows.firsts()[paths.kept]] for name, values in banded.items()}
    else:
        _account(whole, paths := _Paths.of(rows.means(y), rows.adopted))
        changed = _first_known(every, covariates, paths.kept)
    first, seen = rows.firsts()[paths.kept], np.count_nonzero(~np.isnan(paths.outcomes), axis=1)
    size = rows.sums(rows.weight).sum(axis=1, where=~np.isnan(paths.outcomes)) / np.maximum(seen, 1)
    extra = {"outcomes": paths.outcomes, "adopted": rows.adopted, "base": paths.base, "size": size}
    extra["cohort"] = np.array([*names, ""])[rows.adopted]
    last = attrs.evolve(rows, period=-rows.period).firsts()[paths.kept]
    frame = table.frame.iloc[rows.places[first]].assign(**changed)
    if not question.columns:  # A fitted model has chosen its covariates.
        frame = _without_marks(frame, rows.adopted[paths.kept], rows.periods)
    return table.units(
        rows.places[first],
        {
            **dict.fromkeys(("unit", "time", "weight", "frequency")),
            "treatment": np.array(arms, dtype=object)[paths.compared[paths.kept].any(axis=1) * 1],
            "outcome": cells.iloc[last].array,
        },
        frame=frame,
        extra=take_rows(extra, paths.kept),
    )


def _within_groups(table: Table, groups: Rows, kinds: Rows, y: Floats) -> _Paths:
    """The paths of the `kinds` of people, in the periods in which their groups can be compared."""
    whole, name = _Paths.of(groups.means(y), groups.adopted), table.columns["unit"].name
    if whole.controls.any() and whole.compared.any(axis=1).sum() < FEWEST_TREATED:
        raise IteError(
            f"Too few {name!r} can be compared to measure the swings of whole groups: that takes "
            f"{FEWEST_TREATED} that adopt, and {FEWEST_CONTROLS} that do not. If nothing but the "
            "treatment moved one group and not another, pass --set independent=true (in Python, "
            "options=). The interval then allows only for the sampling of people."
        )
    _account(table, whole)
    usable = (whole.compared | whole.untreated)[groups.unit[kinds.firsts()]]
    paths = _Paths.of(np.where(usable, kinds.means(y), np.nan), kinds.adopted)
    if alone := np.count_nonzero(whole.kept[groups.unit] & ~paths.kept[kinds.unit]):
        text = f"Left out too, as their {name!r} has nobody like them to compare: {alone:,} rows."
        warn(text, mended="panel")
    return paths


def _first_known(rows: Rows, covariates: Sequence[str], kept: Mask) -> dict[str, Any]:
    """Each kept unit's first value of each covariate. One that changes must precede adoption."""
    found, changing, first = {}, [], rows.firsts()
    for name, cells in rows.columns(covariates):
        known, codes = present(cells), TableColumn(name=name, cells=cells, covariate=True).codes
        if known.any() and not constant_within(rows.unit[known], codes[known]):
            known = known & rows.untreated
            changing.append(repr(name))
        own = first if known[first[kept]].all() else rows.firsts(known)
        found[name] = cells.iloc[np.where(own < 0, first, own)[kept]].array
    if changing:
        warn(
            f"Each unit keeps its first value of {listing(changing)}, since later ones may be "
            "effects of the treatment.",
            mended="panel",
        )
    return found


def _without_marks(frame: pd.DataFrame, adopted: Ints, periods: int) -> pd.DataFrame:
    """Empty the columns that say who adopts, or when. Given those, no unit has a comparison."""
    for name, cells in frame.items():
        codes = TableColumn(name=str(name), cells=cells, covariate=True).codes + 1
        for marked in (adopted, adopted // periods):
            if np.ptp(marked) and constant_within(codes, marked) and constant_within(marked, codes):
                frame = frame.assign(**{str(name): np.nan})
                text = f"Column {name!r} only marks who adopts, or when, so it is left out."
                warn(text, mended="panel")
                break
    return frame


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
            "before it adopts, and yes from then on. It has more than two values. If it is the "
            "period of adoption, make a column that is yes from that period on."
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
            f"The order of the periods in {time.name!r} is unclear. Give numbers, or dates with "
            "years of four digits."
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


def _adoption(table: Table, unit: Ints, period: Ints, treated: Mask) -> Ints:
    """(units,) the first period with the treatment; the number of periods if there is none."""
    adopted = np.full(unit.max() + 1, period.max() + 1)
    np.minimum.at(adopted, unit[treated], period[treated])
    if (off := ~treated & (period >= adopted[unit])).any():
        raise IteError(
            f"In {len(np.unique(unit[off])):,} of {table.columns['unit'].name!r}, treatment is off "
            f"in or after a period in which it was on, as in {place(table.treatment, off)}. A "
            "panel needs whole units that adopt it and keep it. Mark every period from the first "
            "on as treated, which answers for ever having had it; or remove those units. If units "
            "only ever give it up, ask what that does: name the treatment as the --control."
        )
    return adopted


def _require_nesting(rows: Rows) -> None:
    if (cluster := rows.table.columns.get("cluster")) is not None and not constant_within(
        rows.unit, roles.clusters(cluster.iloc[rows.places])
    ):
        raise IteError(
            f"Some units are in more than one {cluster.name!r}. Clusters must hold whole units."
        )


def _account(table: Table, paths: _Paths) -> None:
    """Say what cannot be used, and raise if that is everything."""
    name, always = table.treatment.name, paths.treated.any(axis=1) & (paths.base < 0)
    if not paths.treated[~always].any():
        raise IteError(
            f"No unit is seen both before and after {name!r} begins. It must be no before a unit "
            "adopts and yes from then on, and not a mark of the group that will be treated."
        )
    if not paths.compared.any():
        raise IteError(
            f"When units have {name!r}, hardly any other is still without it, so its effect cannot "
            "be told from the passing of time. Add units that adopt later, or never."
        )
    lonely = (paths.treated & ~paths.compared)[~always]
    counts = [
        (always.sum(), "unit", "that had the treatment from the first outcome on"),
        ((~paths.kept & ~always).sum(), "unit", "with no second outcome to compare"),
        (lonely.sum(), "treated unit-period", "in which too few others were untreated"),
        (table.dropped, "row", "with no outcome or no weight"),
    ]
    if told := [f"{n:,} {noun}{'s' * int(n > 1)} {what}" for n, noun, what in counts if n]:
        warn(f"These cannot be compared, and are left out: {listing(told)}.", mended="panel")
