"""Treatment that begins during follow-up."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.plugins.checks.follow_up import never_later, other_times, times


@attrs.frozen(kw_only=True)
class ImmortalTime(Check):
    """Stops: the treated began treatment during follow-up, so they had to live until then."""

    def before(self, case: Case) -> Iterator[Stop]:
        if (found := times(case)) is None or "treated_at" in (
            case.table.source or case.table
        ).roles:
            return
        for name, start, rows in other_times(case):
            treated, time = case.study.t[case.seen][rows] > 0, found[0][rows]
            # The untreated have nothing there: a gap, one filler, or the end of their follow-up.
            rest, known = start[~treated], treated & ~np.isnan(start)
            blank = np.isnan(rest) | (rest == rest[:1]) | (rest >= time[~treated])
            if blank.mean() > 0.95 and never_later(start[known], time[known]):
                yield Stop(
                    f"Column {name!r} has a time for the treated alone, always within their "
                    "follow-up. If treatment began then, they could not have had the event sooner, "
                    "and that immortal time would be credited to the treatment.",
                    f"Pass --treated-at {name}, as a number, and a --landmark by which most had "
                    "begun (in Python, treated_at= and landmark=).",
                )
                return
