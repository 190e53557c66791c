"""Augmented IPCW pseudo-outcomes (Rubin and van der Laan 2007): what each row would have shown,
had it been followed from the start to the horizon.

A row's pseudo-outcome F_j for "has had this cause's event by step j" starts at 0, and moves by

    F_j = F_(j-1) + h_j * S_(j-1) + (event_j - h_j * at risk_j) / K_j

where S is 1 less the sum of every cause's F, h is the row's hazard of the cause, and K its chance
of being under observation. Its mean is right if either h or K is. With no censoring it is 0 or 1.
With no covariates its mean is Aalen and Johansen's, and that of S is Kaplan and Meier's.

With late entry, K also grows as rows come in: by the chance of entering in a step, over that of
having lived until then. The sum of those gains is 1 over the chance of being in the table at all.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import attrs
import numpy as np

from ite.core.folds import make_folds
from ite.core.nuisance.propensity import FOLDS
from ite.core.sampling import Sampling
from ite.core.study import Floats, Ints, Study
from ite.plugins.outcomes.time_to_event.clock import Clock, Exits, shown_times
from ite.plugins.outcomes.time_to_event.risks import cross_fit_risks

RARELY, HARDLY = 0.2, 0.05
"""Chances of still being followed, below which a few rows stand for many."""

# No row stands for more than 40 who were censored, or for more than 20 who did not live to enter.
_FLOOR, _ENTRY_FLOOR = 0.025, 0.05


@attrs.frozen(kw_only=True, eq=False)
class PseudoOutcomes:
    """(n,) pseudo-outcomes for the event by the horizon, and for the time that it takes away.

    `stands_for` is how many began for each row that lived to enter. `rarely` and `hardly` are the
    shares of rows that would still be free of any event when their chance of being followed falls
    below RARELY and HARDLY.
    """

    risk: Floats
    time_lost: Floats
    stands_for: Floats
    rarely: float
    hardly: float


@attrs.frozen(kw_only=True, eq=False)
class _Step:
    """For an arm's m rows: (causes, m) F after the step, and (m,) K, survival and gain in it."""

    incidence: Floats
    followed: Floats
    survival: Floats
    gain: Any


def with_risks(study: Study, horizon: float, start: float, seed: int) -> Study:
    """The study, whose `y` is a time, with all that `IPCW` reads among its `extra`.

    Its "time" and "entered" count from `start`, as the `horizon` does.
    """
    extra = {**study.extra, "time": study.y - start, "given weight": study.row_weights}
    if "entry" in extra:
        extra["entered"] = np.maximum(extra["entry"] - start, 0)
    study = attrs.evolve(study, extra=extra)
    clock, folds = Clock.of(study, horizon), make_folds(study, FOLDS, seed)
    for kind in ("events", "others", "censoring", "entries"):
        if (exits := getattr(clock, kind)) is not None and (kind != "others" or exits.left.any()):
            risk = cross_fit_risks(study, exits, folds, seed)
            own = kind in ("censoring", "entries")
            extra[f"{kind} risk"] = risk[np.arange(len(study)), study.t] if own else risk
    return attrs.evolve(study, extra=extra)


@attrs.frozen(eq=False)
class IPCW:
    """`causes` has the one that matters, and then each code among the others."""

    study: Study
    clock: Clock
    causes: tuple[int, ...]

    @classmethod
    def of(cls, study: Study, horizon: float) -> Self:
        clock = Clock.of(study, horizon)
        others = np.unique(study.extra["event"][clock.others.left]).astype(int).tolist()
        return cls(study, clock, (1, *others))

    def pseudo_outcomes(self) -> PseudoOutcomes:
        study, ends = self.study, self.clock.ends
        (risk, time_lost, stands_for), thin = np.zeros((3, len(study))), np.zeros(2)
        for arm in range(study.arms):
            rows = np.flatnonzero(study.t == arm)
            events, seen = self.clock.events.take(rows), study.extra["time"][rows]
            (total, before, gains, *scarce), start = np.zeros((5, len(rows))), 0.0
            for step, now in enumerate(self._steps(arm)):
                total += (ends[step] - start) * before
                early = events.left & (events.last == step)
                total[early] += (ends[step] - seen[early]) / now.followed[early]
                for level, share in zip((RARELY, HARDLY), scarce, strict=True):
                    np.maximum(share, now.survival * (now.followed < level), out=share)
                before, gains, start = now.incidence[0], gains + now.gain, ends[step]
            risk[rows], time_lost[rows], stands_for[rows] = before, total, gains
            thin += np.array(scarce) @ study.row_weights[rows] / len(study)
        rarely, hardly = (thin * (self.clock.entries is None)).tolist()
        return PseudoOutcomes(
            risk=risk, time_lost=time_lost, stands_for=stands_for, rarely=rarely, hardly=hardly
        )

    def incidence(self, arm: int, inverse: Floats, sampling: Sampling) -> Iterator[Floats]:
        """At each of the `shown_times`, (causes, n) doubly robust scores for `arm`'s incidence."""
        rows, shown = np.flatnonzero(self.study.t == arm), set(shown_times(self.clock.ends[-1]))
        riesz = inverse[rows] * sampling.weight.sum() / (sampling.weight[rows] @ inverse[rows])
        modelled = np.zeros((len(self.causes), len(self.study)))
        steps = zip(self.clock.ends, self._steps(arm), self._hazards(arm, slice(None)), strict=True)
        for end, now, hazards in steps:
            modelled += hazards * (1 - modelled.sum(axis=0))
            if end in shown:
                scores = modelled.copy()
                scores[:, rows] += riesz * (now.incidence - modelled[:, rows])
                yield scores

    def followed(self, arm: int, steps: Ints) -> list[Floats]:
        """In each of these rising `steps`, the (m,) K of the arm's rows."""
        every = enumerate(islice(self._steps(arm), steps[-1] + 1))
        return [now.followed for step, now in every if step in steps]

    def _exits(self, cause: int) -> Exits:
        clock, own = self.clock, self.study.extra["event"] == cause
        return (
            clock.events if cause == 1 else attrs.evolve(clock.others, left=clock.others.left & own)
        )

    def _chances(self, exits: Exits, risk: Floats, arm: int, rows: Any) -> Iterator[Floats]:
        """In each step, those `rows`' (m,) hazards, from all rows' (n, periods) relative risks."""
        own, risk = self.study.t == arm, risk.astype(np.float64)
        baseline = exits.take(own).baseline(risk[own], self.study.extra["given weight"][own])
        risk = np.ascontiguousarray(risk[rows].T)
        return (
            np.minimum(level * risk[period], 1)
            for level, period in zip(baseline, exits.period, strict=True)
        )

    def _hazards(self, arm: int, rows: Any) -> Iterator[Floats]:
        """In each step, (causes, m) hazards under `arm`."""
        risks = (
            self.study.extra["events risk" if c == 1 else "others risk"][:, arm]
            for c in self.causes
        )
        each = (
            self._chances(self._exits(c), r, arm, rows)
            for c, r in zip(self.causes, risks, strict=True)
        )
        for hazards in map(np.array, zip(*each, strict=True)):
            yield hazards / np.maximum(hazards.sum(axis=0), 1) if len(hazards) > 1 else hazards

    def _steps(self, arm: int) -> Iterator[_Step]:
        rows, clock, extra = np.flatnonzero(self.study.t == arm), self.clock, self.study.extra
        own, left = (
            clock.events.take(rows),
            np.array([self._exits(c).left[rows] for c in self.causes]),
        )
        losses = self._chances(clock.censoring, extra["censoring risk"], arm, rows)
        entries = clock.entries
        entering = (
            None if entries is None else self._chances(entries, extra["entries risk"], arm, rows)
        )
        # Early on, a small K is no accident of the model: few have entered.
        floor = _FLOOR if entering is None else min(_FLOOR, 2 / len(rows))
        incidence, survival, waiting = np.zeros(left.shape), np.ones(len(rows)), np.ones(len(rows))
        followed: Floats = np.zeros(len(rows))
        for step, (hazards, loss) in enumerate(zip(self._hazards(arm, rows), losses, strict=True)):
            gain: Any = float(step == 0)
            if entering is not None:
                arriving = waiting * next(entering)
                waiting, gain = waiting - arriving, arriving / np.maximum(survival, _ENTRY_FLOOR)
            followed = followed + gain
            safe, at_risk = np.maximum(followed, floor), (own.first <= step) & (own.last >= step)
            surprise = (left & (own.last == step)) - hazards * at_risk
            incidence = incidence + hazards * (1 - incidence.sum(axis=0)) + surprise / safe
            survival, followed = survival * (1 - hazards.sum(axis=0)), followed * (1 - loss)
            yield _Step(incidence=incidence, followed=safe, survival=survival, gain=gain)
