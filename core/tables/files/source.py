"""What every reader is given and gives, and the steps that several of them share."""

import datetime
import statistics
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
import pyarrow as pa

from ite.core import limits
from ite.core.errors import IteError, unknown
from ite.core.tables.cells.notes import Notes, ReadOptions
from ite.core.tables.cells.numerals import MISSING


@attrs.frozen
class Source:
    """A table on disk: its `name` as the user gave it, and its `path` once it is unpacked.

    `usual` is how a model's own file was read, which decides what this one leaves open.
    """

    name: Path
    path: Path
    options: ReadOptions
    usual: ReadOptions

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def check_packing(self, unpacked: int, packed: int | None = None, what: str = "bytes") -> None:
        """Refuse a small file that holds, or claims to hold, an enormous table."""
        packed = self.path.stat().st_size if packed is None else packed
        if unpacked > max(limits.MAX_UNCHECKED_SIZE, limits.MAX_PACKING * packed):
            raise IteError(
                f"{self.name} is too large: it unpacks to {unpacked:,} {what} or more, and the "
                f"limit is {limits.MAX_PACKING} for each of its own bytes. If it is not damaged, "
                "save it without compression."
            )

    def sheet(self, filled: list[str], every: Collection[str], what: str) -> str:
        """The part of the file that --sheet names, or else the only filled one."""
        if (name := self.options.sheet) is None and len(filled) > 1:
            listed = ", ".join(filled)
            raise IteError(f"{self.name} has several {what}s: {listed}. Choose one with --sheet.")
        if name is not None and name not in every:
            raise unknown(what, name, every)
        return name or [*filled, *every][0]


@attrs.frozen(kw_only=True)
class Contents:
    """An open table. `chunks` gives its rows in order, with the cells as they were written.

    spacers: whether wholly empty rows are layout, and not records.
    The rest is for text: its separator, the decimal marks that its first rows show, whether it
    has a byte-order mark, and whether its first column is R's row names.
    """

    chunks: Callable[[], Iterable[pa.Table]]
    notes: Notes = attrs.field(factory=Notes)
    spacers: bool = False
    suffix: str = ""
    sep: str | None = None
    marks: frozenset[str] = frozenset()
    bom: bool = False
    row_names: bool = False


def no_rows(name: object) -> IteError:
    return IteError(f"{name} has no rows of data. It needs a header and rows below it.")


def blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def check_header(source: Source, rows: Sequence[tuple[int, Sequence[Any]]]) -> None:
    """Refuse a title in the header's place. `rows` are (rows above, cells), none of them empty."""
    filled = [sum(not blank(cell) for cell in cells) for _, cells in rows]
    width = statistics.mode(len(cells) for _, cells in reversed(rows))
    first = rows[0][1]
    for (above, cells), count in zip(rows, filled, strict=True):
        if cells is first and 2 * count > max(filled) and len(first) >= width - 1:
            break
        if len(cells) == width and 2 * count >= max(filled):
            if cells is first:
                break
            title = next(str(cell) for cell in first if not blank(cell))
            raise IteError(
                f"{source.name} begins with {title[:60]!r}, which looks like a title and not like "
                f"column names. If the names are in row {above + 1}, pass --skip-rows {above}."
            )


def one_type(cells: Sequence[Any], decimal: str | None) -> pa.Array:
    """A column whose cells each have their own type: text, unless they agree."""
    values = [None if str(cell).strip().lower() in MISSING else cell for cell in cells]
    types = {type(value) for value in values if value is not None}
    if types == {datetime.date, datetime.datetime}:
        return pa.array(pd.to_datetime(values))
    if types == {datetime.time, datetime.timedelta}:  # Durations under a day come as times.
        return pa.array(
            pd.to_timedelta([str(v) if type(v) is datetime.time else v for v in values])
        )
    agree = str not in types and (len(types) == 1 or types == {int, float})
    if agree and all(abs(value) < 2**53 for value in values if type(value) is int):
        return pa.array(values)
    marked = (str(c).replace(".", decimal or ".") if type(c) is float else c for c in cells)
    return pa.array([None if cell is None else str(cell) for cell in marked], pa.string())
