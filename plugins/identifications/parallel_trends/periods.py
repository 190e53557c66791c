"""Putting the values of a column of periods in order."""

import re

import numpy as np

from ite.core.checks.case import TableColumn
from ite.core.study import Ints
from ite.core.tables.cells import Cells, fold

_PHASES = {"pre": -1, "before": -1, "baseline": -1, "post": 1, "after": 1, "endline": 1}
_PHASE = re.compile(rf"({'|'.join(_PHASES)})(?![a-z])")


def in_order(column: TableColumn) -> Ints | None:
    """(n,) each row's period from 0, in a column with no gap; None if their order is unclear."""
    if (values := column.values) is None and getattr(column.cells.dtype, "ordered", False):
        values = column.cells.cat.codes.to_numpy()
    if values is not None:
        return np.unique(values, return_inverse=True)[1]
    # Labels such as "wave 10" go by their numbers, a year first, and "pre" comes before "post".
    labels, codes = Cells.of(column.cells).merged()
    keys, patterns = [], dict[int, str]()
    for text in (fold(str(label)) for label in labels):
        phase = _PHASES[word[1]] if (word := _PHASE.match(text)) else 0
        numbers = sorted(map(int, re.findall(r"[0-9]+", text)), key=lambda number: number < 1000)
        pattern = re.sub(r"[0-9]+|s\b| ", "", text)
        # "6 months" and "1 year" count different things, and either number of "Q3 19" may lead.
        if patterns.setdefault(phase, pattern) != pattern or (numbers[1:] and numbers[0] < 1000):
            return None
        keys.append((phase, *numbers))
    new_century = {(0, 0), (0, 99)} <= {*keys} and len(keys) < 100
    if new_century or len(set(keys)) < len(keys):
        return None
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[codes]
