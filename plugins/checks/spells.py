"""One person's follow-up, cut into several rows."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.study import Floats, Ints, Mask
from ite.plugins.checks.follow_up import times
from ite.plugins.checks.groups import BEYOND_CHANCE, groupings


@attrs.frozen(kw_only=True)
class Spells(Check):
    """Stops: several rows are spells of one follow-up, and would count as that many people."""

    def before(self, case: Case) -> Iterator[Stop]:
        if (found := times(case)) is None:
            return
        time, event = found
        for name, groups in groupings(case):
            groups = groups[case.seen]
            if np.bincount(groups, event).max() > 1:
                continue
            if _only_in_the_last(groups, time, event) or _never_two(groups, event):
                yield Stop(
                    f"Each {name!r} has several rows, and an event in one at most. They look "
                    "like spells of one follow-up, in which each would count as a person.",
                    f"Name each spell's start with --entry, and add --unit {name} (in Python, "
                    "entry= and unit=).",
                )
                return


def _only_in_the_last(groups: Ints, time: Floats, event: Mask) -> bool:
    """Where rows are people, events fall on any of a group's rows, and mostly the shortest."""
    ends, last = np.zeros(groups.max() + 1), np.zeros(groups.max() + 1, dtype=np.intp)
    np.maximum.at(ends, groups, time)
    last[groups] = np.arange(len(groups))
    for closing in (time == ends[groups], np.arange(len(groups)) == last[groups]):
        share = np.bincount(groups, closing)[groups[event]] / np.bincount(groups)[groups[event]]
        if closing[event].all() and np.log(share).sum() < BEYOND_CHANCE:
            return True
    return False


def _never_two(groups: Ints, event: Mask) -> bool:
    """Whether groups of people like those that have an event would somewhere have had two."""
    sizes = np.bincount(groups)
    # Larger groups may be the censored, who share a last day.
    shared = (sizes > 1) & (sizes <= sizes[groups[event]].max(initial=0))
    events, rows = event[shared[groups]].sum(), sizes[shared].sum()
    if not events:
        return False
    # The logs of the ways to place them one to a group, and anyhow, each by its saddle point.
    odds, counts = np.geomspace(1e-6, 1e3, 2_000), np.bincount(sizes[shared])
    (kinds,) = counts.nonzero()
    apart = np.log1p(odds[:, None] * kinds) @ counts[kinds] - events * np.log(odds)
    anyhow = rows * np.log1p(odds) - events * np.log(odds)
    return bool(apart.min() - anyhow.min() < BEYOND_CHANCE)
