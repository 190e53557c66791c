import numpy as np
import pytest
from scipy.special import expit, softmax

from ite.core.study import Study


@pytest.fixture(scope="session")
def simulate():
    """Makes a confounded study and its true (n, arms) outcomes. Arm k has k times `effect`."""

    def make(effect, *, n=600, arms=2, binary=False, baseline=None, noise=0.5, seed=0):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((n, 4)).astype(np.float32)
        propensity = softmax(0.5 * x[:, :1] * (np.arange(arms) > 0), axis=1)
        t = (rng.uniform(size=(n, 1)) > propensity.cumsum(axis=1)[:, :-1]).sum(axis=1)
        control = x[:, 0] + 0.5 * x[:, 1] if baseline is None else baseline(x)
        truth = control[:, None] + np.outer(effect(x), np.arange(arms))
        truth = expit(truth) if binary else truth
        own = truth[np.arange(n), t]
        y = 1.0 * (rng.uniform(size=n) < own) if binary else own + noise * rng.standard_normal(n)
        return Study(x=x, t=t, y=y, arms=arms, binary=binary, propensity=propensity), truth

    return make


@pytest.fixture(scope="session")
def pehe():
    def score(outcomes, truth):
        errors = outcomes - truth
        return np.sqrt(np.mean((errors[:, 1:] - errors[:, :1]) ** 2))

    return score
