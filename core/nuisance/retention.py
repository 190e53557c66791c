"""Who has an outcome: each row's chance of being seen to the end, under each arm."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.nuisance.chances import cross_fit_chances
from ite.core.study import Floats, Ints, Study

_FEWEST_TO_MODEL = 10


def retention(study: Study, seen: NDArray[Any], folds: Ints, seed: int) -> Floats:
    """(n, arms) out-of-fold chances of `seen`, (n,), from a model of each arm's own."""
    chances = np.empty((len(study), study.arms))
    response = attrs.evolve(study, t=seen.astype(np.intp), arms=2, propensity=None)
    for arm in range(study.arms):
        own = np.flatnonzero(study.t == arm)
        if np.count_nonzero(~seen[own]) < _FEWEST_TO_MODEL:
            chances[:, arm] = np.average(seen[own], weights=study.row_weights[own])
        else:
            chances[:, arm] = cross_fit_chances(response, folds, seed, own)[:, 1]
    return np.maximum(chances, 1e-6)


def folds_for_lost(study: Study, lost: Study, folds: Ints, seed: int) -> Ints:
    """(m,) folds for the rows with no outcome. A row joins the rest of its cluster."""
    rng, count = np.random.default_rng(seed), int(folds.max()) + 1
    if study.cluster is None or lost.cluster is None:
        return rng.permutation(len(lost)) % count
    by_cluster = rng.integers(count, size=max(study.cluster.max(), lost.cluster.max()) + 1)
    by_cluster[study.cluster] = folds
    return np.asarray(by_cluster[lost.cluster])
