"""New rows as a model reads them, and how they differ from its training rows."""

from typing import Self

import attrs
import pandas as pd

from ite.core.errors import warn
from ite.core.study import Floats
from ite.core.tables.covariates import Covariate, Levels
from ite.core.tables.rows.familiar import Familiar, Oddity, Tally

# With no record of how many rows were rare, only a column of nothing else is remarked on.
_UNKNOWN_SHARE = 0.9


@attrs.frozen(kw_only=True, eq=False)
class Encoded:
    """x (n, inputs); offset (n,), which rows' groups add to every outcome; the `others` columns."""

    x: Floats
    offset: Floats
    oddities: list[Oddity]
    others: pd.DataFrame

    def tally(self) -> Tally:
        return Tally().add(len(self.x), self.oddities)

    def warned(self) -> Self:
        for message in self.tally().warnings():
            warn(message)
        return self


def encode_and_compare(
    covariate: Covariate, familiar: Familiar | None, column: pd.Series, out: Floats
) -> Oddity | None:
    """Fill `out`, (n, features), and say which rows are unlike the training rows, if any."""
    if isinstance(covariate, Levels):
        if not (new := covariate.encode(column, out)).any():
            return None
        return Oddity(
            familiar=familiar
            or Familiar(name=covariate.name, share=_UNKNOWN_SHARE * covariate.pooled),
            far=new,
            outside=None,
            example=str(column.iloc[new.argmax()])[:60],
            stand_in=covariate.stand_in,
        )
    covariate.encode(column, out)
    if familiar is None or not familiar.limits:
        return None
    values, (lowest, low, high, highest) = out[:, 0].copy(), familiar.limits
    if not (outside := (values < low) | (values > high)).any():
        return None
    far = (values < lowest) | (values > highest)
    example = str(column.iloc[(far if far.any() else outside).argmax()])[:60]
    return Oddity(familiar=familiar, far=far, outside=outside, example=example)
