"""Everyone who was enrolled, with the chance of each arm and of being seen to the end."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.learner import CHUNK_ROWS, Fit, predict
from ite.core.nuisance.groups import Groups, chances_within
from ite.core.nuisance.propensity import Propensity, with_propensity
from ite.core.nuisance.retention import folds_for_lost, retention
from ite.core.nuisance.screening import assigned_whole
from ite.core.rows import join_rows
from ite.core.study import Feature, Floats, Ints, Study
from ite.plugins.designs.within import Within


@attrs.frozen(kw_only=True, eq=False)
class Cohort:
    """The n rows of `study`, of which the first `complete` have an outcome.

    assigned, retained (n, arms): the chance of each arm, and of an outcome under it (None if all
    have one). Neither is clipped. `known` says that the first was given.
    """

    study: Study
    complete: int
    folds: Ints
    within: Within
    assigned: Floats
    retained: Floats | None
    known: bool

    @classmethod
    def of(cls, study: Study, features: tuple[Feature, ...], count: int, seed: int) -> Self:
        """Fit the nuisances, on the `count` folds that a learner with this seed will use."""
        complete, lost, folds = len(study), study.lost, make_folds(study, count, seed)
        if lost is not None:
            folds = np.concatenate([folds, folds_for_lost(study, lost, folds, seed)])
            study = join_rows(attrs.evolve(study, lost=None), lost)
        within = Within.choose(
            study, slice(None) if lost is None else np.arange(complete), features
        )
        assigned = Propensity.of(_with_propensity(study, within, folds, seed)).chances
        if within.codes:
            assigned = chances_within(assigned, study.t, within.groups(study.row_weights))
        seen = np.arange(len(study)) < complete
        return cls(
            study=study,
            complete=complete,
            folds=folds,
            within=within,
            assigned=assigned,
            retained=None if lost is None else retention(study, seen, folds, seed),
            known=study.propensity is not None,
        )

    @property
    def seen(self) -> NDArray[Any]:
        return np.arange(len(self.study)) < self.complete

    def for_learner(self) -> tuple[Study, Floats]:
        """The rows with an outcome, with their propensity among such rows; and every row's x."""
        study, chances = self.within.for_learner(self.study), self.assigned
        x = study.x
        if self.within.codes:
            # A learner may divide by these, and a group with one arm makes them 0.
            chances = np.maximum(chances, 1e-3)
        if self.retained is not None or self.within.codes:
            chances = chances * (1.0 if self.retained is None else self.retained)
            chances = chances / chances.sum(axis=1, keepdims=True)
        study = attrs.evolve(study, propensity=chances, strata=None, levels={})
        return (study if self.retained is None else study.take(self.seen)), x

    def predictions(self, fit: Fit, x: Floats) -> tuple[Floats, Floats | None, Ints | None]:
        """Every row's outcomes and ranking by a model that never saw it, and that model's fold."""
        if (fit.held_out is None) != (fit.folds is None):
            raise IteError(
                "The model returned held-out predictions without their folds, or the reverse. Its "
                "`cross_fit` must set both `held_out` and `folds`."
            )
        outcomes = predict(fit.model, x) if fit.held_out is None else fit.held_out
        expected = (len(x) if fit.held_out is None else self.complete, self.study.arms)
        if outcomes.shape != expected or not np.isfinite(outcomes).all():
            raise IteError(
                "The model did not predict a finite outcome for every row and arm, so nothing can "
                "be concluded from it. Try a lower learning rate, or another model."
            )
        if fit.folds is None or self.retained is None:
            return outcomes, fit.ranking, fit.folds
        x, folds = x[self.complete :], self.folds[self.complete :] % (fit.folds.max() + 1)
        more, ranking = np.empty((len(x), expected[1])), np.empty((len(x), expected[1] - 1))
        for fold in np.unique(folds).tolist():
            own = np.flatnonzero(folds == fold)
            for rows in np.array_split(own, len(own) // CHUNK_ROWS + 1):
                more[rows], ranking[rows] = fit.as_held_out(x[rows], fold)
        return (
            np.concatenate([outcomes, more]),
            None if fit.ranking is None else np.concatenate([fit.ranking, ranking]),
            np.concatenate([fit.folds, folds]),
        )


def _with_propensity(study: Study, within: Within, folds: Ints, seed: int) -> Study:
    """By a model that cannot tell the groups apart, since their shares are matched afterwards."""
    if not within.codes:
        return with_propensity(study, seed, folds)
    blind = attrs.evolve(study, x=study.x[:, within.columns])
    if study.cluster is None or assigned_whole(Groups(study.cluster, study.row_weights), study):
        return with_propensity(blind, seed, folds)
    # Between whole clusters, their own shares would drown what the covariates say.
    return with_propensity(attrs.evolve(blind, cluster=None), seed)
