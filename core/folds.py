"""Splitting a study so that every arm is on both sides and no cluster is."""

import numpy as np

from ite.core.errors import IteError
from ite.core.study import Ints, Study


def make_folds(study: Study, count: int, seed: int) -> Ints:
    """(n,) fold numbers from 0, balanced by arm and by a yes/no outcome, with clusters whole.

    There are fewer than `count` folds where there are fewer clusters or rows.
    """
    rng = np.random.default_rng(seed)
    if study.seen is not None and study.folds is None:
        return _with_lost(study, make_folds(study.complete, count, seed), rng)
    if study.folds is not None:
        folds = study.folds
    elif study.cluster is not None:
        folds = _deal_clusters(study, study.cluster, count, rng)
    else:
        strata = (2 * study.t + (study.y if study.binary else 0)).astype(np.int16)
        order = rng.permutation(len(study))
        order = order[np.argsort(strata[order], kind="stable")]
        folds = np.empty(len(study), dtype=np.int16)
        folds[order] = np.arange(len(study)) % count
    for arm in range(study.arms):
        if np.count_nonzero(np.bincount(folds[(study.t == arm) & study.observed])) < 2:
            raise IteError(
                "One arm has all its rows in a single cluster, so its effect cannot be told from "
                "that cluster's own. Use finer clusters, or leave that arm out."
            )
    return folds


def _with_lost(study: Study, complete: Ints, rng: np.random.Generator) -> Ints:
    """Rows with no outcome leave the others' folds as they are, and join their clusters."""
    seen, count = study.observed, int(complete.max()) + 1
    folds = np.empty(len(study), dtype=np.int16)
    if study.cluster is None:
        folds[seen], folds[~seen] = complete, rng.permutation(np.count_nonzero(~seen)) % count
        return folds
    by_cluster = rng.integers(count, size=study.cluster.max() + 1)
    by_cluster[study.cluster[seen]] = complete
    return np.asarray(by_cluster[study.cluster])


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
