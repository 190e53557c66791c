"""The covariates that predict the outcome best."""

from collections.abc import Sequence

import numpy as np

from ite.core.inference.columns import by_column, group
from ite.core.study import Feature, Floats, Ints, Study


def predictive_columns(study: Study, features: Sequence[Feature]) -> tuple[str, ...]:
    """By the share of the outcome's variation that each explains alone, the best first."""
    bins, columns = int(np.clip(len(study) // 20, 4, 32)), by_column(features)
    groups = (group(study.x, features, own, bins).codes for own in columns.values())
    shares = dict(zip(columns, (_explained(codes, study.y) for codes in groups), strict=True))
    return tuple(sorted(shares, key=lambda name: -shares[name]))


def _explained(codes: Ints, target: Floats) -> float:
    """The adjusted R-squared of the groups' means."""
    target = target - target.mean()
    counts, total = np.bincount(codes), float(target @ target)
    spare = len(target) - np.count_nonzero(counts)
    if total == 0 or spare < 1:
        return 0.0
    between = float((np.bincount(codes, target) ** 2 / np.maximum(counts, 1)).sum())
    return float(1 - (1 - between / total) * (len(target) - 1) / spare)
