"""Who has an outcome: each row's chance of being seen to the end, under each arm."""

import attrs
import numpy as np

from ite.core.nuisance.classifier import NEARLY_ZERO, cross_fit_propensity
from ite.core.study import Floats, Ints, Study

# The usual ten events for one coefficient (Peduzzi et al. 1996).
_FEWEST_TO_MODEL = 10


def retention(study: Study, folds: Ints, seed: int) -> Floats:
    """(n, arms) out-of-fold chances of an outcome, from a model of each arm's own."""
    seen, chances = study.observed, np.empty((len(study), study.arms))
    response = attrs.evolve(study, t=seen.astype(np.intp), arms=2, propensity=None, seen=None)
    for arm in range(study.arms):
        own = np.flatnonzero(study.t == arm)
        if np.count_nonzero(~seen[own]) < _FEWEST_TO_MODEL:
            chances[:, arm] = np.average(seen[own], weights=study.row_weights[own])
        else:
            chances[:, arm] = cross_fit_propensity(response, folds, seed, own)[:, 1]
    return np.maximum(chances, NEARLY_ZERO)
