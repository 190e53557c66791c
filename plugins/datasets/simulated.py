"""Data sets that are drawn anew for each run."""

from collections.abc import Mapping
from pathlib import Path

import attrs
import numpy as np

from ite.core.bench.dataset import Dataset, Realisation, Split
from ite.core.options import option
from ite.core.study import Floats, Study
from ite.plugins.datasets.published import snet_paper
from ite.plugins.presets import PRESETS

_TABLE_1 = "w5-c10-o5-3K"


@attrs.frozen(kw_only=True)
class Synthetic(Dataset):
    """Chauhan et al.'s simulation as printed: sums of squares, with a varying effect.

    25 standard normal columns hold 5 instruments, the confounders, 5 outcome features and up to 5
    effect features. A run's covariates are the same for any number of confounders.
    """

    rows: int = option(3000, low=100, high=1e8)
    confounders: int = option(10, high=15)

    def load(self, run: int, folder: Path | None) -> Realisation:
        x = np.random.default_rng([run, 0]).standard_normal((self.rows, 25), dtype=np.float32)
        rng = np.random.default_rng([run, 1, self.confounders])
        squares, end = np.square(x), 5 + self.confounders
        score = squares[:, :end].mean(axis=1)
        t = (rng.random(self.rows) < _sigmoid(3 * (score - np.median(score)))).astype(np.int64)
        effect = self._effect(squares[:, end + 5 : end + 10])
        y = squares[:, 5 : end + 5].sum(axis=1) + t * effect + rng.standard_normal(self.rows)
        whole = Split(study=Study(x=x, t=t, y=y), effect=effect[:, None])
        return whole.holding_out(np.arange(self.rows) >= round(0.7 * self.rows))

    def preset(self) -> str:
        name = f"w5-c{self.confounders}-o5-{self.rows / 1000:g}K"
        return name if name in PRESETS else _TABLE_1

    def _effect(self, squares: Floats) -> Floats:
        return np.asarray(squares.sum(axis=1, dtype=np.float64))


@attrs.frozen(kw_only=True)
class SyntheticNull(Synthetic):
    """The same simulation with no effect at all, which is what the paper's Table 1 matches."""

    def published(self, model: str, preset: str | None) -> Mapping[str, float]:
        return snet_paper(model, 1) if self == SyntheticNull() and preset == _TABLE_1 else {}

    def _effect(self, squares: Floats) -> Floats:
        return np.zeros(len(squares))


@attrs.frozen(kw_only=True)
class Classroom(Dataset):
    """A simulated trial of video hints against text hints, shaped like an ASSISTments study.

    384 students, 147 treated at random; 73% and 86% complete the work. Video helps the weaker
    students and hinders the strongest. No real student is in it, and half the rows are for testing.
    """

    def load(self, run: int, folder: Path | None) -> Realisation:
        rng, n = np.random.default_rng([run, 2]), 384
        skill, effort, practice = rng.standard_normal((3, n, 1))
        rates = _sigmoid(1 + 0.7 * skill + 0.5 * effort + 0.5 * rng.standard_normal((n, 5)))
        speeds = 0.6 * skill + 0.8 * rng.standard_normal((n, 2))
        counts = rng.poisson(np.exp(np.linspace(2, 5, 8) + 0.5 * practice + 0.3 * effort))
        x = np.hstack([rates, speeds, (counts - counts.min(0)) / np.ptp(counts, axis=0)])
        mastery = (rates.mean(axis=1) - 0.7) / 0.15
        text = _with_mean(1.3 * mastery + 0.3 * speeds[:, 0], 0.73)
        video = _with_mean(0.25 * mastery + 0.3 * speeds[:, 0], 0.86)
        t = (rng.permutation(n) < 147).astype(np.int64)
        y = (rng.random(n) < np.where(t, video, text)).astype(np.float64)
        whole = Split(
            study=Study(x=x.astype(np.float32), t=t, y=y, binary=True),
            effect=(video - text)[:, None],
            randomised=np.ones(n, dtype=bool),
        )
        return whole.holding_out(np.arange(n) >= n // 2)

    def preset(self) -> str:
        return "classroom"


def _sigmoid(score: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(score / 2)


def _with_mean(score: Floats, mean: float) -> Floats:
    """sigmoid(a + score), with a solved to give that mean."""
    from scipy.optimize import brentq

    return _sigmoid(score + brentq(lambda a: _sigmoid(a + score).mean() - mean, -20, 20))
