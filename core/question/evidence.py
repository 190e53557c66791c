"""What a design hands to the statistics: its scores, and the results of its own checks."""

from collections.abc import Mapping

import attrs
import numpy as np

from ite.core.question.exhibits import Characteristic, Confounder, Curve, Related, Trait
from ite.core.question.sampling import MIN_CELL, Estimate
from ite.core.question.scores import Scores
from ite.core.study import Floats

_BINS = 20


@attrs.frozen
class Histogram:
    """Shares of rows in equal bins from `low` to `high`. The end bins take what lies beyond."""

    low: float
    high: float
    shares: tuple[float, ...]


@attrs.frozen(kw_only=True)
class Overlap:
    """The chance of an arm rather than the control, among the rows of each."""

    treated: Histogram
    control: Histogram
    effective_treated: float
    effective_control: float

    @property
    def tolerated_gap(self) -> float:
        """In standard deviations. Even a trial leaves such gaps, and more if in clusters."""
        rows = max(self.effective_treated, 1e-9), max(self.effective_control, 1e-9)
        return float(3.5 * (1 / rows[0] + 1 / rows[1]) ** 0.5)


@attrs.frozen
class Balance:
    """A covariate's mean in an arm less that in the control, in standard deviations."""

    feature: str
    before: float
    after: float


@attrs.frozen(kw_only=True)
class Sensitivity:
    """The least that a hidden confounder must explain to erase the estimate, or its significance.

    Both are shares of the variation left in the treatment and in the outcome.
    """

    estimate: float
    interval: float


@attrs.frozen
class Loss:
    """How many rows an arm began with, and how many of those have no outcome."""

    arm: str
    enrolled: int
    lost: int


@attrs.frozen(kw_only=True)
class Attrition:
    """The effect among rows with an outcome; and limits for that on all, whatever the lost had."""

    complete_case: Estimate
    low: float
    high: float


@attrs.frozen(kw_only=True)
class Checks:
    """What a design says of one contrast. What it cannot give is left out of the report.

    `rows` is how many had the treatment, if those are not the rows on its side of the scores.
    """

    unadjusted: float | None = None
    on_treated: Estimate | None = None
    overlap: Overlap | None = None
    balance: tuple[Balance, ...] = ()
    sensitivity: Sensitivity | None = None
    attrition: Attrition | None = None
    related: tuple[Related, ...] = ()
    rows: int | None = None
    baseline: tuple[Characteristic, ...] = ()
    confounders: tuple[Confounder, ...] = ()


@attrs.frozen(kw_only=True, eq=False)
class Evidence:
    """`checks` has an entry for each contrast, or none. `cautions` become warnings.

    `thin` has `share_clipped` and `share_slim` for the population that averages are for.

    `predictive` names columns that predict the outcome, the best first, for default subgroups.
    `averaged` are the scores for averages and subgroups, where those are not for every row.
    `unseen` multiplies the allowance for missed variation in each row's interval.
    `notes` are sentences on what was done. `profiles` has, for each grouping that the learner was
    told of, a (groups, arms) table: what a group adds to the outcome, then its share in each
    treatment. Those shares follow the covariates in the model's x.
    `propensity`, (n, arms), has each scored row's chance of each side, as the scores used it.
    """

    scores: Scores
    checks: tuple[Checks, ...] = ()
    cautions: tuple[str, ...] = ()
    predictive: tuple[str, ...] = ()
    control_mean: float | None = None
    share_clipped: float = 0.0
    share_slim: float = 0.0
    thin: tuple[float, float] = (0.0, 0.0)
    averaged: Scores | None = None
    losses: tuple[Loss, ...] = ()
    notes: tuple[str, ...] = ()
    unseen: float = 1.0
    curves: tuple[Curve, ...] = ()
    traits: tuple[Trait, ...] = ()
    profiles: Mapping[str, Floats] = attrs.field(factory=dict)
    propensity: Floats | None = None


def histogram(values: Floats, weight: Floats, span: tuple[float, float] | None = None) -> Histogram:
    """Without a span, one that leaves out the extremes, which belong to single rows."""
    if span is None:
        tail = min(max(0.005, MIN_CELL / 2 / len(values)), 0.25)
        span = (float(np.quantile(values, tail)), float(np.quantile(values, 1 - tail)))
    low, high = span
    if high - low <= 1e-4 * max(abs(low), abs(high)):
        return Histogram(low, high, (1.0,))
    bins = int(np.clip(len(values) // MIN_CELL, 2, _BINS))
    codes = np.clip((values - low) / (high - low) * bins, 0, bins - 1).astype(np.intp)
    return Histogram(low, high, tuple((np.bincount(codes, weight, bins) / weight.sum()).tolist()))
