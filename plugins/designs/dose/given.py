"""The doses that were given, and those that each row might have had."""

from typing import Any, Self

import attrs
import numpy as np
from scipy import special

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.learner import State
from ite.core.nuisance.chances import cross_fit_chances
from ite.core.nuisance.groups import Groups, group_part
from ite.core.nuisance.propensity import FOLDS
from ite.core.rows import join_rows
from ite.core.run import Run
from ite.core.study import STRATA, Floats, Ints, Study
from ite.plugins.designs.nuisances import FLEXIBLE, SIMPLE, Nuisance, regress
from ite.plugins.designs.within import candidates
from ite.plugins.learners import saved

# Shares of rows by their departure from the usual dose. Each band's mean stands for it in slopes.
_BANDS = (0.0, 0.07, 0.31, 0.69, 0.93, 1.0)
MASSES = np.diff(_BANDS)
_PLAUSIBLE = (0.025, 0.975)
_NARROWEST, _WIDEST = 0.2, 5.0
_DETERMINED = 0.02
_LARGE_GROUP, _FEW_CHANGES = 20, 0.1
_RAREST_SEEN = 0.05


@attrs.frozen(kw_only=True, eq=False)
class Usual:
    """A row's dose is `mean(x) + spread(x) * u`, where u has one law for all rows.

    `relative` models the variance over `variance`. `nodes` are the means of u in its bands, and
    `plausible` the limits of its central 95%.
    """

    mean: Nuisance
    relative: Nuisance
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
            mean=Nuisance.restore(state["mean"]),
            relative=Nuisance.restore(state["relative"]),
            variance=saved.number(state["variance"]),
            nodes=saved.array(state["nodes"], len(MASSES)),
            plausible=saved.array(state["plausible"], 2),
        )


@attrs.frozen(kw_only=True, eq=False)
class Given:
    """For the n rows that have an outcome. `study.x` ends with each grouping's mean dose.

    mean, spread (n,): by `usual`, out of fold.   departure (n,): the dose less that mean and its
    groups'.
    """

    study: Study
    dose: Floats
    folds: Ints
    groups: dict[str, Groups]
    usual: Usual
    mean: Floats
    spread: Floats
    departure: Floats

    @classmethod
    def of(cls, study: Study, name: str, count: int, run: Run) -> Self:
        """`study.extra["dose"]` is scaled. `name` is the treatment's."""
        study = _for_all_enrolled(study, run.seed)
        dose, weight = study.extra["dose"], study.row_weights
        groups = _groupings(study, dose)
        means = [each.means(dose)[each.codes, None] for each in groups.values()]
        study = attrs.evolve(study, x=np.hstack([study.x, *means], dtype=np.float32))
        folds = make_folds(study, count, run.seed)
        mean_model, mean = regress(FLEXIBLE, study, dose, folds, run.child(1))
        departure = dose - mean - group_part(dose - mean, [*groups.values()])
        variance = float(weight @ departure**2 / len(study))
        if variance <= _DETERMINED * np.cov(
            dose - group_part(dose, [*groups.values()]), aweights=weight
        ):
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
        usual = Usual(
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
            groups=groups,
            usual=usual,
            mean=mean,
            spread=spread,
            departure=departure,
        )

    def within(self, values: Floats) -> Floats:
        """(n,) values less what their groups explain."""
        return values - group_part(values, [*self.groups.values()])

    def slope_scores(self, residual: Floats, slope: Floats) -> Floats:
        """(n,) whose mean in any group is its slope. `residual` is y less its mean given x."""
        return slope + self.departure / self.spread**2 * (residual - slope * self.departure)


def _for_all_enrolled(study: Study, seed: int) -> Study:
    """Rows with an outcome weigh for those of like covariates and dose that have none."""
    if study.lost is None:
        return study
    everyone, kept = join_rows(attrs.evolve(study, lost=None), study.lost), len(study)
    seen = (np.arange(len(everyone)) < kept).astype(np.intp)
    chance: Any = kept / len(everyone)
    if len(study.lost) >= 10:
        x = np.column_stack([everyone.x, everyone.extra["dose"]])
        response = Study(x=x, t=seen, y=everyone.y, weight=everyone.weight)
        chance = cross_fit_chances(response, make_folds(response, FOLDS, seed), seed)[:kept, 1]
    weight = study.row_weights / np.maximum(chance, _RAREST_SEEN)
    return attrs.evolve(study, weight=weight, lost=None)


def _groupings(study: Study, dose: Floats) -> dict[str, Groups]:
    """Strata; and other groups if doses differ between them, or if they are too large to cost."""
    chosen = {}
    for name, codes in candidates(study):
        groups, count = Groups(codes, study.row_weights), int(np.count_nonzero(np.bincount(codes)))
        gaps = dose - Groups(codes, np.ones(len(study))).means(dose)[codes]
        within = float(gaps @ gaps) / max(len(study) - count, 1)
        between = (len(study) * dose.var() - gaps @ gaps) / max(count - 1, 1)
        # However small the changes within groups are, only they are free of what sets a group's
        # dose.
        varies = np.mean(np.abs(gaps) > 1e-6) > _FEW_CHANGES
        large = len(study) >= _LARGE_GROUP * count
        if name == STRATA or (
            varies
            and (large or special.fdtrc(count - 1, len(study) - count, between / within) < 0.1)
        ):
            chosen[name] = groups
    return chosen
