"""AIPW scores (Robins, Rotnitzky and Zhao 1994), from the nuisances and the predicted outcomes."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.learner import Fit
from ite.core.nuisance.groups import group_levels, leverage_correction, own_means
from ite.core.nuisance.propensity import Propensity
from ite.core.question.scores import Scores
from ite.core.question.thin_data import Margins, ThinData
from ite.core.question.treatment import Population
from ite.core.rows import per_row, take_rows
from ite.core.sampling import TINY, Sampling
from ite.core.study import Floats, Ints, Study
from ite.plugins.treatments.arms.nuisances import Nuisances

# A group that lacks an arm by chance would expect fewer rows of it than this.
_EXPECTED_ROWS = 8


@attrs.frozen(kw_only=True, eq=False)
class AIPW:
    """Shapes, for n enrolled rows and k treatments:

    predicted (n, arms), ranking (n, k), folds (n,): as in `Scores`.
    level (n,): what a row's groups add to all its predictions; `flat` if no effect varies.
    residual (n,): the outcome less its prediction under the arm received; 0 where not `seen`.
    assigned, reached: the clipped chance of each arm; and of that with an outcome.
    compared (n, k): whether a row's groups hold both sides of a contrast.
    clipped, slim, unknown (n, arms): an arm's chance was raised; was small; has no row to show.
    """

    study: Study = per_row()
    seen: NDArray[Any] = per_row()
    predicted: Floats = per_row()
    ranking: Floats | None = per_row()
    folds: Ints | None = per_row()
    level: Floats = per_row()
    flat: Floats = per_row()
    residual: Floats = per_row()
    assigned: Propensity = per_row()
    reached: Propensity = per_row()
    compared: NDArray[Any] = per_row()
    clipped: NDArray[Any] = per_row()
    slim: NDArray[Any] = per_row()
    unknown: NDArray[Any] | None = per_row()
    sampling: Sampling = per_row()
    margins: Margins

    @classmethod
    def of(cls, nuisances: Nuisances, fit: Fit, x: Floats, margins: Margins) -> Self:
        """`x` is what the model reads."""
        study, predicted = nuisances.study, fit.held_out
        seen, sampling = study.observed, Sampling.of(study)
        assert predicted is not None
        residual = (study.y - np.take_along_axis(predicted, study.t[:, None], 1)[:, 0]) * seen
        shares = np.bincount(study.t[seen], minlength=study.arms) / len(study)
        chances = (
            nuisances.assigned
            if nuisances.retained is None
            else nuisances.assigned * nuisances.retained
        )
        level = flat = np.broadcast_to(0.0, len(study))
        compared = np.ones((len(study), study.arms), dtype=bool)
        if groupings := nuisances.within.groups(sampling.weight * seen):
            level, flat = group_levels(residual, predicted, study.t, chances, groupings)
            residual = (residual - level) * seen
            sampling = attrs.evolve(
                sampling, leverage_correction=leverage_correction(groupings, sampling)
            )
            for groups in groupings:
                has = np.column_stack([groups.has(study.t == arm) for arm in range(study.arms)])
                # A small group with one arm is no sign of poor overlap: the others speak for it.
                small = np.bincount(groups.codes)[groups.codes, None] * shares < _EXPECTED_ROWS
                compared, chances = compared & has, np.where(~has & small, shares, chances)
        elif not x.shape[1]:
            sampling = attrs.evolve(sampling, leverage_correction=own_means(study, sampling))
        given = nuisances.known and nuisances.retained is None and not groupings
        reached, clipped = Propensity(chances).clipped(shares, known=given)
        unknown = None
        if not given:
            arm = np.where(seen, study.t, -1)
            reached, unknown = reached.true_to_tails(arm, sampling.weight, shares)
        assigned = reached
        if nuisances.retained is not None:
            kept = np.maximum(nuisances.retained, reached.chances)
            assigned = Propensity(np.where(clipped, nuisances.assigned, reached.chances / kept))
        return cls(
            study=attrs.evolve(study, x=x),
            seen=seen,
            predicted=predicted,
            ranking=fit.ranking,
            folds=fit.folds,
            level=level,
            flat=flat,
            residual=residual,
            assigned=assigned,
            reached=reached,
            compared=compared[:, 1:] & compared[:, :1],
            clipped=clipped,
            slim=Propensity(chances).slim(shares),
            unknown=unknown,
            sampling=sampling,
            margins=margins,
        )

    def __len__(self) -> int:
        return len(self.study)

    def inverse(self, arm: int) -> Floats:
        """(n,) 1 over the chance of being seen in `arm`, for the rows that were; else 0."""
        return np.asarray(((self.study.t == arm) & self.seen) / self.reached.chances[:, arm])

    def scores(self, population: Population = "all") -> Scores:
        """A numerator is `size * effect + riesz * residual`, and its denominator is `size`."""
        t, shape = self.study.t, (len(self), self.study.arms - 1)
        numerator, residual, treatment_residual, riesz = (
            np.empty(shape, order="F") for _ in range(4)
        )
        sizes = np.broadcast_to(1.0, shape) if population == "all" else np.empty(shape, order="F")
        unknown = None if self.unknown is None else np.empty(shape)
        untreated = None if population == "all" else np.empty(shape, order="F")
        for column, arm in enumerate(range(1, self.study.arms)):
            compared, (size, tilt) = self.compared[:, column], self._population(population, arm)
            lacking = np.zeros(len(self), dtype=bool)
            if self.unknown is not None and unknown is not None:
                lacking = self.unknown[:, arm] | self.unknown[:, 0]
                unknown[:, column] = lacking * size
            # Rows in groups with both sides stand for the others too.
            covered = self.sampling.average(size * (compared | lacking))
            scale = self.sampling.average(size) / max(covered, TINY)
            riesz[:, column] = (self.inverse(arm) - self.inverse(0)) * tilt * compared * scale
            effect = self.predicted[:, arm].astype(np.float64) - self.predicted[:, 0]
            numerator[:, column] = size * effect + riesz[:, column] * self.residual
            surprise = (t == arm) - self.reached.against_control(arm, 1e-12)
            treatment_residual[:, column] = surprise * (
                ((t == arm) | (t == 0)) & self.seen & compared
            )
            residual[:, column] = self.residual + self.level - self.flat + surprise * effect
            if untreated is not None:
                sizes[:, column] = size
                corrections = np.maximum(-riesz[:, column], 0) * self.residual
                untreated[:, column] = size * (self.predicted[:, 0] + self.level) + corrections
        return Scores(
            numerator=numerator,
            denominator=sizes,
            baseline=self.predicted[:, 0] + self.level + self.inverse(0) * self.residual,
            predicted=self.predicted,
            residual=residual,
            treatment_residual=treatment_residual,
            arm=t,
            x=self.study.x,
            source=np.arange(len(self)),
            sampling=self.sampling,
            ranking=self.ranking,
            folds=self.folds,
            propensity=self.assigned.chances,
            untreated=untreated,
            thin=ThinData(
                riesz=riesz,
                due=sizes,
                residual=self.residual,
                y=self.study.y,
                unknown=unknown,
                margins=self.margins,
            ),
        )

    def like(self, sample: Scores) -> Self:
        """The rows of a sample of the scores, with its weights."""
        if len(sample) == len(self):
            return self
        return attrs.evolve(take_rows(self, sample.source), sampling=sample.sampling)

    def observed_mean(self, arm: int) -> float:
        rows = (self.study.t == arm) & self.seen
        return self.sampling.take(rows).average(self.study.y[rows])

    def _population(self, population: Population, arm: int) -> tuple[Floats, Floats | float]:
        """(n,) how much each row counts, and the mean of that among rows with its covariates."""
        t, chances = self.study.t, self.assigned.chances
        if population == "treated":
            return (t == arm) * 1.0, chances[:, arm]
        if population == "overlap":
            chance = self.assigned.against_control(arm)
            size = ((t == arm) - chance) ** 2 * ((t == arm) | (t == 0)) * self.compared[:, arm - 1]
            return size, chance * chances[:, 0]
        return np.ones(len(self)), 1.0
