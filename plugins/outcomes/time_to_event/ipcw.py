"""Augmented IPCW pseudo-outcomes (Rubin and van der Laan 2007): what each row would have shown,
had it been followed to the horizon.

A row's pseudo-outcome y_j for "still free of the event after step j" starts at 1, and moves by

    y_j = (1 - h_j) * y_(j-1) - (event_j - h_j * at risk_j) / K_(j-1)

where h is its hazard of the event and K its chance of still being followed. Its mean is right if
either of the two is. With no censoring it is 0 or 1, and with no covariates its mean is
Kaplan and Meier's.
"""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from ite.core.folds import make_folds
from ite.core.nuisance.propensity import FOLDS
from ite.core.sampling import Estimate, Sampling
from ite.core.study import Floats, Study
from ite.plugins.outcomes.time_to_event.clock import Clock, shown_times
from ite.plugins.outcomes.time_to_event.risks import cross_fit_risks

RARELY, HARDLY = 0.2, 0.05
"""Chances of still being followed, below which a few rows stand for many."""

_FLOOR = 0.025


@attrs.frozen(kw_only=True, eq=False)
class PseudoOutcomes:
    """(n,) pseudo-outcomes for the time up to the horizon, and for being free of the event there.

    `rarely` and `hardly` are the shares of rows that would still be free of it when their chance
    of being followed falls below RARELY and HARDLY.
    """

    time: Floats
    survival: Floats
    rarely: float
    hardly: float


def with_risks(study: Study, horizon: float, seed: int) -> Study:
    """The study, whose `y` is a time, with all that `IPCW` reads among its `extra`."""
    study = attrs.evolve(study, extra={**study.extra, "time": study.y})
    clock, folds = Clock.of(study, horizon), make_folds(study, FOLDS, seed)
    censoring = cross_fit_risks(study, clock.censoring, folds, seed)
    risks = {
        "event risk": cross_fit_risks(study, clock.events, folds, seed),
        "censoring risk": censoring[np.arange(len(study)), study.t],
    }
    return attrs.evolve(study, extra={**study.extra, **risks})


@attrs.frozen(eq=False)
class IPCW:
    study: Study
    clock: Clock

    @classmethod
    def of(cls, study: Study, horizon: float) -> Self:
        return cls(study, Clock.of(study, horizon))

    def pseudo_outcomes(self) -> PseudoOutcomes:
        study, ends = self.study, self.clock.ends
        time, survival, thin = np.empty(len(study)), np.empty(len(study)), np.zeros(2)
        for arm in range(study.arms):
            rows = np.flatnonzero(study.t == arm)
            events, seen = self.clock.events.take(rows), study.extra["time"][rows]
            free: Floats
            followed: Floats
            total, start = np.zeros(len(rows)), 0.0
            free, followed, lost = np.ones(len(rows)), np.ones(len(rows)), np.zeros((2, len(rows)))
            for step, (after, model, still) in enumerate(self._steps(arm)):
                total += (ends[step] - start) * free
                early = events.left & (events.last == step)
                total[early] -= (ends[step] - seen[early]) / followed[early]
                for level, share in zip((RARELY, HARDLY), lost, strict=True):
                    np.maximum(share, model * (followed < level), out=share)
                free, followed, start = after, still, ends[step]
            time[rows], survival[rows] = total, free
            thin += lost @ study.row_weights[rows] / len(study)
        return PseudoOutcomes(
            time=time, survival=survival, rarely=float(thin[0]), hardly=float(thin[1])
        )

    def survival(self, arm: int, inverse: Floats, sampling: Sampling) -> list[Estimate]:
        """At each of the `shown_times`, the doubly robust share free of the event under `arm`."""
        rows, events = np.flatnonzero(self.study.t == arm), self.clock.events
        risk, hazard = self.study.extra["event risk"][:, arm], self._baseline("event", arm, rows)
        riesz = inverse[rows] * sampling.weight.sum() / (sampling.weight[rows] @ inverse[rows])
        shown, found = set(shown_times(self.clock.ends[-1])), []
        everyone, risk = np.ones(len(self.study)), np.ascontiguousarray(risk.T)
        for step, (free, _, _) in enumerate(self._steps(arm)):
            everyone *= 1 - np.minimum(hazard[step] * risk[events.period[step]], 1)
            if self.clock.ends[step] in shown:
                scores = everyone.copy()
                scores[rows] += riesz * (free - everyone[rows])
                found.append(sampling.mean(scores).estimate)
        return found

    def _baseline(self, kind: str, arm: int, rows: np.ndarray) -> Floats:
        exits = self.clock.events if kind == "event" else self.clock.censoring
        return exits.take(rows).baseline(self._risk(kind, arm, rows), self.study.row_weights[rows])

    def _risk(self, kind: str, arm: int, rows: np.ndarray) -> Floats:
        risk = self.study.extra[f"{kind} risk"][rows]
        return np.asfortranarray(risk[:, arm] if kind == "event" else risk, dtype=np.float64)

    def _steps(self, arm: int) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For the arm's m rows after each step, (m,) each: y, the model's survival, and K."""
        rows = np.flatnonzero(self.study.t == arm)
        events, censoring = self.clock.events.take(rows), self.clock.censoring
        hazard, risk = self._baseline("event", arm, rows), self._risk("event", arm, rows)
        loss, loss_risk = self._baseline("censoring", arm, rows), self._risk("censoring", arm, rows)
        free = model = followed = np.ones(len(rows))
        for step in range(len(hazard)):
            chance = np.minimum(hazard[step] * risk[:, events.period[step]], 1)
            surprise = (events.left & (events.last == step)) - chance * (events.last >= step)
            free, model = (1 - chance) * free - surprise / followed, (1 - chance) * model
            kept = 1 - loss[step] * loss_risk[:, censoring.period[step]]
            followed = np.maximum(followed * kept, _FLOOR)
            yield free, model, followed
