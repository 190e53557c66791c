"""The weighted least-squares problem that stands in for the likelihood in each round."""

import attrs
import numpy as np

from ite.core.study import Floats, Study

_CLIP = 4.0


@attrs.frozen(eq=False)
class Working:
    """(n,) residuals on the scale of the scores, and (n,) weights."""

    residual: Floats
    weight: Floats


def working_problem(study: Study, scores: Floats, *, settled: bool) -> Working:
    """Newton's step for a yes/no outcome; for a numeric one, residuals weighed by their noise.

    Until the fit has `settled`, large residuals are signal, and are left as they are.
    """
    from scipy.special import expit

    weight = study.row_weights
    if study.binary:
        chance = expit(scores)
        variance = np.maximum(chance * (1 - chance), 2e-3 if settled else 5e-2)
        return Working((study.y - chance) / variance, weight * variance)
    residual = study.y - scores
    if not settled or not residual.any():
        return Working(residual, weight)
    noise = _relative_noise(study, scores, np.abs(residual))
    limit = _CLIP * np.average(np.abs(residual) / noise, weights=weight) * noise
    weight = weight / noise**2
    return Working(_tame(residual, limit, weight), weight / weight.mean())


def _tame(residual: Floats, limit: Floats, weight: Floats) -> Floats:
    """Clip outliers and share their excess among all rows, so skewed noise keeps its mean."""
    clipped = np.clip(residual, -limit, limit)
    return np.asarray(clipped + limit * (weight @ (residual - clipped)) / (weight @ limit))


def _relative_noise(study: Study, scores: Floats, size: Floats) -> Floats:
    """(n,) around 1: `size` regressed on the arm and the prediction, if they clearly explain it."""
    size = size / size.mean() - 1
    level = np.clip((scores - scores.mean()) / (scores.std() + 1e-12), -2, 4)
    design = np.column_stack([level, study.t[:, None] == np.arange(study.arms)])
    fitted = design @ np.linalg.lstsq(design, size, rcond=None)[0]
    evidence = fitted @ fitted / (size.var() + 1e-12)
    trust = max(0.0, 1 - 5 * study.arms / (evidence + 1e-12))
    return np.asarray(np.maximum(1 + trust * fitted, 0.4))
