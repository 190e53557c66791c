"""Doubly robust difference in differences (Sant'Anna and Zhao 2020), for each cohort and period.

A cohort's change since its last untreated period is compared with that of the units that are still
untreated, weighted by their odds of being in the cohort. The cells are then added up within each
unit (Callaway and Sant'Anna 2021), so that one sandwich allows for serial correlation, for shared
controls and for the cohorts' sizes.
"""

from typing import Any, Self

import attrs
import numpy as np

from ite.core.nuisance.propensity import CLIP
from ite.core.sampling import TINY
from ite.core.study import Floats, Ints, Mask, Study
from ite.plugins.identifications.parallel_trends.units import FEWEST_CONTROLS

WINDOW = 30
"""The event study reaches this many periods to either side of adoption."""


@attrs.frozen(kw_only=True, eq=False)
class Cells:
    """For n units. Ratios of weighted sums of `top` and `bottom` are effects on treated periods.

    top, bottom (n, periods): by the period of adoption of the cohort that was compared.
    event_top, event_bottom (n, 2 * reach + 1): by the time since adoption, from `-reach`.
    change (n,): a unit's mean change in its comparisons, less what its earlier periods foretell.
    weight (n,): its weight in them.   leverage (n,): its mean share of the controls' weight.
    level, elapsed (n,): sums over its treated periods, of the outcome and of the time since its
    base.
    """

    top: Floats
    bottom: Floats
    event_top: Floats
    event_bottom: Floats
    change: Floats
    weight: Floats
    leverage: Floats
    level: Floats
    elapsed: Floats

    @classmethod
    def of(cls, study: Study, residual: Floats, classes: Ints, chances: Floats) -> Self:
        """`residual` is (n, periods). `chances`, (n, classes), are of being in each class."""
        (count, periods), mass = residual.shape, study.row_weights
        adopted, base, seen = study.extra["adopted"], study.extra["base"], ~np.isnan(residual)
        reach, steps = min(WINDOW, periods - 1), np.arange(periods)
        top, bottom = np.zeros((2, count, periods))
        event_top, event_bottom = np.zeros((2, count, 2 * reach + 1))
        change, weight, leverage, level, elapsed = np.zeros((5, count))
        members = np.eye(chances.shape[1])[classes] * mass[:, None]
        for start, before in np.unique(np.column_stack([adopted, base])[study.t > 0], axis=0):
            own = np.flatnonzero((study.t > 0) & (adopted == start) & (base == before))
            pool = np.flatnonzero((adopted > start) & seen[:, before])
            able = seen[pool] & (adopted[pool, None] > steps)
            used = seen[own] & (able.sum(axis=0) >= FEWEST_CONTROLS) & (steps != before)
            # The chance of being a control in each period, by the share of each class that is one.
            shares = members[pool].T @ able / members.sum(axis=0)[:, None]
            cohort = chances[pool, classes[own[0]], None]
            odds = able * cohort / np.maximum(chances[pool] @ shares, CLIP * cohort + TINY)
            share = odds * mass[pool, None] / np.maximum(mass[pool] @ odds, TINY)
            theirs = np.where(able, residual[pool] - residual[pool, before, None], 0)
            centre = (share * theirs).sum(axis=0)
            ours = np.where(used, residual[own] - residual[own, before, None] - centre, 0)
            theirs, riesz = (theirs - centre) * able, share * (mass[own] @ used) / mass[pool, None]
            after, shown = steps >= start, abs(steps - start) <= reach
            places = (steps - start + reach)[shown]
            for rows, scores, counts in ((own, ours, used), (pool, -riesz * theirs, 0 * able)):
                top[rows, start] += scores[:, after].sum(axis=1)
                bottom[rows, start] += counts[:, after].sum(axis=1)
                event_top[np.ix_(rows, places)] += scores[:, shown]
                event_bottom[np.ix_(rows, places)] += counts[:, shown]
            sides = (own, ours, used * 1.0, used), (pool, theirs, riesz, able)
            pasts = [_row_means(values, known & (steps < before)) for _, values, _, known in sides]
            slope = _foretelling(pasts[1], _row_means(theirs, riesz * after), riesz @ after > 0)
            for (rows, values, weights, _), past in zip(sides, pasts, strict=True):
                change[rows] += (weights * (values - slope * past[:, None])) @ after
                weight[rows] += weights @ after
            leverage[pool] += (riesz * share) @ after
            level[own] = np.where(used, study.extra["outcomes"][own], 0) @ after
            elapsed[own] = used @ ((steps - before) * after)
            # A treated unit's change is that of its own cohort alone.
            treated = pool[study.t[pool] > 0]
            leverage[treated] = change[treated] = weight[treated] = 0
        safe = np.maximum(weight, TINY)
        return cls(
            top=top,
            bottom=bottom,
            event_top=event_top,
            event_bottom=event_bottom,
            change=change / safe,
            weight=weight,
            leverage=leverage / safe,
            level=level,
            elapsed=elapsed,
        )


def _row_means(values: Floats, weights: Any) -> Floats:
    return np.asarray((values * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), TINY))


def _foretelling(past: Floats, future: Floats, rows: Mask) -> float:
    """How far the controls' changes follow their earlier departures from the base period.

    It is near 1 where errors are independent, so that the base's own noise is taken out, and near 0
    where they are a random walk. Five rows' worth of shrinkage keeps it steady in a small panel.
    """
    past, future = past[rows], future[rows]
    return float(np.clip(past @ future / (past @ past * (1 + 5 / max(len(past), 1)) + TINY), 0, 1))
