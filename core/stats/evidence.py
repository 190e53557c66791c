"""A study beside predictions for its rows, and the doubly robust scores that they give."""

from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.errors import IteError
from ite.core.stats.inference import Sampling
from ite.core.study import Floats, Ints, Study

CLIP = 0.01
_FEWEST_SAMPLED = 5_000


@attrs.frozen(kw_only=True, eq=False)
class Contrast:
    """The rows of one arm and of the control, with what the covariates predict taken out.

    With g the chance of the arm rather than the control, `exposure` is treated - g and
    `residual` is y - (g * arm's outcome + (1 - g) * control's). Then the residual is the
    exposure times the effect, plus noise. Shapes: all (m,); `rows` indexes the evidence.
    """

    rows: Ints
    exposure: Floats
    residual: Floats
    sampling: Sampling

    def centred(self, values: Floats) -> Floats:
        """`exposure * values`, made orthogonal to the exposure so that no average effect leaks."""
        information = self.exposure**2
        return self.exposure * (
            values - self.sampling.ratio(information * values, information).value
        )

    def unexplained(self, effects: Floats | float = 0.0) -> Floats:
        """The residual that is left by `effects` plus the best constant."""
        left = self.residual - self.exposure * effects
        constant = self.sampling.ratio(self.exposure * left, self.exposure**2).value
        return np.asarray(left - constant * self.exposure)


@attrs.frozen(kw_only=True, eq=False)
class Evidence:
    """Shapes: outcomes and propensity (clipped) (n, arms); ranking (n, arms - 1); folds (n,).

    `folds` is None when one model predicted every row.
    """

    study: Study
    outcomes: Floats
    propensity: Floats
    sampling: Sampling
    ranking: Floats | None = None
    folds: Ints | None = None

    def __len__(self) -> int:
        return len(self.study)

    @cached_property
    def residual(self) -> Floats:
        """(n,) the outcome less its prediction under the arm received."""
        return self.study.y - np.take_along_axis(self.outcomes, self.study.t[:, None], 1)[:, 0]

    def score(self, arm: int) -> Floats:
        """(n,) AIPW scores, whose mean in any group is that group's outcome under `arm`."""
        score = self.residual / self.propensity[:, arm]
        score *= self.study.t == arm
        score += self.outcomes[:, arm]
        return score

    def effect_score(self, arm: int) -> Floats:
        return self.score(arm) - self.score(0)

    def effects(self, arm: int) -> Floats:
        return self.outcomes[:, arm].astype(np.float64) - self.outcomes[:, 0]

    def priority(self, arm: int) -> Floats:
        """(n,) predicted effects as they were before any shrinking to a constant."""
        return self.effects(arm) if self.ranking is None else self.ranking[:, arm - 1]

    def chance(self, arm: int) -> Floats:
        """(n,) the chance of `arm`, given that a row had either it or the control."""
        return self.propensity[:, arm] / (self.propensity[:, arm] + self.propensity[:, 0])

    def contrast(self, arm: int) -> Contrast:
        t = self.study.t
        rows = np.flatnonzero((t == arm) | (t == 0))
        exposure = (t[rows] == arm) - self.chance(arm)[rows]
        return Contrast(
            rows=rows,
            exposure=exposure,
            residual=self.residual[rows] + exposure * self.effects(arm)[rows],
            sampling=self.sampling.take(rows),
        )

    def fold_rows(self) -> list[Ints]:
        """The rows that each model predicted."""
        if self.folds is None:
            return [np.arange(len(self))]
        found = (np.flatnonzero(self.folds == fold) for fold in range(int(self.folds.max()) + 1))
        return [rows for rows in found if len(rows)]

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(
            study=self.study.take(rows),
            outcomes=self.outcomes[rows],
            propensity=self.propensity[rows],
            sampling=self.sampling.take(rows),
            ranking=None if self.ranking is None else self.ranking[rows],
            folds=None if self.folds is None else self.folds[rows],
        )

    def sample(self, seed: int, *, rows: int, cells: int) -> Self:
        """At most about this many rows and cells. Small arms stay whole; weights make up for it."""
        size = min(rows, max(cells // max(self.study.x.shape[1], 1), _FEWEST_SAMPLED))
        if len(self) <= size:
            return self
        t, arms = self.study.t, self.study.arms
        chance = np.minimum(size / arms / np.bincount(t, minlength=arms), 1.0)
        kept = self.take(np.flatnonzero(np.random.default_rng(seed).random(len(t)) < chance[t]))
        weight = kept.sampling.weight / chance[kept.study.t]
        return attrs.evolve(kept, sampling=Sampling(weight / weight.mean(), kept.sampling.cluster))


def gather(
    study: Study,
    outcomes: Floats,
    *,
    known_propensity: bool,
    ranking: Floats | None = None,
    folds: Ints | None = None,
) -> tuple[Evidence, float]:
    """The evidence in rows of positive weight, and the share whose propensity was clipped."""
    if study.propensity is None:
        raise IteError("The study has no propensity. Give the known one, or cross-fit one first.")
    if outcomes.shape != (len(study), study.arms) or not np.isfinite(outcomes).all():
        raise IteError(
            "The model did not predict a finite outcome for every row and arm, so nothing can be "
            "concluded from it. Try a lower learning rate, or another model."
        )
    cluster = None if study.cluster is None else np.unique(study.cluster, return_inverse=True)[1]
    sampling = Sampling(study.row_weights, cluster)
    # A fixed floor would clip nearly every row of a rare arm.
    shares = np.bincount(study.t, minlength=study.arms) / len(study)
    floor = np.clip(shares / 10, 1e-9, 1e-9 if known_propensity else CLIP)
    clipped = np.asarray((study.propensity < floor).any(axis=1))
    propensity = study.propensity
    if clipped.any():
        propensity = np.clip(propensity, floor, 1 - floor.min())
    evidence = Evidence(
        study=study,
        outcomes=outcomes,
        propensity=propensity,
        sampling=sampling,
        ranking=ranking,
        folds=folds,
    )
    if not (counted := sampling.weight > 0).all():
        evidence, clipped = evidence.take(counted), clipped[counted]
    return evidence, float(clipped.mean())
