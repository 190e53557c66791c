"""What a model was told of each group that it compared within."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.errors import IteError
from ite.core.study import Floats, Ints, Label
from ite.core.tables.cells import Cells


@attrs.frozen(kw_only=True)
class Profile:
    """For each of the `levels`: what it adds to the outcome, then its share in each treatment.

    `usual` stands for any other level, and for every row if the grouping is not a covariate.
    """

    name: str
    usual: tuple[float, ...]
    levels: tuple[str, ...] = ()
    values: tuple[tuple[float, ...], ...] = ()

    def __attrs_post_init__(self) -> None:
        if len(self.values) != len(self.levels) or {*map(len, self.values)} - {len(self.usual)}:
            raise IteError(f"The groups of {self.name!r} are incomplete.")

    @classmethod
    def of(cls, name: str, table: Floats, codes: Ints, labels: Sequence[Label] | None) -> Self:
        """`table` is indexed by the (n,) `codes`, and so are `labels` after 0, which is a gap."""
        sizes = np.bincount(codes, minlength=len(table))[: len(table)]
        usual = tuple(np.average(table, axis=0, weights=sizes).tolist())
        # A smaller group could be one person.
        kept = [] if labels is None else np.flatnonzero(sizes[1:] >= limits.MIN_NAMED_ROWS).tolist()
        return cls(
            name=name,
            usual=usual,
            levels=tuple(str(labels[code]) for code in kept) if labels else (),
            values=tuple(tuple(table[code + 1].tolist()) for code in kept),
        )

    def look_up(self, column: pd.Series | None, rows: int) -> Floats:
        """(rows, arms)."""
        if column is None or not self.levels:
            return np.broadcast_to(self.usual, (rows, len(self.usual)))
        cells = Cells.of_levels(column, self.levels)
        return np.asarray(
            np.array([*self.values, self.usual])[cells.spread(cells.among(self.levels), -1)]
        )
