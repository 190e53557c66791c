"""A column as numbers or as dates, or an error that quotes the cell in the way."""

import re

import numpy as np
import pandas as pd

from ite.core.errors import IteError, warn
from ite.core.study import Floats
from ite.core.tables.cells.column import Cells, has_date_type, has_number_type, once, place
from ite.core.tables.cells.notes import Notes, ReadOptions, codes_of

_TIME = r"(?:(?:t|,? )[0-9]{1,2}:[0-9]{2}[0-9:.]* ?(?:am|pm)? ?(?:z|utc|[+-][0-9:]{2,5})?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NUMERIC_DATE = r"^([0-9]{1,2})[./-] ?([0-9]{1,2})[./-] ?([0-9]{4}|[0-9]{2})"
_YEAR_MONTH = r"(?:19|20)[0-9]{2}[/m-](?:0?[1-9]|1[0-2])"
_MONTH_YEAR = r"(?:0?[1-9]|1[0-2])[/-](?:19|20)[0-9]{2}"
_SEASON = r"(?:19|20)[0-9]{2}[/-](?:00|1[3-9]|[2-9][0-9])"
_DATE = (
    rf"(?:[0-9]{{4}}[./-][0-9]{{1,2}}[./-][0-9]{{1,2}}"
    rf"|[0-9]{{1,2}}[./-] ?[0-9]{{1,2}}[./-] ?{_YEAR}"
    rf"|{_WEEKDAY}(?:{_DAY}[ /-]?{_MONTH}[ /-]?|{_MONTH} {_DAY},? ){_YEAR}){_TIME}"
    rf"|[0-9]{{4}}[ -]?q[1-4]|{_YEAR_MONTH}|{_MONTH_YEAR}|{_MONTH}[ /-]?[12][0-9]{{3}}"
)


def numbers(column: pd.Series, remedy: str = "") -> Floats:
    """(n,) float64, NaN where empty. Anything else than a finite number is an error."""
    return measured(column, remedy)[0]


def measured(column: pd.Series, remedy: str = "") -> tuple[Floats, str]:
    """`numbers`, and the unit that the cells are written with, if any."""
    if column.dtype.kind == "m":
        column = column.astype("timedelta64[us]") / pd.Timedelta(days=1)
    if has_number_type(column):
        values, unit = column.to_numpy(dtype=np.float64, na_value=np.nan), ""
    else:
        values, unit = once(column, "numbers", lambda: _text_numbers(Cells.of(column), remedy))
    if (infinite := np.isinf(values)).any():
        raise IteError(
            f"Column {column.name!r} has an infinite value in {place(column, infinite)}. Replace "
            "it with a number, or leave the cell empty."
        )
    return values, unit


def _text_numbers(cells: Cells, remedy: str) -> tuple[Floats, str]:
    if cells.numeric.all():
        return cells.spread(cells.quantities.values, np.nan), cells.quantities.unit
    codes = codes_of(cells.column)
    if codes and not any(isinstance(code, str) for code in codes.values()):
        return cells.column.map(codes).to_numpy(dtype=np.float64, na_value=np.nan), ""
    raise IteError(f"Column {cells.column.name!r} {why_not_numbers(cells)}{remedy}.")


def why_not_numbers(cells: Cells) -> str:
    found = cells.quantities
    if (words := np.isnan(found.values)).any():
        return (
            f"should hold numbers, but has {cells.example(words)}. Write plain numbers, and leave "
            "unknown ones empty"
        )
    if not found.in_unit.all():
        return (
            f"mixes units: it has {cells.example(found.in_unit)} and "
            f"{cells.example(~found.in_unit)}. Write all its numbers in one unit"
        )
    return found.doubt.format(cells.example(found.doubted))


def like_dates(cells: Cells) -> np.ndarray:
    """(distinct,). Beside 2012-13, which is a school year, 2011-12 is no month."""
    dated = cells.matching(_DATE)
    if dated.any() and cells.matching(_SEASON).any():
        dated &= ~cells.matching(_YEAR_MONTH)
    return dated


def days(column: pd.Series, usual_order: str | None = None) -> tuple[Floats, str | None]:
    """(n,) days since 1970, NaN where empty, and the order of day and month if it was in doubt."""
    if has_date_type(column) and not isinstance(column.dtype, pd.ArrowDtype):
        return _since_1970(pd.to_datetime(column, utc=True)), None
    order = (Notes.of(column).options or ReadOptions()).date_order or usual_order
    return once(column, "days", lambda: _text_days(Cells.of(column), order))


def _text_days(cells: Cells, usual_order: str | None) -> tuple[Floats, str | None]:
    text, order = _with_year_first(cells, usual_order)
    text = text.where(cells.matching(_DATE)).str.upper().astype(object)
    values = _since_1970(pd.to_datetime(text, format="mixed", utc=True, errors="coerce"))
    if (wrong := np.isnan(values)).any():
        serial = ~np.isnan(cells.quantities.values[wrong.argmax()])
        cause = ", which may be a date that was saved as a serial number" if serial else ""
        raise IteError(
            f"Column {cells.column.name!r} should hold dates, but has {cells.example(wrong)}"
            f"{cause}. Write dates as 2024-01-31 and leave unknown ones empty, or name the column "
            "in --categorical when fitting."
        )
    return cells.spread(values, np.nan), order


def _since_1970(stamps: pd.Series) -> Floats:
    moments = stamps.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def _with_year_first(cells: Cells, usual_order: str | None) -> tuple[pd.Series, str | None]:
    """Respell the dates that could be read in two ways, as far as the column itself shows how."""
    name, text = cells.column.name, cells.text.astype(object)
    short_year = re.compile(rf"^(?![0-9]{{4}})(.*?[^0-9:])([0-9]{{2}})({_TIME})$")
    short = cells.matching(_DATE) & ~cells.matching(r"[0-9]{4}.*|[^:]*[0-9]{4}.*")
    if short.any():
        years = text[short].str.extract(short_year)[1].astype(float)
        if years.between(40, 68).any() and (years >= 69).any():
            raise IteError(
                f"Column {name!r} has two-digit years on both sides of 69, so their centuries are "
                "in doubt. Write the years in full."
            )
        warn(f"Column {name!r} has two-digit years, read as 1969 to 2068.", mended="reading")
        text[short] = [
            short_year.sub(lambda m: f"{m[1]}{19 if int(m[2]) >= 69 else 20}{m[2]}{m[3]}", cell)
            for cell in text[short]
        ]
    text = text.str.replace(r"^([0-9]{4})[ -]?q", r"\1q", regex=True)
    text = text.str.replace(r"^([0-9]{4})m", r"\1-", regex=True)  # Stata's 2023m4.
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
