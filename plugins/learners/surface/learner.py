"""A learner for weak, smooth signals, such as an effect seen through much noise."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.learner import Fit, Fitted, Learner, State
from ite.core.options import option
from ite.core.run import Run, one_blas_thread
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners.surface.basis import Bumps, Curves
from ite.plugins.learners.surface.model import FittedSurface, Sheet, after_arm
from ite.plugins.learners.surface.ridge import extended, moments, solve

_MOST_COLUMNS = 200
_MOST_CELLS = 20_000_000
_SAMPLED = 3000
_CURVE_STEPS, _BUMP_STEPS = 4, 3
# The share of the outcome's variance that the prior starts from, for curves and at least for bumps.
_CURVE_SHARE, _BUMP_SHARE = 0.02, 0.003


@attrs.frozen(kw_only=True)
class Surface(Learner):
    """A Gaussian process on ranks: a curve for each covariate, and `bumps` for their interplay.

    The evidence sets how far each curve bends. Bumps are narrow along the covariates whose curves
    matter, and flat along the others. If `guided`, the last covariate is a prediction made from
    the others, and those that it depends on are expected to matter more.
    A table with very many rows or columns is fitted on some of them.
    """

    bumps: int = option(128, high=2000)
    guided: bool = False

    def fit(self, study: Study, run: Run) -> Fitted:
        return self._fit(study, None, run)

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        if not self.guided and study.x.shape[1] + study.arms - 1 > _MOST_COLUMNS:
            # The outcome then chooses the columns, and must not do so for its own fold.
            return super().cross_fit(study, folds, run)
        model, held_out = self._fit(study, folds, run), np.empty((len(study), study.arms))
        for fold, sheet in enumerate(model.sheets):
            own = attrs.evolve(model, sheets=(sheet,))
            held_out[folds == fold] = own.outcomes(study.x[folds == fold])
        return Fit(model=model, held_out=held_out, folds=folds)

    def restore(self, state: State) -> Fitted:
        return FittedSurface.from_state(state)

    def _fit(self, study: Study, folds: Ints | None, run: Run) -> FittedSurface:
        """A sheet without each of the `folds`, or one for all rows."""
        width = min(9 * study.x.shape[1], 400) + self.bumps
        rows = np.random.default_rng(run.seed).permutation(np.flatnonzero(study.row_weights))
        rows = rows[: _MOST_CELLS // max(width, 1)]
        study = study.take(rows)
        trained = [np.full(len(rows), True)]
        if folds is not None:
            trained = [folds[rows] != fold for fold in range(int(folds.max()) + 1)]
        x, weight = after_arm(study.x, study.t, study.arms), study.row_weights
        centre = float(np.average(study.y, weights=weight))
        scale = float(np.average((study.y - centre) ** 2, weights=weight) ** 0.5) or 1.0
        scaled = attrs.evolve(study, y=(study.y - centre) / scale)
        # The matrices are small: a second thread costs more than it gives.
        with one_blas_thread():
            columns = _columns(x, x[:, -1] if self.guided else study.y, study.arms)
            curves = Curves.of(x[: 10 * _SAMPLED], columns)
            sheets = self._sheets(scaled, curves, x, trained)
        return FittedSurface(
            curves=curves,
            sheets=sheets,
            centre=centre,
            scale=scale,
            arms=study.arms,
            binary=study.binary,
        )

    def _sheets(
        self, study: Study, curves: Curves, x: Floats, trained: Sequence[NDArray[Any]]
    ) -> tuple[Sheet, ...]:
        """One for each (n,) mask of rows. The rows are in random order."""
        values, places = curves(x)
        count, owners, weight = len(places), curves.owners, study.row_weights
        guide = _guide(values[:, :_SAMPLED], owners) if self.guided else np.ones(count)
        hints, spread = (1 + guide) / 2, places[:, :_SAMPLED].var(axis=1)
        whole, sheets = moments(values, study.y, weight), []
        for kept in trained:
            if not kept.any():
                kept = ~kept
            rows = kept.sum() / _design_effect(attrs.evolve(study, x=x[:, :0]).take(kept))
            products: Floats = whole - moments(values[:, ~kept], study.y[~kept], weight[~kept])
            start = hints * _CURVE_SHARE / max(count, 1)
            ridge = solve(products, rows, owners, hints, start, _CURVE_STEPS)

            # The constant keeps a covariate that matters only together with another.
            importance = _relative(ridge.sizes) + guide / 2 + 0.15
            rates = importance * np.sqrt(2 / (importance**2 @ spread or 1))
            bumps = Bumps.among(places[:, :_SAMPLED], rates.astype(np.float32), self.bumps)
            whitener = bumps.whitener().astype(np.float32)
            if len(whitener):
                more = whitener @ bumps(places)
                products = extended(products, values, more, study.y, weight * kept)
                groups = np.append(owners, np.full(len(more), count))
                start = np.append(0.7 * ridge.variances, max(ridge.sizes.sum(), _BUMP_SHARE))
                ridge = solve(products, rows, groups, np.append(hints, 0), start, _BUMP_STEPS)
            slopes, heights = np.split(ridge.slopes.astype(np.float32), [len(owners)])
            sheets.append(
                Sheet(level=ridge.level, slopes=slopes, bumps=bumps, heights=heights @ whitener)
            )
        return tuple(sheets)


def _columns(x: Floats, target: Floats, arms: int) -> Ints:
    """All of them or, of very many, the arms' flags and those that best follow `target`, (n,)."""
    if x.shape[1] <= _MOST_COLUMNS:
        return np.arange(x.shape[1])
    x, target = x[:_SAMPLED].astype(np.float64), target[:_SAMPLED].astype(np.float64)
    likeness = np.abs((target - target.mean()) @ (x - x.mean(axis=0))) / (x.std(axis=0) + 1e-300)
    likeness[: arms - 1] = likeness[-1] = np.inf
    return np.sort(np.argsort(-likeness)[:_MOST_COLUMNS])


def _guide(values: Floats, owners: Ints) -> Floats:
    """(d,) with mean 1: how far the last covariate follows each, going by the curves' `values`."""
    last = int(owners.max())
    others = owners < last
    products = moments(values[others], values[last], np.ones(values.shape[1]))
    sizes = solve(products, 300, owners[others], np.ones(last), np.full(last, 0.1), 0).sizes
    return _relative(np.append(sizes, sizes.max(initial=0)))


def _relative(variances: Floats) -> Floats:
    """Standard deviations, with mean 1."""
    sizes = np.sqrt(variances + 1e-14)
    return np.asarray(sizes * len(sizes) / (sizes.sum() or 1))


def _design_effect(study: Study) -> float:
    """How many rows say as much as one would, if it were independent and rightly weighted."""
    weight = study.row_weights
    left = study.y - np.average(study.y, weights=weight)
    pulls = weight * left
    scatter = float(pulls @ pulls)
    if study.cluster is not None:
        totals = np.bincount(np.unique(study.cluster, return_inverse=True)[1], pulls)
        scatter = max(scatter, float(totals @ totals))
    return max(float(scatter / (pulls @ left or 1)), 1.0)
