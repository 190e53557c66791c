"""Reasons to doubt a result: poor overlap, imbalance and hidden confounding."""

from collections.abc import Sequence

import numpy as np

from ite.core.question.evidence import Balance, Overlap, Sensitivity, histogram
from ite.core.question.sampling import MIN_CELL, TINY, Estimate, effective_rows
from ite.core.study import Feature
from ite.plugins.designs.weighted import Weighted

_BALANCE_KEPT = 12


def overlap(table: Weighted, arm: int) -> Overlap:
    chance, weight = table.propensity.against_control(arm), table.sampling.weight
    treated, control = table.study.t == arm, table.study.t == 0
    return Overlap(
        treated=histogram(chance[treated], weight[treated], (0.0, 1.0)),
        control=histogram(chance[control], weight[control], (0.0, 1.0)),
        effective_treated=effective_rows(weight[treated] / table.propensity.chances[treated, arm]),
        effective_control=effective_rows(weight[control] / table.propensity.chances[control, 0]),
    )


def balance(table: Weighted, arm: int, features: Sequence[Feature]) -> tuple[Balance, ...]:
    """The least balanced features, before or after weighting by the inverse propensity."""
    x = table.study.x
    before, after, variances = [], [], []
    for side in (arm, 0):
        rows = table.study.t == side
        # Shifted, so that a constant column has a variance of exactly zero.
        values, weight = x[rows].astype(np.float64) - x[0], table.sampling.weight[rows]
        before.append(np.average(values, 0, weight))
        after.append(np.average(values, 0, weight / table.propensity.chances[rows, side]))
        variances.append(np.average((values - before[-1]) ** 2, 0, weight))
    spread = np.sqrt((variances[0] + variances[1]) / 2)
    # A column that separates the arms has no spread within them; the gap is then capped at 10.
    spread = np.maximum(spread, np.abs(before[0] - before[1]) / 10 + TINY)
    raw, weighted = (before[0] - before[1]) / spread, (after[0] - after[1]) / spread
    common = np.minimum((x > x.min(axis=0)).sum(axis=0), (x < x.max(axis=0)).sum(axis=0))
    usable = np.flatnonzero(common >= MIN_CELL)
    worst_after = usable[np.argsort(-np.abs(weighted[usable]))][: _BALANCE_KEPT // 3]
    worst_before = usable[np.argsort(-np.abs(raw[usable]))]
    kept = list(dict.fromkeys([*worst_after, *worst_before]))[:_BALANCE_KEPT]
    return tuple(
        Balance(features[index].name, float(raw[index]), float(weighted[index]))
        for index in sorted(kept, key=lambda index: -abs(raw[index]))
    )


def sensitivity(table: Weighted, arm: int, average: Estimate) -> Sensitivity:
    """Robustness values from the omitted-variable bound of Chernozhukov et al.

    A confounder that explains a share r of what is left in both the outcome and the treatment
    weights moves the average by at most sqrt(noise * leverage) * r / sqrt(1 - r).
    """
    sampling, t = table.sampling, table.study.t
    treated, control = 1 / table.propensity.chances[:, arm], 1 / table.propensity.chances[:, 0]
    noise = sampling.average(table.residual**2)
    plain = sampling.average((t == arm) * treated**2 + (t == 0) * control**2)
    debiased = 2 * sampling.average(treated + control) - plain
    reach = noise * (debiased if debiased > 0 else plain)

    def needed(shift: float) -> float:
        return 2 / (1 + (1 + 4 * reach / shift**2) ** 0.5) if shift**2 > 0 else 0.0

    nearest = min(abs(average.low), abs(average.high)) if average.excludes_zero else 0.0
    return Sensitivity(estimate=needed(average.value), interval=needed(nearest))
