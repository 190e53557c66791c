"""New rows as a model reads them, and how they differ from its training rows."""

from typing import Self

import attrs
import numpy as np
import pandas as pd

from ite.core.study import Floats, Mask
from ite.core.tables.covariates import Covariate, Levels
from ite.core.tables.rows.familiar import Familiar, Kind, Oddity, Tally

# With no record of how many rows were rare, only a column of nothing else is remarked on.
_UNKNOWN_SHARE = 0.9
_YEARS, _CENTURY = (1900, 2100), {"number": 100, "date": 36_525}


@attrs.frozen(kw_only=True, eq=False)
class Encoded:
    """x (n, inputs); offset (n,), which rows' groups add to every outcome; the `others` columns."""

    x: Floats
    offset: Floats
    oddities: list[Oddity]
    others: pd.DataFrame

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


def encode_and_compare(
    covariate: Covariate, familiar: Familiar | None, column: pd.Series, out: Floats
) -> list[Oddity]:
    """Fill `out`, (n, features), and say which rows are unlike the training rows.

    A number past the training rows' reach is brought back to it, and so is a later date.
    """
    found: dict[Kind, Mask] = {}
    if isinstance(covariate, Levels):
        found["new"], stand_in = covariate.encode(column, out), covariate.stand_in
        familiar = familiar or Familiar(
            name=covariate.name, share=_UNKNOWN_SHARE * covariate.pooled
        )
    else:
        empty, stand_in = covariate.encode(column, out), ""
        if familiar is None or not familiar.limits:
            return []
        values, (lowest, low, high, highest) = out[:, 0].copy(), familiar.limits
        median = (covariate.fill - covariate.offset) / covariate.unit
        far, reach = (values < lowest) | (values > highest), familiar.reach(median)
        found["empty"] = empty & (not covariate.gaps)
        if covariate.kind == "date" or _YEARS[0] < low < high < _YEARS[1]:
            wild = (values < lowest - _CENTURY[covariate.kind]) | (
                values > highest + _CENTURY[covariate.kind]
            )
            found |= {"wild": wild, "later": far & ~wild}
            reach = lowest, highest
        else:
            found["wild"] = (values < reach[0]) | (values > reach[1])
            found |= {"far": far, "outside": (values < low) | (values > high)}
            typical = median > (high - low) / 50 and values.min(initial=0) >= 0 and values.any()
            found["tiny"] = (empty | (values < median / 10)) & typical
        out[:, 0] = values.clip(*reach)
    return [
        Oddity(
            familiar=familiar,
            kind=kind,
            rows=rows,
            example=str(column.iloc[rows.argmax()])[:60],
            stand_in=stand_in,
        )
        for kind, rows in found.items()
        if rows.any()
    ]
