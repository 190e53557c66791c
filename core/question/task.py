"""One pass from a study to its scores: to fit a learner, or to judge a saved model."""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.learner import Fit, Fitted, Learner, means_fit, predict, train
from ite.core.nuisance.propensity import FOLDS
from ite.core.question.outcome import Outcome
from ite.core.question.words import Labels
from ite.core.rows import chunks, map_rows
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study

Nuisance = TypeVar("Nuisance")


@attrs.frozen(kw_only=True, eq=False)
class Task:
    """With a saved `model`, nothing is trained but nuisances, and `train` gives its predictions.

    `trainer` stands in for `ite.train`, so that a search can train several learners at once.
    The tasks for several outcomes of the same rows have one `shared` store of nuisances.
    """

    outcome: Outcome
    labels: Labels
    learner: Learner
    run: Run = attrs.field(factory=Run)
    model: Fitted | None = None
    trainer: Callable[[Learner, Study, Run], Fit] = train
    shared: dict[Any, Any] = attrs.field(factory=dict)

    @property
    def folds(self) -> int:
        """How many to cross-fit nuisances on: the learner's, so that no row informs its own."""
        count = self.learner.fold_count()
        return count if count > 1 and self.model is None else FOLDS

    def once(self, key: object, fit: Callable[[], Nuisance]) -> Nuisance:
        """A nuisance that does not depend on the outcome, fitted only for the first."""
        if key not in self.shared:
            self.shared[key] = fit()
        found: Nuisance = self.shared[key]
        return found

    def require_folds(self, question: str) -> None:
        if self.model is None and self.labels.features and self.learner.fold_count() < 2:
            raise IteError(f"{question} needs out-of-fold predictions. Fit it with --set folds=5.")

    def target(self, study: Study, received: Floats | None = None) -> Study:
        """The study with the `y` whose mean the treatment changes.

        `received`, (n,), is a treatment beside `study.t` that censoring may depend on.
        """
        if type(self.outcome).target is Outcome.target:
            return study
        x = (
            study.x
            if received is None
            else np.hstack([study.x, received[:, None]], dtype=np.float32)
        )
        found = self.outcome.target(attrs.evolve(study, x=x).complete, self.run.seed)

        def spread(values: NDArray[Any]) -> NDArray[Any]:
            everyone = np.zeros((len(study), *values.shape[1:]), values.dtype)
            everyone[study.observed] = values
            return everyone

        extra = {**map_rows(found.extra, spread), **study.extra}
        weight = study.weight
        if found.weight is not None:
            weight = np.full(len(study), found.weight.mean()) if weight is None else weight.copy()
            weight[study.observed] = found.weight
        return attrs.evolve(study, y=spread(found.y), weight=weight, extra=extra)

    def train(self, study: Study, folds: Ints | None = None) -> Fit:
        """A fit whose `held_out` has outcomes for every row, with an outcome or not.

        `folds`, (n,), take the place of the learner's own. The fit has none, and its outcomes are
        plain predictions, for a saved model and for a learner that trains on one split. With no
        covariates, the model is the arms' means, whatever the learner.
        """
        taught = attrs.evolve(study.complete, strata=None, levels={}, rows=None, folds=None)
        if self.model is not None:
            fit = Fit(model=self.model)
        elif not study.x.shape[1] or (not self.labels.features and folds is None):
            own = make_folds(study, self.folds, self.run.seed) if folds is None else folds
            fit = means_fit(taught, own[study.observed])
        elif (folds := study.folds if folds is None else folds) is None:
            fit = self.trainer(self.learner, taught, self.run)
        else:
            fit = self.learner.cross_fit(taught, folds[study.observed], self.run)
        if (fit.held_out is None) != (fit.folds is None):
            raise IteError(
                "The model returned held-out predictions without their folds, or the reverse. Its "
                "`cross_fit` must set both `held_out` and `folds`."
            )
        rows = len(study if fit.held_out is None else taught)
        outcomes = predict(fit.model, study.x) if fit.held_out is None else fit.held_out
        if outcomes.shape != (rows, study.arms) or not np.isfinite(outcomes).all():
            raise IteError(
                "The model did not predict a finite outcome for every row and arm, so nothing can "
                "be concluded from it. Try a lower learning rate, or another model."
            )
        fit = attrs.evolve(fit, held_out=outcomes)
        return fit if rows == len(study) else self._with_lost(fit, study)

    def _with_lost(self, fit: Fit, study: Study) -> Fit:
        assert fit.folds is not None and fit.held_out is not None
        seen, folds = study.observed, make_folds(study, int(fit.folds.max()) + 1, self.run.seed)
        outcomes, ranking = (
            np.empty((len(study), study.arms)),
            np.empty((len(study), study.arms - 1)),
        )
        folds[seen], outcomes[seen] = fit.folds, fit.held_out
        ranking[seen] = 0 if fit.ranking is None else fit.ranking
        for fold in np.unique(folds[~seen]).tolist():
            for rows in chunks(np.flatnonzero(~seen & (folds == fold))):
                outcomes[rows], ranking[rows] = fit.as_held_out(study.x[rows], fold)
        kept = None if fit.ranking is None else ranking
        return attrs.evolve(fit, held_out=outcomes, ranking=kept, folds=folds)
