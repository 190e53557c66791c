"""What is known of a table beside its cells: the user's flags, and what its file said."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import pandas as pd

from ite.core.errors import IteError, unknown
from ite.core.tables.cells.labels import label_key
from ite.core.tables.cells.numerals import Notation


def _separator(typed: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(typed.lower(), typed)


@attrs.frozen(kw_only=True)
class ReadOptions:
    """What cannot be known from a file itself. Each field is a flag of the same name."""

    sep: str | None = attrs.field(default=None, converter=attrs.converters.optional(_separator))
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


@attrs.frozen(kw_only=True, eq=False)
class Notes:
    """These travel in the `attrs` of a frame, which pandas hands on to its rows and columns.

    options: how the file was read, by flags or by what it showed; None if there was no file.
    The others are by column. `faults` are raised only if their column is used.
    """

    options: ReadOptions | None = None
    notation: Notation = attrs.field(factory=Notation)
    variable_labels: Mapping[str, str] = attrs.field(factory=dict)
    value_labels: Mapping[str, Mapping[Any, str]] = attrs.field(factory=dict)
    faults: Mapping[str, str] = attrs.field(factory=dict)

    @classmethod
    def of(cls, table: pd.DataFrame | pd.Series) -> "Notes":
        notes: Notes = table.attrs.get(__name__) or cls()
        return notes

    def attach(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs[__name__] = self
        return frame

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies `attrs` at every step.

    def use(self, column: str) -> None:
        if column in self.faults:
            raise IteError(self.faults[column])


def codes_of(column: pd.Series) -> dict[str, Any]:
    """The code of each value label, if the column is a category of such labels."""
    labels = Notes.of(column).value_labels.get(str(column.name), {})
    shown = isinstance(column.dtype, pd.CategoricalDtype)
    return {label: code for code, label in labels.items()} if shown else {}


def label_of(column: pd.Series, choice: object) -> object:
    """The label that a user means by naming its code; any other `choice` as it is."""
    codes, key = codes_of(column), label_key(choice)
    if choice is None or key in map(label_key, codes):
        return choice
    return next((label for label, code in codes.items() if label_key(code) == key), choice)
