"""Rows that joined the study after their clock had started."""

import re
from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.study import Floats, Mask
from ite.core.tables.identifiers import snake_case
from ite.plugins.checks.follow_up import never_later, other_times, times

_NAME = re.compile(r"entry|enter|enrol|start|begin|recruit|trunc|^t_?0$")
_COMPARED, _INDEPENDENT = 500, 0.2


@attrs.frozen(kw_only=True)
class LateEntry(Check):
    """Stops: a column looks like a time of entry, before which nobody could have had the event."""

    def before(self, case: Case) -> Iterator[Stop]:
        if (found := times(case)) is None:
            return
        for name, entry, rows in other_times(case):
            time, event = found[0][rows], found[1][rows]
            if np.isnan(entry).any() or not never_later(entry, time):
                continue
            if (
                _NAME.search(snake_case(name))
                or abs(_concordance(entry, time, event)) < _INDEPENDENT
            ):
                yield Stop(
                    f"Column {name!r} never passes {case.labels.outcome!r}, so it looks like a "
                    "time of entry. Those who had the event before they could enter are then "
                    "missing, which flatters the arm that enters later.",
                    "Late entry is not allowed for. If treatment began on entry, count the time "
                    "from there.",
                )
                return


def _concordance(entry: Floats, time: Floats, event: Mask) -> float:
    """Kendall's tau among rows at risk together (Tsai 1990): near 0 for a time of entry.

    It is far from 0 for whatever grows with follow-up, such as a count of visits.
    """
    first = np.flatnonzero(event)[:_COMPARED, None]
    at_risk = (entry < time[first]) & (time > time[first])
    return float((np.sign(entry - entry[first]) * at_risk).sum() / max(at_risk.sum(), 1))
