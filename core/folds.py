"""Splitting a study so that every arm is on both sides and no cluster is."""

import numpy as np

from ite.core.errors import IteError
from ite.core.study import Ints, Study


def make_folds(study: Study, count: int, seed: int) -> Ints:
    """(n,) fold numbers from 0, balanced by arm and by a yes/no outcome, with clusters whole.

    There are fewer than `count` folds where there are fewer clusters or rows.
    """
    rng = np.random.default_rng(seed)
    if study.cluster is not None:
        folds = _deal_clusters(study, study.cluster, count, rng)
    else:
        strata = (2 * study.t + (study.y if study.binary else 0)).astype(np.int16)
        order = rng.permutation(len(study))
        order = order[np.argsort(strata[order], kind="stable")]
        folds = np.empty(len(study), dtype=np.int16)
        folds[order] = np.arange(len(study)) % count
    for arm in range(study.arms):
        if np.count_nonzero(np.bincount(folds[study.t == arm])) < 2:
            raise IteError(
                "One arm has all its rows in a single cluster, so its effect cannot be told from "
                "that cluster's own. Use finer clusters, or leave that arm out."
            )
    return folds


def _deal_clusters(study: Study, cluster: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Deal clusters round the folds, grouped by their rarest arm, the largest first."""
    _, codes = np.unique(cluster, return_inverse=True)
    sizes = np.zeros((codes.max() + 1, study.arms), dtype=np.int64)
    np.add.at(sizes, (codes, study.t), 1)
    clusters_with_arm = np.count_nonzero(sizes, axis=0)
    by_rarity = np.argsort(clusters_with_arm, kind="stable")
    rarest = (sizes[:, by_rarity] > 0).argmax(axis=1)
    # The jitter lets the seed matter even when no two clusters are the same size.
    size = sizes.sum(axis=1) * rng.uniform(0.8, 1.25, len(sizes))
    folds = np.empty(len(sizes), dtype=np.int16)
    folds[np.lexsort((-size, rarest))] = np.arange(len(sizes)) % count
    return folds[codes]
