"""What the checks of a time to an event share."""

from collections.abc import Iterator
from itertools import permutations

import attrs
import numpy as np
from scipy import special

from ite.core.checks.case import Case
from ite.core.sampling import MIN_CELL
from ite.core.study import Floats, Ints, Mask

# Lists of pairs are counted on at most this many rows.
_SAMPLED = 3_000
_DAYS_IN_A_UNIT = (1.0, 7.0, 30.4375, 365.25)
_MOST_DATES = 6


def times(case: Case) -> tuple[Floats, Mask] | None:
    """(m,) times and events of the rows that have an outcome; None for any other question."""
    if (event := case.study.extra.get("event")) is None:
        return None
    return case.study.y[case.seen], event[case.seen] > 0


def other_times(case: Case) -> Iterator[tuple[str, Floats, Ints]]:
    """Each column that could be a time on the outcome's scale, on a sample of the rows in `times`.

    A date counts from each other date, in each usual unit.
    """
    dates: dict[str, Floats] = {}
    rows = np.flatnonzero(case.seen)
    sample = np.random.default_rng(0).permutation(len(rows))[:_SAMPLED]
    for column in case.columns():
        column = attrs.evolve(column, cells=column.cells.iloc[rows[sample]])
        if (values := column.numbers) is not None:
            yield column.name, values, sample
        elif len(dates) < _MOST_DATES and (days := column.days) is not None:
            dates[column.name] = days
    for (name, days), (_, origin) in permutations(dates.items(), 2):
        for unit in _DAYS_IN_A_UNIT:
            yield name, (days - origin) / unit, sample


def never_later(values: Floats, time: Floats) -> bool:
    """Whether (m,) values precede their own rows' times, though many follow other rows'."""
    if len(values) < 2 * MIN_CELL or values.min() < 0 or len(np.unique(values)) < 5:
        return False
    expected = np.searchsorted(np.sort(time), values).sum() / len(time)
    later, equal = np.count_nonzero(values > time), np.mean(np.isclose(values, time, rtol=1e-3))
    return bool(later <= expected / 10 and special.pdtr(later, expected) < 1e-3 and equal < 0.05)
