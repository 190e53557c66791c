"""Emptying the cells that hold a code for "unknown"."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ite.core.errors import whole_characters
from ite.core.tables.cells import Cells, fold, has_number_type, label_key
from ite.core.tables.cells.notes import codes_of


def missing_codes(given: Any) -> tuple[str, ...]:
    """Each as CODE or COLUMN=CODE, from one code, a list of them, or a mapping from column."""
    if isinstance(given, Mapping):
        return tuple(f"{k}={code}" for k, codes in given.items() for code in missing_codes(codes))
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [] if given is None else [given]))


def codes_for(column: str, missing: Iterable[str]) -> set[str]:
    pairs = (code.rpartition("=") for code in missing)
    return {label_key(code) for name, _, code in pairs if fold(name) in ("", fold(column))}


def numbers_among(codes: Iterable[Any]) -> tuple[float, ...]:
    return tuple(pd.to_numeric(pd.Series(list(codes)), errors="coerce").dropna().astype(float))


@whole_characters()
def emptied(column: pd.Series, missing: Iterable[str]) -> pd.Series:
    """The column without the codes that apply to it; the very same one if it has none."""
    if not (keys := codes_for(str(column.name), missing)):
        return column
    if has_number_type(column) and column.dtype.kind != "m":
        codes = np.array(numbers_among(keys))
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        coded = np.isin(values, [*codes, *codes.astype(np.float32)])
        return column.astype(np.float64).mask(coded) if coded.any() else column
    cells, numbered = Cells.of(column), codes_of(column)
    spellings = ((v, numbered.get(v, v), str(v).removesuffix(" 00:00:00")) for v in cells.values)
    marked = np.array([not keys.isdisjoint(map(label_key, each)) for each in spellings], dtype=bool)
    return column.mask(cells.spread(marked, False)) if marked.any() else column
