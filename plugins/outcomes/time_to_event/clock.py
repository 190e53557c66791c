"""Follow-up cut into short steps, and who leaves in each."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.study import Floats, Ints, Study

SHOWN = 40
"""Curves are drawn at this many evenly spaced times, which are all ends of steps."""

_STEPS = 160
# With no covariates, each distinct time has a step of its own if this many allow it.
_EXACT_STEPS, _EXACT_CELLS = 5_000, 40_000_000
_PERIODS = 3


@attrs.frozen(kw_only=True, eq=False)
class Exits:
    """One way of leaving, for n rows over J steps.

    first, last (n,): a row is at risk in these steps and between. The last is J past the horizon.
    left (n,): whether it left in this way, in that step.   period (J,): early, middle or late.
    """

    first: Ints
    last: Ints
    left: NDArray[Any]
    period: Ints

    @classmethod
    def of(cls, first: Ints, last: Ints, left: NDArray[Any], steps: int) -> Self:
        before = np.cumsum(counts := np.bincount(last[left], minlength=steps)) - counts
        period = np.minimum(_PERIODS * before // max(counts.sum(), 1), _PERIODS - 1)
        return cls(first=first, last=last, left=left, period=period)

    @property
    def periods(self) -> range:
        return range(_PERIODS)

    def take(self, rows: Any) -> Self:
        return attrs.evolve(
            self, first=self.first[rows], last=self.last[rows], left=self.left[rows]
        )

    def at_risk(self, values: Floats) -> Floats:
        """(J,) sums of (n,) values over the rows at risk in each step."""
        steps = len(self.period)
        moves = np.bincount(self.last + 1, values, steps + 2) - np.bincount(
            self.first, values, steps + 2
        )
        return np.asarray(moves[::-1].cumsum()[::-1][1 : steps + 1])

    def leaving(self, weight: Floats) -> Floats:
        return np.bincount(self.last[self.left], weight[self.left], len(self.period)) * 1.0

    def baseline(self, risk: Floats, weight: Floats) -> Floats:
        """(J,) Breslow's hazards, which a row's (n, periods) relative `risk` multiplies."""
        sums = np.array([self.at_risk(weight * risk[:, period]) for period in self.periods])
        return self.leaving(weight) / np.maximum(np.choose(self.period, sums), 1e-300)

    def exposure(self, hazard: Floats) -> Floats:
        """(n,) sums of the (J,) hazard over the steps in which each row is at risk."""
        sums = np.concatenate([[0], hazard.cumsum(), [hazard.sum()]])
        return np.asarray(sums[self.last + 1] - sums[self.first])


@attrs.frozen(kw_only=True, eq=False)
class Clock:
    """`ends`, (J,), rise to the horizon. Within a step, entry comes first and censoring last.

    `events` are of the cause that matters, and `others` of any that compete with it.
    """

    ends: Floats
    events: Exits
    others: Exits
    censoring: Exits
    entries: Exits | None

    @classmethod
    def of(cls, study: Study, horizon: float) -> Self:
        time, event, entry = study.extra["time"], study.extra["event"], study.extra.get("entered")
        inside = np.sort(time[time < horizon])
        exact = min(_EXACT_STEPS, _EXACT_CELLS // len(time)) * (not study.x.shape[1])
        if len(np.unique(inside)) > max(_STEPS, exact):
            inside = inside[_even_steps(inside, len(time), entry)]
        ends = np.union1d(inside, shown_times(horizon))
        step, steps = np.searchsorted(ends, time), len(ends)
        first = 0 * step if entry is None else np.searchsorted(ends, entry, "right") * (entry > 0)
        had, lost = (event > 0) & (time <= horizon), (event == 0) & (time < horizon)
        return cls(
            ends=ends,
            events=Exits.of(first, step, had & (event == 1), steps),
            others=Exits.of(first, step, had & (event > 1), steps),
            censoring=Exits.of(first, step - had, lost, steps),
            entries=Exits.of(0 * first, first, first >= 0, steps) if first.any() else None,
        )


def _even_steps(exits: Floats, rows: int, entry: Floats | None) -> Ints:
    """Places among sorted exits, between which the same share of those at risk leave.

    Their order within a step is then no matter.
    """
    if entry is None:
        places = rows - np.geomspace(rows, rows - len(exits) + 1, _STEPS).round().astype(np.intp)
    else:
        at_risk = np.searchsorted(np.sort(entry), exits) - np.arange(len(exits))
        hazard = np.cumsum(1 / np.maximum(at_risk, 1))
        places = np.searchsorted(hazard, np.linspace(0, hazard[-1], 2 * _STEPS))
    return np.asarray(places.clip(0, len(exits) - 1))


def shown_times(horizon: float) -> Floats:
    """(SHOWN + 1,) from 0, rounded as people write them so that a visit's time meets its own."""
    return np.array([*(float(f"{horizon * i / SHOWN:.12g}") for i in range(SHOWN)), horizon])
