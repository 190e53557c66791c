"""Confounded simulations of a time to an event, an instrument and a dose, with known effects."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
from scipy.special import expit, ndtr

from ite.core.bench.dataset import Dataset, Realisation, Split
from ite.core.options import option
from ite.core.question.question import Question
from ite.core.study import Floats, Study
from ite.plugins.identifications.instrument.identification import Instrument
from ite.plugins.identifications.unconfounded import Unconfounded
from ite.plugins.outcomes.number import Number
from ite.plugins.outcomes.time_to_event.outcome import TimeToEvent
from ite.plugins.treatments.arms.treatment import Arms
from ite.plugins.treatments.dose.treatment import Dose

Rng = np.random.Generator

_COLUMNS = 8
_HORIZON = 3.0
_DOSES = 10.0


@attrs.frozen(kw_only=True)
class _Simulation(Dataset):
    """Six correlated normal columns and two yes/no ones. There are as many test `rows` again."""

    rows: int = option(2000, low=100, high=1e8)

    def load(self, run: int, folder: Path | None) -> Realisation:
        rng = np.random.default_rng([run, *getattr(self, "family", "").encode()])
        count = 2 * self.rows
        x = 0.9 * rng.standard_normal((count, _COLUMNS)) + 0.43 * rng.standard_normal((count, 1))
        x[:, -2:] = x[:, -2:] > (0.0, 0.6)
        x = x.astype(np.float32)
        fields, effect = self._draw(x.T.astype(np.float64), rng)
        whole = Split(study=Study(x=x, **fields), effect=np.broadcast_to(effect, count)[:, None])
        return whole.holding_out(np.arange(count) >= self.rows)

    @abstractmethod
    def _draw(self, x: Floats, rng: Rng) -> tuple[dict[str, Any], Any]:
        """The other fields of a study, and the (n,) effects, from (columns, n) covariates."""


@attrs.frozen(kw_only=True)
class Survival(_Simulation):
    """Weibull times, with censoring that follows the covariates. The effect is on the mean to 3.

    hazards: proportional, with an interaction.   crossing: the arms' curves cross.
    visits: times are seen in quarters, and one subgroup gains.   heavy: 60% are censored early.
    """

    family: Literal["hazards", "crossing", "visits", "heavy"] = "hazards"

    def question(self) -> Question:
        return Question(
            outcome=TimeToEvent(horizon=_HORIZON), treatment=Arms(), identification=Unconfounded()
        )

    def _draw(self, x: Floats, rng: Rng) -> tuple[dict[str, Any], Any]:
        count, shapes = x.shape[1], (1.2, 1.2)
        odds, leaving = 0.6 * x[0] - 0.4 * x[1], -2 + 0.5 * x[0]
        risk, change = 0.6 * x[0] + 0.3 * x[1] + 0.4 * x[6], -0.3 - 0.5 * x[2]
        if self.family == "crossing":
            odds, shapes = np.sin(1.5 * x[0]) + 0.4 * x[3], (1.6, 0.8)
            risk, change = (
                0.5 * np.abs(x[0]) + 0.4 * x[3] * x[1] - 0.3,
                0.6 * np.tanh(2 * x[1]) * x[6],
            )
        elif self.family == "visits":
            odds, leaving = 1.2 * (x[1] > 0) - 0.6 + 0.5 * x[7], -2.2 + 0.9 * (x[1] > 0)
            risk, change = (
                0.9 * (x[1] > 0) + 0.3 * x[4] ** 2 - 0.6,
                -1.2 * (x[0] > 0) * (x[2] < 0.5),
            )
        elif self.family == "heavy":
            risk, change = 0.3 * x[:6].sum(axis=0) - 0.3, -0.5 + 0.4 * (x[0] - x[3])
            leaving = -1 + 0.4 * x[0] + 0.2 * x[1]
        t = rng.binomial(1, expit(odds))
        scales = [3 * np.exp(-(risk + arm * change) / shapes[arm]) for arm in (0, 1)]
        time = np.choose(t, scales) * rng.exponential(size=count) ** (1 / np.choose(t, shapes))
        followed = np.minimum(rng.exponential(np.exp(-leaving - 0.3 * t)), 5)
        grid = (np.arange(60) + 0.5) / 60 * _HORIZON
        if self.family == "visits":
            time, followed, grid = (
                np.ceil(4 * time) / 4,
                np.ceil(4 * followed) / 4,
                np.arange(12) / 4,
            )
        means = [
            sum(np.exp(-((s / scale) ** shape)) for s in grid) * _HORIZON / len(grid)
            for scale, shape in zip(scales, shapes, strict=True)
        ]
        fields = {
            "t": t,
            "y": np.minimum(time, followed),
            "extra": {"event": 1.0 * (time <= followed)},
        }
        return fields, means[1] - means[0]


@attrs.frozen(kw_only=True)
class Encouragement(_Simulation):
    """An offer, and a hidden trait that drives both uptake and the outcome.

    lottery: nobody is treated without it.   nudge: it follows the covariates, and moves some rows
    far more than others.   steps: effects change at thresholds.   waves: nothing is a simple sum.
    weak: it moves one row in ten.
    """

    family: Literal["lottery", "nudge", "steps", "waves", "weak"] = "lottery"

    def question(self) -> Question:
        return Question(outcome=Number(), treatment=Arms(), identification=Instrument())

    def compliance(self, x: Floats) -> Floats:
        """(n,) each row's chance of complying, from (columns, n) covariates."""
        without, offered = self._thresholds(x)
        return np.asarray(ndtr(offered) - ndtr(without))

    def _thresholds(self, x: Floats) -> tuple[Floats, Floats]:
        without = -0.9 + 0.3 * x[0]
        return {
            "lottery": (without - np.inf, 0.4 + 0.4 * x[1]),
            "nudge": (without, without + 3 * expit(1.2 * x[2])),
            "steps": (without, without + 1.3 + 0.8 * x[6]),
            "waves": (without, without + 1.8 + 0.4 * np.sin(x[3])),
            "weak": (without + 0.6, without + 0.86),
        }[self.family]

    def _draw(self, x: Floats, rng: Rng) -> tuple[dict[str, Any], Any]:
        hidden, noise = rng.standard_normal((2, x.shape[1]))
        odds, base, effect = 0 * x[0], x[0] + 0.5 * x[1] - 0.5 * x[6], 1 + 0.6 * x[0] - 0.4 * x[3]
        if self.family == "nudge":
            odds, base = 0.7 * x[0] - 0.4 * x[4], np.exp(x[0] / 2) + x[4] * x[5]
            effect = 2 * expit(2 * x[1]) + 0.5 * x[7]
        elif self.family == "steps":
            odds, base = 0.8 * (x[2] > 0) - 0.7, 1.5 * (x[2] > 0) + np.abs(x[1])
            effect = 1.5 * (x[0] > 0.3) - 1.0 * (x[4] > -0.5) * x[6]
        elif self.family == "waves":
            odds, base = 0.5 * x[3], 1.5 * np.sin(x[0] + x[3]) + np.hypot(x[1], x[2])
            effect, noise = (
                0.5 + np.cos(x[0] - 0.7 * x[1]) + 0.2 * x[5],
                noise * (0.6 + 0.5 * expit(x[0])),
            )
        elif self.family == "weak":
            effect = 1 + 0.3 * x[0]
        offer = rng.binomial(1, expit(odds))
        t = (hidden < np.choose(offer, self._thresholds(x))).astype(np.int64)
        y = base + t * effect - 0.7 * hidden + 0.7 * noise
        return {"t": t, "y": y, "extra": {"instrument": 1.0 * offer}}, effect


@attrs.frozen(kw_only=True)
class DoseResponse(_Simulation):
    """Doses from 0 to 10 that follow the covariates. The effect is each row's slope.

    straight: curves are lines.   saturating: they level off.   peaked: each row has a best dose.
    uneven: the dose's spread and the noise differ between rows, and slopes change at thresholds.
    """

    family: Literal["straight", "saturating", "peaked", "uneven"] = "straight"

    def question(self) -> Question:
        return Question(
            outcome=Number(), treatment=Dose(high=_DOSES), identification=Unconfounded()
        )

    def curve(self, x: Floats, dose: Any) -> Floats:
        """(n,) mean outcomes at a dose, from (columns, n) covariates."""
        if self.family == "saturating":
            return np.asarray(
                np.exp(x[0] / 2) + x[1] * x[2] + (5 + 2 * np.tanh(x[3])) * dose / (dose + 3)
            )
        if self.family == "peaked":
            return np.asarray(np.sin(2 * x[0]) + x[1] - 0.1 * (dose - 5.5 - 1.2 * x[4]) ** 2)
        if self.family == "uneven":
            slope = 0.5 * (x[2] > 0) - 0.4 * (x[0] > 0.5) * x[6]
            return np.asarray(1.5 * (x[0] > 0) + np.abs(x[1]) + slope * dose)
        return np.asarray(x[0] + 0.5 * x[1] - x[6] + (0.3 + 0.2 * x[0] - 0.15 * x[3]) * dose)

    def _draw(self, x: Floats, rng: Rng) -> tuple[dict[str, Any], Any]:
        centre, spread, noise = (
            0.35 * x[0] + 0.2 * x[1],
            0.7 + 0 * x[0],
            rng.standard_normal(x.shape[1]),
        )
        if self.family == "saturating":
            centre = 0.4 * np.tanh(x[0]) + 0.15 * x[1] * x[2] - 0.7
        elif self.family == "uneven":
            centre, spread = 0.5 * (x[0] > 0) - 0.3 * x[7], 0.5 + 0.4 * expit(2 * x[1])
            noise = rng.standard_t(5, x.shape[1]) * (0.6 + 0.4 * x[6])
        dose = _DOSES * expit(centre + spread * rng.standard_normal(x.shape[1]))
        nodes, masses = np.polynomial.hermite_e.hermegauss(15)
        doses, masses = _DOSES * expit(centre + spread * nodes[:, None]), masses / masses.sum()
        gaps = doses - masses @ doses
        slope = (
            masses @ (gaps * np.array([self.curve(x, each) for each in doses])) / (masses @ gaps**2)
        )
        t = (dose > np.median(dose)).astype(np.int64)
        return {"t": t, "y": self.curve(x, dose) + noise, "extra": {"treatment": dose}}, slope
