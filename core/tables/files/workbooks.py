"""Excel and OpenDocument workbooks."""

import datetime
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from ite.core import limits
from ite.core.errors import IteError
from ite.core.tables.files.source import Contents, Source, blank, check_header, no_rows, one_type
from ite.core.tables.frames import check_width

Merge = tuple[tuple[int, int], tuple[int, int]]  # The first and last cell: row and column from 0.
_HEADER_ROWS = 50
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def open_workbook(source: Source) -> Contents:
    if zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            size = sum(item.file_size for item in archive.infolist())
        if size > limits.MAX_WORKBOOK_BYTES:
            raise IteError(f"{source.name} is too large a workbook. Save it as CSV or Parquet.")
        source.check_packing(size)
    rows, merges = _sheet(source)
    numbered = list(enumerate(rows))[source.options.skip_rows :]
    used = {above: row for above, row in numbered if not all(map(blank, row))}
    if len(used) < 2:
        raise no_rows(source.name)
    width = 1 + max(i for row in used.values() for i, cell in enumerate(row) if not blank(cell))
    used = {above: row[:width] for above, row in used.items()}
    check_header(source, list(used.items())[:_HEADER_ROWS])
    first, last = min(used), max(used)
    for (top, left), (bottom, right) in merges:
        columns = range(left, min(right + 1, width))
        # A heading or a footnote is merged across the whole table, and is no value of it.
        if top > first and top in used and (len(columns) < width or top < bottom):
            for above in filter(used.__contains__, range(top, min(bottom, last) + 1)):
                for column in columns:
                    used[above][column] = used[top][left]
    body = [used.get(above, [None] * width) for above in range(first + 1, last + 1)]
    table = pa.table(
        [one_type(cells, source.options.decimal) for cells in zip(*body, strict=True)],
        names=["" if cell is None else str(cell) for cell in used[first]],
    )
    return Contents(chunks=lambda: [table], spacers=True)


def _sheet(source: Source) -> tuple[list[list[Any]], Sequence[Merge]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with CalamineWorkbook.from_path(source.path) as book:
        sheets = {s.name: s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet}
        names = [title for title in sheets if sheets[title].visible == SheetVisibleEnum.Visible]
        if len(names) > 1 and source.options.sheet is None:
            names = [title for title in names if _filled(book, title)]
        name, excel = source.sheet(names, sheets, "sheet"), source.suffix != ".ods"
        sheet = book.get_sheet_by_name(name, load_merged_cells=excel)
        source.check_packing(sheet.total_height * sheet.total_width, what="cells")
        check_width(sheet.width, source.name)
        merges = sheet.merged_cell_ranges if excel else list(_ods_merges(source, name))
        if source.suffix in (".xlsx", ".xlsm"):
            return _excel_rows(source, name, *(sheet.end or (0, 0))), merges
        return [list(map(_typed, row)) for row in sheet.to_python(skip_empty_area=False)], merges


def _filled(book: Any, name: str) -> bool:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return bool(sheet.height) and any(not all(map(blank, row)) for row in sheet.iter_rows())


def _typed(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if type(cell) is str and (long := re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", cell)):  # Past 24h.
        return datetime.timedelta(hours=int(long[1]), minutes=int(long[2]), seconds=float(long[3]))
    return None if cell == "" else cell


def _excel_rows(source: Source, name: str, bottom: int, right: int) -> list[list[Any]]:
    """Calamine would give an error such as #DIV/0! as an empty cell, where openpyxl keeps it."""
    import openpyxl

    with closing(openpyxl.load_workbook(source.path, read_only=True, data_only=True)) as book:
        # The size that a file records may be too small, or be stretched by formatting alone.
        return list(map(list, book[name].iter_rows(1, bottom + 1, 1, right + 1, values_only=True)))


def _ods_merges(source: Source, name: str) -> Iterator[Merge]:
    """Calamine knows the merged cells of Excel's formats only."""

    def count(node: ElementTree.Element, what: str) -> int:
        return int(node.get(f"{_ODS}number-{what}", 1))

    chosen, top = False, 0
    with zipfile.ZipFile(source.path) as archive, archive.open("content.xml") as content:
        for event, node in ElementTree.iterparse(content, ("start", "end")):
            if (event, node.tag) == ("start", f"{_ODS}table"):
                chosen, top = node.get(f"{_ODS}name") == name, 0
            elif (event, node.tag) == ("end", f"{_ODS}table-row"):
                left = 0
                for cell in node if chosen else ():
                    down, across = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if down * across > 1:
                        yield (top, left), (top + down - 1, left + across - 1)
                    left += count(cell, "columns-repeated")
                top += count(node, "rows-repeated")
                node.clear()
