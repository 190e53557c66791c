"""Opening each file format as Arrow tables that hold the cells as they were written."""

import csv
import io
import itertools
import re
import statistics
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ite.core import limits
from ite.core.errors import IteError, unknown
from ite.core.tables.cells import MISSING

_TEXT_SUFFIXES = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_ROWS_TO_FIND_HEADER = 50
_CHUNK_BYTES = 32_000_000
_CHUNK_CELLS = 2_000_000


def _separator(typed: str | None) -> str | None:
    return None if typed is None else _SEPARATOR_NAMES.get(typed.lower(), typed)


@attrs.frozen(kw_only=True)
class ReadOptions:
    """What cannot be known from a file itself. Each field is a flag of the same name."""

    sep: str | None = attrs.field(default=None, converter=_separator)
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int = 0
    date_order: str | None = None

    def __attrs_post_init__(self) -> None:
        sep = self.sep
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
            raise IteError(f"--sep takes one character, such as ';', or 'tab'; not {sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise IteError(f"--decimal takes '.' or ','; not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise IteError(f"--date-order takes dmy or mdy; not {self.date_order!r}.")
        if self.skip_rows < 0:
            raise IteError(f"--skip-rows takes a number of rows; not {self.skip_rows}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise unknown("encoding", self.encoding, ["utf-8", "utf-16", "cp1252"]) from None


@attrs.frozen
class Source:
    """A table on disk."""

    path: Path = attrs.field(converter=Path)
    options: ReadOptions

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def sep(self) -> str | None:
        """The separator of a text file; None for the formats whose cells have types."""
        default = _TEXT_SUFFIXES.get(self.suffix)
        return default and (self.options.sep or default)

    def chunks(self) -> Iterator[pa.Table]:
        """The rows in order, in pieces of bounded size, with every failure as an `IteError`."""
        path = self.path
        if not path.is_file():
            if path.exists():
                raise IteError(f"{path} is not an ordinary file. Give the name of a table.")
            raise IteError(f"The file {path} does not exist. Check its name and folder.")
        readers = {".parquet": _parquet, ".pq": _parquet, ".dta": _stata}
        reader = (
            _text if self.sep else (readers | {".xlsx": _excel, ".xlsm": _excel}).get(self.suffix)
        )
        if reader is None:
            raise IteError(
                f"{path} is not a kind of file that ite reads. Save it as .csv, .tsv, .parquet, "
                ".xlsx or .dta."
            )
        rows = 0
        try:
            for chunk in reader(self) if path.stat().st_size else ():
                rows += len(chunk)
                if len(chunk):
                    yield chunk
        except (IteError, MemoryError):
            raise
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise self._unreadable(error) from error
        if not rows:
            raise IteError(f"{path} has no rows of data. It needs a header and rows below it.")

    def _unreadable(self, error: Exception) -> IteError:
        if self.sep and (isinstance(error, UnicodeError) or "invalid UTF8" in str(error)):
            return IteError(
                f"{self.path} is not {self.options.encoding or 'UTF-8'} text. Name its encoding: "
                "Excel on Windows saves --encoding cp1252, and 'Unicode text' is --encoding utf-16."
            )
        if isinstance(error, PermissionError):
            return IteError(f"{self.path} may not be read. Check its permissions, or close it.")
        if repeated := re.search(r"Value labels for column (\S+) are not unique", str(error)):
            return IteError(
                f"In {self.path}, column {repeated[1]!r} gives one label to several values. Recode "
                "it in Stata, or save the table as CSV with `export delimited`."
            )
        return IteError(
            f"{self.path} cannot be read as a {self.suffix or 'CSV'} file: it is damaged, or of "
            f"another kind than its name says. Save it again. ({str(error)[:200]})"
        )


def _text(source: Source) -> Iterator[pa.Table]:
    sep, encoding = source.sep or ",", source.options.encoding or "utf-8"
    found = _text_header(source, sep, encoding)
    if found is None:
        return
    header, header_line = found
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(f' \t\x1a"{sep}'):
            return "skip"
        ragged.append(row)
        return "error"

    places = [str(place) for place in range(len(header))]
    try:
        batches = pyarrow.csv.open_csv(
            source.path,
            pyarrow.csv.ReadOptions(
                column_names=places, skip_rows=header_line, encoding=encoding, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )
        for chunk in _gathered(batches):
            # A quote left open in the last column swallows the rest of the file without an error.
            last = chunk.column(len(header) - 1)[-1].as_py()
            if last.endswith(("\n", "\r")) and sep in last:
                raise IteError(
                    f"{source.path} has a quotation mark that is never closed, before "
                    f"{last[:40]!r}. Close it or remove it."
                )
            yield chunk.rename_columns(header)
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise IteError(
                f"Row {row.number} of {source.path} has {row.actual_columns} cells, but the header "
                f"has {len(header)}: {row.text[:80]!r}. Mend or remove that row. A value that "
                f"holds {sep!r} needs double quotes around it."
            ) from error
        if "straddl" in str(error):
            raise IteError(
                f"{source.path} has a row of over a megabyte. Look for a quotation mark that is "
                "never closed."
            ) from error
        raise


def _text_header(source: Source, sep: str, encoding: str) -> tuple[list[str], int] | None:
    """The column names and the line that they end on, or None if no row follows them."""
    skipped = source.options.skip_rows
    with io.TextIOWrapper(pa.input_stream(source.path), encoding=encoding, newline="") as file:
        lines = (line.removeprefix("\ufeff") for line in itertools.islice(file, skipped, None))
        reader = csv.reader(lines, delimiter=sep)
        rows, start = [], skipped
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    rows.append((start, cells, skipped + reader.line_num))
                start = skipped + reader.line_num
                if len(rows) == _ROWS_TO_FIND_HEADER:
                    break
        except csv.Error:  # A huge cell. Arrow reads it, or explains it.
            rows.append(rows[-1])
    if len(rows) < 2:
        return None
    if any("\0" in cell for cell in rows[0][1]):
        raise UnicodeError
    _check_separator(source.path, [cells for _, cells, _ in rows], sep)
    _check_header(source.path, [(start, cells) for start, cells, _ in rows])
    return rows[0][1], rows[0][2]


def _check_separator(path: Path, rows: list[list[str]], sep: str) -> None:
    """Name a separator that cuts the first rows, header included, more evenly than `sep`."""
    lines = [sep.join(cells) for cells in rows]
    for other in ";\t|,".replace(sep, ""):
        count = statistics.mode(line.count(other) for line in reversed(lines))
        like = [line for line in lines if line.count(other) == count]
        if count and len(like) > len(lines) / 2 and like[0].count(sep) < count:
            first = next(cells for cells in rows if sep.join(cells) == like[0])
            if len(first) == 1 or first is rows[0]:
                flag = "tab" if other == "\t" else f"'{other}'"
                raise IteError(
                    f"The columns of {path} seem to be separated by {other!r}, not {sep!r}. Pass "
                    f"--sep {flag}, and --decimal ',' if its numbers have decimal commas."
                )


def _check_header(path: Path, rows: Sequence[tuple[int, Sequence[Any]]]) -> None:
    """Refuse a title in the header's place. `rows` are (rows above, cells), none of them empty."""
    filled = [sum(not _blank(cell) for cell in cells) for _, cells in rows]
    width = statistics.mode(len(cells) for _, cells in reversed(rows))
    first = rows[0][1]
    for (above, cells), count in zip(rows, filled, strict=True):
        if cells is first and 2 * count > max(filled) and len(first) >= width - 1:
            break
        if len(cells) == width and 2 * count >= max(filled):
            if cells is first:
                break
            title = next(str(cell) for cell in first if not _blank(cell))
            raise IteError(
                f"{path} begins with {title[:60]!r}, which looks like a title and not like column "
                f"names. If the names are in row {above + 1}, pass --skip-rows {above}."
            )
    check_names(first, path)


def check_names(header: Sequence[Any], where: object) -> None:
    if len(header) > limits.MAX_COLUMNS:
        raise IteError(
            f"There are {len(header):,} columns in {where}, and the limit is "
            f"{limits.MAX_COLUMNS:,}. Keep only those that you need."
        )
    for name, count in Counter(str(cell).strip() for cell in header if not _blank(cell)).items():
        if count > 1:
            raise IteError(f"{count} columns of {where} are named {name!r}. Rename all but one.")


def _blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _parquet(source: Source) -> Iterator[pa.Table]:
    # Without a buffer, Arrow holds a whole row group, which may be the whole file.
    with pyarrow.parquet.ParquetFile(source.path, buffer_size=1 << 16, pre_buffer=False) as file:
        names = file.schema_arrow.names
        check_names(names, source.path)
        # Arrow rounds each column's buffer up to a power of two, so any other count wastes memory.
        rows = 1 << (_CHUNK_CELLS // max(len(names), 1)).bit_length() - 1
        for batch in file.iter_batches(rows, use_threads=False):
            yield pa.Table.from_batches([batch])


def _stata(source: Source) -> Iterator[pa.Table]:
    frame = pd.read_stata(source.path)
    check_names(list(frame.columns), source.path)
    yield to_arrow(frame)


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """`frame` without its index. A column of mixed types becomes text."""
    columns = []
    for _, column in frame.items():
        try:
            columns.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            columns.append(pa.array([None if pd.isna(cell) else str(cell) for cell in column]))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _excel(source: Source) -> Iterator[pa.Table]:
    numbered = list(enumerate(_sheet_rows(source)))[source.options.skip_rows :]
    used = [(above, row) for above, row in numbered if not all(map(_blank, row))]
    if len(used) < 2:
        return
    width = max(place for _, row in used for place, cell in enumerate(row) if not _blank(cell)) + 1

    def padded(row: tuple[Any, ...]) -> tuple[Any, ...]:
        return (row + (None,) * width)[:width]

    _check_header(source.path, [(n, padded(row)) for n, row in used[:_ROWS_TO_FIND_HEADER]])
    body = [padded(row) for above, row in numbered if used[0][0] < above <= used[-1][0]]
    columns = [_excel_column(cells, source.options) for cells in zip(*body, strict=True)]
    names = ["" if cell is None else str(cell) for cell in padded(used[0][1])]
    yield pa.table(columns, names=names)


def _sheet_rows(source: Source) -> list[tuple[Any, ...]]:
    import openpyxl

    with zipfile.ZipFile(source.path) as archive:
        if sum(item.file_size for item in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise IteError(f"{source.path} is too large a workbook. Save it as CSV or Parquet.")
    book = openpyxl.load_workbook(source.path, read_only=True, data_only=True)
    try:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
        name = source.options.sheet
        if name is None:
            names = [
                title
                for title, sheet in sheets.items()
                if sheet.sheet_state == "visible"
                and any(not all(map(_blank, row)) for row in sheet.values)
            ]
            if len(names) > 1:
                raise IteError(
                    f"{source.path} has several sheets: {', '.join(names)}. Choose one with "
                    "--sheet."
                )
            name = names[0] if names else next(iter(sheets))
        if name not in sheets:
            raise unknown("sheet", name, sheets)
        return [_trimmed(row) for row in sheets[name].values]
    finally:
        book.close()


def _trimmed(row: Sequence[Any]) -> tuple[Any, ...]:
    """Formatting alone can stretch every row of a sheet to 16,384 cells."""
    empty = next((count for count, cell in enumerate(reversed(row)) if cell is not None), len(row))
    return tuple(row[: len(row) - empty])


def _excel_column(cells: Sequence[Any], options: ReadOptions) -> pa.Array:
    """One type for a column whose cells each have their own: text, unless they agree."""
    values = [None if str(cell).strip().lower() in MISSING else cell for cell in cells]
    types = {type(value) for value in values if value is not None}
    if str not in types and (len(types) == 1 or types == {int, float}):
        exact = all(abs(value) < 2**53 for value in values if type(value) is int)
        if exact:
            return pa.array(values)

    def text(cell: Any) -> str:
        return str(cell).replace(".", options.decimal or ".") if type(cell) is float else str(cell)

    return pa.array([None if cell is None else text(cell) for cell in cells], pa.string())
