"""Which covariates the effect varies with: score tests on the outcomes, not on the model."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from scipy import special, stats

from ite.core.stats.evidence import Contrast, Evidence
from ite.core.stats.inference import TINY, effective_rows, holm
from ite.core.stats.summary.results import MIN_CELL, Driver
from ite.core.study import Feature, Floats

_KEPT = 8


@attrs.frozen(eq=False)
class Shape:
    """One way for an effect to depend on a column, with words for each sign. values: (n,)."""

    column: str
    values: Floats
    positive: str
    negative: str


def shapes(x: Floats, features: Sequence[Feature]) -> Iterator[Shape]:
    """A trend and a bend in the rank of each number, and a step for each level."""
    for index, feature in enumerate(features):
        values = x[:, index]
        low, high = values.min(), values.max()
        if min(np.count_nonzero(values > low), np.count_nonzero(values < high)) < MIN_CELL:
            continue
        column = feature.column
        if feature.kind in ("level", "missing"):
            where = f"for {feature.level}" if feature.kind == "level" else "where missing"
            yield Shape(column, values.astype(np.float64), f"higher {where}", f"lower {where}")
            continue
        rank = (stats.rankdata(values) - 0.5) / len(values) - 0.5
        yield Shape(column, rank, "rises with it", "falls with it")
        if ((values > low) & (values < high)).any():
            yield Shape(column, rank**2, "higher at both ends", "higher in the middle")


def find_drivers(evidence: Evidence, features: Sequence[Feature]) -> list[tuple[Driver, ...]]:
    """For each arm but the control, its columns with the strongest evidence, strongest first."""
    contrasts = [evidence.contrast(arm) for arm in range(1, evidence.study.arms)]
    residuals = [contrast.unexplained() for contrast in contrasts]
    tests = []
    for shape in shapes(evidence.study.x, features):
        for arm, (contrast, residual) in enumerate(zip(contrasts, residuals, strict=True)):
            z, p = _score_test(contrast, residual, shape.values[contrast.rows])
            pattern = shape.positive if z > 0 else shape.negative
            tests.append((arm, Driver(shape.column, pattern, abs(z), p)))
    adjusted = holm(np.array([driver.p for _, driver in tests]))
    best: list[dict[str, Driver]] = [{} for _ in contrasts]
    for index in sorted(range(len(tests)), key=lambda i: (tests[i][1].p, -tests[i][1].z)):
        arm, driver = tests[index]
        best[arm].setdefault(driver.column, attrs.evolve(driver, p=float(adjusted[index])))
    return [tuple(drivers.values())[:_KEPT] for drivers in best]


def _score_test(contrast: Contrast, residual: Floats, values: Floats) -> tuple[float, float]:
    """The statistic and two-sided p-value. The variance is that under a constant effect."""
    sampling = contrast.sampling
    regressor = contrast.centred(values)
    terms = sampling.totals(sampling.weight * regressor * residual)
    z = float(terms.sum() / max(np.sqrt(terms @ terms), TINY))
    freedom = max(effective_rows(sampling.totals(sampling.weight * regressor**2)) - 1, 1)
    return z, float(2 * special.stdtr(freedom, -abs(z)))
