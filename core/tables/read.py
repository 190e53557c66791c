"""From a file to a DataFrame, with numbers as numbers and everything else as it was written."""

import functools
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ite.core.errors import IteError
from ite.core.files import PathLike
from ite.core.tables.cells import MISSING, MONTHS
from ite.core.tables.sources import ReadOptions, Source

_GROUP = "[ '\u2019\u00a0\u202f]"
_POINTED = r"^\s*[+-]?\d*\.\d+([eE][+-]?\d+)?\s*$"


def read_table(path: PathLike, options: ReadOptions | None = None) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Excel or Stata file. Wholly empty rows are not part of a table."""
    source = Source(path, options or ReadOptions())
    pieces, numbers = _read_columns(source, set())
    # A column that turned to text in a late chunk is read again, to keep its early cells' spelling.
    mixed = {name for name, parts in pieces.items() if len({is_text(p) for p in parts}) > 1}
    if mixed:
        pieces.clear()
        pieces, numbers = _read_columns(source, mixed)
    if not len(numbers):
        raise IteError(f"{path} has no rows of data. It needs a header and rows below it.")
    columns = {}
    for name in list(pieces):
        parts = pieces.pop(name)
        if len({part.type for part in parts}) > 1:
            parts = [part.cast(pa.float64(), safe=False) for part in parts]
        column = pa.chunked_array([c for part in parts for c in part.chunks], parts[0].type)
        nameless = name.startswith("Unnamed: ") and column.null_count == len(column)
        if not nameless and not name.startswith("__index_level_"):
            columns[name] = _series(column)
        del parts, column
        pa.default_memory_pool().release_unused()
    return _frame(columns, numbers)


def _read_columns(source: Source, as_text: set[str]) -> tuple[dict[str, list[Any]], pd.Index]:
    pieces: dict[str, list[Any]] = {}
    masks = []
    for chunk in source.chunks():
        masks.append(filled_rows(chunk, source))
        if masks[-1].any():
            kept = chunk if masks[-1].all() else chunk.filter(masks[-1])
            for name, column in zip(_names(kept), kept.columns, strict=True):
                pieces.setdefault(name, []).append(_typed(column, source, name, name in as_text))
    return pieces, row_numbers(np.concatenate(masks), 0)


def chunk_frame(chunk: pa.Table, source: Source, numbers: pd.Index) -> pd.DataFrame:
    """One chunk as `read_table` would give it."""
    named = zip(_names(chunk), chunk.columns, strict=True)
    return _frame({name: _series(_typed(cells, source, name)) for name, cells in named}, numbers)


def row_numbers(filled: NDArray[np.bool_], before: int) -> pd.Index:
    """The index that messages quote: data rows counted from 1."""
    numbers = pd.RangeIndex(before + 1, before + 1 + len(filled))
    return numbers if filled.all() else numbers[filled]


def filled_rows(chunk: pa.Table, source: Source) -> NDArray[np.bool_]:
    """(n,) False for the spacer rows of a text file or workbook."""
    filled = np.zeros(len(chunk), dtype=bool)
    if chunk.num_columns == 1 or not (source.sep or source.suffix.startswith(".xls")):
        return ~filled
    for column in chunk.columns:
        present = pc.not_equal(pc.utf8_trim_whitespace(column), "") if is_text(column) else None
        filled |= (column.is_valid() if present is None else present.fill_null(False)).to_numpy()
        if filled.all():
            break
    return filled


def is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _names(chunk: pa.Table) -> list[str]:
    # pandas' name for a blank header, so that a model fitted on its frame finds the column.
    return [name.strip() or f"Unnamed: {i}" for i, name in enumerate(chunk.column_names)]


def _frame(columns: dict[str, pd.Series], numbers: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame(columns, copy=False)
    frame.index = numbers
    return frame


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


def _typed(column: Any, source: Source, name: str, as_text: bool = False) -> Any:
    """Numbers where a text file has only numbers; otherwise text, respelled as the flags say."""
    if not is_text(column):
        return column
    options = source.options
    if source.sep and not as_text and (numbers := as_numbers(column, options.decimal)) is not None:
        return numbers
    if options.decimal == "," and (source.sep or source.suffix.startswith(".xls")):
        _refuse_decimal_points(column, name)
    column = _with_decimal_points(column, options.decimal)
    return _with_month_names(column, options.date_order) if options.date_order else column


def _with_month_names(text: Any, order: str) -> Any:
    """Respell 01/02/2024 as 01 Feb 2024 or 02 Jan 2024, which can be read in only one way."""
    template = r"^\s*{}[./-]{}[./-](\d{{4}}|\d{{2}})(\s.*)?$"
    day = r"(\d{1,2})"
    if _first(text, template.format(day, day)):
        for number, word in enumerate(MONTHS, start=1):
            parts = (day, f"0?{number}") if order == "dmy" else (f"0?{number}", day)
            text = pc.replace_substring_regex(text, template.format(*parts), rf"\1 {word} \2\3")
    return text


def as_numbers(column: Any, decimal: str | None) -> Any | None:
    """A text column as integers or floats, or None if that would lose anything, as in `007`."""
    if len(column) > 100 and as_numbers(column[:100], decimal) is None:
        return None  # A cast that fails is slow, so the first cells go ahead.
    text = column
    floats = None if decimal == "," else _floats(text)
    if floats is None:
        text = pc.utf8_trim_whitespace(text)
        text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING)), None, text)
        floats = None if decimal == "," else _floats(text)
    if floats is None:
        if decimal == "," and _first(text, _POINTED, unless=_grouped(r"\.", ",")):
            return None
        text = _with_decimal_points(text, decimal)
        if (floats := _floats(text)) is None:
            return None
    if not pc.all(pc.equal(floats, pc.floor(floats)), min_count=0).as_py():
        return floats
    if _first(text, r"^[+-]?(0\d+|\d{19,})$"):
        return None
    return floats if _first(text, r"[^\d-]") else text.cast(pa.int64())


def _floats(text: Any) -> Any | None:
    try:
        text[:100].cast(pa.float64())
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _first(text: Any, pattern: str, *, unless: str | None = None) -> str | None:
    """The first cell that matches."""
    found = text.filter(pc.match_substring_regex(text, pattern))
    if unless:
        found = found.filter(pc.invert(pc.match_substring_regex(found, unless)))
    return str(found[0].as_py()) if len(found) else None


def _grouped(mark: str, point: str) -> str:
    return rf"^\s*[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+({point}\d*)?\s*$"


def _refuse_decimal_points(column: Any, name: str) -> None:
    # Read beside 1.5, the cell 1.234 could be either size.
    pointed = _first(column, _POINTED, unless=_grouped(r"\.", ","))
    if pointed and (
        _first(column, _grouped(r"\.", ",")) or _first(column, r"^\s*[+-]?\d*,\d+\s*$")
    ):
        raise IteError(
            f"Column {name!r} has {pointed!r}, with a decimal point, but --decimal is ','. "
            "Leave the flag out, or write all numbers in one way."
        )


def _with_decimal_points(text: Any, decimal: str | None) -> Any:
    """Respell numbers with a decimal comma or thousands marks, where their size is certain."""

    def respell(text: Any, where: str, *swaps: tuple[str, str]) -> Any:
        found = pc.match_substring_regex(text, where)
        if not pc.any(found).as_py():
            return text
        swapped = functools.reduce(lambda t, s: pc.replace_substring_regex(t, *s), swaps, text)
        return pc.if_else(found, swapped, text)

    text = respell(text, _grouped(_GROUP, "[.,]"), (_GROUP, ""))
    if decimal == ",":
        text = respell(text, _grouped(r"\.", ","), (r"\.", ""))
        return respell(text, r"^\s*[+-]?\d*,\d+([eE][+-]?\d+)?\s*$", (",", "."))
    certain = r"^\s*[+-]?[1-9]\d{0,2}((,\d{3})+\.\d*|(,\d{3}){2,})\s*$"
    return respell(text, _grouped(",", r"\.") if decimal else certain, (",", ""))
