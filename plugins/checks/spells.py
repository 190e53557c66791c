"""One person's follow-up, cut into several rows."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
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
            # Where rows are people, events fall on any of a group's rows, and mostly the shortest.
            ends, last = np.zeros(groups.max() + 1), np.zeros(groups.max() + 1, dtype=np.intp)
            np.maximum.at(ends, groups, time)
            last[groups] = np.arange(len(groups))
            longest, final = time == ends[groups], np.arange(len(groups)) == last[groups]
            for closing in (longest, final):
                share = (
                    np.bincount(groups, closing)[groups[event]] / np.bincount(groups)[groups[event]]
                )
                if closing[event].all() and np.log(share).sum() < BEYOND_CHANCE:
                    yield Stop(
                        f"Each {name!r} has several rows, and an event only in its last. They look "
                        "like spells of one follow-up, in which each would count as a person.",
                        f"Name each spell's start with --entry, and add --unit {name} (in Python, "
                        "entry= and unit=).",
                    )
                    return
