"""A few outcomes far from all the rest."""

import numpy as np
from numpy.typing import NDArray

from ite.core.errors import Notice
from ite.core.report.phrases import listing
from ite.core.study import Floats

_MOST = 0.1  # of the rows
# A gap is wide at this many times the distance from the far side of the bulk.
_WIDE, _WIDE_IF_SKEWED = 5.0, 30.0
_QUOTED = 3


def outliers(y: Floats, *, skewed: bool = False) -> Floats:
    """The distinct such values. Among `skewed` amounts, they must lie much farther."""
    values, counts = np.unique(y, return_counts=True)
    tail = max(int(_MOST * len(y)), 1)
    first, last = np.searchsorted(counts.cumsum(), [tail + 1, len(y) - tail]).tolist()
    if skewed and (positive := np.flatnonzero(values > 0)).size:
        last = max(last, int(positive[len(positive) // 2]))
    if first >= last:
        return values[:0]
    found = [values[last + 1 :][_past_gap(values[first:], last - first, skewed)]]
    lower = _past_gap(-values[last::-1], last - first, False)
    return np.concatenate([*found, values[:first][::-1][lower]])


def _past_gap(values: Floats, body: int, skewed: bool) -> NDArray[np.bool_]:
    """Which of the rising values after position `body` lie beyond a wide gap."""
    reach = values[body:-1] - values[0]
    gaps = np.diff(values[body:]) / reach
    wide = gaps > (_WIDE_IF_SKEWED if skewed else _WIDE)
    return np.asarray(np.maximum.accumulate(wide))


def outlier_note(y: Floats, found: Floats, name: str, role: str = "outcome") -> tuple[str, ...]:
    if not found.size:
        return ()
    quoted = listing([f"{value:.6g}" for value in found[:_QUOTED]])
    rows = f"{np.isin(y, found).sum():,} of {len(y):,} rows"
    text = (
        f"The {role} {name!r} is far from all its other values in {rows}, which widens the "
        "intervals."
    )
    return (Notice(text, f"Check that {quoted} {'is' if len(found) == 1 else 'are'} right."),)
