"""The numbers that every learner and statistic works on."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.rows import per_row, take_rows

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Label = bool | int | float | str

OTHER = "(other)"
"""The level that stands for all the rare ones."""

STRATA, CLUSTERS = "(strata)", "(clusters)"
"""Their names among groupings, where the others go by their columns' names."""


@attrs.frozen(kw_only=True)
class Feature:
    """What one column of `Study.x` means in the user's table.

    number: the column's own value, in its own units.   date: days since 1970-01-01.
    level: 1 where the column equals `level`.           missing: 1 where the column is empty.
    `other` is what 0 stands for, where one feature tells a column's only two levels apart.
    encoded: one of the numbers that `encoder` made of the column, which has no meaning alone.
    """

    column: str
    kind: Literal["number", "date", "level", "missing", "encoded"] = "number"
    level: str | None = None
    other: str | None = attrs.field(default=None, eq=False)
    encoder: str | None = None

    @property
    def name(self) -> str:
        if self.kind == "level":
            return f"{self.column} = {self.level}"
        return f"{self.column} is missing" if self.kind == "missing" else self.column

    def text(self, value: float) -> str:
        """One of its values as people write it."""
        if self.kind == "date" and abs(value) < 1e7:
            return str(np.datetime64(math.floor(value), "D"))
        # Adding zero turns a negative zero into a plain one.
        return np.format_float_positional(value + 0.0, precision=7, fractional=False, trim="-")


@attrs.frozen(kw_only=True, eq=False)
class Study:
    """Covariates, treatment and outcome as finite arrays, unscaled.

    Shapes: x (n, d) float32; t (n,) in 0..arms-1, with 0 the control; y (n,) float64, 0 or 1 if
    `binary`; weight (n,), not negative; cluster (n,) integer codes; propensity (n, arms), known or
    out of fold. `extra` has the (n,) columns that the question asked for, by role.
    `features` describes the columns of x, if they came from a table.
    For questions: strata (n,) are the blocks of a trial; `levels` has (n,) codes for each column
    with more levels than x can tell apart; `rows` has each row's place in the table. `seen` marks
    the rows that have an outcome, if some lack one; their y is 0, and no learner is given them.
    `folds` are those of an earlier outcome of the same rows, for this one to share.
    The last `direct` columns of x belong to the treatment, as a dose does. A network gives them
    to its outcome heads as they are, and to nothing else.
    With `arms == 1` a study is a plain regression, as in a second stage.
    """

    x: Floats = per_row()
    t: Ints = per_row()
    y: Floats = per_row()
    arms: int = 2
    binary: bool = False
    weight: Floats | None = per_row(None)
    cluster: Ints | None = per_row(None)
    propensity: Floats | None = per_row(None)
    extra: Mapping[str, NDArray[Any]] = per_row(attrs.Factory(dict))
    features: tuple[Feature, ...] = ()
    strata: Ints | None = per_row(None)
    levels: Mapping[str, Ints] = per_row(attrs.Factory(dict))
    seen: Mask | None = per_row(None)
    rows: Ints | None = per_row(None)
    folds: Ints | None = per_row(None)
    direct: int = 0

    def __len__(self) -> int:
        return len(self.y)

    @property
    def row_weights(self) -> Floats:
        """(n,) weights with mean 1."""
        return np.ones(len(self)) if self.weight is None else self.weight / self.weight.mean()

    @property
    def observed(self) -> Mask:
        """(n,) whether each row has an outcome."""
        return np.ones(len(self), dtype=bool) if self.seen is None else self.seen

    @property
    def complete(self) -> Self:
        """The rows that have an outcome."""
        return self if self.seen is None else attrs.evolve(self.take(self.seen), seen=None)

    def take(self, rows: NDArray[Any]) -> Self:
        """The study on some of its rows, given as indices or as a mask."""
        return take_rows(self, rows)
