"""Candidates that model the effect itself, from what the outcome's candidates leave.

y - mean outcome(x) = (treated - propensity(x)) * effect(x) + noise
"""

from typing import Self

import attrs
import numpy as np

from ite.core.blending.arms import effects_of
from ite.core.blending.weighing import CLIP, Errors
from ite.core.learner import Fitted, Learner, State, predict, restore
from ite.core.nuisance.propensity import Propensity
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners.surface.learner import Surface

_NOISE_ROWS = 20_000


@attrs.frozen(eq=False)
class Direct:
    """One regression for each treatment, on the covariates and the predicted outcome.

    That is taken from its `centre`, since single precision would blur outcomes far from zero.
    """

    models: tuple[Fitted, ...]
    centre: float

    def members(self, x: Floats, level: Floats) -> Floats:
        """(members, n, arms - 1) effects, from the (n,) mean outcomes."""
        x = _beside(x, level - self.centre)
        return np.concatenate(in_step([model.members(x) for model in self.models]), axis=-1)

    def state(self) -> State:
        return {"arms": [model.state() for model in self.models], "centre": self.centre}

    @classmethod
    def from_state(cls, learner: Learner, state: State, arms: int) -> Self:
        if len(state["arms"]) != arms - 1:
            raise ValueError("a model of the effect is missing")
        return cls(tuple(restore(learner, each) for each in state["arms"]), float(state["centre"]))


def in_step(members: list[Floats]) -> list[Floats]:
    """With the same number of members each: a plugin need not make one for each fold."""
    count = max(map(len, members))
    return [m if len(m) == count else np.repeat(m.mean(axis=0)[None], count, 0) for m in members]


def tamed_errors(study: Study, outcomes: Floats, level: Floats, run: Run) -> Errors:
    """The errors of the held-out `outcomes`, (n, arms), whose mean is the (n,) `level`."""
    x = _beside(study.x, level - level.mean())
    rows = np.random.default_rng(run.seed).permutation(len(study))[:_NOISE_ROWS]

    def smooth(sizes: Floats) -> Floats:
        known = Study(x=x[rows], t=np.zeros(len(rows), dtype=np.int64), y=sizes[rows], arms=1)
        return predict(Surface(bumps=0, guided=True).fit(known, run), x)[:, 0]

    return Errors.tamed(study, outcomes, smooth)


def fit_direct(
    learner: Learner,
    study: Study,
    folds: Ints,
    outcomes: Floats,
    level: Floats,
    errors: Errors,
    run: Run,
) -> tuple[Direct, Floats]:
    """The models and their (n, arms - 1) held-out effects, from held-out `outcomes`, (n, arms)."""
    centre = float(level.mean())
    x, models = _beside(study.x, level - centre), []
    held_out = np.empty((len(study), study.arms - 1))
    for arm in range(1, study.arms):
        rows = (study.t == 0) | (study.t == arm)
        exposure = ((study.t == arm) - Propensity.of(study).against_control(arm, CLIP))[rows]
        stand_ins = Study(
            x=x[rows],
            t=np.zeros(len(exposure), dtype=np.int64),
            y=effects_of(outcomes)[rows, arm - 1] + errors.left[rows] / exposure,
            arms=1,
            weight=(study.row_weights * errors.trust)[rows] * exposure**2,
            cluster=None if study.cluster is None else study.cluster[rows],
        )
        fit = learner.cross_fit(stand_ins, folds[rows], run.child(arm))
        assert fit.held_out is not None
        held_out[rows, arm - 1] = fit.held_out[:, 0]
        # The other arms' rows took no part, so any member may predict them.
        held_out[~rows, arm - 1] = _by_own_fold(fit.model, x[~rows], folds[~rows])
        models.append(fit.model)
    return Direct(tuple(models), centre), held_out


def _by_own_fold(model: Fitted, x: Floats, folds: Ints) -> Floats:
    members = model.members(x)[..., 0] if len(x) else np.empty((1, 0))
    return np.asarray(members[folds % len(members), np.arange(len(x))])


def _beside(x: Floats, level: Floats) -> Floats:
    return np.column_stack([x, level.astype(x.dtype)])
