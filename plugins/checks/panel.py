"""Units that are seen before and after they adopt a treatment."""

import re
from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd
from scipy import special

from ite.core.checks.case import Case, TableColumn
from ite.core.checks.check import Check, Stop
from ite.core.study import Ints, Mask
from ite.plugins.checks.groups import BEYOND_CHANCE, groupings
from ite.plugins.identifications.parallel_trends.periods import in_order

_SAMPLED, _PERIODS_TRIED, _MOST_PERIODS = 50_000, 8, 2_000
_TIME = re.compile(
    r"year|month|quarter|week|day|date|period|wave|time|visit|post|after|phase|round"
)


@attrs.frozen(kw_only=True)
class Panel(Check):
    """Stops: the table is a panel, in which units adopt the treatment and keep it."""

    def before(self, case: Case) -> Iterator[Stop]:
        study = case.study
        if study.propensity is not None or study.extra or not case.adjusts:
            return
        treated, periods = study.t > 0, []
        # A row that stands for several people is one piece of evidence about the order.
        rows = (
            np.arange(len(study))
            if study.rows is None
            else np.flatnonzero(np.diff(study.rows, prepend=-1))
        )
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLED])
        for column in case.columns():
            column = attrs.evolve(column, cells=column.cells.iloc[rows])
            if (order := _order(column)) is not None:
                rise = np.corrcoef(order, treated[rows])[0, 1] * len(rows) ** 0.5
                periods += [(rise, column, order)] * bool(rise > 3)
        periods.sort(key=lambda each: (not _TIME.search(each[1].name.lower()), -each[0]))
        for unit, groups in groupings(case) if periods else ():
            for _, column, order in periods[:_PERIODS_TRIED]:
                timely = bool(_TIME.search(column.name.lower())) or column.days is not None
                if unit != column.name and _adopts(
                    groups[rows], order, treated[rows], timely=timely
                ):
                    yield Stop(
                        f"This looks like a panel: in each {unit!r}, treatment starts at some "
                        f"{column.name!r} and then stays on. Read as separate rows, it mistakes "
                        "the differences between units, or the passing of time, for the effect.",
                        f"Compare the units' changes with --unit {unit} --time {column.name} (in "
                        "Python, unit= and time=).",
                    )
                    return


def _order(column: TableColumn) -> Ints | None:
    """(m,) each row's period from 0, if the column could be one."""
    codes = column.codes
    if codes.min() < 0 or not 0 < codes.max() < min(_MOST_PERIODS, len(codes) / 2):
        return None
    return in_order(column)


def _adopts(unit: Ints, period: Ints, treated: Mask, *, timely: bool) -> bool:
    """Whether each unit's untreated periods all come before its treated ones, beyond chance."""
    count, periods = unit.max() + 1, period.max() + 1
    last, first = np.full(count, -1), np.full(count, periods)
    np.maximum.at(last, unit[~treated], period[~treated])
    np.minimum.at(first, unit[treated], period[treated])
    switched = (last >= 0) & (first < periods)
    if not switched.any() or np.mean((last >= first)[switched]) > 0.1:
        return False
    sizes, had = (np.bincount(unit, w, count)[switched & (last < first)] for w in (None, treated))
    orders = np.log(sizes + 1).sum() + special.betaln(had + 1, sizes - had + 1).sum()
    # Where all switch at one value, the column may be the treatment in another form.
    staggered = last.max() >= first.min()
    once = len(pd.unique(unit * periods + period)) > max(0.99 * len(unit), 1.5 * count)
    return bool(
        orders < BEYOND_CHANCE and (once or (staggered and (timely or count * periods > 20)))
    )
