"""The one grammar of numbers in text. It works on Arrow arrays, for files and frames alike."""

from typing import Any, Self

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat", ".")
"""Lower-case spellings of an empty cell. `None` is not one: it often names a control arm."""

NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)"
_SPACE = "[ '\u2019\u00a0\u202f]"
# Only money goes before its number. Any other word there makes a name, such as "ward 3".
_CURRENCY = (
    "[a-z]{0,3}[$¢£¥฿\u20a0-\u20c0]|kr[.]?|rs[.]?|rp|usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|hkd|sgd|sek|nok"
    "|dkk|pln|czk|huf|ron|rub|uah|try|ils|aed|sar|egp|zar|ngn|kes|ghs|ugx|tzs|etb|brl|mxn|ars|clp"
    "|cop|pen|krw|twd|thb|myr|idr|php|vnd|pkr|bdt"
)
OPENING = rf"[+-]?(?:{_CURRENCY})?{_SPACE}?[+-]?(?:[.,]?[0-9]|inf)"
"""How any number begins: a quick test, which spares a column of words all the others."""
_MEASURE = (
    rf"^(?P<sign>[+-]?)(?P<before>{_CURRENCY}|){_SPACE}?"
    rf"(?P<digits>[+-]?[.,]?\d(?:[\d.,]|{_SPACE}\d)*(?:e[+-]?\d+)?|inf|infinity){_SPACE}?"
    r"(?P<after>/?[\pL\p{Sc}%‰°].{0,23}|)$"
)
_EITHER_WAY = "Pass --decimal ',' if its file has decimal commas, or --decimal '.' if it has points"


@attrs.frozen
class Notation:
    """A table's decimal mark, if it is known. With `wary`, that does not settle what 1.234 is."""

    decimal: str | None = None
    wary: bool = False


@attrs.frozen(kw_only=True, eq=False)
class Numerals:
    """Each cell's `plain` spelling, which is null if it is no number, and what is unsure.

    `doubt` says why the size of the `doubted` cells is not certain; `{}` stands for one of them.
    """

    plain: Any
    doubted: Mask
    doubt: str = ""

    @classmethod
    def of(cls, digits: Any, notation: Notation) -> Self:
        """`digits` are in lower case, trimmed and without units."""
        point, comma = fits(digits, "."), fits(digits, ",")
        dots, commas = (_mask(pc.match_substring(digits, mark)) for mark in ".,")
        either, pointed = point & comma & (dots | commas), (point & ~comma).any()
        mark = "." if pointed else notation.decimal
        unsure = np.zeros_like(either) if pointed else either
        if notation.decimal == "," and pointed:
            doubted = point & ~comma & (comma & (dots | commas)).any()
            doubt = (
                "has {}, with a decimal point, where numbers are read with a decimal comma. Pass "
                "--decimal '.', or write all numbers in one way"
            )
        elif mark != "," and (comma & ~point).any():
            doubted, doubt = comma & ~point, f"has numbers such as {{}}. {_EITHER_WAY}"
        else:
            if not notation.wary:
                doubted = unsure & commas & (mark is None)
            elif mark == ",":
                doubted = unsure & dots & ~(comma & ~point).any()
            else:  # Beside 977, 1.234 is no fixed number of decimals.
                doubted = unsure & (commas | (mark is None) | (point & ~either).any())
            doubt = f"has {{}}, which is ambiguous: it may be in the thousands. {_EITHER_WAY}"
        by_comma = comma & (~point | (mark == ","))
        plain = pc.if_else(point | comma, digits, None)
        for where, other in ((by_comma, "."), (~by_comma, ",")):
            if (where & (point | comma)).any():
                plain = pc.if_else(where, _respelled(plain, other), plain)
        return cls(plain=plain, doubted=doubted, doubt=doubt)


def tidy(text: Any) -> Any:
    return pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(text)), "\u2212", "-")


def fits(digits: Any, decimal: str) -> Mask:
    """Which cells are numbers if that is the decimal mark. India writes 1,23,456."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = (rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in (group, _SPACE))
    whole = "|".join([r"\d+", *grouped, r"[1-9]\d?(?:,\d\d)+,\d{3}" if group == "," else r"\d"])
    number = rf"(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|inf|infinity"
    return _mask(pc.match_substring_regex(digits, rf"^[+-]?(?:{number})$"))


def split_units(text: Any) -> tuple[Any, Any]:
    """The digits of tidy cells, and their units in one spelling: "2 years" has the unit "year"."""
    if (fits(text, ".") | fits(text, ",")).all():
        return text, pa.repeat("", len(text))
    sign, before, digits, after = pc.extract_regex(text.cast(pa.string()), _MEASURE).flatten()
    units = pc.binary_join_element_wise(before, after, "")
    units = pc.replace_substring_regex(units, rf"{_SPACE}|\.$", "")
    if pc.any(pc.ends_with(units, "s")).as_py():  # A pattern of all letters is slow to compile.
        units = pc.replace_substring_regex(units, r"(\pL\pL)s$", r"\1")
    return pc.binary_join_element_wise(sign, digits, ""), units.fill_null("")


def shown_marks(cells: Any, columns: int) -> set[str]:
    """The decimal marks that some column of numbers cannot do without. `cells` go row by row."""
    text = tidy(cells)
    empty = _mask(pc.is_in(text, pa.array(MISSING)))
    digits = split_units(text)[0]
    whole = {m: (fits(digits, m) | empty).reshape(-1, columns).all(axis=0) for m in ".,"}
    return {mark for mark, other in (".,", ",.") if (whole[mark] & ~whole[other]).any()}


def as_numbers(column: Any, notation: Notation) -> Any | None:
    """A text column as integers or floats, or None if that would lose anything, as in `007`."""
    # Most columns need no grammar: Arrow reads them, and a point can mean only one thing.
    text, usual = column, notation.decimal != "," and not notation.wary
    floats = _floats(text) if usual else None
    if floats is None:
        head = without_gaps(column[:100])
        point, comma = fits(head, "."), fits(head, ",")
        if not (point | comma | _mask(head.is_null())).all():
            return None
        pointed = notation.decimal != "," and (point & ~comma).any()
        if usual or pointed or not _any(text, "[.,]"):
            floats = None if usual else _floats(text)
            floats = _floats(text := without_gaps(text)) if floats is None else floats
    if floats is None:
        numerals = Numerals.of(text := without_gaps(text), notation)
        if numerals.doubted.any() or numerals.plain.null_count > text.null_count:
            return None
        floats = (text := numerals.plain).cast(pa.float64())
    if not pc.all(pc.equal(floats, pc.floor(floats)), min_count=0).as_py():
        return floats
    if _any(text, r"^[+-]?(0\d+|\d{19,})$"):
        return None
    return floats if _any(text, r"[^\d-]") else text.cast(pa.int64())


def _respelled(digits: Any, thousands: str) -> Any:
    if _any(digits, f"[{thousands}]|{_SPACE}"):
        digits = pc.replace_substring_regex(digits, f"[{thousands}]|{_SPACE}", "")
    return pc.replace_substring(digits, ",", ".")


def without_gaps(text: Any) -> Any:
    text = tidy(text)
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def _floats(text: Any) -> Any | None:
    try:
        text[:100].cast(pa.float64())  # A cast that fails is slow, so the first cells go ahead.
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _any(text: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _mask(flags: Any) -> Mask:
    return np.asarray(flags.fill_null(False), dtype=bool)
