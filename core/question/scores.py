"""The one value that the statistics read, whatever the question."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.question.diagnostics import ArmDiagnostics, Diagnostics
from ite.core.question.thin_data import ThinData
from ite.core.rows import per_row, take_rows
from ite.core.sampling import TINY, Inference, Sampling
from ite.core.study import Floats, Ints

# Bounds on time and memory, set by judgement. Averages use every row.
_JUDGED_ROWS, _JUDGED_CELLS = 1_500_000, 75_000_000
_SEARCHED_ROWS, _SEARCHED_CELLS = 200_000, 20_000_000
_FEWEST_SAMPLED = 5_000


@attrs.frozen(kw_only=True, eq=False)
class Contrast:
    """The m rows that inform one contrast. Shapes: all (m,); `rows` indexes the scores."""

    rows: Ints
    treatment_residual: Floats
    residual: Floats
    sampling: Sampling

    def centred(self, values: Floats) -> Floats:
        """`treatment_residual * values`, made orthogonal to it so that no average effect leaks."""
        information = self.treatment_residual**2
        return self.treatment_residual * (
            values - self.sampling.ratio(information * values, information).value
        )

    def unexplained(self, effects: Floats | float = 0.0) -> Floats:
        """The residual that is left by `effects` plus the best constant."""
        left = self.residual - self.treatment_residual * effects
        constant = self.sampling.ratio(
            self.treatment_residual * left, self.treatment_residual**2
        ).value
        return np.asarray(left - constant * self.treatment_residual)


@attrs.frozen(eq=False)
class Terms:
    """What bears on choosing each of n rows, beside its predicted outcomes.

    take_up (n,): the chance that choosing it gets it treated.   cost (n,): its own, for any arm.
    toll (n, k): what guardrails charge for its predicted harms. Nobody pays that.
    """

    take_up: Floats | None = per_row(None)
    cost: Floats | None = per_row(None)
    toll: Floats | None = per_row(None)

    @property
    def spend(self) -> Floats | float:
        """How much of a budget each row takes."""
        return 1.0 if self.cost is None else self.cost


NO_TERMS = Terms()


@attrs.frozen(kw_only=True, eq=False)
class Scores:
    """What each of n rows says of k contrasts, each between one arm and the control.

    numerator, denominator (n, k): the ratio of their means in any group is that group's effect.
    baseline (n,): its mean in any group is that group's outcome under the control.
    predicted (n, k + 1): each arm's outcome, by a model that never saw the row.
    ranking (n, k): predicted effects before any shrinking to a constant, if they were shrunk.
    residual, treatment_residual (n, k): the first is the second times the effect, plus noise
        (Robinson 1988). The second is 0 where a row says nothing of a contrast.
    arm (n,): the side that a row is on.   x (n, d): its covariates.
    folds (n,): which model predicted it; None when one model predicted every row.
    source (n,): its place in the study.
    expected (n, k): the mean of the denominator given x, where that is a noisy score itself.
    untreated (n, k): a numerator for the outcome under the control, among the rows that the effect
        is for. Risk ratios need it, unless the denominator is 1.
    take_up (n,): the chance that choosing a row gets it treated, as predicted without the row.
    thin: what lets intervals allow for thin data; without it they rest on the scatter alone.
    cost (n,), toll (n, k): as in `Terms`. They come with a goal, and no question gives them.
    propensity (n, k + 1): each side's, as the scores used it.

    averaged: the scores for averages and subgroups, where those are not for every row.
    diagnostics, by_contrast: what to show beside the effects; the second has k entries, or none.
    predictive: columns that predict the outcome, the best first, for default subgroups.
    ratio_scale: whether the outcome has a true zero, as a lift needs.
    profiles: for each grouping that the learner was told of, a (groups, k + 1) table: what a group
        adds to the outcome, then its share in each treatment. Those shares end the model's x.

    Methods take an `arm` from 1 to k, which is column `arm - 1` of the (n, k) arrays.
    """

    numerator: Floats = per_row()
    denominator: Floats = per_row()
    baseline: Floats = per_row()
    predicted: Floats = per_row()
    residual: Floats = per_row()
    treatment_residual: Floats = per_row()
    arm: Ints = per_row()
    x: Floats = per_row()
    source: Ints = per_row()
    sampling: Sampling = per_row()
    ranking: Floats | None = per_row(None)
    folds: Ints | None = per_row(None)
    thin: ThinData | None = per_row(None)
    expected: Floats | None = per_row(None)
    untreated: Floats | None = per_row(None)
    take_up: Floats | None = per_row(None)
    propensity: Floats | None = per_row(None)
    cost: Floats | None = per_row(None)
    toll: Floats | None = per_row(None)
    averaged: "Scores | None" = None
    diagnostics: Diagnostics = attrs.field(factory=Diagnostics)
    by_contrast: tuple[ArmDiagnostics, ...] = ()
    predictive: tuple[str, ...] = ()
    ratio_scale: bool = True
    profiles: Mapping[str, Floats] = attrs.field(factory=dict)

    def __len__(self) -> int:
        return len(self.arm)

    @property
    def arms(self) -> int:
        """How many there are, the control included."""
        return int(self.predicted.shape[1])

    @property
    def terms(self) -> Terms:
        return Terms(self.take_up, self.cost, self.toll)

    def average(self, arm: int) -> Inference:
        size = self.denominator[:, arm - 1]
        ratio = self.sampling.ratio if self.expected is None else self.sampling.anderson_rubin
        found = ratio(self.numerator[:, arm - 1], size)
        if not np.isfinite(found.se):
            return found
        mix = np.eye(self.arms - 1)[arm - 1] / max(self.sampling.average(size), TINY)
        return self.supported(found, mix)

    def p_value(self, arm: int) -> float:
        """Against no effect on average. A ratio of two scores is zero where its top is."""
        if self.expected is None:
            return self.average(arm).p_value
        top = self.sampling.mean(self.numerator[:, arm - 1])
        return self.supported(top, np.eye(self.arms - 1)[arm - 1]).p_value

    def size(self, arm: int) -> Floats:
        """(n,) how much each row counts in the average; never negative."""
        return (self.denominator if self.expected is None else self.expected)[:, arm - 1]

    def supported(self, found: Inference, mix: Floats) -> Inference:
        """`found` is the mean of `mix * numerator` over all arms. Widen it if few rows speak."""
        if self.thin is None:
            return found
        return attrs.evolve(found, beyond=self.thin.beyond(mix, self.sampling, found.freedom))

    def informing(self, arm: int, side: int) -> NDArray[np.bool_]:
        """(n,) the rows of arm `side` that say something of the contrast of `arm`."""
        return np.asarray((self.arm == side) & (self.treatment_residual[:, arm - 1] != 0))

    @property
    def rounding(self) -> float:
        return rounding(self.predicted)

    def effects(self, arm: int) -> Floats:
        return self.predicted[:, arm].astype(np.float64) - self.predicted[:, 0]

    def priority(self, arm: int) -> Floats:
        """(n,) predicted effects as they were before any shrinking to a constant."""
        return self.effects(arm) if self.ranking is None else self.ranking[:, arm - 1]

    def contrast(self, arm: int) -> Contrast:
        rows = np.flatnonzero(self.treatment_residual[:, arm - 1])
        return Contrast(
            rows=rows,
            treatment_residual=self.treatment_residual[rows, arm - 1],
            residual=self.residual[rows, arm - 1],
            sampling=self.sampling.take(rows),
        )

    def r_loss(self, predicted: Floats) -> float:
        """How far the effects in (n, k + 1) outcomes fail to explain the residuals (Nie and Wager
        2021). Lower is better.
        """
        effects = predicted[:, 1:].astype(np.float64) - predicted[:, :1]
        weight = self.sampling.weight[:, None] * (self.treatment_residual != 0)
        left = self.residual - self.treatment_residual * effects
        return float(np.average(left**2, weights=weight))

    def of_choices(self, values: Floats, by_lot: Floats, chances: Floats) -> Inference:
        """The mean of (n,) scores for a policy, which weigh the numerators by (n, k) `chances`.

        `by_lot` are its scores had it drawn lots. Folds choose for each other, which can double
        the variance that is due to the difference.
        """
        found = self.sampling.mean(values)
        if self.folds is not None:
            found = found.with_error(self.sampling.mean(values - by_lot).se)
        return self.supported(found, chances)

    def fold_rows(self) -> list[Ints]:
        """The rows that each model predicted."""
        if self.folds is None:
            return [np.arange(len(self))]
        found = (np.flatnonzero(self.folds == fold) for fold in range(int(self.folds.max()) + 1))
        return [rows for rows in found if len(rows)]

    def take(self, rows: NDArray[Any]) -> Self:
        return take_rows(self, rows)

    def for_judging(self, seed: int) -> Self:
        """As many rows as rankings and policies need."""
        return self._sample(seed, _JUDGED_ROWS, _JUDGED_CELLS)

    def for_searching(self, seed: int) -> Self:
        """As many rows as a search through the covariates can afford."""
        return self._sample(seed, _SEARCHED_ROWS, _SEARCHED_CELLS)

    def _sample(self, seed: int, rows: int, cells: int) -> Self:
        """At most about this many rows and cells. Small arms stay whole; weights make up for it."""
        size = min(rows, max(cells // max(self.x.shape[1], 1), _FEWEST_SAMPLED))
        if len(self) <= size:
            return self
        chance = np.minimum(size / self.arms / np.bincount(self.arm, minlength=self.arms), 1.0)
        drawn = np.random.default_rng(seed).random(len(self)) < chance[self.arm]
        kept = self.take(np.flatnonzero(drawn))
        weight = kept.sampling.weight / chance[kept.arm]
        sampling = attrs.evolve(kept.sampling, weight=weight / weight.mean())
        return attrs.evolve(kept, sampling=sampling)


def rounding(outcomes: Floats) -> float:
    """How far apart equal predictions may lie, from single precision about their own centre."""
    return 1e-5 * float(outcomes.std()) + 1e-13 * float(max(outcomes.max(), -outcomes.min()))
