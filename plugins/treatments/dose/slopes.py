"""Training a learner on a dose, and checking its slopes against the rows."""

from functools import partial

import attrs
import numpy as np

from ite.core.learner import Fit
from ite.core.question.task import Task
from ite.core.rows import chunks
from ite.core.run import Run
from ite.core.sampling import Sampling
from ite.core.study import Floats, Study
from ite.plugins.adjustment.regressions import SIMPLE, regress
from ite.plugins.treatments.dose.model import DoseModel, curves_of, level_and_slope
from ite.plugins.treatments.dose.propensity import DoseNuisances

_INTERVALS = 5
_ROWS_IN_AN_INTERVAL = 20
# The prior on how much of the surface's variation in slope is real.
_TRUSTS = np.linspace(0, 1, 21)
_PRIOR = np.array([0.25, *[0.25 / 19] * 19, 0.5])


@attrs.frozen(kw_only=True, eq=False)
class Predictions:
    """(n,) each, by models that never saw the row, and that read `x`.

    `level` is its outcome over the doses that it might have had, and `own` that at the one it had.
    `ranking` is its slope before any shrinking.
    """

    x: Floats
    level: Floats
    own: Floats
    slope: Floats
    ranking: Floats


def fit_slopes(nuisances: DoseNuisances, task: Task, span: float) -> tuple[Fit, Predictions]:
    """A network keeps its own slopes. Those of any other learner are corrected."""
    from ite.core.network.trainer.spec import Spec

    study, dose, folds, run = nuisances.study, nuisances.dose, nuisances.folds, task.run
    network = isinstance(task.learner, Spec)
    edges = _edges(dose) if network else np.zeros(0)
    taught = attrs.evolve(
        study,
        x=np.hstack([study.x, dose[:, None]], dtype=np.float32),
        t=np.searchsorted(edges, dose),
        arms=len(edges) + 1,
        direct=int(network),
        extra={"dose": dose} if network else {},
    )
    fit = task.train(taught, folds)
    own = np.asarray(fit.held_out)[np.arange(len(study)), taught.t]
    level, slope = np.empty((2, len(study)))
    for fold in np.unique(folds).tolist():
        for rows in chunks(np.flatnonzero(folds == fold)):
            curves = curves_of(partial(_by_fold, fit, fold), edges, study.x[rows])
            place = nuisances.mean[rows], nuisances.spread[rows], nuisances.usual.nodes
            level[rows], slope[rows] = level_and_slope(curves, *place)
    model = DoseModel(
        surface=fit.model, edges=edges, usual=nuisances.usual, span=span, binary=study.binary
    )
    found = Predictions(x=study.x, level=level, own=own, slope=slope, ranking=slope)
    if not network:
        model, found = _corrected(nuisances, model, found, run)
    return Fit(model=model, folds=folds, candidates=fit.candidates, epochs=fit.epochs), found


def predicted(nuisances: DoseNuisances, model: DoseModel, study: Study) -> Predictions:
    """By a saved model, which reads the x of this `study`."""
    level, own, slope = np.empty((3, len(nuisances.source)))
    for rows in chunks(len(level)):
        curve = model.curves(x := study.x[nuisances.source[rows]])
        place = nuisances.mean[rows], nuisances.spread[rows], nuisances.usual.nodes
        level[rows] = level_and_slope(curve, *place)[0].mean(axis=0)
        own[rows] = curve(nuisances.dose[rows]).mean(axis=0)
        slope[rows] = model.outcomes(x)[:, 1] * model.span
    x = study.x[nuisances.source]
    return Predictions(x=x, level=level, own=own, slope=slope, ranking=slope)


def _by_fold(fit: Fit, fold: int, x: Floats) -> Floats:
    return fit.as_held_out(x, fold)[0]


def _corrected(
    nuisances: DoseNuisances, model: DoseModel, found: Predictions, run: Run
) -> tuple[DoseModel, Predictions]:
    """A surface is fitted to outcomes, which hardly see a wrong slope. The slope's scores do."""
    scores = nuisances.slope_scores(nuisances.centred(nuisances.study.y - found.level), found.slope)
    study, folds = (
        attrs.evolve(nuisances.study, weight=nuisances.study.row_weights * nuisances.spread**2),
        nuisances.folds,
    )
    sampling, varying = Sampling.of(study), found.slope.copy()
    for fold in np.unique(folds):
        varying[folds == fold] -= sampling.take(folds == fold).average(varying[folds == fold])
    trust = _trust(scores, varying, sampling)
    correction, added = regress(SIMPLE, study, scores - trust * varying, folds, run.child(3))
    slope = added.copy()
    for fold in np.unique(folds):
        rest = folds != fold
        slope[~rest] += _trust(scores[rest], varying[rest], sampling.take(rest)) * varying[~rest]
    own = found.own + (slope - found.slope) * (nuisances.dose - nuisances.mean)
    return (
        attrs.evolve(
            model, trust=trust, centre=sampling.average(found.slope), correction=correction
        ),
        attrs.evolve(found, own=own, slope=slope, ranking=varying + added),
    )


def _trust(scores: Floats, varying: Floats, sampling: Sampling) -> float:
    """The posterior mean of the slope of the scores on the predictions, from 0 to 1."""
    seen = sampling.ratio(varying * (scores - sampling.average(scores)), varying**2)
    if not seen.se:
        return 1.0
    heights = -(((_TRUSTS - seen.value) / seen.se) ** 2) / 2
    return float(np.average(_TRUSTS, weights=_PRIOR * np.exp(heights - heights.max())))


def _edges(dose: Floats) -> Floats:
    """Between intervals of about equal counts, which are a network's arms. None is left empty."""
    count = int(np.clip(len(dose) // _ROWS_IN_AN_INTERVAL, 2, _INTERVALS))
    values = np.unique(dose)
    cuts = np.quantile(dose, np.arange(1, count) / count, method="lower")
    below = np.unique(np.searchsorted(values, cuts).clip(0, len(values) - 2))
    return np.asarray((values[below] + values[below + 1]) / 2)
