"""A column as its distinct values, parsed once however many steps ask for it."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ite.core.errors import IteError, warn, whole_characters
from ite.core.study import Floats, Ints, Label
from ite.core.tables.cells import numerals
from ite.core.tables.cells.labels import TRUTH, as_label, label_key
from ite.core.tables.cells.notes import Notes, codes_of
from ite.core.tables.cells.numerals import MISSING, NUMBER, Mask, Notation, Numerals

Returned = TypeVar("Returned")

_DURATION = r"-?[0-9]+ days?,? \+?[0-9]+:[0-9:.]+"
_MAY_BE_NUMBER = rf"{numerals.OPENING}.*|true|false"
_NEARLY_NUMBER = r"\(?[+-]?[$€£¥]? ?[+-]?[0-9][0-9.,' ]* ?[)-]?"
_FRACTION = re.compile(r"[+-]?[0-9]*\.[0-9]*[1-9]0*")
_CODE = re.compile(r"(?!(YES|NO|TRUE|FALSE)$)[A-Z]{2,5}")
_USUAL_UNITS = 3


def has_number_type(column: pd.Series) -> bool:
    return column.dtype.kind in "biufm"


def has_date_type(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "M")


def place(column: pd.Series, rows: Mask) -> str:
    """Where the first of `rows` is, for a message."""
    return f"row {column.index[int(rows.argmax())]}"


def once(owner: pd.Series | pd.DataFrame, what: object, work: Callable[[], Returned]) -> Returned:
    """The result of `work`, which is kept on this very object and goes when it goes."""
    done: dict[object, Returned] = vars(owner).setdefault("_parsed", {})
    if what not in done:
        done[what] = work()
    return done[what]


def rows_of(table: pd.Series | pd.DataFrame, rows: Any, name: str | None = None) -> pd.Series:
    """Those rows of a column, or of a frame's column `name`. Asked again, they stay parsed."""
    if name is None and isinstance(rows, slice) and rows == slice(None):
        return table
    column = table if name is None else table[name]
    Notes.of(column).use(str(column.name))
    column = column.iloc[rows]
    # Holding `rows` keeps its id from going to another array.
    vars(column)["_parsed"] = once(table, (name, id(rows)), lambda: {"rows": rows})
    return column


def keep_only(column: pd.Series, *wanted: str) -> None:
    """Free all else that was parsed of a column."""
    done = vars(column).get("_parsed", {})
    for what in done.keys() - {"rows", *wanted}:
        del done[what]


@attrs.frozen(kw_only=True, eq=False)
class Quantities:
    """Distinct cells as numbers: `values` is NaN for the others. Each array is (distinct,).

    unit: the commonest, which the cells `in_unit` have. `usual` ones have none, or a common one.
    """

    values: Floats
    unit: str = ""
    in_unit: Mask
    usual: Mask
    doubted: Mask
    doubt: str = ""

    @classmethod
    def of(cls, cells: "Cells") -> Self:
        if not cells.matching(_MAY_BE_NUMBER).any():
            none = np.zeros(len(cells.text), dtype=bool)
            return cls(values=np.full(len(none), np.nan), in_unit=none, usual=none, doubted=none)
        text, durations = cells.text, cells.matching(_DURATION)
        if durations.any():
            spans = pd.to_timedelta(text[durations].astype(object), errors="coerce")
            text = text.mask(durations, (spans / pd.Timedelta(days=1)).map("{:.17f} days".format))
        digits, spelled = numerals.split_units(pa.array(text.replace(TRUTH)))
        places, units = pd.factorize(pd.Series(spelled, dtype="string[pyarrow]"))
        notation = Notes.of(cells.column).notation
        if notation.decimal is None and {"$", "£", "¥", "₹"}.intersection(units[:_USUAL_UNITS]):
            notation = attrs.evolve(notation, decimal=".")
        found = Numerals.of(digits, notation)
        values = np.asarray(found.plain.cast(pa.float64()).fill_null(np.nan))
        read, bare = ~np.isnan(values), np.asarray(units == "", dtype=bool)[places]
        # Zero needs no unit; and a bare number beside durations is in days, as they are.
        fitting = bare & ((values == 0) | ("day" in units))
        spellings = np.bincount(places[read & ~fitting], minlength=len(units) + 1)
        common = np.argsort(-spellings, kind="stable")[:_USUAL_UNITS]
        return cls(
            values=values,
            unit=str(units[common[0]]) if spellings.any() else "",
            in_unit=read & (fitting | (places == common[0])),
            # "1 poor" and "2 fair" have no units, and nor have addresses.
            usual=read & (bare | np.isin(places, common[spellings[common] > 1])),
            doubted=found.doubted,
            doubt=found.doubt,
        )


@attrs.frozen(eq=False)
class Cells:
    """A column as its distinct values, so that work on text is done once for each.

    Shapes: codes (n,), -1 where empty; values, text (lower case, trimmed) and counts (distinct,).
    `gaps` are the ways in which empty cells were spelled.
    """

    column: pd.Series
    codes: Ints
    values: Any
    text: pd.Series
    counts: Ints
    gaps: tuple[str, ...]

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        return cls(column, *once(column, "cells", lambda: _distinct(column, spare=None)))

    @classmethod
    def of_levels(cls, column: pd.Series, known: Sequence[Label] | None = None) -> Self:
        """The same, but NA is a level if it is a `known` one or, in training, among such codes."""
        cells = cls.of(column)
        if "NA" in cells.gaps and (cells.like_codes if known is None else "NA" in known):
            return cls(column, *once(column, "levels", lambda: _distinct(column, spare="NA")))
        return cells

    @property
    def like_codes(self) -> bool:
        """Whether most values are abbreviations, like EU and APAC."""
        coded = [bool(_CODE.fullmatch(str(value).strip())) for value in self.values[:1000]]
        return 2 * sum(coded) > len(coded)

    @property
    def quantities(self) -> Quantities:
        return once(self.column, ("quantities", len(self.values)), lambda: Quantities.of(self))

    @property
    def numeric(self) -> Mask:
        """(distinct,) whether each value is a number of sure size, in the column's unit."""
        return self.quantities.in_unit & ~self.quantities.doubted

    @property
    def like_numbers(self) -> Mask:
        """(distinct,) whether each value was surely meant for a number."""
        return self.quantities.usual | self.matching(_NEARLY_NUMBER)

    def matching(self, pattern: str) -> Mask:
        """(distinct,) whether each value matches as a whole."""
        return np.array(self.text.str.fullmatch(f"(?:{pattern})"), dtype=bool)

    def spread(self, per_value: NDArray[Any], empty: float) -> NDArray[Any]:
        """(distinct,) to (n,)."""
        return np.append(per_value, np.array(empty, dtype=per_value.dtype))[self.codes]

    def example(self, among: Mask) -> str:
        """One of the marked values and its row, for a message."""
        code = int(among.argmax())
        return f"{str(self.values[code])[:60]!r} in {place(self.column, self.codes == code)}"

    def merged(self, *, as_codes: bool = True) -> tuple[list[Label], Ints]:
        """Sorted labels, each in its commonest spelling, and (n,) their codes, -1 where empty.

        `as_codes` keeps 1.1 and 1.10 apart, and in a category 01 and 1.
        """
        labels = self._labels()
        padded = isinstance(self.column.dtype, pd.CategoricalDtype)
        keys = [_code_key(label, padded) if as_codes else label_key(label) for label in labels]
        chosen: dict[str, Label] = {}
        respelled = None
        for code in np.argsort(-self.counts, kind="stable"):
            label = as_label(labels[code])
            if str(chosen.setdefault(keys[code], label)) != str(label):
                respelled = f"{label!r} and {chosen[keys[code]]!r}"
        if respelled:
            warn(
                f"In column {self.column.name!r}, labels that differ only in case, spaces or "
                "spelling are read as one.",
                f"Among them are {respelled}.",
                mended="reading",
            )
        order = sorted(
            chosen, key=lambda k: (0, float(k), k) if re.fullmatch(NUMBER, k) else (1, 0, k)
        )
        number = {key: position for position, key in enumerate(order)}
        codes = self.spread(np.array([number[key] for key in keys], dtype=np.int64), -1)
        return [chosen[key] for key in order], codes

    def among(self, labels: tuple[Label, ...]) -> Ints:
        """(distinct,) the position of each value in `labels`, or -1.

        A labelled file is matched by its codes or by its labels, whichever finds more.
        """
        keys = (str, _code_key, label_key)  # The closest match first.
        number = {key(label): i for key in keys[::-1] for i, label in enumerate(labels)}

        def find(value: object) -> int:
            return next((number[k] for key in keys if (k := key(value)) in number), -1)

        values = self._labels()
        found = [find(value) for value in values]
        named = Notes.of(self.column).value_labels.get(str(self.column.name), {})
        if named and (other := codes_of(self.column) or named):
            aliased = [find(other.get(value, value)) for value in values]
            found = max(found, aliased, key=lambda places: sum(place >= 0 for place in places))
        return np.array(found, dtype=np.int64)

    def written(self) -> list[str]:
        """(distinct,) the values as trimmed text, with 5.0 from a column of numbers as "5"."""
        return [str(as_label(value)) for value in self._labels()]

    def _labels(self) -> list[Any]:
        """The values; with a decimal comma, 0,5 is the label that 0.5 is in any other file."""
        if Notes.of(self.column).notation.decimal != "," or has_number_type(self.column):
            return list(self.values)
        digits = pa.array(self.text.where(numerals.fits(pa.array(self.text), ",")))
        plain = Numerals.of(digits, Notation(",")).plain.to_pylist()
        return [number or value for number, value in zip(plain, self.values, strict=True)]


def _code_key(label: object, padded: bool = True) -> str:
    text = str(label).strip()
    kept = _FRACTION.fullmatch(text) or (padded and re.fullmatch("0[0-9]+", text))
    return text if kept else label_key(label)


@whole_characters()
def _distinct(column: pd.Series, spare: str | None) -> tuple[Any, ...]:
    """The fields of `Cells`. The spelling `spare` is not taken for a gap."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise IteError(
            f"Column {column.name!r} holds lists or other nested values, but each cell must "
            "be a string or a number. Leave it out with --drop."
        ) from None
    if isinstance(distinct.dtype, pd.StringDtype):
        values = spelled = distinct.array
    else:
        values = np.asarray(distinct, dtype=object if has_date_type(column) else None)
        spelled = [str(value) for value in values]
    spelled = pd.Series(spelled, dtype="string[pyarrow]").str.strip()
    text = pd.Series(numerals.tidy(pa.array(spelled)), dtype="string[pyarrow]")
    present = ~text.isin(MISSING).to_numpy(dtype=bool) | spelled.isin([spare]).to_numpy(dtype=bool)
    if not present.all():
        codes = np.append(np.where(present, present.cumsum() - 1, -1), -1)[codes]
        values, text = values[present], text[present].reset_index(drop=True)
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    narrow = codes.astype(np.min_scalar_type(-len(values) - 1))
    return narrow, values, text, counts, tuple(spelled[~present])
