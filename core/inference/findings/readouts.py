"""Several outcomes side by side, and new rows beside the training rows."""

from typing import Literal

import attrs

from ite.core.inference.findings.results import Condition, Harm
from ite.core.question.words import Measure
from ite.core.sampling import Estimate


@attrs.frozen(kw_only=True)
class Effect:
    """One arm's on one outcome, as in `Arm`. Both tests allow for the number of outcomes.

    `p_alone` does not, and nor does the interval.
    """

    ate: float
    ate_low: float
    ate_high: float
    ate_se: float
    p_value: float
    p_alone: float
    lift: Estimate | None
    heterogeneity_p: float | None

    @property
    def average(self) -> Estimate:
        return Estimate(self.ate, self.ate_se, self.ate_low, self.ate_high)


@attrs.frozen(kw_only=True)
class Readout:
    arms: dict[str, Effect]
    measure: Measure


@attrs.frozen
class Change:
    """An estimate at the fit and on new rows, and whether they `differ` by more than chance."""

    then: Estimate
    now: Estimate
    differ: bool


@attrs.frozen
class Share:
    """The share of the training rows that meet a condition."""

    condition: Condition
    share: float


@attrs.frozen(kw_only=True)
class Drift:
    """The condition on a `column` whose share of rows has moved most."""

    column: str
    condition: Condition
    then: float
    now: float


@attrs.frozen(kw_only=True)
class Monitoring:
    """Whether a model still holds. `drifted` is None if its file has nothing to compare with.

    After a launch, the share `picked` of rows were on the list. `effects` is then for those, beside
    the model's prediction for them, while the `gain` and the `harms` are over all rows.
    """

    status: Literal["holds", "changed", "unclear"]
    effects: dict[str, Change]
    gain: Change | None
    drifted: tuple[Drift, ...] | None
    picked: float | None = None
    harms: tuple[Harm, ...] = ()
