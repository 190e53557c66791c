"""Undersmoothing: outcomes fitted more closely than would be best for predicting them.

An average is biased by whatever the outcomes and the propensity both miss, such as a threshold
that is too faint to be worth a network's while. Noise in the outcomes only widens its interval.
"""

import attrs
import numpy as np

from ite.core.learner import Fit
from ite.core.rows import chunks
from ite.core.study import Study

# The trees' sizes were chosen on other seeds of `benchmarks/coverage.py`.
_MOST_CELLS = 1_000_000
_FEWEST_ROWS = 200


def undersmoothed(fit: Fit, study: Study, seed: int) -> Fit:
    """With what small trees make of the held-out errors added to every arm, so no effect moves."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    outcomes, folds = fit.held_out, fit.folds
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(study.observed))
    if outcomes is None or folds is None or len(rows) < _FEWEST_ROWS or not study.x.shape[1]:
        return fit
    rows = rows[: max(_MOST_CELLS // study.x.shape[1], 2000)]
    errors = study.y[rows] - outcomes[rows, study.t[rows]]
    unit = errors.std() or 1.0
    errors = errors.clip(*np.quantile(errors, [0.01, 0.99])) / unit
    trees = HistGradientBoostingRegressor(
        max_iter=40, max_leaf_nodes=8, max_bins=32, early_stopping=False, random_state=seed
    )
    shift = np.empty(len(study))
    for fold in np.unique(folds).tolist():
        others = folds[rows] != fold
        trees.fit(study.x[rows[others]], errors[others])
        for own in chunks(np.flatnonzero(folds == fold)):
            shift[own] = unit * trees.predict(study.x[own])
    if study.binary:
        shift = shift.clip(-outcomes.min(axis=1), 1 - outcomes.max(axis=1))
    return attrs.evolve(fit, held_out=outcomes + shift[:, None])
