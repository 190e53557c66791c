"""Censored rows that were all given one time."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.sampling import MIN_CELL
from ite.plugins.checks.follow_up import times

_NEARLY_ALL, _LATER, _FAR = 0.9, 0.1, 3.0


@attrs.frozen(kw_only=True)
class FillerTime(Check):
    """Stops: the censored share one time, which cannot be when they were last seen."""

    def before(self, case: Case) -> Iterator[Stop]:
        if (found := times(case)) is None:
            return
        time, event = found
        if min(event.sum(), (~event).sum()) < MIN_CELL:
            return
        filler = float(np.median(time[~event]))
        early = np.mean(time[event] > filler) > _LATER
        if np.mean(time[~event] == filler) > _NEARLY_ALL and (
            early or filler > _FAR * time[event].max()
        ):
            yield Stop(
                f"The rows with no event have {case.labels.outcome} = {filler:g}, though events "
                f"{'go on after' if early else 'end long before'} that. It looks like a filler.",
                "For each censored row, give the time at which it was last seen.",
            )
