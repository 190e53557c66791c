"""A study's rows beside their predictions and propensities, and the AIPW scores that they give."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from ite.core.nuisance.propensity import Propensity
from ite.core.question.sampling import Inference, Sampling
from ite.core.question.scores import Scores
from ite.core.rows import per_row, take_rows
from ite.core.study import Floats, Ints, Study


@attrs.frozen(kw_only=True, eq=False)
class Weighted:
    """Shapes: outcomes (n, arms); ranking (n, arms - 1); folds (n,). The propensity is clipped."""

    study: Study = per_row()
    outcomes: Floats = per_row()
    propensity: Propensity = per_row()
    sampling: Sampling = per_row()
    ranking: Floats | None = per_row(None)
    folds: Ints | None = per_row(None)

    def __len__(self) -> int:
        return len(self.study)

    @cached_property
    def residual(self) -> Floats:
        """(n,) the outcome less its prediction under the arm received."""
        return self.study.y - np.take_along_axis(self.outcomes, self.study.t[:, None], 1)[:, 0]

    def scores(self) -> Scores:
        t, chances = self.study.t, self.propensity.chances
        shape = (len(self), self.study.arms - 1)
        numerator, residual, exposure = (np.empty(shape, order="F") for _ in range(3))
        control = (t == 0) * self.residual / chances[:, 0]
        for arm in range(1, self.study.arms):
            effect = self.outcomes[:, arm].astype(np.float64) - self.outcomes[:, 0]
            numerator[:, arm - 1] = effect + (t == arm) * self.residual / chances[:, arm] - control
            surprise = (t == arm) - self.propensity.against_control(arm)
            exposure[:, arm - 1] = surprise * ((t == arm) | (t == 0))
            residual[:, arm - 1] = self.residual + surprise * effect
        return Scores(
            numerator=numerator,
            denominator=np.broadcast_to(1.0, shape),
            baseline=self.outcomes[:, 0] + control,
            predicted=self.outcomes,
            residual=residual,
            exposure=exposure,
            arm=t,
            x=self.study.x,
            source=np.arange(len(self)),
            sampling=self.sampling,
            ranking=self.ranking,
            folds=self.folds,
        )

    def like(self, sample: Scores) -> Self:
        """The rows of a sample of the scores, with its weights."""
        if len(sample) == len(self):
            return self
        return attrs.evolve(take_rows(self, sample.source), sampling=sample.sampling)

    def on_treated(self, arm: int) -> Inference:
        """The average effect among the rows that received `arm`."""
        t, chances = self.study.t, self.propensity.chances
        surplus = self.study.y - self.outcomes[:, 0]
        surplus *= (t == arm) - (t == 0) * chances[:, arm] / chances[:, 0]
        return self.sampling.ratio(surplus, t == arm)

    def observed_mean(self, arm: int) -> float:
        rows = self.study.t == arm
        return self.sampling.take(rows).average(self.study.y[rows])
