"""Putting the values of a column of periods in order."""

import re

import numpy as np

from ite.core.checks.case import TableColumn
from ite.core.study import Ints
from ite.core.tables.cells import Cells, fold

_EARLY = ("pre", "before", "baseline")


def in_order(column: TableColumn) -> Ints | None:
    """(n,) each row's period from 0, in a column with no gap; None if their order is unclear."""
    if (values := column.values) is not None:
        return np.unique(values, return_inverse=True)[1]
    # Labels such as "wave 10" go by their numbers, a year first, and "pre" comes before "post".
    labels, codes = Cells.of(column.cells).merged()
    keys = []
    for text in (fold(str(label)) for label in labels):
        found = sorted(map(int, re.findall(r"[0-9]+", text)), key=lambda number: number < 1000)
        keys.append((text.split()[0] not in _EARLY, *found))
    if len(set(keys)) < len(keys) or len({len(key) for key in keys}) > 2:
        return None
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[codes]
