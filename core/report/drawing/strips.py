"""A forest plot inside a table: where each row's mark lies across its cell."""

from typing import Self

import attrs

from ite.core.report.blocks import Grid
from ite.core.sampling import Estimate

_PADDING = 4.0  # percent of the width, so that a dot at either end is whole


@attrs.frozen
class Strip:
    """An axis from `low` to `high`, which always holds zero."""

    low: float
    high: float

    @classmethod
    def of(cls, table: Grid) -> Self | None:
        """None unless some row has an interval to draw."""
        marks = [row.mark for row in table.rows if row.mark is not None]
        if not any(isinstance(mark, Estimate) for mark in marks):
            return None
        ends = [
            end for m in marks for end in ((m.low, m.high) if isinstance(m, Estimate) else (m,))
        ]
        ends += [0.0, table.average or 0.0]
        return cls(min(ends), max(ends)) if min(ends) < max(ends) else None

    def at(self, value: float) -> str:
        share = min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)
        return f"{_PADDING + share * (100 - 2 * _PADDING):.1f}%"
