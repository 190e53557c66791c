"""Each row's chance of being in each class, by models that never saw the row."""

import warnings
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from ite.core.rows import chunks
from ite.core.run import one_blas_thread
from ite.core.study import Floats, Ints, Study

_MAX_ROWS = 60_000
_MAX_CELLS = 4_000_000
_MIN_ROWS_FOR_TREES = 1_000
NEARLY_ZERO = 1e-6
"""Keeps logarithms and quotients finite. It is no clip: `propensity.CLIP` is."""

_Member = Callable[[Floats], Floats]


def cross_fit_propensity(study: Study, folds: Ints, seed: int, among: Ints | None = None) -> Floats:
    """(n, arms) out-of-fold probabilities of `study.t`, unclipped.

    The arms' shares, three logistic models and boosted trees are mixed so as to minimise the
    out-of-fold log loss. One slope then undoes the shrinkage that their penalties leave.
    Large tables are fitted on a sample and predicted in chunks. With `among`, only those rows are
    learnt from.
    """
    if study.arms == 1:
        return np.ones((len(study), 1))
    if not study.x.shape[1]:
        seen = study if among is None else study.take(among)
        shares = np.bincount(seen.t, seen.row_weights, study.arms) / len(seen)
        return np.tile(np.maximum(shares, NEARLY_ZERO), (len(study), 1))
    from sklearn import config_context

    chunk = max(_MAX_CELLS // max(study.x.shape[1], 1), 2_000)
    sample, rows = _sample(
        study if among is None else study.take(among), min(_MAX_ROWS, chunk), seed
    )
    rows = rows if among is None else among[rows]
    shares = np.bincount(sample.t, sample.row_weights, study.arms) / len(sample)
    shares = np.maximum(shares, NEARLY_ZERO)
    inside = [folds[rows] == fold for fold in range(int(folds.max()) + 1)]
    trees = len(sample) >= _MIN_ROWS_FOR_TREES
    # These fits are too small to repay a second thread, or another check of what is known.
    with one_blas_thread(), config_context(assume_finite=True, skip_parameter_validation=True):
        models = [list(_fit_members(sample.take(~held), shares, trees, seed)) for held in inside]
        held_out = np.empty((len(models[0]), len(sample), study.arms))
        for held, members in zip(inside, models, strict=True):
            if held.any():
                held_out[:, held] = [member(sample.x[held]) for member in members]
        mix = _mix(held_out[:, np.arange(len(sample)), sample.t], sample.row_weights)
        mixed = np.tensordot(mix, held_out, 1)
        slope = _calibration_slope(mixed, shares, sample)
        if len(sample) == len(study):
            return _sharpen(mixed, shares, slope)
        propensity = np.empty((len(study), study.arms))
        for fold, members in enumerate(models):
            for part in chunks(np.flatnonzero(folds == fold), chunk):
                x = study.x[part]
                terms = [w * member(x) for w, member in zip(mix, members, strict=True) if w]
                propensity[part] = _sharpen(np.sum(terms, axis=0), shares, slope)
    return propensity


def _sample(study: Study, size: int, seed: int) -> tuple[Study, Ints]:
    """At most `size` rows and their indices. Small arms stay whole; weights restore the shares."""
    if len(study) <= size:
        return study, np.arange(len(study))
    rng = np.random.default_rng(seed)
    counts = np.bincount(study.t, minlength=study.arms)
    kept = np.minimum(counts, size // study.arms)
    drawn = [rng.choice(np.flatnonzero(study.t == a), n, replace=False) for a, n in enumerate(kept)]
    rows = np.sort(np.concatenate(drawn))
    sample = study.take(rows)
    return attrs.evolve(sample, weight=sample.row_weights * (counts / kept)[sample.t]), rows


def _fit_members(study: Study, shares: Floats, trees: bool, seed: int) -> Iterator[_Member]:
    """Functions from (m, d) covariates to (m, arms) probabilities."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    centre = study.x.mean(axis=0, dtype=np.float64)
    spread = study.x.std(axis=0, dtype=np.float64)
    spread[spread == 0] = np.inf
    curved = ((study.x > study.x.min(axis=0)) & (study.x < study.x.max(axis=0))).any(axis=0)

    def constant(x: Floats) -> Floats:
        return np.broadcast_to(shares, (len(x), study.arms))

    def lines(x: Floats) -> Floats:
        return np.asarray(np.clip((x - centre) / spread, -4, 4))

    def squares(x: Floats) -> Floats:
        z = lines(x)
        return np.hstack([z, (z[:, curved] ** 2 - 1) / 2])

    def fitted(model: LogisticRegression, expand: _Member) -> _Member:
        if not learnable:
            return constant
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(expand(study.x), study.t, sample_weight=weight)
        return lambda x: model.predict_proba(expand(x))

    learnable = len(np.unique(study.t)) == study.arms and np.isfinite(spread).any()
    weight = None if study.weight is None else study.row_weights
    yield constant
    for strength, expand in ((0.5, lines), (0.01, lines), (0.05, squares)):
        yield fitted(LogisticRegression(C=strength, tol=1e-3), expand)
    if trees:
        boosted = HistGradientBoostingClassifier(
            max_iter=30 if len(study) < 10_000 else 60,
            learning_rate=0.25,
            max_depth=2 if len(study) < 10_000 else 3,
            min_samples_leaf=30,
            l2_regularization=10,
            max_bins=32,
            early_stopping=False,
            random_state=seed,
        )
        yield fitted(boosted, lines)


def _mix(likelihood: Floats, weight: Floats) -> Floats:
    """(members,) convex weights that maximise the mixture of `likelihood`, (members, n)."""
    from scipy.optimize import minimize

    # Imaginary rows that only the constant explains: a small trial must not look confounded.
    imaginary = np.eye(len(likelihood), 1)
    likelihood = np.hstack([np.maximum(likelihood, NEARLY_ZERO), imaginary])
    weight = np.append(weight, 3) / (weight.sum() + 3)

    def loss(mix: Floats) -> tuple[float, Floats]:
        # The linear term is a Lagrange multiplier: the minimum has weights that sum to 1.
        mixed = mix @ likelihood + 1e-12
        value = mix.sum() - weight @ np.log(mixed)
        return value, 1 - likelihood @ (weight / mixed)

    count = len(likelihood)
    mix = minimize(loss, np.full(count, 1 / count), jac=True, bounds=[(0, None)] * count).x
    return np.asarray(mix / mix.sum())


def _sharpen(propensity: Floats, shares: Floats, slope: float) -> Floats:
    """Multiply by `slope` the log-odds by which each row departs from the arms' shares."""
    odds = shares * (np.maximum(propensity, NEARLY_ZERO) / shares) ** slope
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _calibration_slope(propensity: Floats, shares: Floats, study: Study) -> float:
    from scipy.optimize import minimize_scalar

    def loss(slope: float) -> float:
        own = _sharpen(propensity, shares, slope)[np.arange(len(study)), study.t]
        # A prior around 1 keeps a trial's chance imbalance from being magnified.
        return float(8 * (slope - 1) ** 2 - study.row_weights @ np.log(own))

    return float(minimize_scalar(loss, bounds=(0.5, 2), options={"xatol": 0.01}).x)
