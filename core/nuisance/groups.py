"""Comparing arms within groups: sites, blocks, or the levels of a column that has very many.

A model that never saw a row's group, or saw a few rows of it, cannot remove what the group adds to
both treatment and outcome. Comparing within groups removes it exactly, whatever their size.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.nuisance.classifier import NEARLY_ZERO
from ite.core.sampling import Sampling
from ite.core.study import Floats, Ints, Study

_SWEEPS = 25
_TINY = 1e-12


@attrs.frozen(eq=False)
class Groups:
    """codes (n,) from 0, and the (n,) weights of the rows."""

    codes: Ints
    weight: Floats

    def sums(self, values: NDArray[Any] | float = 1.0) -> Floats:
        """(groups,) weighted sums of (n,) values."""
        return np.asarray(np.bincount(self.codes, self.weight * values))

    def means(self, values: NDArray[Any]) -> Floats:
        return self.sums(values) / np.maximum(self.sums(), _TINY)

    def has(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        """(n,) whether a row's group holds any of the rows in the mask."""
        return np.asarray((self.sums(rows) > 0)[self.codes])

    def leverage(self, sampling: Sampling) -> Floats:
        """(n,) the share of a row's group that is its own: itself, and its cluster."""
        own = self.weight
        if sampling.cluster is not None:
            pairs = self.codes.astype(np.int64) * (sampling.cluster.max() + 1) + sampling.cluster
            cells = np.unique(pairs, return_inverse=True)[1]
            own = Groups(cells, self.weight).sums()[cells]
        return own / np.maximum(self.sums(), _TINY)[self.codes]


def group_part(values: Floats, groupings: Sequence[Groups]) -> Floats:
    """(n,) the part of `values` that a constant for each group of each grouping explains."""
    part = np.zeros(len(values))
    for _ in range(1 if len(groupings) == 1 else _SWEEPS):
        for groups in groupings:
            part += groups.means(values - part)[groups.codes]
    return part


def group_levels(
    residual: Floats, predicted: Floats, t: Ints, chances: Floats, groupings: Sequence[Groups]
) -> tuple[Floats, Floats]:
    """(n,) what groups add to the (n, arms) predictions: at best, and if no effect varies.

    A row is part of its own group's level, so whatever that level takes on trust from the model
    is not checked in full. It takes only as much of the predicted variation as the rows bear out.
    """
    weight = groupings[0].weight
    varying = predicted - predicted[:, :1]
    varying -= np.average(varying, axis=0, weights=weight)
    own = varying[np.arange(len(t)), t]
    level, trusted = group_part(residual, groupings), group_part(own, groupings)
    surprise = weight * (
        own - (chances * varying).sum(axis=1) / np.maximum(chances.sum(axis=1), _TINY)
    )
    information = float(surprise @ (own - trusted))
    doubt = np.clip(-(surprise @ (residual - level)) / information, 0, 1) if information > 0 else 1
    return level + doubt * trusted, level + trusted


def leverage_correction(groupings: Sequence[Groups], sampling: Sampling) -> Floats:
    """(n,) the factor by which fitting each group's level has shrunk a row's error."""
    leverages = (groups.leverage(sampling) for groups in groupings)
    # A group inside one cluster has errors that cancel there, and loses nothing.
    return np.asarray(np.prod([np.where(h < 0.999, 1 - h, 1.0) for h in leverages], axis=0) ** -0.5)


def own_means(study: Study, sampling: Sampling) -> Floats:
    """The `leverage_correction` for rows inside their arm's mean: HC2, as in Welch's test.

    `Sampling.ratio` already allows for a cluster's share of all rows.
    """
    found = leverage_correction([Groups(study.t, sampling.weight * study.observed)], sampling)
    if sampling.cluster is None:
        return found
    share = sampling.totals(sampling.weight) / sampling.weight.sum()
    return np.asarray(found * np.sqrt(1 - share[sampling.cluster]))


def propensity_within(chances: Floats, t: Ints, groupings: Sequence[Groups]) -> Floats:
    """(n, arms) chances, given the covariates and how many of a row's group had each arm.

    `chances` must not have seen the groups. Their log is stretched by the slope that fits best:
    within small groups, knowing the counts sharpens what the covariates say.
    """
    from scipy.optimize import minimize_scalar

    logs = np.log(np.maximum(chances, NEARLY_ZERO))
    had = [[groups.sums(t == arm) for arm in range(chances.shape[1])] for groups in groupings]
    weight = groupings[0].weight

    def raked(slope: float) -> Floats:
        found = np.asfortranarray(np.exp(slope * logs))
        for _ in range(_SWEEPS):
            for groups, counts in zip(groupings, had, strict=True):
                for arm, count in enumerate(counts):
                    expected = np.maximum(groups.sums(found[:, arm]), _TINY)
                    found[:, arm] *= (count / expected)[groups.codes]
                found /= np.maximum(found.sum(axis=1, keepdims=True), _TINY)
        return found

    def loss(slope: float) -> float:
        own = raked(slope)[np.arange(len(t)), t]
        return float(2 * (slope - 1) ** 2 - weight @ np.log(np.maximum(own, _TINY)))

    return raked(minimize_scalar(loss, bounds=(0, 3), options={"xatol": 0.05}).x)
