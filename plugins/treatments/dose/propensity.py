"""The generalised propensity: the doses that each row might have had."""

from typing import Any, Self

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.learner import State
from ite.core.nuisance.groups import Groups, group_part
from ite.core.nuisance.propensity import CLIP
from ite.core.nuisance.retention import retention
from ite.core.question.task import Task
from ite.core.study import Floats, Ints, Study
from ite.plugins.adjustment.regressions import FLEXIBLE, SIMPLE, Regression, regress
from ite.plugins.adjustment.within import Within
from ite.plugins.learners import saved

# Shares of rows by their departure from the usual dose. Each band's mean stands for it in slopes.
_BANDS = (0.0, 0.07, 0.31, 0.69, 0.93, 1.0)
MASSES = np.diff(_BANDS)
_PLAUSIBLE = (0.025, 0.975)
# By judgement: no row's variance is taken to be over five times the usual, or under a fifth.
_NARROWEST, _WIDEST = 0.2, 5.0
_DETERMINED = 0.02


@attrs.frozen(kw_only=True, eq=False)
class GeneralisedPropensity:
    """A row's dose is `mean(x) + spread(x) * u`, where u has one law for all rows.

    `relative` models the variance over `variance`. `nodes` are the means of u in its bands, and
    `plausible` the limits of its central 95%.
    """

    mean: Regression
    relative: Regression
    variance: float
    nodes: Floats
    plausible: Floats

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """(n,) means and spreads."""
        relative = self.relative.model.outcomes(x)[:, 0].clip(_NARROWEST, _WIDEST)
        return self.mean.model.outcomes(x)[:, 0], np.sqrt(self.variance * relative)

    def state(self) -> State:
        nuisances = {"mean": self.mean.state(), "relative": self.relative.state()}
        return attrs.asdict(self, recurse=False) | nuisances

    @classmethod
    def restore(cls, state: Any) -> Self:
        return cls(
            mean=Regression.restore(state["mean"]),
            relative=Regression.restore(state["relative"]),
            variance=saved.number(state["variance"]),
            nodes=saved.array(state["nodes"], len(MASSES)),
            plausible=saved.array(state["plausible"], 2),
        )


@attrs.frozen(kw_only=True, eq=False)
class DoseNuisances:
    """For the n rows that have an outcome. `study.x` ends with each grouping's mean dose.

    Their weights let them stand for the rows like them that have none, and `source` has their
    places.

    mean, spread (n,): by `usual`, out of fold.   departure (n,): the dose less that mean and its
    groups'.
    """

    study: Study
    dose: Floats
    folds: Ints
    source: Ints
    lost: int
    within: Within
    groups: list[Groups]
    usual: GeneralisedPropensity
    mean: Floats
    spread: Floats
    departure: Floats

    @classmethod
    def of(cls, study: Study, dose: Floats, task: Task) -> Self:
        """`dose`, (n,), is scaled."""
        run, name, source = task.run, task.labels.treatment, np.flatnonzero(study.observed)
        if lost := len(study) - len(source):
            x = np.column_stack([study.x, dose])
            response = attrs.evolve(study, x=x, t=np.zeros_like(study.t), arms=1)
            kept = retention(response, make_folds(study, task.folds, run.seed), run.seed)[:, 0]
            study = attrs.evolve(study, weight=study.row_weights / np.maximum(kept, CLIP)).complete
        dose, weight = dose[source], study.row_weights
        within = Within.choose(study, dose, task.labels.features)
        study, groups = within.for_learner(study), within.groups(weight)
        folds = make_folds(study, task.folds, run.seed)
        mean_model, mean = task.once(
            ("usual dose", source.tobytes(), *within.codes),
            lambda: regress(FLEXIBLE, study, dose, folds, run.child(1)),
        )
        departure = dose - mean - group_part(dose - mean, groups)
        variance = float(weight @ departure**2 / len(study))
        if variance <= _DETERMINED * np.cov(dose - group_part(dose, groups), aweights=weight):
            raise IteError(
                f"The covariates all but determine the dose {name!r}, so its effect cannot be told "
                "from theirs. Leave out any column that was computed from it, or that set it."
            )
        relative_model, relative = regress(
            SIMPLE, study, departure**2 / variance, folds, run.child(2)
        )
        relative = relative.clip(_NARROWEST, _WIDEST)
        variance = float(weight @ (departure**2 / relative) / len(study))
        spread = np.sqrt(variance * relative)
        ordered = np.sort(departure / spread)
        bands = np.split(ordered, np.ceil(np.array(_BANDS[1:-1]) * (len(ordered) - 1)).astype(int))
        usual = GeneralisedPropensity(
            mean=mean_model,
            relative=relative_model,
            variance=variance,
            nodes=np.array([band.mean() for band in bands]),
            plausible=np.quantile(ordered, _PLAUSIBLE),
        )
        return cls(
            study=study,
            dose=dose,
            folds=folds,
            source=source,
            lost=lost,
            within=within,
            groups=groups,
            usual=usual,
            mean=mean,
            spread=spread,
            departure=departure,
        )

    def centred(self, values: Floats) -> Floats:
        """(n,) values less what their groups explain."""
        return values - group_part(values, self.groups)

    def slope_scores(self, residual: Floats, slope: Floats) -> Floats:
        """(n,) whose mean in any group is its slope. `residual` is y less its mean given x."""
        return slope + self.departure / self.spread**2 * (residual - slope * self.departure)
