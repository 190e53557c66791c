"""Units that are seen in several periods, while their treatment changes."""

import re
from collections.abc import Iterator
from itertools import product

import attrs
import numpy as np
import pandas as pd
from scipy import special

from ite.core.checks.case import Case, TableColumn
from ite.core.checks.check import Check, Stop
from ite.core.nuisance.groups import Groups
from ite.core.nuisance.screening import Residuals, Spread
from ite.core.study import Ints, Mask
from ite.core.tables.identifiers import constant_within
from ite.plugins.checks.groups import BEYOND_CHANCE, groupings, has_fractions
from ite.plugins.identifications.parallel_trends.periods import in_order

_SAMPLED, _PERIODS_TRIED, _MOST_PERIODS = 50_000, 8, 2_000
_CLEAR = 3.0  # In standard errors.
_PARTS = (4, 12, 52, 53)  # Quarters, months and weeks.
_TIME = re.compile(
    r"(?i)year|month|quarter|week|day|date|period|wave|time|visit|post|after|phase|round"
)


@attrs.frozen(kw_only=True)
class Panel(Check):
    """Stops: the table is a panel, in which the passing of time would be taken for the effect."""

    def before(self, case: Case) -> Iterator[Stop]:
        study = case.study
        if study.propensity is not None or study.extra.keys() - {"treatment"} or not case.adjusts:
            return
        treated, periods = case.assigned > case.assigned.min(), []
        # A row that stands for several people is one piece of evidence about the order.
        rows = (
            np.arange(len(study))
            if study.rows is None
            else np.flatnonzero(np.diff(study.rows, prepend=-1))
        )
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLED])
        treated = treated[rows]
        if treated.all() or not treated.any():
            return
        columns = [attrs.evolve(each, cells=each.cells.iloc[rows]) for each in case.columns()]
        # Fractions are neither units nor periods, unless they are named as times.
        measured = {
            c.name for c in columns if not _TIME.search(c.name.lower()) and has_fractions(c)
        }
        clocks = [*_clocks([each for each in columns if each.name not in measured], treated)]
        for clock in clocks:
            rise = np.corrcoef(clock.period, treated)[0, 1] * len(rows) ** 0.5
            periods += [(rise, clock)] * bool(rise > _CLEAR)
        periods.sort(key=lambda each: (not each[1].timely, -each[0]))
        for unit, groups in groupings(case) if periods else ():
            for _, clock in periods[:_PERIODS_TRIED]:
                if unit not in {*clock.names, *measured} and _adopts(groups[rows], clock, treated):
                    yield _stop(unit, clock, dose=case.question.treatment.continuous)
                    return
        adjusted = {each.name for each in columns if each.covariate} | {*study.levels}
        unused = [c for c in clocks if not {*c.names} <= adjusted and (c.timely or not c.guessed)]
        unused.sort(key=lambda clock: not clock.timely)
        for clock in unused[:_PERIODS_TRIED]:
            if unit := _switching_unit(case, rows, clock):
                yield Stop(
                    f"This looks like a panel of {unit!r} by {' and '.join(map(repr, clock.names))}"
                    ". Both the treatment and the outcome change with the latter, which is no "
                    "covariate, so that change would be taken for the effect.",
                    f"Add {','.join(clock.names)} to the covariates.",
                )
                return


@attrs.frozen(eq=False)
class _Clock:
    """Each row's `period` from 0, (m,), by these columns. `timely` says that they look like times.

    Unless it is `ready` for --time, it was put together here, or its order was `guessed`.
    """

    names: tuple[str, ...]
    period: Ints
    timely: bool
    guessed: bool = False

    @property
    def ready(self) -> bool:
        return len(self.names) == 1 and not self.guessed


def _stop(unit: str, clock: _Clock, *, dose: bool) -> Stop:
    first = "Write the dose as yes or no. " * dose
    first += "Number the periods in one column, in their order. " * (not clock.ready)
    return Stop(
        f"This looks like a panel: in each {unit!r}, treatment starts at some "
        f"{' and '.join(map(repr, clock.names))} and then stays on. Read as separate rows, it "
        "mistakes the differences between units, or the passing of time, for the effect.",
        f"{first}Compare the units' changes with --unit {unit} --time "
        f"{clock.names[0] if clock.ready else 'COL'} (in Python, unit= and time=).",
    )


def _clocks(columns: list[TableColumn], treated: Mask) -> Iterator[_Clock]:
    """Each column that could be the period, and a year with each that could be a part of it."""
    years, parts = [], []
    for column in columns:
        codes, names = column.codes, (column.name,)
        if codes.min() < 0 or not 0 < codes.max() < min(_MOST_PERIODS, len(codes) / 2):
            continue
        timely = bool(_TIME.search(column.name)) or column.days is not None
        if (order := in_order(column)) is not None:
            yield _Clock(names, order, timely)
        elif ((shares := np.bincount(codes, treated) / np.bincount(codes)) % 1).any():
            # Whatever the periods are called, ever more are treated in each.
            yield _Clock(names, shares.argsort().argsort()[codes], timely, guessed=True)
        if order is not None and (values := column.numbers) is not None:
            years += [(column.name, order)] * bool(1900 < values.min() < values.max() < 2100)
            parts += [(column.name, order)] * bool(values.min() == 1 and values.max() in _PARTS)
    for (year, whole), (name, part) in product(years, parts):
        period = np.unique(whole * max(_PARTS) + part, return_inverse=True)[1]
        yield _Clock((year, name), period, timely=False)


def _switching_unit(case: Case, rows: Ints, clock: _Clock) -> str:
    """The units of a panel, if these periods confound, however its treatment comes and goes."""
    period, assigned, seen = clock.period, case.assigned[rows], case.seen[rows]
    periods = Groups(period[seen], np.ones(np.count_nonzero(seen)))
    if constant_within(period, assigned) or Spread.of(assigned[seen] * 1.0, periods).z < _CLEAR:
        return ""
    for name, groups in groupings(case):
        unit, places = groups[rows], (groups.max() + 1) * (period.max() + 1)
        if name in clock.names or places > 2 * len(groups) or constant_within(unit, assigned):
            continue
        # A unit has one row in a period, or at least one treatment.
        cells = pd.factorize(unit * (period.max() + 1) + period)[0]
        if cells.max() > 0.99 * len(rows) or (clock.timely and constant_within(cells, assigned)):
            study = case.study.take(rows).complete
            left = Residuals.of(study, [*range(len(study.features))], assigned[seen])
            outcome, *arms = (Spread.of(v, periods).z for v in (left.outcome, *left.treatment.T))
            return name * (min(outcome, max(arms)) > _CLEAR)
    return ""


def _adopts(unit: Ints, clock: _Clock, treated: Mask) -> bool:
    """Whether each unit's untreated periods all come before its treated ones, beyond chance."""
    period = clock.period
    count, periods = unit.max() + 1, period.max() + 1
    last, first = np.full(count, -1), np.full(count, periods)
    np.maximum.at(last, unit[~treated], period[~treated])
    np.minimum.at(first, unit[treated], period[treated])
    switched = (last >= 0) & (first < periods)
    if not switched.any() or np.mean((last >= first)[switched]) > 0.1:
        return False
    sizes, had = (np.bincount(unit, w, count)[switched & (last < first)] for w in (None, treated))
    orders = np.log(sizes + 1).sum() + special.betaln(had + 1, sizes - had + 1).sum()
    orders += special.gammaln(periods + 1) * clock.guessed  # It is the best of that many orders.
    # Where all switch at one value, the column may be the treatment in another form.
    staggered = last.max() >= first.min()
    once = len(pd.unique(unit * periods + period)) > max(0.99 * len(unit), 1.5 * count)
    plain = clock.timely or (clock.ready and count * periods > 20)
    return bool(orders < BEYOND_CHANCE and (once or (staggered and plain)))
