"""What a question may show beside its effects. All are aggregates, with 95% intervals."""

import attrs
import numpy as np

from ite.core.sampling import MIN_CELL, Estimate
from ite.core.study import Feature, Floats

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
class Trace:
    """The mean outcome at each place of a curve, and how many `rows` stand behind each."""

    name: str
    points: tuple[Estimate, ...]
    rows: tuple[int, ...]


@attrs.frozen(kw_only=True)
class Curve:
    """Traces over rising `places`, of which a table shows those at the positions in `marks`.

    `along` names the places, `mean` the heights, and `counted` the traces' rows. Heights are
    shares if `chance`, and otherwise in the outcome's units. `doses` says that the places are
    amounts of the treatment, among which one may choose. `effects` says that heights are changes.
    """

    title: str
    along: str
    mean: str
    counted: str
    places: tuple[float, ...]
    marks: tuple[int, ...]
    traces: tuple[Trace, ...]
    note: str = ""
    chance: bool = False
    doses: bool = False
    effects: bool = False


@attrs.frozen(kw_only=True)
class Related:
    """An estimate to read beside an average effect: another effect, a `share`, a change in one
    in percentage `points`, or a `plain` number that is not in the outcome's units.
    """

    name: str
    estimate: Estimate
    share: bool = False
    points: bool = False
    plain: bool = False


@attrs.frozen(kw_only=True)
class Trait:
    """A feature's mean among all rows, and among those whom the averages are for."""

    feature: str
    overall: float
    among: Estimate
    share: bool = False


@attrs.frozen
class Moments:
    """A feature among the `rows` of one arm that have a value. For a share, `mean` is that."""

    rows: int
    mean: float
    sd: float


@attrs.frozen(kw_only=True)
class Comparison:
    """`gap` is the difference in means, in standard deviations from before weighting."""

    treated: Moments
    control: Moments
    gap: float


@attrs.frozen(kw_only=True)
class Characteristic:
    """A line of the table of baseline characteristics. A `share` is of a feature that is 0 or 1."""

    feature: Feature
    share: bool
    before: Comparison
    after: Comparison

    def swapped(self) -> "Characteristic":
        """With the sides exchanged."""
        before, after = (
            Comparison(treated=each.control, control=each.treated, gap=-each.gap)
            for each in (self.before, self.after)
        )
        return attrs.evolve(self, before=before, after=after)


@attrs.frozen(kw_only=True)
class Confounder:
    """What a hidden confounder could do, were it as strong as the covariate `column`.

    `treatment` and `outcome` are its strengths, on the scale of `Sensitivity`. It moves the average
    by at most `bias`, either way. One `to_erase` times as strong could bring the estimate to zero,
    and one `to_doubt` times as strong its nearer limit; the last is 0 if the interval holds zero.
    """

    column: str
    treatment: float
    outcome: float
    bias: float
    to_erase: float
    to_doubt: float


@attrs.frozen(kw_only=True)
class Intake:
    """Of the rows `read`, how many have `no_treatment`, and how many others are `unusable`.

    Those have a weight of zero; or they have no outcome, and nothing can be said for them.
    `people` is how many the rest stand for, if a frequency says so, and `units` how many they make
    up, if they were reshaped.
    """

    read: int
    no_treatment: int
    unusable: int = 0
    people: int | None = None
    units: int | None = None


@attrs.frozen(kw_only=True)
class EventTime:
    """The effect this many periods after adoption, on the `units` that were seen then."""

    period: int
    units: int
    effect: Estimate


@attrs.frozen(kw_only=True)
class ArmDiagnostics:
    """What a question says of one contrast. What it cannot give is left out of the report.

    `att` is the effect on the treated. `rows` is how many had the treatment, if those are not the
    rows on its side of the scores. `pretrend_p` tests the `event_study` before adoption.
    """

    rows: int = 0
    unadjusted: float | None = None
    att: Estimate | None = None
    overlap: Overlap | None = None
    balance: tuple[Balance, ...] = ()
    sensitivity: Sensitivity | None = None
    attrition: Attrition | None = None
    related: tuple[Related, ...] = ()
    baseline: tuple[Characteristic, ...] = ()
    confounders: tuple[Confounder, ...] = ()
    hazard_ratio: Estimate | None = None
    event_study: tuple[EventTime, ...] = ()
    pretrend_p: float | None = None


@attrs.frozen(kw_only=True, slots=False)
class Diagnostics:
    """What it says of the whole study. `notes` are sentences on what was done."""

    notes: tuple[str, ...] = ()
    curves: tuple[Curve, ...] = ()
    losses: tuple[Loss, ...] = ()
    traits: tuple[Trait, ...] = ()
    control_mean: float | None = None
    share_clipped: float = 0.0
    share_slim: float = 0.0

    @property
    def response_curve(self) -> Curve | None:
        """The mean outcome at each amount of a continuous treatment."""
        return next((curve for curve in self.curves if curve.doses), None)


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
