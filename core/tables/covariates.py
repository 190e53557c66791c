"""How one covariate becomes columns of `Study.x`: chosen from the training rows, then kept."""

import math
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.errors import IteError, warn
from ite.core.sampling import anonymous
from ite.core.study import OTHER, Feature, Floats, Mask
from ite.core.tables import cells as read
from ite.core.tables.cells import Cells
from ite.core.tables.cells.notes import codes_of
from ite.core.tables.cells.values import like_dates, measured, why_not_numbers
from ite.core.tables.frames import named_as_identifier
from ite.core.tables.prose import FREE_TEXT, is_prose
from ite.core.tables.rows.support import CovariateSupport, Kind, Oddity
from ite.core.tables.vectors import Vectors

_FEW_VALUES = 10
_ROWS_TO_SPOT_IDENTIFIERS = 20
_LARGEST = 1e15  # Sums of squares of larger numbers overflow a float32.


@attrs.frozen(kw_only=True)
class Numbers:
    """A column of numbers or dates: `(value - offset) / unit`, with `fill` in its gaps.

    The offset and unit are 0 and 1 unless a float32 could not hold the column's variation.
    `written_in` is the unit that the training cells had, such as "kg". Of new rows like
    the training rows, a `share` lie far outside its `support`.
    """

    name: str
    kind: Literal["number", "date"]
    fill: float
    gaps: bool
    offset: float = 0.0
    unit: float = 1.0
    date_order: Literal["dmy", "mdy"] | None = None
    written_in: str = ""
    support: CovariateSupport | None = None
    share: float = 0.0

    def __attrs_post_init__(self) -> None:
        if not (self.unit > 0 and abs(self.fill - self.offset) / self.unit <= _LARGEST**2):
            raise IteError(f"The scale of column {self.name!r} is out of range.")

    @property
    def features(self) -> tuple[Feature, ...]:
        if (self.offset, self.unit) == (0, 1):
            value = Feature(column=self.name, kind=self.kind)
        else:
            shifted = f"{self.name} - {self.offset:.15g}" if self.offset else self.name
            value = Feature(column=shifted if self.unit == 1 else f"({shifted}) / {self.unit:g}")
        return (value, Feature(column=self.name, kind="missing")) if self.gaps else (value,)

    def encode(self, column: pd.Series, out: Floats) -> list[Oddity]:
        """Fill `out`, (n, features), and say which rows are unlike the training rows."""
        if self.kind == "date":
            values = read.days(column, self.date_order)[0]
        else:
            values, unit = measured(column)
            if unit and self.written_in and unit != self.written_in:
                raise IteError(
                    f"Column {self.name!r} is in the unit {unit!r}, but the model was fitted on "
                    f"{self.written_in!r}. Write it in that unit."
                )
        empty = np.isnan(values)
        if empty.any():
            values = np.where(empty, self.fill, values)
        if (self.offset, self.unit) != (0, 1):
            with np.errstate(over="ignore"):
                values = (values - self.offset) / self.unit
        if len(values) and max(values.max(), -values.min()) > _LARGEST**2:
            raise IteError(
                f"Column {self.name!r} has a value far beyond any in training, in "
                f"{read.place(column, abs(values) > _LARGEST**2)}. Correct it or leave it empty."
            )
        out[:, 0] = values
        if self.gaps:
            out[:, 1] = empty
        if self.support is None:
            return []
        median = (self.fill - self.offset) / self.unit
        odd = self.support.compare(out[:, 0], median, dated=self.kind == "date")
        return _oddities(self, column, odd | {"empty": empty & (not self.gaps)})


@attrs.frozen(kw_only=True)
class Levels:
    """A column of labels: an indicator for each level, for the rare ones together, and for gaps.

    Where that makes only two, the second says it all. `usual` is the commonest level's position.
    Of new rows like the training rows, a `share` have another level.
    """

    name: str
    kind: Literal["category"] = "category"
    levels: tuple[str, ...]
    usual: int
    pooled: bool
    gaps: bool
    share: float = 0.0

    def __attrs_post_init__(self) -> None:
        if not 0 <= self.usual < len(self.levels) or len(self._slots) < 2:
            raise IteError(f"The levels of column {self.name!r} are incomplete.")

    @property
    def _slots(self) -> list[Feature]:
        levels = (*self.levels, OTHER) if self.pooled else self.levels
        slots = [Feature(column=self.name, kind="level", level=level) for level in levels]
        return [*slots, Feature(column=self.name, kind="missing")] if self.gaps else slots

    @property
    def features(self) -> tuple[Feature, ...]:
        slots = self._slots
        return (attrs.evolve(slots[1], other=slots[0].level),) if len(slots) == 2 else tuple(slots)

    def encode(self, column: pd.Series, out: Floats) -> list[Oddity]:
        """Fill `out`, (n, features), which is all zeros, and say which rows have another level."""
        cells, count = Cells.of_levels(column, self.levels), len(self._slots)
        empty = count - 1 if self.gaps else self.usual
        found = cells.among(self.levels)
        new = found < 0
        found[new] = len(self.levels) if self.pooled else empty
        if "NA" in self.levels and not self.gaps:  # pandas reads that level as a gap.
            empty = self.levels.index("NA")
        slots = cells.spread(found, empty)
        if count == 2:
            out[:, 0] = slots
        else:
            out[np.arange(len(slots)), slots] = 1
        return _oddities(self, column, {"new": cells.spread(new, False)}, self.stand_in)

    @property
    def stand_in(self) -> str:
        """What a level that the model does not know is read as."""
        if self.pooled:
            return "rare levels"
        return "missing" if self.gaps else repr(self.levels[self.usual])


Covariate = Numbers | Levels | Vectors


def _oddities(
    covariate: Numbers | Levels, column: pd.Series, odd: dict[Kind, Mask], stand_in: str = ""
) -> list[Oddity]:
    name, share = covariate.name, covariate.share
    return [
        Oddity(name, share, kind, rows, str(column.iloc[rows.argmax()])[:60], stand_in)
        for kind, rows in odd.items()
        if rows.any()
    ]


@attrs.frozen
class Choice:
    """How a column is read, or why it is left out where `covariate` is None.

    `crowded` says that its levels are too many and too small for indicators to adjust for.
    """

    covariate: Covariate | None
    kind: str
    note: str
    crowded: bool = False


def choose(column: pd.Series, *, categorical: bool, keep: bool) -> Choice:
    """Decide how to read a training column. `keep` says that it is not an identifier."""
    if not categorical and read.has_number_type(column):
        return _numbers(column, read.numbers(column), keep=keep)
    if not categorical and read.has_date_type(column):
        return _dates(column)
    cells = Cells.of(column)
    if categorical or not len(cells.values) or codes_of(column):
        return _levels(column, keep=keep or categorical)
    if _mostly(cells, like_dates(cells)):
        return _dates(column)
    if cells.numeric.all():
        if isinstance(column.dtype, pd.CategoricalDtype):
            return _levels(column, keep=keep)
        padded, (values, unit) = cells.matching(r"0[0-9]+"), measured(column)
        return _numbers(column, values, keep=keep, padded=bool(padded.any()), written_in=unit)
    if _mostly(cells, like := cells.like_numbers):
        # Bands such as "< 1 year" and "10+ years" do not make the years between them many.
        many = (like.sum() if cells.quantities.unit else len(like)) > _FEW_VALUES
        if (many or cells.quantities.doubted.any()) and (
            keep or not named_as_identifier(column.name)
        ):
            read.numbers(column, "; or name the column in --categorical or --drop")
        if not many:
            words = np.isnan(cells.quantities.values)
            fault = f"has {cells.example(words)}" if words.any() else why_not_numbers(cells)
            warn(
                f"Column {column.name!r} is read as categories, since not all of it is numbers.",
                f"It {fault}. Mend the cell, or confirm this with --categorical.",
                mended="reading",
            )
    if is_prose(cells, named=keep):
        return Choice(None, FREE_TEXT, "it needs an encoder")
    return _levels(column, keep=keep)


def as_numbers(column: pd.Series) -> Choice:
    """Numbers or dates, whatever else the cells suggest."""
    if not read.has_number_type(column):
        cells = Cells.of(column)
        if read.has_date_type(column) or (len(cells.values) and _mostly(cells, like_dates(cells))):
            return _dates(column)
    values, unit = measured(column)
    return _numbers(column, values, keep=True, written_in=unit)


def _mostly(cells: Cells, marked: Any) -> bool:
    """Whether the marked values make up most rows, or most of the distinct values."""
    return bool(marked.mean() > 0.5 or 2 * cells.counts[marked].sum() > cells.counts.sum())


def _identifier(column: pd.Series) -> Choice:
    warn(
        f"Column {column.name!r} looks like an identifier, so it is left out.",
        "Use --drop to confirm this, or list it in -x if it is a real covariate.",
        mended="reading",
    )
    return Choice(None, "identifier", "nearly every row has its own value")


def _dates(column: pd.Series) -> Choice:
    values, order = read.days(column)
    return _numbers(column, values, keep=True, kind="date", date_order=order)


def _numbers(
    column: pd.Series,
    values: Floats,
    *,
    keep: bool,
    padded: bool = False,
    kind: Literal["number", "date"] = "number",
    date_order: Any = None,
    written_in: str = "",
) -> Choice:
    name = str(column.name)
    empty = np.isnan(values)
    gaps = int(empty.sum())
    known = values[~empty] if gaps else values
    if not len(known):
        return _empty(name)
    low, high = float(known.min()), float(known.max())
    if low == high and not gaps:
        return Choice(None, "constant", "the same in every row")
    # Quartiles of a million rows are as good as those of all, and quick.
    sample = known[:: max(1, len(known) // 1_000_000) | 1]
    whole = bool((sample == np.floor(sample)).all())
    if whole and not keep and len(known) >= _ROWS_TO_SPOT_IDENTIFIERS:
        # Measurements do not fill a range without repeating; serial numbers do.
        serial = 0.9 * len(known) <= high - low + 1 <= 2 * len(known)
        suspect = serial or padded or named_as_identifier(column.name)
        if suspect and column.nunique() >= 0.95 * len(known):
            return _identifier(column)
    first, median, third = map(float, np.quantile(sample, [0.25, 0.5, 0.75], method="lower"))
    median = anonymous(median, sample, (third - first) or (high - low))
    offset, unit = _scale(column, values, median, third - first, low, high)
    covariate = Numbers(
        name=name, kind=kind, fill=median, gaps=gaps > 0, offset=offset, unit=unit,
        date_order=date_order, written_in=written_in, share=0.5 / len(values),
        support=CovariateSupport.of(((known - offset) / unit).astype(np.float32)),
    )  # fmt: skip
    if kind == "date":
        notes = [" to ".join(str(np.datetime64(math.floor(day), "D")) for day in (low, high))]
    else:
        notes = [f"{low:.6g} to {high:.6g} {written_in}".strip()]
    if gaps:
        notes.append(f"{gaps:,} missing")
    if third > first and ((sample - median) / unit).std() > 3 * (third - first) / unit:
        notes.append("skewed")
    if (offset, unit) != (0, 1):
        notes.append(f"used as {covariate.features[0].name}")
    binary = whole and (low, high) == (0, 1)
    return Choice(covariate, "yes/no" if binary else kind, ", ".join(notes))


def _scale(
    column: pd.Series, values: Floats, median: float, middle: float, low: float, high: float
) -> tuple[float, float]:
    """The offset and unit that keep a column's variation in a float32. `middle` is its IQR."""
    reach = max(high - median, median - low)
    if not math.isfinite(reach) or (middle > 0 and reach > _LARGEST * middle):
        extreme = high if high - median >= median - low else low
        raise IteError(
            f"Column {column.name!r} has {extreme:g} in {read.place(column, values == extreme)}, "
            "beside which all its other values look alike. If that is a code for a missing value, "
            "leave the cell empty; otherwise use the column's logarithm."
        )
    offset = median if abs(median) > 1e4 * (middle or reach) else 0.0
    size = max(abs(high - offset), abs(low - offset))
    if size == 0 or 1e-6 <= size <= _LARGEST:
        return offset, 1.0
    return offset, 10.0 ** max(math.floor(math.log10(size)), -300)


def _empty(name: str) -> Choice:
    warn(f"Column {name!r} has no value in any row in use, so it is left out.", mended="reading")
    return Choice(None, "empty", "no values")


def _levels(column: pd.Series, *, keep: bool) -> Choice:
    cells = Cells.of_levels(column)
    name, rows, distinct = str(cells.column.name), int(cells.counts.sum()), len(cells.values)
    if not rows:
        return _empty(name)
    if not keep and rows >= _ROWS_TO_SPOT_IDENTIFIERS and distinct >= 0.9 * rows:
        return _identifier(cells.column)
    if distinct > limits.MAX_LEVELS:
        raise IteError(
            f"Column {name!r} has {distinct:,} levels, and the limit is {limits.MAX_LEVELS:,}. "
            "Group them, or leave the column out with --drop."
        )
    labels, codes = cells.merged()
    counts = np.bincount(codes + 1, minlength=len(labels) + 1)
    gaps, counts = int(counts[0]), counts[1:]
    commonest = np.argsort(-counts, kind="stable")[: limits.MAX_KEPT_LEVELS]
    many = len(labels) > limits.MANY_LEVELS
    fewest = limits.MIN_NAMED_ROWS if many else limits.MIN_LEVEL_ROWS
    kept = sorted(int(code) for code in commonest if counts[code] >= fewest)
    if len(labels) == 1 and not gaps:
        return Choice(None, "constant", "the same in every row")
    crowded = many and (len(kept) < len(labels) or rows < 100 * len(labels))
    if not kept and crowded and rows >= 1.1 * len(labels):
        return Choice(None, "category", f"{len(labels):,} levels, each of a few rows", crowded)
    if not kept:
        warn(f"No level of {name!r} has {fewest} rows, so it is left out.", mended="reading")
        return Choice(None, "category", "every level is rare")
    rare = len(labels) - len(kept)
    levels = tuple(str(labels[code]) for code in kept)
    # New rows have more levels that were too rare to keep than the training rows had.
    share = 1 - counts[kept].sum() / rows
    covariate = Levels(
        name=name, levels=levels, usual=kept.index(commonest[0]), pooled=rare > 0, gaps=gaps > 0,
        share=float(min(2 * share, (1 + share) / 2)),
    )  # fmt: skip
    listed = ", ".join(levels)
    notes = [listed if len(listed) <= 40 else f"{len(levels)} levels"]
    notes += [f"{rare:,} rare {'screened as groups' if crowded else 'pooled'}"] * (rare > 0) + [
        f"{gaps:,} missing"
    ] * (gaps > 0)
    return Choice(covariate, "category", ", ".join(notes), crowded)
