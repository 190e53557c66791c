"""From a file to a DataFrame, with numbers as numbers and everything else as it was written."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ite.core.files import PathLike
from ite.core.tables.cells import fold
from ite.core.tables.cells.notes import ReadOptions
from ite.core.tables.cells.numerals import Mask, as_numbers, without_gaps
from ite.core.tables.files.opening import opened
from ite.core.tables.files.source import Contents, no_rows
from ite.core.tables.schema import Schema


def read_table(
    path: PathLike,
    options: ReadOptions | None = None,
    *,
    labels: Iterable[str] = (),
    texts: Iterable[str] = (),
    like: Schema | None = None,
) -> pd.DataFrame:
    """Read a table of any format. Wholly empty rows are not part of it.

    `labels` names columns in which 1.1 and 1.10 differ, and `texts` those to keep as written.
    `like` is the model that the rows are for.
    """
    spelled = {*map(fold, texts), *(like.spelled_columns if like else ())}
    labelled = set(map(fold, labels))
    with opened(path, options or ReadOptions(), like) as table:
        pieces, names, numbers = _read_columns(table, spelled | labelled)
        # A column that turned to text in a late chunk is read again, to keep its early spelling.
        mixed = {fold(n) for n, parts in pieces.items() if len(set(map(is_text, parts))) > 1}
        if mixed:
            pieces.clear()
            pieces, names, numbers = _read_columns(table, spelled | labelled | mixed)
    if not len(numbers):
        raise no_rows(path)
    columns = {}
    for name in list(pieces):
        parts = pieces.pop(name)
        if len({part.type for part in parts}) > 1:
            parts = [part.cast(pa.float64(), safe=False) for part in parts]
        column = pa.chunked_array([c for part in parts for c in part.chunks], parts[0].type)
        if fold(name) in labelled - spelled:
            typed = _typed(column, table)
            if typed is not column and len(typed.unique()) == len(without_gaps(column).unique()):
                column = typed
        nameless = name.startswith("Unnamed: ") and column.null_count == len(column)
        if not nameless and not name.startswith("__index_level_"):
            columns[name] = _series(column)
        del parts, column
        pa.default_memory_pool().release_unused()
    return _frame(columns, numbers, table, names)


def _read_columns(
    table: Contents, as_text: set[str]
) -> tuple[dict[str, list[Any]], list[str], pd.Index]:
    pieces: dict[str, list[Any]] = {}
    names, masks = [], [np.zeros(0, dtype=bool)]
    for chunk in table.chunks():
        names = column_names(chunk)
        masks.append(filled_rows(chunk, table))
        if masks[-1].any():
            kept = chunk if masks[-1].all() else chunk.filter(masks[-1])
            for name, column in _columns(kept, table, as_text).items():
                pieces.setdefault(name, []).append(column)
    return pieces, names, row_numbers(np.concatenate(masks), 0)


def chunk_frame(
    chunk: pa.Table, table: Contents, numbers: pd.Index, as_text: set[str]
) -> pd.DataFrame:
    """One chunk as `read_table` would give it."""
    columns = {name: _series(cells) for name, cells in _columns(chunk, table, as_text).items()}
    return _frame(columns, numbers, table, column_names(chunk))


def row_numbers(filled: Mask, before: int) -> pd.Index:
    """The index that messages quote: data rows counted from 1."""
    numbers = pd.RangeIndex(before + 1, before + 1 + len(filled))
    return numbers if filled.all() else numbers[filled]


def filled_rows(chunk: pa.Table, table: Contents) -> Mask:
    """(n,) False for the spacer rows of a text file or workbook."""
    filled = np.zeros(len(chunk), dtype=bool)
    if chunk.num_columns == 1 or not table.spacers:
        return ~filled
    for column in chunk.columns:
        present = pc.not_equal(pc.utf8_trim_whitespace(column), "") if is_text(column) else None
        filled |= (column.is_valid() if present is None else present.fill_null(False)).to_numpy()
        if filled.all():
            break
    return filled


def is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def column_names(chunk: pa.Table) -> list[str]:
    # pandas' name for a blank header, so that a model fitted on its frame finds the column.
    return [name.strip() or f"Unnamed: {i}" for i, name in enumerate(chunk.column_names)]


def _columns(chunk: pa.Table, table: Contents, as_text: set[str]) -> dict[str, Any]:
    named = list(zip(column_names(chunk), chunk.columns, strict=True))[table.row_names :]
    return {name: cells if fold(name) in as_text else _typed(cells, table) for name, cells in named}


def _typed(column: Any, table: Contents) -> Any:
    """Numbers where a text file has only numbers."""
    numbers = as_numbers(column, table.notes.notation) if table.sep else None
    return column if numbers is None else numbers


def _frame(
    columns: dict[str, pd.Series], numbers: pd.Index, table: Contents, names: list[str]
) -> pd.DataFrame:
    frame = pd.DataFrame(columns, copy=False)
    frame.index = numbers
    faults = {
        name: f"{count} columns of the table are named {name!r}. Rename all but one, or leave "
        "them out with --drop."
        for name, count in Counter(names).items()
        if count > 1
    }
    return attrs.evolve(table.notes, faults=faults).attach(frame)


def _series(column: Any) -> pd.Series:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64(), safe=False)
    if pa.types.is_floating(column.type) and column.num_chunks:
        # NumPy returns freed memory to the system, where Arrow would keep it during training.
        pieces = [piece.to_numpy(zero_copy_only=False) for piece in column.chunks]
        return pd.Series(np.concatenate(pieces), copy=False)
    # As floats, long identifiers with gaps would run together.
    gapped = pa.types.is_integer(column.type) and column.null_count
    series: pd.Series = column.to_pandas(types_mapper=pd.ArrowDtype if gapped else None)
    return series
