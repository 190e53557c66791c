"""The effect stage's loss: Nie and Wager's (2021) R-loss, on what the outcome's stages leave."""

import attrs
import numpy as np
from torch import Tensor

from ite.core.blending.effects import effects_of
from ite.core.blending.weighing import Errors
from ite.core.network.batch import Pass
from ite.core.network.inputs import X
from ite.core.nuisance.propensity import Propensity
from ite.core.study import Floats, Study

RESIDUALS = ("(outcome residual)", "(treatment residual)")


def r_loss(forward: Pass) -> Tensor:
    outcome, treatment = (forward.batch.extra[name] for name in RESIDUALS)
    arms = forward.every_arm()
    arms = arms.sigmoid() if forward.binary else arms
    return (outcome - (treatment * arms).sum(dim=2)).square()


def errors_of(study: Study, outcomes: Floats) -> Errors:
    left = study.y - outcomes[np.arange(len(study)), study.t]
    sizes = np.minimum(np.abs(left), np.quantile(np.abs(left), 0.99))
    level = outcomes.mean(axis=1)
    z = np.column_stack([study.x, level, (level - level.mean()) ** 2])
    z = ((z - z.mean(axis=0)) / (z.std(axis=0) + 1e-30)).clip(-3, 3)
    z -= z.mean(axis=0)
    noise = sizes.mean() + X["het"] * z @ np.linalg.solve(z.T @ z + X["ridge"] * np.eye(z.shape[1]), z.T @ sizes)
    noise = np.maximum(noise, 0.2 * sizes.mean())
    return Errors(left=left.clip(-X["tame"] * noise, X["tame"] * noise), trust=sizes.mean() / noise)


def for_effects(study: Study, outcomes: Floats, errors: Errors, unit: float) -> tuple[Study, Floats]:
    treatment = np.eye(study.arms)[study.t] - Propensity.of(study).chances
    effects = effects_of(outcomes)
    average = np.average(effects, axis=0, weights=study.row_weights) * X["avg"]
    outcome = errors.left + (treatment[:, 1:] * (effects - average)).sum(axis=1)
    scale = outcome.std()
    gain = 1 if X["unit"] else unit / scale
    extra = dict(zip(RESIDUALS, (outcome / scale, treatment * gain), strict=True))
    study = attrs.evolve(study, weight=study.row_weights * errors.trust, extra={**study.extra, **extra})
    return study, average, gain * scale / unit
