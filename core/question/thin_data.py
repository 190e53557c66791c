"""How much data stands behind a difference, where that is too little to show its own error.

An error is judged by the rows' scatter. Seven rows, or a hundred with no event, scatter too little.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ite.core.rows import per_row
from ite.core.sampling import TINY, Sampling, critical_value, effective_rows
from ite.core.study import Floats

FEW_UNITS = 12
_AMPLE_EVENTS = 15
_FEW_HEAVY_UNITS = 4
# Weights that add up to less than this share of their due leave the rest to the model.
_SHORT = 0.6
_Z = critical_value(np.inf)


@attrs.frozen(eq=False)
class Side:
    """The m rows on one side of a difference: their (m,) weights, which sum to 1, and outcomes.

    `variance` is that of their weighted mean. `pooled` has the residuals of both sides.
    """

    weight: Floats
    y: Floats
    variance: float
    pooled: Floats


Margins = Callable[[Side], tuple[float, float] | None]
"""How far below and above a side's mean its 95% limits lie; None if the normal ones will do."""


@attrs.frozen(kw_only=True, eq=False)
class ThinData:
    """A numerator holds `riesz` (n, k) times `residual` (n,), which is `y` less its prediction.

    `due`, (n, k), is what its values of either sign should average. `unknown`, (n, k), is the part
    of that for which no row of the study can speak.
    """

    riesz: Floats = per_row()
    due: Floats = per_row()
    residual: Floats = per_row()
    y: Floats = per_row()
    unknown: Floats | None = per_row(None)
    margins: Margins

    def beyond(self, mix: Floats, sampling: Sampling, freedom: float) -> tuple[float, float]:
        """Margins below and above to add to those of the mean of `mix * numerator`, summed.

        `mix` is (k,) or (n, k).
        """
        total = max(float(sampling.weight.sum()), TINY)
        riesz = (mix * self.riesz).sum(axis=1) * sampling.weight / total
        if not (used := riesz != 0).any():
            return 0.0, 0.0
        control = np.maximum(-(mix * self.due).sum(axis=1), 0)
        due = sampling.average(np.maximum(mix * self.due, 0).sum(axis=1) + control)
        pooled, squares = self.residual[used], np.zeros(2)
        if self.unknown is not None:
            # As if a single row stood for all of them.
            unknown = sampling.average(np.abs(mix * self.unknown).sum(axis=1))
            squares += (_Z * unknown) ** 2 * np.mean(pooled**2)
            due -= unknown
        noise = _unit_variance(attrs.evolve(sampling.take(used), weight=abs(riesz[used])), pooled)
        for sign in (1, -1):
            if (rows := np.flatnonzero(sign * riesz > 0)).size:
                side = attrs.evolve(sampling.take(rows), weight=sign * riesz[rows])
                found = self._squares(side, self.y[rows], self.residual[rows], pooled, noise, due)
                shown = side.errors(self.residual[rows])
                squares += np.maximum(found - critical_value(freedom) ** 2 * (shown @ shown), 0)[
                    ::sign
                ]
        return float(squares[0] ** 0.5), float(squares[1] ** 0.5)

    def _squares(
        self, side: Sampling, y: Floats, residual: Floats, pooled: Floats, noise: float, due: float
    ) -> Floats:
        """(2,) the squared margins that one side needs below and above; 0 if it is ample."""
        mass = float(side.weight.sum())
        side = attrs.evolve(side, weight=side.weight / mass)
        units, short = side.totals(side.weight), mass < _SHORT * due
        mean, count = side.average(residual), effective_rows(units)
        errors = side.errors(residual - mean)
        variance = float(errors @ errors) * count / max(count - 1, 1e-9)
        margins = np.array(self.margins(Side(side.weight, y, variance, pooled)) or (0.0, 0.0))
        if short or count < FEW_UNITS or effective_rows(units**2) < _FEW_HEAVY_UNITS:
            own = critical_value(max(count - 1, 2)) * variance**0.5
            margins = np.maximum(margins, max(own, _Z * (noise / count) ** 0.5))
        if not short:
            return np.asarray((mass * margins) ** 2)
        # The limits must also hold what these rows say alone, with no help from the model.
        shift = (due - mass) * mean
        return np.asarray((due * margins + np.maximum([-shift, shift], 0)) ** 2)


def _unit_variance(sampling: Sampling, residual: Floats) -> float:
    """The variance of one independent unit's mean residual."""
    mass = sampling.totals(sampling.weight)
    means = sampling.errors(residual.copy())[mass > 0] / mass[mass > 0]
    return float(np.mean(means**2))


def wilson(chance: Any, rows: float) -> tuple[Any, Any]:
    """Wilson's margins below and above shares, where events are too few to show their variance.

    Elsewhere they are 0. `chance` is one share or an array of them.
    """
    shift, few = _Z**2 / rows, np.minimum(chance, 1 - chance) * rows < _AMPLE_EVENTS
    centre = (chance + shift / 2) / (1 + shift)
    half = np.sqrt(shift * (chance * (1 - chance) + shift / 4)) / (1 + shift)
    return few * (chance - centre + half), few * (centre + half - chance)
