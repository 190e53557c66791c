"""The effect stage: training goes on with Nie and Wager's (2021) R-loss.

y - mean outcome(x) = sum over arms of (had the arm - propensity(x)) * outcome(x, arm) + noise
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import attrs
import numpy as np
from torch import Tensor

from ite.core.blending.arms import arm_shares
from ite.core.blending.blended import blended_fit
from ite.core.blending.weighing import Entrants, Errors
from ite.core.learner import Fit
from ite.core.network.batch import Pass
from ite.core.network.blended import BlendedNetwork, both
from ite.core.network.trainer.member import Member
from ite.core.nuisance.propensity import Propensity, with_propensity
from ite.core.study import Floats, Study

RESIDUALS = ("(outcome residual)", "(treatment residual)")

# The ridge regression that finds noisy rows: its penalty, in rows, and the most cells that it fits.
_RIDGE = 100
_NOISE_CELLS = 2_000_000


def r_loss(forward: Pass) -> Tensor:
    """(members, rows)."""
    outcome, treatment = (forward.batch.extra[name] for name in RESIDUALS)
    arms = forward.every_arm()
    arms = arms.sigmoid() if forward.binary else arms
    return (outcome - (treatment * arms).sum(dim=2)).square()


@attrs.frozen(eq=False)
class EffectStage:
    """What it takes from the `first` fit, whose held-out outcomes give the mean outcome."""

    first: Fit
    study: Study
    errors: Errors

    @classmethod
    def after(cls, first: Fit, study: Study, seed: int) -> Self:
        assert first.held_out is not None and first.folds is not None
        study = with_propensity(study, seed, first.folds)
        return cls(first, study, _tamed_errors(study, first.held_out))

    def members(self, team: Sequence[Member]) -> list[Member]:
        """With the residuals that `r_loss` reads, scaled so that having no effect costs about 1."""
        study, unit = self.study, np.mean([member.scaling.y_scale for member in team])
        treatment = np.eye(study.arms)[study.t] - Propensity.of(study).chances
        assert self.first.held_out is not None
        outcome = self.errors.left + (treatment * self.first.held_out).sum(axis=1)
        scale = outcome.std() or 1.0
        extra = dict(zip(RESIDUALS, (outcome / scale, treatment * unit / scale), strict=True))
        weight = study.row_weights * self.errors.trust
        study = attrs.evolve(study, weight=weight, extra={**study.extra, **extra})
        return [attrs.evolve(member, study=study) for member in team]

    def blended(self, second: Fit) -> Fit:
        """The held-out R-loss weighs the effects from before the stage and after it."""
        first, study = self.first, self.study
        assert not (first.held_out is None or second.held_out is None or first.folds is None)
        held_out = both(first.held_out, second.held_out, arm_shares(study), binary=study.binary)
        entrants = Entrants(held_out=held_out, direct=1, tamed=self.errors)
        models: dict[str, Any] = {"first": first.model, "second": second.model}
        make = partial(BlendedNetwork, **models)
        return attrs.evolve(blended_fit(study, entrants, first.folds, make), epochs=second.epochs)


def _tamed_errors(study: Study, outcomes: Floats) -> Errors:
    """Of the held-out `outcomes`, (n, arms). Noise may follow the covariates, or the outcome."""
    from sklearn.linear_model import Ridge

    level = outcomes.mean(axis=1)
    level = (level - level.mean()) / (level.std() or 1)
    x = np.column_stack([study.x, level, level**2]).astype(np.float32)
    step = x.size // _NOISE_CELLS + 1
    x = ((x - x[::step].mean(axis=0)) / (x[::step].std(axis=0) + 1e-12)).clip(-3, 3)

    def smooth(sizes: Floats) -> Floats:
        unit = sizes.mean()
        return np.asarray(unit * Ridge(_RIDGE).fit(x[::step], sizes[::step] / unit).predict(x))

    return Errors.tamed(study, outcomes, smooth)
