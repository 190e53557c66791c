"""Writing tables that keep the user's cells, and that a spreadsheet opens without running any."""

import codecs
import datetime
import decimal
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ite.core.errors import IteError, warn, whole_characters
from ite.core.files import PathLike, check_output, replacing
from ite.core.tables.cells import fold
from ite.core.tables.cells.notes import ReadOptions
from ite.core.tables.cells.numerals import Notation, as_numbers
from ite.core.tables.files.opening import opened
from ite.core.tables.files.read import chunk_frame, column_names, filled_rows, is_text, row_numbers
from ite.core.tables.files.source import Contents, no_rows
from ite.core.tables.schema import Schema

Compute = Callable[[pd.DataFrame], Mapping[str, Any]]

_TEXT = (".csv", ".tsv")
_SUFFIXES = (*_TEXT, ".parquet", ".xlsx")
_FORMULA = r"^(\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r])"
_HARMLESS = r"^\s*([+-]?[$€£]?[\d.,' ]*([eE][+-]?\d+)?%?|[+-]+|-\d+ days \+[\d:.]+)\s*$"
_EXCEL_ROWS = 1_048_575
_EXCEL_CELL_LENGTH = 32_767


def extend_table(
    source: PathLike,
    target: PathLike,
    options: ReadOptions,
    compute: Compute,
    like: Schema | None = None,
) -> int:
    """Copy `source` to `target` with the columns that `compute` makes, and count the rows.

    `compute` is given one chunk of rows at a time. A wholly empty row stays empty. `like` is the
    model that the rows are for.
    """
    suffix = _suffix(target)
    check_output(target, "table", inputs=[source])
    spelled, rows = like.spelled_columns if like else set(), 0

    def extended(table: Contents) -> Iterator[pa.Table]:
        nonlocal rows
        types = _number_types(table, spelled) if table.sep and suffix not in _TEXT else {}
        added: dict[str, Any] = {}
        for chunk in table.chunks():
            if (filled := filled_rows(chunk, table)).any():  # The first always has a filled row.
                kept = chunk if filled.all() else chunk.filter(filled)
                results = compute(chunk_frame(kept, table, row_numbers(filled, rows), spelled))
                added = {name: pa.array(values) for name, values in results.items()}
                _refuse_clashes(chunk.column_names, added, source)
            rows += len(chunk)
            for place, kind in types.items():
                numbers: Any = as_numbers(chunk.column(place), table.notes.notation)
                name = chunk.column_names[place]
                chunk = chunk.set_column(place, name, numbers.cast(kind, safe=False))
            places = pa.array(np.cumsum(filled) - 1, mask=~filled)
            for name, values in added.items():
                chunk = chunk.append_column(name, values.take(places))
            yield chunk
        if not added:
            raise no_rows(source)

    with opened(source, options, like) as table:
        sep = (table.suffix == ".csv" and table.sep) or ","
        point = (table.sep and table.notes.notation.decimal) or "."
        _write(extended(table), target, sep, point, table.bom)
    return rows


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `frame`, without its index, in the format that the name of `path` asks for."""
    _write(iter([pa.Table.from_pandas(frame, preserve_index=False)]), path, ",", ".", bom=False)


def _suffix(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise IteError(f"The name {path} has no format to write. End it in {', '.join(_SUFFIXES)}.")
    return suffix


def _number_types(source: Contents, spelled: set[str]) -> dict[int, Any]:
    """The columns of a text file that are numbers from top to bottom, by position."""
    found: dict[int, set[Any]] = {}
    for chunk in source.chunks():
        for place, name in enumerate(column_names(chunk)):
            if fold(name) not in spelled and None not in (types := found.setdefault(place, set())):
                numbers = as_numbers(chunk.column(place), source.notes.notation)
                types.add(None if numbers is None else numbers.type)
    numeric = {place: types for place, types in found.items() if None not in types}
    return {place: pa.float64() if len(t) > 1 else t.pop() for place, t in numeric.items()}


def _refuse_clashes(existing: list[str], added: Iterable[str], path: PathLike) -> None:
    taken = {name.strip().casefold(): name for name in existing}
    if clashes := [taken[name.casefold()] for name in added if name.casefold() in taken]:
        raise IteError(
            f"{path} already has a column {clashes[0]!r}. Pass --prefix, as in --prefix new_, to "
            "give the added columns other names."
        )


@whole_characters()
def _write(chunks: Iterator[pa.Table], path: PathLike, sep: str, point: str, bom: bool) -> None:
    with replacing(path) as draft:
        if (suffix := _suffix(path)) in _TEXT:
            _write_text(chunks, draft, "\t" if suffix == ".tsv" else sep, point, bom)
        else:
            (_write_excel if suffix == ".xlsx" else _write_parquet)(chunks, draft)


def _write_parquet(chunks: Iterator[pa.Table], path: Path) -> None:
    first = next(chunks)
    names, seen = [], Counter[str]()
    for place, name in enumerate(first.column_names):
        # Few programs open a Parquet file in which a name repeats.
        names.append(f"{name}.{seen[name]}" if name and seen[name] else name or f"Unnamed: {place}")
        seen[name] += 1
    schema = first.rename_columns(names).schema.with_metadata(first.schema.metadata or {})
    # Building a dictionary of measured values takes most of the time and saves nothing.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=repeating) as writer:
        for chunk in itertools.chain([first], chunks):
            writer.write_table(chunk.rename_columns(names).cast(schema))


def _write_text(chunks: Iterator[pa.Table], path: Path, sep: str, point: str, bom: bool) -> None:
    """Arrow's own writer quotes every text cell, which would turn the user's 1.50 into "1.50"."""
    first = next(chunks)
    header = pa.table([[name] for name in first.column_names], names=first.column_names)
    defused = 0
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8 * bom)
        for chunk in itertools.chain([header, first], chunks):
            columns = []
            for column in chunk.columns:
                text, count = _text_cells(column, sep, point)
                columns.append(text.fill_null('""' if chunk.num_columns == 1 else ""))
                defused += count
            lines = pc.binary_join_element_wise(*columns, sep)
            for piece in pc.binary_join_element_wise(lines, "", "\n").chunks:
                file.write(_bytes(piece))
    if defused:
        warn(
            f"{defused:,} cells begin with =, +, - or @, which a spreadsheet would run as a "
            "formula, so each was written after an apostrophe. Parquet and Excel output keep them."
        )


def _values(column: Any) -> Any:
    """pandas' periods and intervals as such, and durations with their days, to be read again."""
    if isinstance(column.type, pa.ExtensionType) or pa.types.is_duration(column.type):
        return [None if pd.isna(cell) else cell for cell in column.to_pandas()]
    return column.to_pylist()


def _bytes(text: pa.Array) -> Any:
    """The cells of a string array, end to end."""
    whole = pa.ListArray.from_arrays([0, len(text)], text)
    return pc.binary_join(whole, "")[0].as_buffer()


def _text_cells(column: Any, sep: str, point: str) -> tuple[Any, int]:
    """A column as the cells of a text file, and how many of them had to be made harmless."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        text = pc.if_else(pc.is_nan(column), None, column).cast(pa.string())
        text = text if point == "." else pc.replace_substring(text, ".", point)
    elif is_text(column) or pa.types.is_integer(column.type) or pa.types.is_date(column.type):
        text = column.cast(pa.string())
    else:
        cells = [None if cell is None else str(cell) for cell in _values(column)]
        text = pa.chunked_array([cells], pa.string())
    digits = b"0123456789.e+-".replace(sep.encode(), b"")
    plain = not any(
        _bytes(p.fill_null("")).to_pybytes().translate(None, digits) for p in text.chunks
    )
    if plain and (not is_text(column) or as_numbers(text, Notation()) is not None):
        return text, 0
    formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
    )
    count = pc.sum(formula, min_count=0).as_py()
    if count:
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    # Where a spreadsheet splits at another mark than ours, a formula could start after that mark.
    special = pc.match_substring_regex(text, rf'["\r\n\x{ord(sep):02x}]|[,;\t]\s*[=+\-@]')
    if pc.any(special).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(special, quoted, text)
    return text, count


def _write_excel(chunks: Iterator[pa.Table], path: Path) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    tables, rows = [], 0
    for chunk in chunks:
        tables.append(chunk)
        rows += len(chunk)
        if rows > _EXCEL_ROWS:
            raise IteError(f"A sheet holds {_EXCEL_ROWS:,} rows. Write .csv or .parquet instead.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")

    def cell(value: Any) -> Any:
        if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
            return None
        if _fits_excel(value):
            return value
        text = str(value)
        if len(text) > _EXCEL_CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search(text):
            raise IteError(f"Excel cannot hold the cell {text[:40]!r}. Write .csv or .parquet.")
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # openpyxl takes any text that begins with = for a formula.
        if text.startswith(("=", "+", "-", "@")):
            written.quotePrefix = True
        return written

    try:
        sheet.append([cell(name) for name in tables[0].column_names])
        for table in tables:
            for row in zip(*map(_values, table.columns), strict=True):
                sheet.append([cell(value) for value in row])
    finally:
        book.save(path)  # Also what removes openpyxl's temporary file.


def _fits_excel(value: Any) -> bool:
    """Whether Excel has a type that holds `value`. Its numbers have 15 digits."""
    if isinstance(value, int):
        return abs(value) < 10**15
    if isinstance(value, float | decimal.Decimal):
        return math.isfinite(value)
    if isinstance(value, datetime.date):
        return value.year >= 1900 and getattr(value, "tzinfo", None) is None
    return isinstance(value, datetime.time | datetime.timedelta)
