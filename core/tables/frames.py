"""Taking any kind of table or vector that Python users hold, and finding columns by name."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.errors import IteError, unknown, whole_characters
from ite.core.tables.cells import fold
from ite.core.tables.cells.notes import Notes
from ite.core.tables.cells.numerals import NUMBER

_IDENTIFIER_NAME = re.compile(
    r"(^|[\W_])(id|key|index|seqn|mrn|no|nr|rownames?|unnamed: \d+)$|^id[\W_]"
    r"|(?<![abou])(?<!lip)(?<!ac)id$|(uu|gu|sub)id$"
)


@whole_characters()
def as_frame(table: Any) -> tuple[pd.DataFrame, bool]:
    """`table` as a frame with text names, and whether those are its own. Arrays are not copied."""
    if isinstance(table, pd.DataFrame) and not table.shape[1]:
        return table.copy(deep=False), True
    if hasattr(table, "tocsr"):
        raise IteError("X is a sparse matrix, which ite does not take. Pass X.toarray().")
    if hasattr(table, "to_pandas"):
        table = table.to_pandas()
    if isinstance(table, dict):
        table = pd.DataFrame(table)
    if not isinstance(table, pd.DataFrame):
        cells = _array(table)
        if cells.ndim != 2:
            raise IteError(
                f"X must be a table with one row for each person, but its shape is {cells.shape}. "
                "Reshape your data: X.reshape(-1, 1) is one column, X.reshape(1, -1) is one row."
            )
        table = pd.DataFrame(cells, copy=False)
        table = table.infer_objects() if cells.dtype == object else table  # It would copy.
    names = list(table.columns)
    check_width(len(names), "X")
    for name, count in Counter(str(name).strip() for name in names).items():
        if name and count > 1:
            raise IteError(f"{count} columns of X are named {name!r}. Rename all but one.")
    if any(dtype.kind == "c" for dtype in table.dtypes):
        raise IteError("Complex data not supported. Give the real and imaginary parts as columns.")
    named = names != list(range(len(names)))
    frame: pd.DataFrame = table.copy(deep=False)
    frame.columns = pd.Index(
        [str(name).strip() or f"Unnamed: {i}" if named else f"x{i}" for i, name in enumerate(names)]
    )
    return frame, named


def or_no_columns(table: Any, y: Any = (0,)) -> Any:
    """`table`; or, in place of None, a frame with no columns and a row for each of `y`."""
    if table is not None or y is None:
        return table
    rows = y.index if isinstance(y, pd.Series | pd.DataFrame) else range(len(y))
    return pd.DataFrame(index=rows)


def outcomes_in(y: Any) -> list[Any]:
    """Each column of a frame of several outcomes; or else the one."""
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    if not isinstance(y, pd.DataFrame) or y.shape[1] < 2:
        return [y]
    if y.shape[1] > limits.MAX_OUTCOMES or len({fold(str(name)) for name in y}) < y.shape[1]:
        raise IteError(f"Give up to {limits.MAX_OUTCOMES} outcomes, each under a name of its own.")
    return [column.rename(str(name)) for name, column in y.items()]


@whole_characters()
def as_column(values: Any, role: str, frame: pd.DataFrame) -> pd.Series:
    """`values` beside the rows of `frame`, by position, under its own name or that of its role."""
    if values is None:
        raise IteError(
            f"The {role} is missing. This estimator requires y to be passed, but the target y is "
            "None."
            if role == "outcome"
            else f"The {role} is missing. Pass treatment=, with one label for each row."
        )
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Categorical | pd.Index):
        values = pd.Series(values)
    if not isinstance(values, pd.Series):
        cells = _array(values)
        cells = cells[:, 0] if cells.shape[1:] == (1,) else cells
        if cells.ndim != 1:
            given = repr(values)[:60] if cells.ndim == 0 else f"of shape {cells.shape}"
            raise IteError(
                f"The {role} must have one value for each row, such as a column of your table, "
                f"but it is {given}."
            )
        values = pd.Series(cells, copy=False).infer_objects()
    elif not values.index.equals(frame.index) and _is_reordering(values.index, frame.index):
        raise IteError(
            f"The {role} has the same index as X, but in another order. Sort both in the same "
            "way, or pass .to_numpy() if the rows do match by position."
        )
    if len(values) != len(frame):
        raise IteError(
            f"X has {len(frame):,} rows, but the {role} has {len(values):,}. Give one for each row."
        )
    name = values.name.strip() if isinstance(values.name, str) else ""
    Notes.of(values).use(name)
    column: pd.Series = values.copy(deep=False)
    column.index, column.name = frame.index, name or role
    return column


def _is_reordering(index: pd.Index, other: pd.Index) -> bool:
    # A table with a default index may have come from an array, as it does inside a Pipeline.
    if len(index) != len(other) or other.equals(pd.RangeIndex(len(other))):
        return False
    return bool(index.is_unique and index.isin(other).all())


def _array(values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    # Left to itself, NumPy turns every number of a mixed list into text.
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def check_width(columns: int, where: object) -> None:
    if columns > limits.MAX_COLUMNS:
        raise IteError(
            f"There are {columns:,} columns in {where}, and the limit is "
            f"{limits.MAX_COLUMNS:,}. Keep only those that you need."
        )


def named_as_identifier(name: object) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))
    return bool(_IDENTIFIER_NAME.search(words.lower()))


def match_column(name: object, known: list[str]) -> str | None:
    """The column of that name, or else the only one that differs from it in case or spaces."""
    if str(name).strip() in known:
        return str(name).strip()
    alike = [column for column in known if fold(column) == fold(str(name))]
    return alike[0] if len(alike) == 1 else None


def find_columns(frame: pd.DataFrame, names: Iterable[object]) -> list[str]:
    """The columns of `frame` that the user means by `names`, in the order given."""
    known = [str(column) for column in frame.columns]
    found = []
    for name in names:
        column = match_column(name, known)
        if column is None:
            raise IteError(f"{unknown('column', name, known)}{_diagnosis(frame, str(name))}")
        found.append(column)
    return found


def _diagnosis(frame: pd.DataFrame, name: str) -> str:
    """Why a name that the user can see in the file is not a column."""
    header = [str(column) for column in frame.columns]
    for mark, flag in {";": "';'", "\t": "tab", "|": "'|'", ",": "','", " ": "space"}.items():
        few = mark != " " or len(header) == 1
        if few and any(fold(name) in map(fold, cell.split(mark)) for cell in header):
            return f" The columns seem to be separated by {mark!r}: pass --sep {flag}."
    for number, row in enumerate(frame.head(20).itertuples(index=False), start=1):
        if any(isinstance(cell, str) and fold(cell) == fold(name) for cell in row):
            return (
                f" That name is {number} rows below the header. If the file has a title, pass "
                "--skip-rows with the number of rows above the column names."
            )
    if 2 * sum(bool(re.fullmatch(NUMBER, cell)) for cell in header) >= len(header) > 0:
        return " The first row holds numbers. Add a row of column names above it."
    return ""


def with_index(frame: pd.DataFrame, taken: Iterable[str] = ()) -> pd.DataFrame:
    """The frame with each named level of its index as a column too, unless the name is in use."""
    free = [n for n in frame.index.names if isinstance(n, str) and n not in (*frame, *taken)]
    return frame.assign(**{name: frame.index.get_level_values(name) for name in free})
