"""How each unit would have moved without the treatment, and its odds of being in each cohort."""

from collections.abc import Iterator
from itertools import product

import attrs
import numpy as np

from ite.core.folds import make_folds
from ite.core.nuisance.classifier import cross_fit_propensity
from ite.core.nuisance.propensity import FOLDS
from ite.core.run import Run
from ite.core.sampling import TINY
from ite.core.study import Floats, Ints, Study
from ite.plugins.adjustment.regressions import FLEXIBLE, regress

# Chosen on `benchmarks/panels.py`. Cohorts are pooled until a class has this many units.
_CLASS_UNITS, _MOST_CLASSES = 25, 4
_FEWEST_TO_LEARN = 40
_RIDGES = (0.003, 0.03, 0.3, 3.0)
_MOST_FEATURES, _TRAINING_UNITS = 100, 30_000


def detrended(study: Study, run: Run) -> Floats:
    """(n, periods) outcomes less their cross-fitted path given x; NaN where there is none.

    Only untreated outcomes are learnt from. A flexible model of each unit's slope comes first.
    Ridge regressions of each period's change, on that and on x, then give the path its shape.
    """
    y, steps = study.extra["outcomes"], np.arange(study.extra["outcomes"].shape[1])
    untreated = np.where(steps < study.extra["adopted"][:, None], y, np.nan)
    changes = np.diff(untreated)
    common = _mean(changes, axis=0)
    y, untreated, changes = (y - _path(common), untreated - _path(common), changes - common)
    seen = ~np.isnan(untreated)
    rows = np.flatnonzero(seen.sum(axis=1) > 1)
    if not study.x.shape[1] or len(rows) < 2 * FOLDS:
        return np.asarray(y)
    own = Study(x=study.x, t=0 * study.t, y=study.y, arms=1, cluster=study.cluster).take(rows)
    folds = make_folds(own, FOLDS, run.seed)
    fold_of = np.random.default_rng(run.seed).integers(folds.max() + 1, size=len(study))
    fold_of[rows] = folds
    z = study.x[:, : _MOST_FEATURES * (study.x.shape[1] <= _MOST_FEATURES)].astype(np.float64)
    if len(rows) >= _FEWEST_TO_LEARN:
        time = (steps - _mean(np.where(seen, steps, np.nan))[:, None])[rows] * seen[rows]
        slope = np.nansum(time * untreated[rows], axis=1) / (time**2).sum(axis=1)
        # Between the precision of a slope under independent errors, and under a random walk.
        own = attrs.evolve(own, weight=(seen[rows].sum(axis=1) - 1.0) ** 2)
        members = regress(FLEXIBLE, own, slope, folds, run)[0].model.members(study.x)[..., 0]
        # A fold's own level would only add noise, since every comparison has a constant of its own.
        trend = (members - members.mean(axis=1, keepdims=True))[fold_of, np.arange(len(study))]
        y, untreated = (each - np.outer(trend, steps) for each in (y, untreated))
        changes, z = changes - trend[:, None], np.column_stack([z, trend])
    z = np.clip((z - z.mean(axis=0)) / np.maximum(z.std(axis=0), TINY), -4, 4)
    paths = _ridge_paths(z, changes - _mean(changes, axis=0), fold_of)
    best = min(paths, key=lambda path: _scatter(untreated - path))
    return np.asarray(y - best)


def class_chances(study: Study, folds: Ints, seed: int) -> tuple[Ints, Floats]:
    """(n,) classes of neighbouring cohorts, with 0 for the untreated; and their (n, classes)
    chances.
    """
    adopted = study.extra["adopted"][study.t > 0]
    counts, classes, label, held = np.bincount(adopted), np.zeros(adopted.max() + 1, np.intp), 1, 0
    size = max(_CLASS_UNITS, len(adopted) / _MOST_CLASSES / 1.5)
    for period, count in enumerate(counts):
        if held >= size and counts[period:].sum() >= size and label < _MOST_CLASSES:
            label, held = label + 1, 0
        classes[period], held = label, held + count
    t = np.zeros(len(study), dtype=np.intp)
    t[study.t > 0] = classes[adopted]
    classed = Study(x=study.x, t=t, y=study.y, arms=int(t.max()) + 1, weight=study.weight)
    if not study.x.shape[1]:
        return t, np.tile(np.bincount(t) / len(t), (len(t), 1))
    chances, mass = cross_fit_propensity(classed, folds, seed), classed.row_weights
    # Folds of whole clusters hold unequal shares of each class, which says nothing of a unit.
    for fold in np.unique(folds):
        seen = np.bincount(t, mass * (folds != fold)) / np.bincount(t, mass)
        chances[folds == fold] /= np.maximum(seen, 0.25)
    return t, chances / chances.sum(axis=1, keepdims=True)


def _ridge_paths(z: Floats, changes: Floats, folds: Ints) -> Iterator[Floats]:
    """(n, periods) out-of-fold paths: none, and then one for each strength of ridge."""
    yield np.zeros((len(z), changes.shape[1] + 1))
    steps, count = range(changes.shape[1]), int(folds.max()) + 1
    used = ~np.isnan(changes) & (np.arange(len(z)) % (len(z) // _TRAINING_UNITS + 1) == 0)[:, None]
    systems = {}
    for fold, step in product(range(count), steps):
        if (rows := used[:, step] & (folds != fold)).sum() > 2:
            centred = z[rows] - z[rows].mean(axis=0)
            systems[fold, step] = (
                centred.T @ np.column_stack([changes[rows, step], centred]),
                rows.sum(),
            )
    for ridge in _RIDGES:
        slopes = np.zeros((count, z.shape[1], len(steps)))
        for (fold, step), (sums, size) in systems.items():
            penalty = (ridge * size + z.shape[1]) * np.eye(z.shape[1])
            slopes[fold, :, step] = np.linalg.solve(sums[:, 1:] + penalty, sums[:, 0])
        path = np.empty(changes.shape)
        for fold in range(count):
            path[folds == fold] = z[folds == fold] @ slopes[fold]
        yield _path(path)


def _scatter(levels: Floats) -> float:
    """Of (n, periods) values about each unit's mean and each period's."""
    levels = levels - _path(_mean(np.diff(levels), axis=0))
    return float(np.nansum((levels - _mean(levels)[:, None]) ** 2))


def _path(changes: Floats) -> Floats:
    return np.concatenate([0 * changes[..., :1], changes.cumsum(axis=-1)], axis=-1)


def _mean(values: Floats, axis: int = 1) -> Floats:
    """Of those that are not NaN; 0 if all are."""
    return np.asarray(
        np.nansum(values, axis=axis) / np.maximum((~np.isnan(values)).sum(axis=axis), 1)
    )
