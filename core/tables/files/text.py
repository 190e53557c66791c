"""Delimited text, and JSON."""

import codecs
import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv

from ite.core.errors import IteError
from ite.core.tables.cells.numerals import shown_marks
from ite.core.tables.files.source import Contents, Source, blank, check_header, no_rows, one_type
from ite.core.tables.frames import check_width, named_as_identifier

_SAMPLE_CHARACTERS = 2_000_000
_SAMPLE_CELLS = 50_000
_HEADER_ROWS = 50
_CHUNK_BLOCKS = 20  # Arrow reads a megabyte of text in each.
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def open_text(source: Source) -> Contents:
    options = source.options
    with source.path.open(encoding=options.encoding or "utf-8", newline="") as file:
        next(itertools.islice(file, options.skip_rows, options.skip_rows), None)
        sample = file.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff")
        cut = bool(file.read(1))
    if "\0" in sample[:2]:
        raise UnicodeError
    lines = list(itertools.islice(io.StringIO(sample, newline=""), _SAMPLE_CELLS))
    sep = options.sep or _separator(lines, source)
    rows = list(_first_rows(lines, sep))
    check_width(len(rows[0][1]) if rows else 0, source.name)
    rows = rows[:-1] if cut else rows
    if len(rows) < 2:
        long = cut or len(sample) > csv.field_size_limit()
        raise _long_row(source) if long else no_rows(source.name)
    check_header(source, [(options.skip_rows + top, row) for top, row, _ in rows[:_HEADER_ROWS]])
    (_, header, header_lines), body = rows[0], [cells for _, cells, _ in rows[1:]]
    row_names = False
    if all(len(cells) == len(header) + 1 for cells in body):
        row_names = _like_row_names(header, body, quoted=lines[rows[1][0]].startswith('"'))
        # If each row ends with a separator, the nameless column is the last one.
        if row_names != all(blank(cells[-1]) for cells in body):
            header = ["row.names", *header] if row_names else [*header, ""]
    cells = [cell for row in body if len(row) == len(header) for cell in row]
    with source.path.open("rb") as raw:
        bom = raw.read(3).startswith(_MARKS)
    return Contents(
        chunks=lambda: _chunks(source, sep, header, options.skip_rows + header_lines),
        spacers=True,
        sep=sep,
        marks=frozenset(shown_marks(pa.array(cells, pa.string()), len(header))),
        bom=bom,
        row_names=row_names,
    )


def _separator(lines: list[str], source: Source) -> str:
    usual = "\t" if source.suffix in (".tsv", ".tab") else ","
    # The sniffer is misled by what is in quotes, and by apostrophes.
    bare = re.sub(r'"[^"]*"|["\']', "x", "".join(lines[:_HEADER_ROWS]))
    rows = [row for row in bare.splitlines() if row.strip()]
    marks = sorted(filter(bare.count, "\t;|,"), key=bare.count, reverse=True)
    known = source.usual.sep
    if known and rows and known in rows[0] and not any(mark in rows[0] for mark in marks):
        return known
    if not marks:  # R's write.table separates quoted names by spaces.
        spaced = len(rows) > 1 and all(" " in row.strip() for row in rows)
        return " " if spaced and (lines[0][0] == '"' or rows[0].count(" ") > 1) else usual
    sniffer = csv.Sniffer()
    sniffer.preferred = marks
    try:
        return sniffer.sniff("\n".join(rows), "".join(marks)).delimiter
    except csv.Error:  # The rows are uneven, which is explained once they are read.
        frequent = marks[0] if 2 * bare.count(marks[0]) >= len(rows) else usual
        return next((mark for mark in marks if mark in rows[0]), frequent)


def _first_rows(lines: list[str], sep: str) -> Iterator[tuple[int, list[str], int]]:
    """The lines above each row that is not empty, its cells, and the line that it ends on."""
    reader, top, count = csv.reader(lines, delimiter=sep), 0, 0
    try:
        for cells in reader:
            if not all(map(blank, cells)):
                yield top, cells, reader.line_num
            top, count = reader.line_num, count + len(cells)
            if count > _SAMPLE_CELLS and top > _HEADER_ROWS:
                return
    except csv.Error:  # A huge cell. Arrow reads it, or explains it.
        if top:
            yield top, [""] * len(cells), top


def _like_row_names(header: list[str], body: list[list[str]], *, quoted: bool) -> bool:
    """Whether the first cells are R's row names, where the header may just lack its last name."""
    first, second = ({cells[place] for cells in body} for place in (0, 1))
    if len(first) < len(body) or quoted:
        return len(first) == len(body)
    identifies = len(second) == len(body) and not any("." in cell for cell in second)
    numbered = len(header) > 1 and all(map(str.isdigit, first))
    return numbered and (identifies or not named_as_identifier(header[0]))


def _chunks(source: Source, sep: str, header: list[str], above: int) -> Iterator[pa.Table]:
    ragged = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f' \t\x1a"{sep}'):
            return "skip"
        ragged.append(row)
        return "error"

    places, encoding = [str(place) for place in range(len(header))], source.options.encoding
    try:
        batches = pyarrow.csv.open_csv(
            source.path,
            pyarrow.csv.ReadOptions(
                column_names=places, skip_rows=above, encoding=encoding or "utf8", use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )
        while blocks := list(itertools.islice(filter(len, batches), _CHUNK_BLOCKS)):
            chunk = pa.Table.from_batches(blocks)
            # A quote left open in the last column swallows the rest of the file without an error.
            last = chunk.column(len(header) - 1)[-1].as_py()
            if last.endswith(("\n", "\r")) and sep in last:
                raise IteError(
                    f"{source.name} has a quotation mark that is never closed, before "
                    f"{last[:40]!r}. Close it or remove it."
                )
            yield chunk.rename_columns(header)
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise IteError(
                f"Row {row.number} of {source.name} has {row.actual_columns} cells, but the header "
                f"has {len(header)}: {row.text[:80]!r}. Mend or remove that row. A value that "
                f"holds {sep!r} needs double quotes around it; another separator needs --sep."
            ) from error
        if "straddl" in str(error):
            raise _long_row(source) from error
        if "invalid UTF8" in str(error):
            raise UnicodeError from error
        raise


def _long_row(source: Source) -> IteError:
    return IteError(
        f"{source.name} has a row of over a megabyte. Look for a quotation mark that is never "
        "closed."
    )


def open_json(source: Source) -> Contents:
    """Arrow's reader refuses a column that has both numbers and text, such as 1.5 and "NA"."""
    text = source.path.read_text(source.options.encoding or "utf-8-sig")
    is_array, records = text.lstrip().startswith("["), []
    items: Any = json.loads(text) if is_array else text.split("\n")
    for number, item in enumerate(items, start=1):
        try:
            if is_array or item.strip():
                records.append({**(item if is_array else json.loads(item))})
        except (ValueError, TypeError):
            raise IteError(
                f"{'Item' if is_array else 'Line'} {number} of {source.name} is not a JSON object: "
                f"{str(item).strip()[:80]!r}. Write an array of objects, or one on each line."
            ) from None
    if len(records) == 1 and all(type(cell) in (dict, list) for cell in records[0].values()):
        raise IteError(
            f"{source.name} is one JSON object that holds the whole table. Write an array with an "
            "object for each row, as pandas does with orient='records'."
        )
    names = list(dict.fromkeys(itertools.chain.from_iterable(records)))
    check_width(len(names), source.name)
    source.check_packing(len(names) * len(records), what="cells")

    def column(name: str) -> pa.Array:
        cells = (record.get(name) for record in records)
        flat = [json.dumps(c, ensure_ascii=False) if type(c) in (dict, list) else c for c in cells]
        return one_type(flat, source.options.decimal)

    table = pa.table([column(name) for name in names], names=names)
    return Contents(chunks=lambda: [table])
