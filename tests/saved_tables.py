"""Writing tables in the formats that pandas does not write, or not with merged cells."""

import bz2
import datetime
import gzip
import lzma
import zipfile

import openpyxl
import xlwt
from odf import opendocument, table, text


def write_packed(path, content):
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("folder/data.csv", content)
    else:
        module = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[path.suffix.lower()]
        path.write_bytes(module.compress(content))


def write_workbook(path, rows, merges=()):
    """Each merge is (top, bottom, left, right), counted from 0."""
    {".xlsx": _xlsx, ".xls": _xls, ".ods": _ods}[path.suffix.lower()](path, rows, merges)


def _xlsx(path, rows, merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for top, bottom, left, right in merges:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


def _xls(path, rows, merges):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for merge in merges:
        sheet.merge(*merge)
    for above, row in enumerate(rows):
        for place, value in enumerate(row):
            sheet.write(above, place, value)
    book.save(str(path))


def _ods(path, rows, merges):
    spans = {(t, left): (b - t + 1, right - left + 1) for t, b, left, right in merges}
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="data")
    book.spreadsheet.addElement(sheet)
    for above, row in enumerate(rows):
        sheet.addElement(line := table.TableRow())
        for place, value in enumerate(row or [None]):
            down, across = spans.get((above, place), (1, 1))
            cell = table.TableCell(numberrowsspanned=down, numbercolumnsspanned=across)
            if isinstance(value, str):
                cell.setAttribute("valuetype", "string")
                cell.addElement(text.P(text=value))
            elif isinstance(value, datetime.timedelta):
                cell.setAttribute("valuetype", "time")
                cell.setAttribute("timevalue", f"PT{value.total_seconds() / 3600:02.0f}H00M00S")
            elif value is not None:
                cell.setAttribute("valuetype", "float")
                cell.setAttribute("value", value)
            line.addElement(cell)
    book.save(str(path))
