"""How much variation in the effect a model has missed, going by its held-out residuals."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from ite.core.inference.methods.shapes import all_shapes, score_test, shapes
from ite.core.question.scores import Scores
from ite.core.study import Feature, Floats

# The prior: how many shapes were missed, and their variance in squared standard errors.
_COUNTS = 2.0 ** np.arange(6)
_SIZES = 2.0 * 4.0 ** np.arange(10)
_COMPARED = 20


def missed_variation(scores: Scores, features: Sequence[Feature]) -> list[float]:
    """For each arm but the control, the expected root mean square of what was missed.

    Every shape is tested in the residual. Shrinking those scores gives each shape's likely size:
    near its estimate when the score is large, and a little above zero when it could be noise.
    """
    arms, x = range(1, scores.arms), scores.x
    contrasts = [scores.contrast(arm) for arm in arms]
    residuals = [
        contrast.unexplained(scores.effects(arm)[contrast.rows])
        for arm, contrast in zip(arms, contrasts, strict=True)
    ]
    sources, tested = [], []
    for index, shape in all_shapes(x, features):
        sources.append(index)
        pairs = zip(contrasts, residuals, strict=True)
        tested.append([score_test(*pair, shape.values) for pair in pairs])
    if not sources:
        return [0.0 for _ in arms]

    def values_of(position: int) -> Floats:
        index = sources[position]
        return list(shapes(x[:, index], features[index]))[position - sources.index(index)].values

    missed = []
    for tests in zip(*tested, strict=True):
        se = np.array([test.se for test in tests])
        mean, variance = shrink(np.array([test.z for test in tests]))
        sizes = se * mean
        largest = np.argsort(-np.abs(sizes))[:_COMPARED]
        overlap = _overlap(sizes[largest], np.array([values_of(i) for i in largest]))
        missed.append(float(np.sqrt(sizes @ sizes / overlap + se**2 @ variance)))
    return missed


def shrink(z: Floats) -> tuple[Floats, Floats]:
    """Posterior means and variances of the signals in (p,) scores, most of which are noise."""
    chance = np.minimum(_COUNTS / len(z), 0.9)[:, None, None]
    size = _SIZES[None, :, None]
    kept = size / (1 + size)
    log_odds = special.logit(chance) + (kept * z**2 - np.log1p(size)) / 2  # (counts, sizes, p)
    fit = (np.logaddexp(0, log_odds) + np.log1p(-chance)).sum(axis=2, keepdims=True)
    belief = special.softmax(fit - np.log(_COUNTS)[:, None, None] - np.log(size) / 2)
    real = belief * special.expit(log_odds)
    mean = (real * kept).sum(axis=(0, 1)) * z
    return mean, (real * (kept + (kept * z) ** 2)).sum(axis=(0, 1)) - mean**2


def _overlap(sizes: Floats, values: Floats) -> float:
    """How many times over (m,) sizes count one pattern, when their (m, n) shapes are correlated."""
    spread = np.maximum(values.std(axis=1), 1e-12)
    total = float(sizes @ sizes)
    return max(float(((sizes / spread) @ values).var()) / total, 1.0) if total else 1.0
