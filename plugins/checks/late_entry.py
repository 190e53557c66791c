"""Rows that joined the study after their clock had started."""

import re
from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.sampling import MIN_CELL, TINY
from ite.core.study import Floats, Mask
from ite.core.tables.identifiers import snake_case
from ite.plugins.checks.follow_up import never_later, other_times, times

_NAME = re.compile(r"entry|enter|enrol|start|begin|recruit|trunc|^t_?0$")
_COMPARED, _INDEPENDENT = 500, 0.2
# The cumulative hazard that may pass before an arm has enough rows at risk.
_UNSEEN = 0.1


@attrs.frozen(kw_only=True)
class LateEntry(Check):
    """Stops: a column looks like a time of entry; or, with one, too few are at risk early."""

    def before(self, case: Case) -> Iterator[Stop]:
        if (found := times(case)) is None:
            return
        if "entry" in case.study.extra:
            yield from _thin_start(case, *found)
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
                    f"Pass --entry {name}, as a number (in Python, entry=). If treatment began on "
                    "entry, count the time from there instead.",
                )
                return


def _thin_start(case: Case, time: Floats, event: Mask) -> Iterator[Stop]:
    """Until an arm has enough at risk, its curve is a guess. That matters if events are likely."""
    outcome = case.question.outcome
    start, horizon = getattr(outcome, "landmark", None) or 0.0, getattr(outcome, "horizon", None)
    entry, arm, ready, doubt = (
        case.study.extra["entry"][case.seen],
        case.study.t[case.seen],
        start,
        0.0,
    )
    for rows in (arm == each for each in np.unique(arm)):
        ins, outs = np.sort(np.maximum(entry[rows], start)), np.sort(time[rows])
        enough = np.arange(1, len(ins) + 1) - np.searchsorted(outs, ins, "right") >= min(
            MIN_CELL, len(ins) // 4
        )
        since = float(ins[enough.argmax()]) if enough.any() else float(ins[-1])
        # The rate among the arm's first events stands for that before anyone was seen.
        until = np.sort(time[rows & event])[:MIN_CELL].max(initial=since)
        exposure = (np.minimum(time[rows], until) - np.maximum(entry[rows], start)).clip(0).sum()
        rate = np.count_nonzero(event & rows & (time <= until)) / (exposure + TINY)
        ready, doubt = max(ready, since), max(doubt, rate * (min(since, horizon or since) - start))
    if doubt > _UNSEEN:
        yield Stop(
            f"Too few are at risk before {case.labels.outcome} = {ready:.3g} to know how many had "
            "the event by then, and the whole curve rests on that.",
            "Compare those who were free of it then: give a --landmark that is no earlier (in "
            "Python, landmark=).",
        )


def _concordance(entry: Floats, time: Floats, event: Mask) -> float:
    """Kendall's tau among rows at risk together (Tsai 1990): near 0 for a time of entry.

    It is far from 0 for whatever grows with follow-up, such as a count of visits.
    """
    first = np.flatnonzero(event)[:_COMPARED, None]
    at_risk = (entry < time[first]) & (time > time[first])
    return float((np.sign(entry - entry[first]) * at_risk).sum() / max(at_risk.sum(), 1))
