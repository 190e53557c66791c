"""Rows unlike those that a model was trained on, whose effects are guesses."""

import math
from collections.abc import Iterator
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import special

from ite.core.errors import IteError
from ite.core.study import Floats

Mask = NDArray[np.bool_]

_NOTABLE = 0.02
_CHANCE = 0.01
_MOST = 0.5
_FEWEST_FOR_A_SHIFT = 20


@attrs.frozen(kw_only=True)
class Familiar:
    """What one column was like in training, in figures too round to belong to any row.

    limits: for a number, four: far below, the usual range, and far above.
    share: of new rows like the training rows, how many lie far out or have a level of no name.
    """

    name: str
    share: float
    limits: tuple[float, ...] = ()

    def __attrs_post_init__(self) -> None:
        if len(self.limits) not in (0, 4) or not 0 <= self.share <= 1:
            raise IteError(f"The range of column {self.name!r} is out of order.")

    @classmethod
    def of_numbers(cls, name: str, values: Floats) -> Self:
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

        limits = (low - past(low - lowest), low, high, high + past(highest - high))
        return cls(name=name, share=0.5 / len(values), limits=limits)


def _rounded_up(value: float, span: float) -> float:
    """A little above `value`, to two digits of the span or, if finer, of the value itself."""
    step = 10.0 ** (math.floor(math.log10(min(span, abs(value) or span))) - 1)
    return (math.ceil(value / step) + 1) * step


@attrs.frozen(kw_only=True, eq=False)
class Oddity:
    """(n,) masks of the rows that are `far` out in one column, and that are `outside` the usual.

    `example` is a far one, or failing that one outside; `stand_in` is what a new level is read as.
    """

    familiar: Familiar
    far: Mask
    outside: Mask | None
    example: str
    stand_in: str = ""


@attrs.define
class Tally:
    """Counts oddities over the chunks of a table."""

    rows: int = 0
    _first: dict[str, Oddity] = attrs.field(factory=dict)
    _counts: dict[str, NDArray[Any]] = attrs.field(factory=dict)

    def add(self, rows: int, oddities: list[Oddity]) -> Self:
        self.rows += rows
        for odd in oddities:
            name = self._first.setdefault(odd.familiar.name, odd).familiar.name
            found = np.array([odd.far.sum(), 0 if odd.outside is None else odd.outside.sum()])
            self._counts[name] = self._counts.get(name, 0) + found
        return self

    def warnings(self) -> Iterator[str]:
        for name, (far, outside) in self._counts.items():
            odd = self._first[name]
            count = outside if self._shifted(name) else far if self._many_far(name) else 0
            if not count:
                continue
            rows = f"{count / self.rows:.0%}" if count > 0.01 * self.rows else f"{count:,}"
            if odd.stand_in:
                yield (
                    f"Column {name!r} has levels that the model does not know in {rows} of the "
                    f"rows, such as {odd.example!r}. They are read as {odd.stand_in}."
                )
            else:
                yield (
                    f"Column {name!r} is outside the range that the model was trained on in {rows} "
                    f"of the rows, such as {odd.example}. Their effects are extrapolated, and "
                    "their intervals do not allow for it. Check the column's units."
                )

    def flags(self, rows: int, oddities: list[Oddity]) -> NDArray[Any]:
        """(n,) the columns in which each row of one chunk is unfamiliar, or ""."""
        names = np.full(rows, "", dtype=object)
        for odd in oddities:
            name, marked = odd.familiar.name, odd.far
            if odd.outside is not None and self._shifted(name):
                marked = odd.outside
            elif odd.stand_in and not self._many_far(name):
                continue
            names[marked] += np.where(names[marked] == "", name, f"; {name}").astype(object)
        return names

    def _many_far(self, name: str) -> bool:
        far, usual = self._counts[name][0], self._first[name].familiar.share
        notable = far >= (usual + _NOTABLE) * self.rows or not usual
        return bool(far and notable and special.bdtrc(far - 1, self.rows, usual) < _CHANCE)

    def _shifted(self, name: str) -> bool:
        return bool(self.rows >= _FEWEST_FOR_A_SHIFT and self._counts[name][1] > _MOST * self.rows)
