"""Which covariates the effect varies with: score tests on the outcomes, not on the model."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import special

from ite.core.inference.columns import encoded_columns
from ite.core.inference.findings.results import Driver
from ite.core.inference.methods.shapes import all_shapes, score_test
from ite.core.inference.methods.variation import PREDICTIONS_SHARE
from ite.core.question.scores import Scores
from ite.core.sampling import ALPHA, POWER, holm
from ite.core.study import Feature

_KEPT = 8
_SHARE_OF_ALPHA = 1 - PREDICTIONS_SHARE


def find_drivers(scores: Scores, features: Sequence[Feature]) -> list[tuple[Driver, ...]]:
    """For each arm but the control, its columns with the strongest evidence, strongest first."""
    contrasts = [scores.contrast(arm) for arm in range(1, scores.arms)]
    residuals = [contrast.unexplained() for contrast in contrasts]
    tests = []
    for index, shape in all_shapes(scores.x, features):
        for arm, (contrast, residual) in enumerate(zip(contrasts, residuals, strict=True)):
            score = score_test(contrast, residual, shape.values)
            pattern = shape.positive if score.z > 0 else shape.negative
            driver = Driver(features[index].column, pattern, abs(score.z), score.p, score.se)
            tests.append((arm, driver))
    for column in encoded_columns(features):
        tests = _as_one(tests, column)
    adjusted = holm(np.array([driver.p for _, driver in tests]) / _SHARE_OF_ALPHA)
    level = ALPHA * _SHARE_OF_ALPHA / max(len(tests), 1)
    errors = float(special.ndtri(POWER) - special.ndtri(level / 2))
    best: list[dict[str, Driver]] = [{} for _ in contrasts]
    for index in sorted(range(len(tests)), key=lambda i: (tests[i][1].p, -tests[i][1].z)):
        arm, driver = tests[index]
        size = errors * driver.detectable if driver.detectable else None
        driver = attrs.evolve(driver, p=float(adjusted[index]), detectable=size)
        best[arm].setdefault(driver.column, driver)
    return [tuple(drivers.values())[:_KEPT] for drivers in best]


def _as_one(tests: list[tuple[int, Driver]], column: str) -> list[tuple[int, Driver]]:
    """With one test of a column for each arm, by Bonferroni: its width costs the others nothing."""
    kept = [(arm, driver) for arm, driver in tests if driver.column != column]
    for arm in dict(tests):
        if own := [driver for a, driver in tests if a == arm and driver.column == column]:
            best = min(own, key=lambda driver: driver.p)
            p = min(best.p * len(own), 1.0)
            kept.append((arm, attrs.evolve(best, pattern="varies with it", p=p, detectable=None)))
    return kept


def detectable_variation(drivers: Sequence[Driver]) -> float | None:
    """The standard deviation of effects that a typical column's test has 80% power to find."""
    sizes = [driver.detectable for driver in drivers if driver.detectable]
    return float(np.median(sizes)) if sizes else None
