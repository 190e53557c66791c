"""How an export turns each of the user's raw columns into one number."""

from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.study import Floats
from ite.core.tables import Schema
from ite.core.tables.cells import Cells, has_date_type, has_number_type
from ite.core.tables.cells.numerals import MISSING
from ite.core.tables.covariates import Levels, Numbers
from ite.core.tables.missing import codes_for, emptied, numbers_among

Stored = Literal["number", "boolean", "date", "text"]
GAPS = tuple(dict.fromkeys(each for gap in MISSING for each in (gap, gap.upper(), gap.title())))
GAPS += ("NaN", "NaT")
ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9.]+)?(?:Z|\+00(?::?00)?)?)?"
_ZONE = r":[0-9.]+ ?(?:Z|[+-][0-9:]{2,5})$"
# A warehouse may load a column of yes and no as true and false.
_TRUTHS = {"true": ("yes", "y", "t"), "false": ("no", "n", "f")}


@attrs.frozen(kw_only=True)
class Amount:
    """A number, or a date as days since 1970. A gap, or one of the `codes`, counts as `fill`.

    Outside `reach` the model knows nothing, and the row gets no answer; so it is with a gap, if
    there is no `fill`. A `zoned` date states its time zone.
    """

    column: str
    stored: Stored
    fill: float | None
    codes: tuple[float, ...] = ()
    reach: tuple[float, float] = (-1e200, 1e200)
    zoned: bool = False


@attrs.frozen(kw_only=True)
class Category:
    """A label as the number that `spellings` gives it; or else as that for a `gap`, or `unseen`."""

    column: str
    stored: Stored
    spellings: dict[str, int]
    gap: int
    unseen: int

    @property
    def numbered(self) -> dict[float, int]:
        """For a column that is stored as numbers, in double or in single precision."""
        values = pd.to_numeric(pd.Series([*self.spellings], dtype=object), errors="coerce")
        found = {v: code for v, code in zip(values, self.spellings.values(), strict=True) if v == v}
        return {float(np.float32(v)): code for v, code in found.items() if v % 1} | found


Input = Amount | Category


@attrs.frozen
class Term:
    """What a tree may ask about: the value of an input, by its place, or whether it is a gap."""

    input: int
    gap: bool = False


def exportable(schema: Schema) -> list[Numbers | Levels]:
    """Its covariates, unless one of them needs an encoder's own code."""
    if encoded := [each.name for each in schema.covariates if each.kind == "encoded"]:
        raise IteError(
            f"The model reads {encoded[0]!r} through an encoder, which SQL and ONNX cannot run. "
            "Score the rows with ite predict, which also has --rule."
        )
    return [each for each in schema.covariates if isinstance(each, Numbers | Levels)]


def inputs_of(schema: Schema, frame: pd.DataFrame, named: bool) -> list[Input]:
    """One for each covariate, as the columns of `frame` are named and stored."""
    found: list[Input] = []
    for covariate, source in zip(exportable(schema), schema.sources(frame, named), strict=True):
        column, missing = frame[source], schema.question.missing
        if isinstance(covariate, Levels):
            found.append(_category(covariate, column, missing))
        else:
            found.append(_amount(covariate, column, missing, "units" in schema.question.accepted))
    return found


def terms_of(schema: Schema, x: Floats) -> Iterator[tuple[Term, Floats]]:
    """Each term with its (n,) values, from the rows as the model reads them."""
    for place, (covariate, own) in enumerate(blocks_of(schema)):
        if isinstance(covariate, Levels):
            yield Term(place), slots(x[:, own])
            continue
        yield Term(place), x[:, own.start].astype(np.float64) * covariate.unit + covariate.offset
        if covariate.gaps:
            yield Term(place, gap=True), x[:, own.start + 1]


def blocks_of(schema: Schema) -> Iterator[tuple[Numbers | Levels, slice]]:
    start = 0
    for covariate in exportable(schema):
        yield covariate, slice(start, start := start + len(covariate.features))


def slots(indicators: Floats) -> Floats:
    """(n,) which of a category's (n, features) indicators is set. A lone one is its own answer."""
    return indicators[:, 0] if indicators.shape[1] == 1 else indicators.argmax(axis=1) * 1.0


def stored_as(column: pd.Series) -> Stored:
    if has_number_type(column):
        return "boolean" if column.dtype.kind == "b" else "number"
    cells = Cells.of(column)
    return "boolean" if len(cells.text) and cells.matching("true|false").all() else "text"


def cost_input(name: str, missing: tuple[str, ...]) -> Amount:
    """A row whose cost is unknown gets no answer."""
    codes = numbers_among(sorted(codes_for(name, missing)))
    return Amount(column=name, stored="number", fill=None, codes=codes, reach=(0.0, 1e200))


def _amount(covariate: Numbers, column: pd.Series, missing: tuple[str, ...], far: bool) -> Amount:
    name, dated, stored = str(column.name), covariate.kind == "date", stored_as(column)
    codes = pd.Series(sorted(codes_for(name, missing)), dtype=object)
    if dated:
        days = pd.to_datetime(codes[codes.str.fullmatch(ISO_DATE)], errors="coerce")
        codes = (days - pd.Timestamp(0)) / pd.Timedelta(days=1)
        if not has_date_type(column) and not Cells.of(column).matching(ISO_DATE.lower()).all():
            warn(f"The export reads {name!r} as dates, or text like 2024-01-31 in UTC. Give it so.")
    elif column.dtype.kind == "m" or (stored == "text" and covariate.written_in):
        unit = covariate.written_in or "days"
        warn(f"The export reads {name!r} as plain numbers. Give it in {unit}, with no unit.")
    found = Amount(
        column=name,
        stored="date" if dated else "boolean" if stored == "boolean" else "number",
        fill=covariate.fill,
        codes=numbers_among(codes),
        zoned=dated and bool(column.dropna()[:100].astype(str).str.contains(_ZONE).any()),
    )
    if covariate.support is None or far:
        return found
    ends = covariate.support.known(
        (covariate.fill - covariate.offset) / covariate.unit, dated=dated
    )
    low, high = (end * covariate.unit + covariate.offset for end in ends)
    return attrs.evolve(found, reach=(low, high))


def _category(covariate: Levels, column: pd.Series, missing: tuple[str, ...]) -> Category:
    """Every likely spelling is put through the model's own encoding, so the two cannot differ."""

    def read(cells: list[str]) -> tuple[list[int], np.ndarray]:
        """Each one's slot, and whether it is a level that the model does not know."""
        x = np.zeros((len(cells), len(covariate.features)))
        series = pd.Series(cells, name=column.name, dtype=object)
        series.attrs = column.attrs
        odd = covariate.encode(emptied(series, missing), x)
        return slots(x).astype(int).tolist(), odd[0].rows if odd else np.zeros(len(x), dtype=bool)

    given = [*covariate.levels, *map(str, column.dropna().unique())]
    given += [code.rpartition("=")[2] for code in missing]
    tried = [each for text in given for each in (text, text.lower(), text.upper(), text.title())]
    # A graph cannot trim its text.
    tried += [each for text in tried for each in (f" {text}", f"{text} ")]
    whole = [text for text in covariate.levels if text.isdigit()]
    tried += [each for text in whole for each in (f"{text}.0", text.lstrip("0"))]
    tried = list(dict.fromkeys([*tried, "0", "1", *_TRUTHS, "True", "False", *GAPS, " "]))
    with gathering_warnings(quiet=True):
        (codes, new), ((gap, unseen), _) = read(tried), read(["", "\N{REPLACEMENT CHARACTER}"])
    spellings = {text: code for text, code, out in zip(tried, codes, new, strict=True) if not out}
    for truth, words in _TRUTHS.items():
        for word in (word for word in words if word in spellings):
            spellings.setdefault(truth, spellings[word])
    if has_date_type(column):
        spellings = {text.removesuffix(" 00:00:00"): c for text, c in spellings.items()} | spellings
    # A double cannot tell such long codes apart.
    long = column.dtype.kind in "iu" and bool((column.abs() >= 2**53).any())
    return Category(
        column=str(column.name),
        stored="text" if long else stored_as(column),
        spellings=spellings,
        gap=gap,
        unseen=unseen,
    )
