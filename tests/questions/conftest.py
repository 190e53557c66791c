import warnings

import numpy as np
import pandas as pd
import pytest

import ite


@pytest.fixture
def people():
    """Gives a generator and three covariates."""

    def draw(rows, seed=0):
        rng = np.random.default_rng(seed)
        return rng, pd.DataFrame(rng.standard_normal((rows, 3)), columns=["age", "risk", "income"])

    return draw


@pytest.fixture
def fit():
    """A quick fit, whose warnings are read from its summary."""

    def run(X, y, t, model="terms", **given):
        roles = ("event", "instrument", "cluster", "strata", "propensity", "sample_weight")
        data = {role: given.pop(role) for role in roles if role in given}
        given.setdefault("higher_is_better", True)
        given.setdefault("options", {"rounds": 6} if model == "terms" else None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ite.IteWarning)
            return ite.Estimator(model, **given).fit(X, y, treatment=t, **data)

    return run
