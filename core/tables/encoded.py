"""New rows as a model reads them, and how they differ from its training rows."""

from typing import Self

import attrs
import numpy as np
import pandas as pd

from ite.core.study import Floats, Mask
from ite.core.tables.rows.support import Oddity, Tally


@attrs.frozen(kw_only=True, eq=False)
class Encoded:
    """x (n, inputs); offset (n,), which rows' groups add to every outcome; the `others` columns.

    `frame` and `named` are what was encoded.
    """

    x: Floats
    offset: Floats
    oddities: list[Oddity]
    others: pd.DataFrame
    frame: pd.DataFrame
    named: bool

    def tally(self) -> Tally:
        return Tally().add(len(self.x), self.oddities)

    def withholding(self, wild: bool) -> Self:
        """The same rows, of which none is wild unless `wild`."""
        return attrs.evolve(self, oddities=[o for o in self.oddities if wild or o.kind != "wild"])

    @property
    def wild(self) -> Mask:
        """(n,) the rows that are so far from the training rows that nothing is known of them."""
        rows = (odd.rows for odd in self.oddities if odd.kind == "wild")
        return np.asarray(np.any([np.zeros(len(self.x), dtype=bool), *rows], axis=0))
