"""What several checks ask of a column whose values repeat."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ite.core.checks.case import Case, TableColumn
from ite.core.study import Floats, Ints

# Log of the chance below which a pattern is no accident, however many columns were searched.
BEYOND_CHANCE = math.log(1e-6)
MOST_GAPS, _FEWEST_REPEATS = 0.2, 0.025


def groups_of(column: TableColumn, most_gaps: float = MOST_GAPS) -> Ints | None:
    """(n,) groups from 0, with one of its own for each gap; None unless values repeat."""
    codes = column.codes
    count, gaps = int(codes.max()) + 1, codes < 0
    if gaps.mean() > most_gaps or not 1 < count + gaps.sum() < (1 - _FEWEST_REPEATS) * len(codes):
        return None
    return np.where(gaps, count + gaps.cumsum() - 1, codes) if gaps.any() else codes


def groupings(case: Case) -> Iterator[tuple[str, Ints]]:
    """The clusters, the strata and every column that could be either, by name."""
    for role, codes in (("cluster", case.study.cluster), ("strata", case.study.strata)):
        if codes is not None and role in case.table.columns:
            yield str(case.table.columns[role].name), pd.factorize(codes)[0]
    for column in case.columns():
        if (codes := groups_of(column)) is not None:
            yield column.name, codes


def evenly_filled(sizes: Floats) -> bool:
    """Whether groups differ in size by little more than chance, as the values of a code do."""
    return bool(sizes.std() < 1.5 * sizes.mean() ** 0.5)


def has_fractions(column: TableColumn) -> bool:
    return (values := column.numbers) is not None and bool((values % 1 > 0).any())


def firsts(groups: Ints) -> Ints:
    """One row of each group."""
    rows = np.empty(groups.max() + 1, dtype=np.intp)
    rows[groups] = np.arange(len(groups))
    return rows
