"""Covariates that give away the treatment or the outcome, as later measurements often do."""

from collections.abc import Sequence

import attrs
import numpy as np

from ite.core.stats.columns import by_column, group
from ite.core.study import Feature, Floats, Ints, Study

_FORMULA_TERMS = 3
_FORMULA_ROWS = 5_000
_FORMULA_LEFT = 0.01


@attrs.frozen
class Association:
    """The shares of variation in the treatment and the outcome that one column explains alone."""

    column: str
    treatment: float
    outcome: float


def associations(study: Study, features: Sequence[Feature]) -> list[Association]:
    bins = int(np.clip(len(study) // 20, 4, 32))
    found = []
    for column, indices in by_column(features).items():
        codes = group(study.x, features, indices, bins).codes
        treatment = max(_explained(codes, (study.t == arm) * 1.0) for arm in range(study.arms))
        found.append(Association(column, treatment, _explained(codes, study.y)))
    return found


def formula_columns(study: Study, features: Sequence[Feature]) -> list[str]:
    """The few columns, if any, of which the outcome is all but a weighted sum: after - before."""
    rows = np.linspace(0, len(study) - 1, min(len(study), _FORMULA_ROWS)).astype(np.intp)
    x, left = study.x[rows, : len(features)].astype(np.float64), study.y[rows]
    x -= x.mean(axis=0)
    left = left - left.mean()
    total, floor = left @ left, 1e-9 * np.einsum("ij,ij->j", x, x) + 1e-300
    columns = []
    for _ in range(min(_FORMULA_TERMS, len(features)) if total else 0):
        sizes = np.einsum("ij,ij->j", x, x) + floor
        best = int(np.argmax((left @ x) ** 2 / sizes))
        columns.append(features[best].column)
        direction = x[:, best] / np.sqrt(sizes[best])
        left -= direction * (direction @ left)
        x -= np.outer(direction, direction @ x)
        if left @ left < _FORMULA_LEFT * total:
            return list(dict.fromkeys(columns))
    return []


def _explained(codes: Ints, target: Floats) -> float:
    """The adjusted R-squared of the groups' means."""
    target = target - target.mean()
    counts, total = np.bincount(codes), float(target @ target)
    spare = len(target) - np.count_nonzero(counts)
    if total == 0 or spare < 1:
        return 0.0
    between = float((np.bincount(codes, target) ** 2 / np.maximum(counts, 1)).sum())
    return float(1 - (1 - between / total) * (len(target) - 1) / spare)
