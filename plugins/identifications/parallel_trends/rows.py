"""A panel's rows, each in the cell of its unit and period."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core.study import Floats, Ints, Mask
from ite.core.tables.cells import rows_of
from ite.core.tables.frames import match_column
from ite.core.tables.table import Table


@attrs.frozen(kw_only=True, eq=False)
class Rows:
    """m rows of `table`, at these `places`. Their `unit` and `period` are codes from 0.

    `adopted`, (units,), is the first period with the treatment, or else the number of `periods`.
    """

    table: Table
    places: Ints
    unit: Ints
    period: Ints
    weight: Floats
    adopted: Ints
    periods: int

    @property
    def cell(self) -> Ints:
        return self.unit * self.periods + self.period

    @property
    def untreated(self) -> Mask:
        return np.asarray(self.period < self.adopted[self.unit])

    def take(self, rows: Any) -> Self:
        own = {name: getattr(self, name)[rows] for name in ("places", "unit", "period", "weight")}
        return attrs.evolve(self, **own)

    def split(self, kind: Ints) -> Self:
        """With a unit for each kind of row, (m,) from 0, in each of these units."""
        count = int(kind.max()) + 1
        pairs, unit = np.unique(self.unit * count + kind, return_inverse=True)
        return attrs.evolve(self, unit=unit, adopted=self.adopted[pairs // count])

    def sums(self, values: Any) -> Floats:
        """(units, periods)."""
        shape = len(self.adopted), self.periods
        return np.bincount(self.cell, values, math.prod(shape)).reshape(shape) * 1.0

    def means(self, values: Floats) -> Floats:
        """(units, periods), NaN where a unit has no row."""
        with np.errstate(invalid="ignore"):
            return self.sums(values * self.weight) / self.sums(self.weight)

    def firsts(self, among: Any = slice(None)) -> Ints:
        """(units,) each one's earliest row `among` these; -1 if it has none."""
        rows, found = np.arange(len(self.unit))[among], np.full(len(self.adopted), -1)
        rows = rows[np.argsort(self.period[rows], kind="stable")]
        units, first = np.unique(self.unit[rows], return_index=True)
        found[units] = rows[first]
        return found

    def columns(self, covariates: Sequence[str]) -> Iterator[tuple[str, pd.Series]]:
        for name in filter(None, (match_column(c, [*self.table.frame]) for c in covariates)):
            yield name, rows_of(self.table.frame, self.places, name)
