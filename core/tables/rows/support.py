"""Rows unlike those that a model was trained on, whose effects are guesses."""

import math
from collections.abc import Iterator
from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import special

from ite.core.study import Floats, Mask

# So that none of the real tables in the benchmarks loses a row but to a plain error in it.
_LOPSIDED, _LONG_TAIL = 2.0, 10.0
_YEARS = 1900, 2100
_YES = 1.1  # Where the usual range of a yes/no column ends.
_CODES = [-1, *(sign * (10**digits - 1) for digits in range(1, 8) for sign in (1, -1))]
_NOTABLE, _CHANCE = 0.02, 0.01
_MOST, _FEWEST_FOR_A_SHIFT = 0.5, 20
# The top tenth of rows pass the training range ten times as often as all do, and by luck more.
_TAIL, _PASSING, _FAR_ROWS = 0.2, 80, 5


@attrs.frozen
class CovariateSupport:
    """A number's training range, in figures too round to belong to any row.

    Past `lowest` and `highest` a value is far out; `low` to `high` is the usual range.
    """

    lowest: float
    low: float
    high: float
    highest: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        lowest, highest = float(values.min()), float(values.max())
        tail = min(max(0.01, 5 / len(values)), 0.25)
        low, high = map(
            float, np.quantile(values[:: len(values) // 1_000_000 + 1], [tail, 1 - tail])
        )
        span = (high - low) or (highest - lowest) or abs(high) or 1.0
        low, high = -_rounded_up(-low, span), _rounded_up(high, span)

        def past(distance: float) -> float:
            return float(
                (high - low) * 2.0 ** math.ceil(math.log2(max(distance / (high - low), 0) + 0.25))
            )

        # What was never negative is not expected to be.
        floor = 0.0 if lowest >= 0 else -math.inf
        return cls(max(low - past(low - lowest), floor), low, high, high + past(highest - high))

    def compare(self, values: Floats, median: float, *, dated: bool) -> dict["Kind", Mask]:
        """(n,) masks of the odd values. Those past its reach are brought back to it, in place."""
        lowest, low, high, highest = attrs.astuple(self)
        # A column of a long table is slow to read, and it is read a dozen times.
        column, values = values, np.ascontiguousarray(values)
        far, reach = (values < lowest) | (values > highest), self.reach(median)
        if dated or _YEARS[0] < low < high < _YEARS[1]:
            (first, last), reach = self.known(median, dated=dated), (lowest, highest)
            wild = (values < first) | (values > last)
            found: dict[Kind, Mask] = {"wild": wild, "later": far & ~wild}
        else:
            typical = median > (high - low) / 50 and values.min(initial=0) >= 0 and values.any()
            found = {"wild": (values < reach[0]) | (values > reach[1]), "far": far}
            found["coded"] = far & ~found["wild"]
            found["coded"][found["coded"]] = np.isin(values[found["coded"]], _CODES)
            found["outside"] = (values < low) | (values > high)
            found["tail"] = (values > high) & (high - median > _LOPSIDED * (median - low))
            found["tiny"] = ((values < median / 10) | (values == np.float32(median))) & typical
            # Zero is the same in any unit, and so shows nothing.
            found["tiny"] &= ((values > 0) & (values < median / 10)).sum() > _MOST * (
                values > 0
            ).sum()
        values.clip(*reach, out=column)
        return found

    def known(self, median: float, *, dated: bool) -> tuple[float, float]:
        """Past these a value is wild. Dates and years move on, so they have a century to spare."""
        if not (dated or _YEARS[0] < self.low < self.high < _YEARS[1]):
            return self.reach(median)
        century = 36_525 if dated else 100
        return self.lowest - century, self.highest + century

    def reach(self, median: float) -> tuple[float, float]:
        """Past these, no row like the training rows lies. A long tail reaches much farther."""
        lowest, low, high, highest = attrs.astuple(self)
        span = high - low
        if math.isclose(high, _YES) and highest < 1.5 * _YES and median in (0, 1):
            return lowest - span / 2, highest  # Yes or no has no tail, however lopsided it is.

        def beyond(tail: float, near: float, far: float) -> float:
            long = tail > span / 2 or near > _LOPSIDED * far
            return float(_LONG_TAIL * (span + tail) if long else span / 2)

        above, below = high - median, median - low
        return (
            lowest - beyond(low - lowest, below, above),
            highest + beyond(highest - high, above, below),
        )


def _rounded_up(value: float, span: float) -> float:
    """A little above `value`, to two digits of the span or, if finer, of the value itself."""
    step = 10.0 ** (math.floor(math.log10(min(span, abs(value) or span))) - 1)
    return (math.ceil(value / step) + 1) * step


Kind = Literal["outside", "far", "wild", "coded", "later", "tail", "tiny", "empty", "new"]
"""outside: the usual range.   far: past all training rows.   wild: past their reach.
coded: far, though within reach, and one of the usual codes for unknown.
later: a date or a year past theirs.   tiny: under a tenth of a median that is typical of them.
tail: above the usual range, on the side of a long tail.
empty: where they had no gap.   new: a level that they lacked.
"""


@attrs.frozen(eq=False)
class Oddity:
    """The (n,) `rows` that are odd in one way in one column.

    `share` of rows like the training rows are so, and `stand_in` is what they are read as.
    """

    name: str
    share: float
    kind: Kind
    rows: Mask
    example: str
    stand_in: str = ""


@attrs.define
class Tally:
    """Counts oddities over the chunks of a table. `drifts` has the first of each, and its count."""

    rows: int = 0
    drifts: dict[tuple[str, Kind], tuple[Oddity, int]] = attrs.field(factory=dict)

    def add(self, rows: int, oddities: list[Oddity]) -> Self:
        self.rows += rows
        for odd in oddities:
            first, count = self.drifts.get(key := (odd.name, odd.kind), (odd, 0))
            self.drifts[key] = first, count + int(odd.rows.sum())
        return self

    def notable(self) -> Iterator[tuple[Oddity, int]]:
        """Those that new rows like the training rows would not show, the gravest kinds first."""
        for odd, count in sorted(self.drifts.values(), key=lambda d: d[0].kind != "wild"):
            usual = odd.share
            if odd.kind in ("far", "new"):
                many = count >= (usual + _NOTABLE) * self.rows or not usual
                shown = many and special.bdtrc(count - 1, self.rows, usual) < _CHANCE
            elif odd.kind == "tail":  # The highest of such rows fill the tail, but hardly pass it.
                far = self.drifts.get((odd.name, "far"), (odd, 0))[1]
                passed = far >= max(max(_NOTABLE, _PASSING * usual) * self.rows, _FAR_ROWS)
                shown = count > _TAIL * self.rows and passed
            elif odd.kind == "coded":  # Among many far rows, a few have such a value by chance.
                shown = count > _MOST * self.drifts[odd.name, "far"][1]
            else:
                most = count > (_MOST if odd.kind == "outside" else 0.98) * self.rows
                shown = odd.kind in ("wild", "later") or (most and self.rows >= _FEWEST_FOR_A_SHIFT)
            if shown:
                yield odd, count

    def flags(self, rows: int, oddities: list[Oddity]) -> NDArray[Any]:
        """(n,) the columns in which each row of one chunk is unfamiliar, or ""."""
        shown = {(odd.name, odd.kind) for odd, _ in self.notable()}
        marks: dict[str, Any] = {}
        for odd in oddities:
            if odd.kind == "far" or (odd.name, odd.kind) in shown:
                marks[odd.name] = marks.get(odd.name, False) | odd.rows
        names = np.full(rows, "", dtype=object)
        for name, marked in marks.items():
            names[marked] += np.where(names[marked] == "", name, f"; {name}").astype(object)
        return names
