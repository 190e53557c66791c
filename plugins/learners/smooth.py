"""A learner that models the effect itself, as a smooth function of a few covariates."""

from typing import Any, Self

import attrs
import numpy as np
import torch
from torch import Tensor

from ite.core import saved
from ite.core.blending.arms import arm_shares, effects_of, with_effects
from ite.core.learner import Fitted, Learner, State, predict, restore
from ite.core.network.machine import fastest_products, tuned
from ite.core.nuisance.propensity import Propensity, with_propensity
from ite.core.options import option
from ite.core.rows import CHUNK_ROWS
from ite.core.run import Run
from ite.core.study import Floats, Study
from ite.plugins.learners.scikit import as_learner
from ite.plugins.learners.terms.learner import Terms

_CLIP = 0.02
_SEARCHED_ROWS = 4_000
_FARTHEST = 4.0
# The prior on a covariate's inverse length is exponential, so that most come to count for nothing.
_LENGTH_TOLL = 2.0


@attrs.frozen(kw_only=True)
class Smooth(Learner):
    """A Gaussian process for each effect, fitted to the R-loss of what `base` leaves.

        y - mean outcome(x) = (treated - propensity(x)) * effect(x) + noise

    The process is a sum of `waves` random sines and cosines. In some `steps`, the evidence sets
    how far the effect varies, and how fast along each covariate.
    """

    base: Learner = attrs.field(default=Terms(rounds=5), converter=as_learner)
    waves: int = option(48, low=1, high=2000)
    steps: int = option(30, low=1, high=10_000)

    def check(self) -> None:
        self.base.check()

    def fit(self, study: Study, run: Run) -> Fitted:
        study = with_propensity(study, run.seed)
        base, rng = self.base.fit(study, run.child(0)), np.random.default_rng(run.seed)
        outcomes = predict(base, study.x)
        left = study.y - outcomes[np.arange(len(study)), study.t]
        centre, spread = (
            study.x.mean(axis=0, dtype=np.float64),
            study.x.std(axis=0, dtype=np.float64),
        )
        gain, waves = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0), []
        for arm in range(1, study.arms):
            rows = rng.permutation(np.flatnonzero((study.t == arm) | (study.t == 0)))
            surprise = ((study.t == arm) - Propensity.of(study).against_control(arm, _CLIP))[rows]
            residual = left[rows] + surprise * effects_of(outcomes)[rows, arm - 1]
            root = np.sqrt(study.row_weights[rows])
            z = _standard(study.x[rows], centre, gain)
            waves.append(self._fit_waves(z, root * surprise, root * residual, rng))
        return FittedSmooth(
            base=base,
            centre=centre,
            gain=gain,
            frequencies=np.reshape([each[0] for each in waves], (-1, len(gain), self.waves)),
            heights=np.reshape([each[1] for each in waves], (-1, 2 * self.waves + 1)),
            shares=arm_shares(study),
            binary=study.binary,
        )

    def restore(self, state: State) -> Fitted:
        return FittedSmooth.from_state(state, restore(self.base, state["base"]), self.waves)

    def _fit_waves(
        self, z: Floats, surprise: Floats, residual: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """(d, waves) frequencies and (2 * waves + 1,) heights, from (m, d) and two (m,)."""
        scale, count = float(residual.std()) or 1.0, 2 * self.waves + 1
        with tuned(torch.device("cpu")), fastest_products(count, count):
            draws = torch.tensor(rng.standard_normal((z.shape[1], self.waves)), dtype=torch.float32)
            x, s, r = (
                torch.tensor(v, dtype=torch.float32) for v in (z, surprise, residual / scale)
            )
            rates = torch.full(
                (z.shape[1], 1), float(np.log(0.8 / z.shape[1] ** 0.5)), requires_grad=True
            )
            size = torch.tensor(-0.7, requires_grad=True)

            def moments(rows: slice) -> Tensor:
                waves = _waves(x[rows] @ (rates.exp() * draws)) * (size.exp() / self.waves**0.5)
                table = torch.cat([waves * s[rows, None], 10 * s[rows, None], r[rows, None]], dim=1)
                return (table.T @ table).double()

            prior = torch.eye(count + 1, dtype=torch.float64)
            optimiser = torch.optim.Adam([rates, size], lr=0.2, betas=(0.7, 0.9))
            with torch.enable_grad():
                for _ in range(self.steps):
                    # The factor's last entry is the root of what the best heights leave.
                    logs = (
                        torch.linalg.cholesky(moments(slice(_SEARCHED_ROWS)) + prior)
                        .diagonal()
                        .log()
                    )
                    loss = logs[:-1].sum() + min(len(r), _SEARCHED_ROWS) * logs[-1]
                    optimiser.zero_grad()
                    (loss + _LENGTH_TOLL * rates.exp().sum()).backward()
                    optimiser.step()
            with torch.no_grad():
                chunks = (
                    slice(start, start + CHUNK_ROWS) for start in range(0, len(r), CHUNK_ROWS)
                )
                gram = sum(map(moments, chunks), start=prior).numpy()
                sizes = np.append(np.full(count - 1, float(size.exp()) / self.waves**0.5), 10)
                heights = scale * sizes * np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
                return (rates.exp() * draws).double().numpy(), heights


@attrs.frozen(kw_only=True, eq=False)
class FittedSmooth(Fitted):
    """Shapes: centre, gain (d,); frequencies (k, d, waves); heights (k, 2 * waves + 1)."""

    base: Fitted
    centre: Floats
    gain: Floats
    frequencies: Floats
    heights: Floats
    shares: Floats
    binary: bool

    def outcomes(self, x: Floats) -> Floats:
        z, effects = _standard(x, self.centre, self.gain), np.empty((len(x), len(self.heights)))
        for arm, (frequencies, heights) in enumerate(
            zip(self.frequencies, self.heights, strict=True)
        ):
            angles = (z @ frequencies).astype(np.float32)
            effects[:, arm] = (
                np.hstack([np.cos(angles), np.sin(angles)]) @ heights[:-1] + heights[-1]
            )
        return with_effects(self.base.outcomes(x), effects, self.shares, binary=self.binary)

    def state(self) -> State:
        return attrs.asdict(self, recurse=False) | {"base": self.base.state()}

    @classmethod
    def from_state(cls, state: Any, base: Fitted, waves: int) -> Self:
        centre, shares = saved.array(state["centre"], None), saved.array(state["shares"], None)
        return cls(
            base=base,
            centre=centre,
            gain=saved.array(state["gain"], len(centre)),
            frequencies=saved.array(state["frequencies"], len(shares) - 1, len(centre), waves),
            heights=saved.array(state["heights"], len(shares) - 1, 2 * waves + 1),
            shares=shares,
            binary=saved.flag(state["binary"]),
        )


def _standard(x: Floats, centre: Floats, gain: Floats) -> Floats:
    return np.asarray(((x - centre) * gain).clip(-_FARTHEST, _FARTHEST))


def _waves(angles: Tensor) -> Tensor:
    return torch.cat([angles.cos(), angles.sin()], dim=1)
