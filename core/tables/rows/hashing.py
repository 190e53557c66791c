"""Numbers that stand for rows. Model files and recommendations rest on them: never alter them."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ite.core.study import Floats
from ite.core.tables.cells import fold, has_number_type

Hashes = NDArray[np.uint64]
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: NDArray[Any], salt: int) -> Hashes:
    """(n,) hashes of numbers, by the finaliser of SplitMix64."""
    if values.dtype.kind == "f":
        # Adding zero turns a negative zero into a plain one.
        values = (values.astype(np.float64) + 0.0).view(np.uint64)
    hashes = values.astype(np.uint64) + np.uint64((salt + 1) * int(_GOLDEN) % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(hashes ^ (hashes >> np.uint64(31)))


def combined(columns: Iterable[NDArray[Any]], rows: int, salt: int = 0) -> Hashes:
    total = np.zeros(rows, dtype=np.uint64)
    for place, column in enumerate(columns, start=salt):
        total += mixed(column, place)
    return total


def lots(x: Floats, cells: pd.DataFrame, *, alike: bool) -> Floats:
    """(n,) steady draws from 0 to 1 that break ties, for rows with these encoded covariates.

    Rows that are `alike` in every covariate are told apart by their other `cells`, or else by
    their index. Identical rows take turns, so that the right share of them wins.
    """
    hashes = combined(x.T, len(x))
    if alike and not cells.shape[1]:
        numbered = cells.index.dtype.kind in "iu"
        hashes += cells.index.to_numpy(np.uint64) * _GOLDEN if numbered else _of_cells(cells.index)
    for name, column in cells.items() if alike else ():
        hashes += mixed(_of_cells(column), zlib.crc32(fold(str(name)).encode(errors="replace")))
    turn = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
    return np.asarray((hashes + turn * _GOLDEN) / 2.0**64)


def _of_cells(column: Any) -> Hashes:
    if has_number_type(column) and column.dtype.kind != "m":
        with np.errstate(over="ignore"):
            return mixed(column.to_numpy(dtype=np.float32, na_value=np.inf), 0)
    codes, texts = pd.factorize(np.array([str(cell) for cell in column], dtype=object))
    sums = [zlib.crc32(fold(text).encode(errors="replace")) for text in texts]
    return mixed(np.array(sums, dtype=np.uint64)[codes], 1)
