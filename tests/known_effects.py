"""Small studies whose effects are known, and a learner cheap enough to fit hundreds of them."""

from typing import Any

import attrs
import numpy as np
from scipy.special import expit, softmax

from ite.core.learner import Fitted, Learner, train
from ite.core.run import Run
from ite.core.stats.api import Goal, Labels, Summary, analyse
from ite.core.study import Feature, Floats, Study


@attrs.frozen(eq=False)
class Lines(Fitted):
    slopes: Floats  # (1 + d, arms)

    def outcomes(self, x):
        return self.slopes[0] + x @ self.slopes[1:]


@attrs.frozen
class LinePerArm(Learner):
    """Least squares in each arm. Like a third party's learner, it has nothing but `fit`."""

    folds: int = 5

    def fold_count(self):
        return self.folds

    def fit(self, study, run):
        design = np.column_stack([np.ones(len(study)), study.x])
        arms = [study.t == arm for arm in range(study.arms)]
        return Lines(np.column_stack([np.linalg.lstsq(design[a], study.y[a])[0] for a in arms]))


def true_effects(x, variation=1.0, arms=2):
    """(n, arms - 1): the first treatment's effect rises with x1, and any other's is -0.5."""
    effects = np.full((len(x), arms - 1), -0.5)
    effects[:, 0] = 1 + variation * x[:, 1]
    return effects


def simulate(seed=0, rows=600, *, variation=1.0, arms=2, confounding=0.7, clusters=0, binary=False):
    """A study with its true propensity. x0 confounds; clusters are assigned whole."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 4)).astype(np.float32)
    log_odds = np.outer(0 * x[:, 0] if clusters else confounding * x[:, 0], np.arange(arms) > 0)
    propensity = softmax(log_odds.astype(np.float64), axis=1)
    cluster = rng.integers(clusters, size=rows) if clusters else None
    draws, noise = rng.random(rows), rng.standard_normal(rows)
    if clusters:
        draws = (rng.permutation(clusters)[cluster] + 0.5) / clusters
        noise += rng.standard_normal(clusters)[cluster]
    t = (draws[:, None] > propensity.cumsum(axis=1)[:, :-1]).sum(axis=1)
    effects = np.column_stack([np.zeros(rows), true_effects(x, variation, arms)])
    mean = x[:, 0] + 0.5 * x[:, 2] + effects[np.arange(rows), t]
    y = (rng.random(rows) < expit(mean)) * 1.0 if binary else mean + noise
    return Study(x=x, t=t, y=y, arms=arms, binary=binary, cluster=cluster, propensity=propensity)


def labels_for(study, **changes) -> Labels:
    labels = Labels(
        treatment="drug",
        outcome="score",
        arms=("placebo", "low", "high", "double")[: study.arms],
        positive="yes" if study.binary else None,
        features=tuple(Feature(column=f"x{index}") for index in range(study.x.shape[1])),
    )
    return attrs.evolve(labels, **changes)


def fit_and_analyse(
    study, *, goal=None, labels=None, folds=5, seed=0, **options: Any
) -> tuple[Fitted, Summary]:
    fit = train(LinePerArm(folds), study, Run(seed=seed))
    options = {"model": "lines", "known_propensity": False} | options
    return fit.model, analyse(study, fit, labels or labels_for(study), goal or Goal(), **options)


def summarise(study, **options: Any) -> Summary:
    return fit_and_analyse(study, **options)[1]
