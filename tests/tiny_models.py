"""Every kind of learner at a size that trains in a blink, and a trial with known effects."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import ite
from ite.core.spec.overrides import options_of
from ite.plugins.learners.two_step import TwoStep

_SMALL = {"folds": 2, "epochs": 2, "rounds": 2, "width": 4, "latents": 2}


def shrunk(name: str) -> ite.Learner:
    """The model of that name, with the same parts and far less work."""
    learner = ite.lookup("model", name)
    changes = {}
    for option in options_of(learner):
        field = option.field.name
        if field in _SMALL:
            changes[option.key] = min(option.value or _SMALL[field], _SMALL[field])
        elif field in ("widths", "shared") and isinstance(option.value, tuple):
            changes[option.key] = [4] * min(len(option.value), 2)
        elif field == "steps" and option.value:
            changes[option.key] = 5
    return learner.with_options(changes)


def learner_of(kind: str) -> ite.Learner:
    if kind == "forest":
        forest = RandomForestRegressor(n_estimators=2, max_depth=3)
        return TwoStep(first=forest, second=forest, folds=2)
    return shrunk(kind)


def trial(rows: int = 200, seed: int = 0) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """X, y and a 0/1 treatment. Column a confounds, and the effect is 2 + 2 * b."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    t = (rng.random(rows) < 1 / (1 + np.exp(-X["a"]))).astype(int).rename("t")
    y = 2 * X["a"] + t * (2 + 2 * X["b"]) + 0.5 * rng.normal(size=rows)
    return X, y.rename("y"), t
