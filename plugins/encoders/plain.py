"""The two encoders between which a column's cells decide, unless the user names one."""

import attrs
import pandas as pd

from ite.core.tables.covariates import Choice, as_numbers, choose
from ite.core.tables.encoders import Plain


@attrs.frozen(kw_only=True)
class AsNumbers(Plain):
    """A number or a date as it is, with its gaps filled in and marked."""

    def choose(self, column: pd.Series) -> Choice:
        return as_numbers(column)


@attrs.frozen(kw_only=True)
class AsLevels(Plain):
    """An indicator for each label, for the rare ones together, and for gaps."""

    def choose(self, column: pd.Series) -> Choice:
        return choose(column, categorical=True, keep=True)
