"""Empty cells in the columns that have a role."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from ite.core.errors import IteError
from ite.core.tables import cells as read
from ite.core.tables.cells import Cells

_FEW_GAPS, _BY_CHANCE = 10, 0.001


def present(column: pd.Series) -> NDArray[np.bool_]:
    """(n,) whether each row has a value."""
    if read.has_number_type(column):
        return np.asarray(column.notna())
    return np.asarray(Cells.of(column).codes >= 0)


def require_present(column: pd.Series, role: str) -> None:
    if (empty := ~present(column)).any():
        raise IteError(
            f"The {role} {column.name!r} is missing in {read.place(column, empty)}. Give every "
            "row a value."
        )


def uneven_gaps(column: pd.Series, gaps: NDArray[np.bool_]) -> str | None:
    """In words, how (n,) gaps fall on the values of a role, if that is clearly uneven."""
    cells = Cells.of(column)
    labels, codes = cells.merged(as_codes=False)
    sizes, counts = (
        np.bincount(codes[codes >= 0], w, len(labels)) for w in (None, gaps[codes >= 0])
    )
    rate = counts.sum() / max(sizes.sum(), 1)
    if len(labels) < 2 or counts.sum() < _FEW_GAPS or rate == 1:
        return None
    spread = sizes @ (counts / sizes - rate) ** 2 / (rate * (1 - rate))
    if special.chdtrc(len(labels) - 1, spread) > _BY_CHANCE:
        return None
    shares = zip(labels[:10], counts / sizes, strict=False)
    return " and ".join(f"{share:.0%} of rows with {column.name} = {k}" for k, share in shares)
