"""Each row's relative risk of leaving, by models that never saw the row."""

import warnings
from collections.abc import Callable

import numpy as np

from ite.core.rows import chunks
from ite.core.run import one_blas_thread
from ite.core.study import Floats, Ints, Study
from ite.plugins.outcomes.time_to_event.clock import Exits

# Events that a model needs, and the widest log risk: set by judgement, and measured as a whole in
# `benchmarks/questions.py`.
_FEWEST, _FEWEST_FOR_TREES = 20, 100
_MAX_ROWS, _MAX_CELLS = 40_000, 2_000_000
_WIDEST = 5.0
_MEMBERS = 3

_Model = Callable[[Floats, int], Floats]
"""(m, d) covariates and an arm to (members, m, periods) log risks."""


def cross_fit_risks(study: Study, exits: Exits, folds: Ints, seed: int) -> Floats:
    """(n, arms, periods) risks under each arm, relative to that arm's baseline hazard.

    Two Poisson regressions and boosted trees each give a direction. A Cox model on their
    out-of-fold scores says how far to go along each, in each period.
    """
    shape = (len(study), study.arms, len(exits.periods))
    if np.count_nonzero(exits.left) < _FEWEST or not study.x.shape[1]:
        return np.ones(shape, dtype=np.float32)
    expected = np.empty((len(study), len(exits.periods)))
    for arm in range(study.arms):
        own = exits.take(rows := study.t == arm)
        hazard = own.baseline(np.ones((len(own.last), shape[2])), study.row_weights[rows])
        expected[rows] = np.column_stack(
            [own.exposure(hazard * (own.period == p)) for p in own.periods]
        )
    size = min(_MAX_ROWS, max(_MAX_CELLS // study.x.shape[1], 2_000))
    order, scores = (
        np.random.default_rng(seed).permutation(len(study)),
        np.zeros((_MEMBERS, *shape), np.float32),
    )
    with one_blas_thread():
        for fold in np.unique(folds):
            seen, held = order[folds[order] != fold][:size], np.flatnonzero(folds == fold)
            if not exits.left[seen].any():
                continue
            model = _fit(study.take(seen), exits.take(seen), expected[seen], seed)
            for rows in chunks(held):
                for arm in range(study.arms):
                    scores[:, rows, arm] = model(study.x[rows], arm)
    own_scores = scores[:, np.arange(len(study)), study.t]
    steps = [_cox(study, exits, own_scores[..., p], p) for p in exits.periods]
    logs = np.einsum("pm,mnap->nap", np.array(steps, dtype=np.float32), scores)
    return np.asarray(np.exp((logs - logs.mean(axis=0)).clip(-_WIDEST, _WIDEST)))


def _fit(study: Study, exits: Exits, expected: Floats, seed: int) -> _Model:
    """`expected`, (n, periods), is how often each row would have left if all were alike."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import PoissonRegressor

    centre, spread = study.x.mean(axis=0, dtype=np.float64), study.x.std(axis=0, dtype=np.float64)
    spread[spread == 0] = np.inf
    curved = ((study.x > study.x.min(axis=0)) & (study.x < study.x.max(axis=0))).any(axis=0)
    weight, periods = study.row_weights, exits.periods

    def lines(x: Floats, t: Ints) -> Floats:
        return np.asarray(np.clip((x - centre) / spread, -4, 4))

    def bends(x: Floats, t: Ints) -> Floats:
        z = lines(x, t)
        by_arm = (z * ((t == arm) - 1 / study.arms)[:, None] for arm in range(1, study.arms))
        return np.hstack([z, (z[:, curved] ** 2 - 1) / 3, *by_arm])

    def regression(
        expand: Callable[..., Floats], exposure: Floats, ridge: float
    ) -> PoissonRegressor:
        mass = weight * exposure
        model = PoissonRegressor(alpha=ridge / mass.sum(), tol=1e-3)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            rate = exits.left / np.maximum(exposure, 1e-12)
            return model.fit(expand(study.x, study.t), rate, sample_weight=mass)

    straight = regression(lines, expected.sum(axis=1), 10)
    expected = expected * straight.predict(lines(study.x, study.t))[:, None]
    bent = regression(bends, expected.sum(axis=1), 40)
    trees = None
    if np.count_nonzero(exits.left) >= _FEWEST_FOR_TREES:
        rows, period = np.nonzero(expected)
        left = exits.left[rows] & (
            exits.period[np.minimum(exits.last[rows], len(exits.period) - 1)] == period
        )
        trees = HistGradientBoostingRegressor(
            loss="poisson",
            max_iter=25 if len(study) < 10_000 else 60,
            learning_rate=0.2,
            max_depth=3,
            min_samples_leaf=60,
            l2_regularization=20,
            max_bins=32,
            early_stopping=False,
            random_state=seed,
        )
        table = np.column_stack([study.x[rows], study.t[rows], period])
        trees.fit(table, left / expected[rows, period], weight[rows] * expected[rows, period])

    def model(x: Floats, arm: int) -> Floats:
        t, found = np.full(len(x), arm), np.zeros((_MEMBERS, len(x), len(periods)))
        found[0], found[1] = (
            (lines(x, t) @ straight.coef_)[:, None],
            (bends(x, t) @ bent.coef_)[:, None],
        )
        if trees is not None:
            tables = [np.column_stack([x, t, np.full(len(x), period)]) for period in periods]
            found[2] = np.log(trees.predict(np.vstack(tables))).reshape(len(periods), -1).T
        return found

    return model


def _cox(study: Study, exits: Exits, scores: Floats, period: int) -> Floats:
    """(members,) slopes, not negative, of the (members, n) scores in one period, within arms."""
    from scipy.optimize import minimize

    inside, weight = exits.period == period, study.row_weights
    arms = [
        (exits.take(rows), scores[:, rows].astype(np.float64), weight[rows])
        for rows in (study.t == arm for arm in range(study.arms))
    ]
    # A toll of half a standard error, so that a trial's chance patterns are mostly left alone.
    toll = scores.std(axis=1) * np.sqrt(exits.leaving(weight) @ inside) / 2 + 1e-9

    def loss(slopes: Floats) -> tuple[float, Floats]:
        value, gradient = toll @ slopes, toll.astype(np.float64)
        for own, z, w in arms:
            risk = w * np.exp((slopes @ z).clip(-30, 30))
            leaving, total = own.leaving(w) * inside, np.maximum(own.at_risk(risk), 1e-300)
            left = w * own.left * np.append(inside, False)[own.last]
            value += leaving @ np.log(total) - left @ (slopes @ z)
            gradient += z @ (risk * own.exposure(leaving / total) - left)
        return value, gradient

    bounds = [(0, 3)] * len(scores)
    return np.asarray(minimize(loss, np.zeros(len(scores)), jac=True, bounds=bounds).x)
