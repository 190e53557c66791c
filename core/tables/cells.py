"""What the cells of a column say: nothing, a number, a date or a label."""

import re
import unicodedata
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ite.core.errors import IteError, warn
from ite.core.study import Floats, Ints, Label

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat", ".")
"""Lower-case spellings of an empty cell. `None` is not one: it often names a control arm."""

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)"
COMMA_NUMBER = r"[+-]?[0-9.,]*[0-9],[0-9][0-9.]*(?:e[+-]?[0-9]+)?"
DECORATED_NUMBER = r"\(?[+-]?[$€£¥]? ?[+-]?[0-9][0-9.,' ]* ?(?:[%$€£¥)-]|[a-z]{1,3})?"
_DURATION = r"-?[0-9]+ days?(?:,? \+?[0-9:.]+)?"
_TRUTH = {"false": "0", "true": "1"}

_TIME = r"(?:(?:t|,? )[0-9]{1,2}:[0-9]{2}[0-9:.]* ?(?:am|pm)? ?(?:z|utc|[+-][0-9:]{2,5})?)?"
_MONTH = rf"(?:{'|'.join(MONTHS).lower()})[a-z]*\.?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NUMERIC_DATE = r"^([0-9]{1,2})[./-] ?([0-9]{1,2})[./-] ?([0-9]{4}|[0-9]{2})"
DATE = (
    rf"(?:[0-9]{{4}}[./-][0-9]{{1,2}}[./-][0-9]{{1,2}}"
    rf"|[0-9]{{1,2}}[./-] ?[0-9]{{1,2}}[./-] ?{_YEAR}"
    rf"|{_WEEKDAY}(?:{_DAY}[ /-]?{_MONTH}[ /-]?|{_MONTH} {_DAY},? ){_YEAR}){_TIME}"
    r"|[0-9]{4}[ -]?q[1-4]"
)


def fold(text: str) -> str:
    """`text` without the differences that nobody means: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def label_key(label: object) -> str:
    """Equal for the same label in any file format: 1, 1.0, "1" and True; "Drug" and " drug"."""
    text = fold(str(label))
    text = _TRUTH.get(text, text)
    if re.fullmatch(r"[+-]?[0-9]{1,100}", text):
        return str(int(text))
    if re.fullmatch(NUMBER, text):
        number = float(text)
        if number.is_integer() and abs(number) < 2**53:
            return str(int(number))
        # Seven digits are what a float32 and its decimal spelling share.
        return f"{number:.7g}" if abs(number) < 2**53 else text
    return "".join(text.split())


def as_label(value: Any) -> Label:
    """`value` as JSON can hold it."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating) and np.isfinite(value):
        return int(value) if float(value).is_integer() else float(str(value))
    return str(value).strip()


def has_number_type(column: pd.Series) -> bool:
    return column.dtype.kind in "biufm"


def has_date_type(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "M")


def place(column: pd.Series, rows: NDArray[np.bool_]) -> str:
    """Where the first of `rows` is, for a message."""
    return f"row {column.index[int(rows.argmax())]}"


@attrs.frozen(eq=False)
class Cells:
    """A column as its distinct values, so that work on text is done once for each.

    Shapes: codes (n,), -1 where empty; values, text (lower case, trimmed) and counts (distinct,).
    """

    column: pd.Series
    codes: Ints
    values: NDArray[Any]
    text: pd.Series
    counts: Ints

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise IteError(
                f"Column {column.name!r} holds lists or other nested values, but each cell must "
                "be a string or a number. Leave it out with --drop."
            ) from None
        values = np.asarray(distinct, dtype=object if has_date_type(column) else None)
        if isinstance(distinct.dtype, pd.StringDtype):
            text = pd.Series(distinct, dtype="string[pyarrow]")
        else:
            text = pd.Series([str(value) for value in values], dtype="string[pyarrow]")
        text = text.str.strip().str.lower().str.replace("\u2212", "-")
        present = ~text.isin(MISSING).to_numpy(dtype=bool)
        if not present.all():
            codes = np.append(np.where(present, present.cumsum() - 1, -1), -1)[codes]
            values, text = values[present], text[present].reset_index(drop=True)
        counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
        return cls(column, codes, values, text, counts)

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """(distinct,) whether each value matches as a whole."""
        return np.asarray(self.text.str.fullmatch(f"(?:{pattern})"), dtype=bool)

    @property
    def numeric(self) -> NDArray[np.bool_]:
        return self.matching(f"{NUMBER}|true|false|{_DURATION}")

    def spread(self, per_value: NDArray[Any], empty: float) -> NDArray[Any]:
        """(distinct,) to (n,)."""
        return np.append(per_value, np.array(empty, dtype=per_value.dtype))[self.codes]

    def example(self, among: NDArray[np.bool_]) -> str:
        """One of the marked values and its row, for a message."""
        code = int(among.argmax())
        return f"{str(self.values[code])[:60]!r} in {place(self.column, self.codes == code)}"

    def merged(self) -> tuple[list[Label], Ints]:
        """Sorted labels, each in its commonest spelling, and (n,) their codes, -1 where empty."""
        keys = [label_key(value) for value in self.values]
        chosen: dict[str, Label] = {}
        respelled = None
        for code in np.argsort(-self.counts, kind="stable"):
            label = as_label(self.values[code])
            if str(chosen.setdefault(keys[code], label)) != str(label):
                respelled = f"{label!r} and {chosen[keys[code]]!r}"
        if respelled:
            warn(
                f"In column {self.column.name!r}, labels that differ only in case, spaces or "
                f"spelling of a number, such as {respelled}, are read as one."
            )
        order = sorted(
            chosen, key=lambda k: (0, float(k), k) if re.fullmatch(NUMBER, k) else (1, 0, k)
        )
        number = {key: position for position, key in enumerate(order)}
        codes = self.spread(np.array([number[key] for key in keys], dtype=np.int64), -1)
        return [chosen[key] for key in order], codes

    def among(self, labels: tuple[Label, ...]) -> Ints:
        """(distinct,) the position of each value in `labels`, or -1."""
        number = {label_key(label): position for position, label in enumerate(labels)}
        return np.array([number.get(label_key(value), -1) for value in self.values], dtype=np.int64)


def numbers(column: pd.Series, remedy: str = "") -> Floats:
    """(n,) float64, NaN where empty. Anything else than a finite number is an error."""
    if column.dtype.kind == "m":
        column = column.astype("timedelta64[us]") / pd.Timedelta(days=1)
    if has_number_type(column):
        values: Floats = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = _text_numbers(Cells.of(column), remedy)
    if (infinite := np.isinf(values)).any():
        raise IteError(
            f"Column {column.name!r} has an infinite value in {place(column, infinite)}. Replace "
            "it with a number, or leave the cell empty."
        )
    return values


def _text_numbers(cells: Cells, remedy: str) -> Floats:
    name, numeric = cells.column.name, cells.numeric
    if not numeric.all():
        commas = cells.matching(COMMA_NUMBER)
        if commas.any():
            raise IteError(
                f"Column {name!r} has numbers with a comma, such as {cells.example(commas)}. Pass "
                "--decimal ',' if that is the decimal mark, or --decimal '.' if it marks "
                f"thousands{remedy}."
            )
        raise IteError(
            f"Column {name!r} should hold numbers, but has {cells.example(~numeric)}. Write plain "
            f"numbers, and leave unknown ones empty{remedy}."
        )
    durations = cells.matching(_DURATION)
    values = np.empty(len(durations))
    values[~durations] = cells.text[~durations].replace(_TRUTH).astype("float64[pyarrow]")
    if durations.any():
        values[durations] = pd.to_timedelta(cells.text[durations].tolist()) / pd.Timedelta(days=1)
    return cells.spread(values, np.nan)


def days(column: pd.Series, usual_order: str | None = None) -> tuple[Floats, str | None]:
    """(n,) days since 1970, NaN where empty, and the order of day and month if it was in doubt."""
    if has_date_type(column) and not isinstance(column.dtype, pd.ArrowDtype):
        return _since_1970(pd.to_datetime(column, utc=True)), None
    cells = Cells.of(column)
    text, order = _with_year_first(cells, usual_order)
    text = text.where(cells.matching(DATE)).str.upper().astype(object)
    stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    values = _since_1970(stamps)
    if (rest := np.isnan(values)).any():
        stamps = pd.to_datetime(text[rest], format="mixed", utc=True, errors="coerce")
        values[rest] = _since_1970(stamps)
    if np.isnan(values).any():
        raise IteError(
            f"Column {column.name!r} should hold dates, but has {cells.example(np.isnan(values))}. "
            "Write dates as 2024-01-31 and leave unknown ones empty, or name the column in "
            "--categorical when fitting."
        )
    return cells.spread(values, np.nan), order


def _since_1970(stamps: pd.Series) -> Floats:
    moments = stamps.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def _with_year_first(cells: Cells, usual_order: str | None) -> tuple[pd.Series, str | None]:
    """Respell the dates that could be read in two ways, as far as the column itself shows how."""
    name, text = cells.column.name, cells.text.astype(object)
    short_year = re.compile(rf"^(?![0-9]{{4}})(.*?[^0-9:])([0-9]{{2}})({_TIME})$")
    short = cells.matching(DATE) & ~cells.matching(r"[0-9]{4}.*|[^:]*[0-9]{4}.*")
    if short.any():
        warn(f"Column {name!r} has two-digit years, which are read as 1969 to 2068.")
        text[short] = [
            short_year.sub(lambda m: f"{m[1]}{19 if int(m[2]) >= 69 else 20}{m[2]}{m[3]}", cell)
            for cell in text[short]
        ]
    text = text.str.replace(r"^([0-9]{4})[ -]?q", r"\1q", regex=True)
    parts = text.str.extract(_NUMERIC_DATE).astype(float).to_numpy()
    if np.isnan(parts).all():
        return text, None
    day_first, month_first = parts[:, 0] > 12, parts[:, 1] > 12
    if day_first.any() and month_first.any():
        raise IteError(
            f"Column {name!r} has dates in two orders: {cells.example(day_first)} and "
            f"{cells.example(month_first)}. Write them all as 2024-01-31."
        )
    order = "dmy" if day_first.any() else "mdy" if month_first.any() else usual_order
    if order is None:
        raise IteError(
            f"Column {name!r} has dates such as {cells.example(~np.isnan(parts[:, 0]))}, in which "
            "either the day or the month may come first. Pass --date-order dmy or --date-order "
            "mdy, or write them as 2024-01-31."
        )
    respelled = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
    return text.str.replace(_NUMERIC_DATE, respelled, regex=True), order
