"""A second opinion on the rows' curves: one smooth shape, which a row shifts or scales.

Trees and networks flatten where rows had few doses, and that is where the average curve needs
them. This regression on a row's usual dose (Imai and van Dyk 2004) and its usual outcome (Hansen
2008) carries the shape on.
"""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from ite.core.rows import chunks
from ite.core.sampling import TINY
from ite.core.study import Floats, Ints
from ite.plugins.treatments.dose.propensity import DoseNuisances

# For the dose, the usual dose and the usual outcome. By judgement, as is the ridge.
_KNOTS = (5, 4, 4)
_RIDGE = 0.01


@attrs.frozen(kw_only=True, eq=False)
class Smooth:
    """`own`, (n,), is each row's outcome at its dose, out of fold.

    `curve` takes (m,) doses to the (m,) outcomes of the rows that it was fitted to.
    """

    own: Floats
    curve: Callable[[Floats], Floats]

    @classmethod
    def of(cls, nuisances: DoseNuisances, level: Floats, rows: Ints, judging: Floats) -> Self:
        """Fitted to these (m,) rows. `level`, (n,), is the outcome over a row's usual doses.

        Shifting or scaling is chosen by the errors, with the (n,) weights `judging`.
        """
        from sklearn.linear_model import PoissonRegressor, Ridge

        study, folds, weight = nuisances.study, nuisances.folds, nuisances.study.row_weights
        columns = np.array([nuisances.dose, nuisances.dose - nuisances.departure, level])
        splines = [*map(_spline, columns[:, rows], _KNOTS)]

        def design(values: Any) -> Floats:
            return np.hstack([spline(each) for spline, each in zip(splines, values, strict=True)])

        x, y, found = design(columns[:, rows]), study.y[rows], []
        size = max(float(np.abs(y).mean()), TINY)
        parts = {fold: folds[rows] != fold for fold in np.unique(folds)}
        makers: list[Callable[[], Any]] = [lambda: Ridge(_RIDGE)]
        if y.min() >= 0 and all(y[seen].any() for seen in parts.values()):
            makers.append(lambda: PoissonRegressor(alpha=_RIDGE / len(y), solver="newton-cholesky"))
        for make in makers:
            own, models = np.empty(len(study)), []
            for fold, seen in parts.items():
                models.append(make().fit(x[seen], y[seen] / size, weight[rows][seen]))
                for held in chunks(np.flatnonzero(folds == fold)):
                    own[held] = size * models[-1].predict(design(columns[:, held]))
            found.append((own, models))
        own, models = min(found, key=lambda each: judging @ (study.y - each[0]) ** 2)

        def curve(dose: Floats) -> Floats:
            basis = splines[0](dose)
            moved = np.hstack([basis, x[:, basis.shape[1] :]])
            return np.asarray(size * np.median([each.predict(moved) for each in models], axis=0))

        return cls(own=own, curve=curve)

    def share(self, y: Floats, other: Floats, weight: Floats) -> float:
        """How much of it, from 0 to 1, best predicts `y` beside `other`. All are (n,)."""
        gap = self.own - other
        return float(np.clip(weight * gap @ (y - other) / (weight @ gap**2 + TINY), 0, 1))


def _spline(values: Floats, count: int) -> Callable[[Floats], Floats]:
    """Cubic B-splines with knots at quantiles, which stay level beyond the ends."""
    from scipy.interpolate import BSpline

    knots = np.unique(np.quantile(values, np.linspace(0, 1, count)).astype(np.float32))
    if len(knots) < 2:
        return lambda new: np.zeros((len(new), 0))
    knots = np.pad(knots.astype(np.float64), 3, mode="edge")
    return lambda new: BSpline.design_matrix(new.clip(knots[0], knots[-1]), knots, 3).toarray()
