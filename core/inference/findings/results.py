"""The parts of the `Findings`. All are aggregates, in the outcome's units; intervals are 95%."""

from operator import attrgetter
from typing import Literal

import attrs

from ite.core.inference.findings.actions import Along
from ite.core.inference.findings.goal import Status
from ite.core.question.diagnostics import (
    ArmDiagnostics,
    Histogram,
    Intake,
    Loss,
)
from ite.core.sampling import ALPHA, Estimate


@attrs.frozen
class Group:
    """`treated` and `controls` count the rows that inform the effect; `events`, each's yeses."""

    label: str
    rows: int
    effect: Estimate
    treated: int | None = None
    controls: int | None = None
    events: tuple[int, int] | None = None


@attrs.frozen
class Subgroups:
    """The average effect in each group of one column, at the user's `cuts` if there are any.

    `interaction_p` tests whether the groups' effects are equal. It allows for no other column, so
    it flatters one that was not `planned` but picked from the data.
    """

    column: str
    groups: tuple[Group, ...]
    interaction_p: float | None = None
    planned: bool = False
    cuts: tuple[float, ...] = ()


@attrs.frozen
class Driver:
    """A column tested for a link with the effect. `p` allows for every column and arm tried.

    The test has 80% power where the link gives effects a standard deviation of `detectable`.
    """

    column: str
    pattern: str
    z: float
    p: float
    detectable: float | None = None


@attrs.frozen(kw_only=True)
class Ranking:
    """How well predicted effects order held-out rows, the most helped first.

    `slope` is that of observed on predicted effects. `toc[i]` is the benefit to the first
    `shares[i]` of rows less the benefit to all; `autoc` and `qini` are its two usual areas.
    `predicted[i]` is the mean predicted effect in `quantiles[i]`, which run from low to high.
    """

    slope: Estimate
    quantiles: tuple[Group, ...]
    predicted: tuple[float, ...]
    shares: tuple[float, ...]
    toc: tuple[Estimate, ...]
    autoc: Estimate
    qini: Estimate


@attrs.frozen(kw_only=True)
class RowError:
    """What the rows say of the error in one row's effect, beyond the model's own unsteadiness.

    `level` is the root mean square error of the mean prediction, `missed` that of variation
    which the model did not pick up, and `freedom` their degrees of freedom.
    """

    level: float
    missed: float
    freedom: float


@attrs.frozen(kw_only=True)
class NumberNeeded:
    """How many to treat for one event `more`, or else for one fewer: 1 over the risk difference.

    Where that could be zero, the interval has two pieces: from `low` up without end, and from
    `opposite` up without end for an effect the other way. `high` is then None.
    """

    value: float
    se: float
    low: float
    high: float | None
    opposite: float | None
    more: bool


@attrs.frozen
class Risks:
    """The event's adjusted risk, had all whom the average is for been on either side."""

    treated: Estimate
    control: Estimate


@attrs.frozen(kw_only=True)
class EValue:
    """The risk ratio that a hidden confounder needs with both the treatment and the outcome.

    One of `estimate` could erase the effect, and one of `interval` its nearer limit; that is 1 if
    the interval holds no effect. They are `approximate` where the outcome is not a chance.
    """

    estimate: float
    interval: float
    approximate: bool = False


@attrs.frozen(kw_only=True)
class Pair:
    """One treatment `against` another, by their labels."""

    arm: str
    against: str
    effect: Estimate
    risk_ratio: Estimate | None = None
    nnt: NumberNeeded | None = None


@attrs.frozen(kw_only=True)
class Flow:
    """The rows from the table to the analysis.

    Those `enrolled` are what the `intake` leaves, less `copies`. All but the `lost` have an
    outcome. `arms` divides both counts, the control first; with an amount it is empty.
    """

    intake: Intake
    copies: int
    enrolled: int
    lost: int
    arms: tuple[Loss, ...]


# Its own fields go first, so that a reader of the JSON meets the effect before its diagnostics.
@attrs.frozen(
    kw_only=True, field_transformer=lambda _, fields: sorted(fields, key=attrgetter("inherited"))
)
class Arm(ArmDiagnostics):
    """One arm against the control. What needs out-of-fold predictions is None without them.

    `detectable` is the average effect that the study had 80% power to find. `detectable_variation`
    is the same for the standard deviation of effects that follow one covariate. `mean_effect` is
    the plain mean of the rows' predicted effects. `outcome_trend` is tested as the drivers are, but
    its `column` is no covariate: it is the predicted outcome. `lift` is the average over the
    control's mean: 0.1 is 10%.
    """

    ate: float
    ate_low: float | None = None
    ate_high: float | None = None
    ate_se: float | None = None
    p_value: float | None = None
    lift: Estimate | None = None
    heterogeneity_p: float | None = None
    subgroups: tuple[Subgroups, ...] = ()
    ranking: Ranking | None = None
    drivers: tuple[Driver, ...] = ()
    effects: Histogram
    row_error: RowError | None = None
    risks: Risks | None = None
    risk_ratio: Estimate | None = None
    nnt: NumberNeeded | None = None
    e_value: EValue | None = None
    detectable: float | None = None
    detectable_variation: float | None = None
    along: tuple[Along, ...] = ()
    mean_effect: float | None = None
    outcome_trend: Driver | None = None

    @property
    def average(self) -> Estimate | None:
        if self.ate_se is None or self.ate_low is None or self.ate_high is None:
            return None
        return Estimate(self.ate, self.ate_se, self.ate_low, self.ate_high)

    @property
    def varies(self) -> bool:
        return self.heterogeneity_p is not None and self.heterogeneity_p < ALPHA


@attrs.frozen(kw_only=True)
class Cutoff:
    """Treat a row whose predicted net benefit exceeds `benefit`, for each unit of any row cost.

    Within `tolerance` of it, treat if `need`, how bad the untreated outcome is, is exceeded.
    Of rows that tie in both, `chance` are treated; `alike` says that their covariates tied too.
    """

    benefit: float = 0.0
    tolerance: float = 0.0
    need: float | None = None
    chance: float = 0.0
    alike: bool = False


@attrs.frozen
class Condition:
    """`x[:, feature] > threshold` if `above`, and otherwise its opposite.

    `or_missing` says that empty cells meet it too, by the value that fills them.
    """

    feature: int
    threshold: float
    above: bool
    or_missing: bool = False


@attrs.frozen
class Rule:
    """A leaf of the policy tree: the arm for rows that meet every condition.

    Under a budget only a share `chance` of them may get it, chosen at random.
    """

    conditions: tuple[Condition, ...]
    arm: int
    share: float
    chance: float = 1.0


@attrs.frozen
class Harm:
    """A policy's effect on a guarded outcome, averaged over all rows, treated or not."""

    effect: Estimate
    status: Status


@attrs.frozen
class Toll:
    """What guardrails charge a row: `price` for each of the `scales` of its predicted harms."""

    price: float
    scales: tuple[float, ...]


@attrs.frozen(kw_only=True)
class PolicyValue:
    """A policy judged on held-out rows.

    `shares` are of rows sent to each arm. `gain` is the benefit per row over the control for
    all, less costs; it is positive when good, whichever way the outcome runs. `advantage` is the
    same over the best policy that ignores covariates. `harms` has one for each guardrail.
    """

    kind: Literal["none", "all", "random", "model", "tree"]
    arm: int | None = None
    shares: tuple[float, ...]
    outcome: Estimate
    gain: Estimate
    advantage: Estimate | None = None
    harms: tuple[Harm, ...] = ()

    @property
    def allowed(self) -> bool:
        return all(harm.status == "holds" for harm in self.harms)


@attrs.frozen(kw_only=True)
class Policy:
    cutoff: Cutoff
    tree: tuple[Rule, ...] = ()
    values: tuple[PolicyValue, ...] = ()
    toll: Toll | None = None
