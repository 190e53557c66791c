"""The time to an event, compared up to a horizon."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, Self

import attrs
import numpy as np

from ite.core.errors import IteError, Notice, unknown, warn
from ite.core.learner import Learner
from ite.core.options import option
from ite.core.question.diagnostics import ArmDiagnostics, Curve, Trace
from ite.core.question.outcome import Outcome
from ite.core.question.thin_data import Side
from ite.core.question.words import Assumption, Labels, Measure
from ite.core.report.phrases import listing, share_text
from ite.core.sampling import Estimate, Sampling
from ite.core.study import Floats, Label, Mask, Study
from ite.core.tables.cells import Cells, numbers, place
from ite.core.tables.gaps import require_present, uneven_gaps
from ite.core.tables.roles import positions
from ite.plugins.learners.auto import for_noisy_outcomes
from ite.plugins.outcomes.amount import Amount
from ite.plugins.outcomes.time_to_event.clock import SHOWN, shown_times
from ite.plugins.outcomes.time_to_event.events import event_labels, unnamed_event
from ite.plugins.outcomes.time_to_event.head import MEASURES, MeasureBy, with_hazard_heads
from ite.plugins.outcomes.time_to_event.ipcw import HARDLY, IPCW, RARELY, with_risks
from ite.plugins.outcomes.yes_no import YesNo

if TYPE_CHECKING:
    from pandas import Series

_FEW = 10
_NOTABLE = 0.05
_MARKS = 5


@attrs.frozen(kw_only=True)
class TimeToEvent(Outcome):
    """A time that censoring may cut short. Effects are on its RMST, or on survival.

    The restricted mean survival time (RMST) is the mean time free of the event up to the horizon.
    A fit fills in the event's `column`, its `role`, and its labels, `happened` and `censored`.
    """

    roles: ClassVar[tuple[str, ...]] = ("event",)
    spellings: ClassVar[Mapping[str, str]] = {"censored": "event"}
    # Chosen so that rows are covered 90% of the time in `benchmarks/questions.py`.
    unseen: ClassVar[float] = 2.0
    method: ClassVar[str] = (
        "Each censored time was first replaced by a doubly robust stand-in (Rubin and van der Laan "
        "2007), from cross-fitted models of the hazards of the event and of censoring."
    )
    references: ClassVar[tuple[str, ...]] = (
        "Rubin D, van der Laan MJ (2007). A doubly robust censoring unbiased transformation. "
        "International Journal of Biostatistics 3(1), article 4.",
    )

    horizon: float | None = option(None, low=1e-12)
    measure_by: MeasureBy = attrs.field(default="mean-time")
    column: str = "event"
    happened: str | None = None
    censored: str = ""
    role: str = "event"

    @measure_by.validator
    def _is_known(self, _: object, value: str) -> None:
        if value not in MEASURES:
            raise unknown("measure", value, MEASURES)

    @classmethod
    def suspects(cls, column: "Series", others: Iterable["Series"]) -> str | None:
        if (event := unnamed_event(column, others)) is None:
            return None
        return Notice(
            f"The outcome {column.name!r} looks like a follow-up time, and {event!r} like whether "
            "the event happened. Read as a plain number, a time that was cut short can give even "
            "the wrong sign.",
            f"Add --event {event} and a --horizon; or --censored {event}, if yes means no event.",
        )

    def settled(self, columns: Mapping[str, "Series"], positive: object) -> Self:
        ((role, column),) = columns.items()
        require_present(column, role)
        known = self.happened and role == self.role and positive is None
        if known := known and (Cells.of(column).among((str(self.happened),)) == 0).any():
            positive = self.happened
        censored, happened = event_labels(column, positive, reverse=role != "event" and not known)
        name = str(column.name)
        return attrs.evolve(self, column=name, role=role, happened=happened, censored=censored)

    def read(self, column: "Series", labels: tuple[Label, ...]) -> Floats:
        if (negative := (time := numbers(column)) < 0).any():
            raise IteError(
                f"The time {column.name!r} is negative in {place(column, negative)}. It must be "
                "the time from the start of treatment to the event, or to the end of follow-up."
            )
        return np.array(time)

    def read_role(self, role: str, column: "Series") -> Floats:
        if role != self.role:
            return self.settled({role: column}, None).read_role(role, column)
        require_present(column, role)
        happened = self.happened or "1"
        if not self.censored:
            cells = Cells.of(column)
            return np.asarray(cells.spread(cells.among((happened,)), -1) + 1.0)
        return positions(column, (self.censored, happened), "value of the event") * 1.0

    def describe(self, y: Floats, labels: tuple[Label, ...]) -> tuple[str, str]:
        return "time", f"{y.min():.6g} to {y.max():.6g}, compared up to {self.horizon or 0:.6g}"

    def describe_role(self, role: str, values: Floats) -> tuple[str, str]:
        count = int(values.sum())
        return "yes/no", f"{count:,} events ({self.happened}), {len(values) - count:,} censored"

    def check_gaps(self, columns: Mapping[str, "Series"], treated: Mask, measured: Mask) -> None:
        if where := uneven_gaps(next(iter(columns.values())), treated & ~measured):
            raise IteError(
                f"The time is missing in {where}, so the rows that have one would mislead. For a "
                "row with no event, give the time at which it was last seen."
            )

    def check_rows(self, study: Study, labels: Labels) -> None:
        happened, arms = study.extra["event"] > 0, [study.t == a for a in range(study.arms)]
        # An arm in which every row had the event is known for all time.
        ends = [np.inf if happened[rows].all() else study.y[rows].max() for rows in arms]
        most = f"{_rounded_down(min(ends)):.6g}" if np.isfinite(min(ends)) else ""
        if self.horizon is None:
            raise IteError(
                "A time to an event is compared up to a horizon, in the units of "
                f"{labels.outcome!r}. Choose the one that matters with --horizon (in Python, "
                f"horizon=){f'; these rows allow up to {most}' * bool(most)}."
            )
        if self.horizon > min(ends):
            raise IteError(
                f"Follow-up in the arm {labels.arms[np.argmin(ends)]!r} ends before the horizon, "
                f"{self.horizon:.6g}, so what happens by then cannot be known. The largest usable "
                f"--horizon is {most}."
            )
        for label, rows in zip(labels.arms, arms, strict=True):
            if rows.any() and not (happened & (study.y <= self.horizon))[rows].any():
                raise IteError(
                    f"The arm {label!r} has no event up to the horizon, {self.horizon:.6g}, where "
                    f"{self.happened!r} means an event. Check that, with --positive, and the "
                    "horizon's units."
                )

    def adapt(self, learner: Learner) -> Learner:
        return with_hazard_heads(for_noisy_outcomes(learner), self._horizon, self.measure_by)

    def target(self, study: Study, seed: int) -> Study:
        study = with_risks(study, self._horizon, seed)
        found = IPCW.of(study, self._horizon).pseudo_outcomes()
        if found.rarely > _NOTABLE:
            severe = found.hardly > _NOTABLE
            share = share_text(found.hardly if severe else found.rarely)
            warn(
                f"Censoring is {'very ' * severe}heavy: {share} "
                "of rows would be free of the event at a time when their chance of still being "
                f"followed is under {HARDLY if severe else RARELY:.0%}, so "
                "a few rows stand for them and the interval is wide.",
                "A shorter --horizon helps; a longer one cannot.",
            )
        y = found.time if self.measure_by == "mean-time" else found.survival
        return attrs.evolve(study, y=y)

    def measure(self, labels: Labels) -> Measure:
        until = f"up to {labels.outcome} = {self._horizon:.6g}"
        if labels.outcome_unit:
            until = f"in the first {self._horizon:.6g} {labels.outcome_unit}"
        if self.measure_by == "survival":
            name = f"the chance of no event {until}"
            return attrs.evolve(YesNo().measure(labels), name=name, mean=name, chance_of="no event")
        name = f"the {'event-free time' if labels.outcome_unit else 'time with no event'} {until}"
        return Measure(
            name=name, mean=name.replace("the", "the mean", 1), low=0, high=self._horizon
        )

    def size(self, study: Study) -> float | None:
        """The time for each event, which a longer follow-up hardly changes."""
        events = study.extra["event"].sum()
        return float(f"{study.y.sum() / events:.2g}") if events >= _FEW else None

    def assumptions(self, labels: Labels) -> tuple[Assumption, ...]:
        detail = (
            "Given the covariates and the arm, those who left early were like those who stayed."
        )
        return (Assumption("Censoring says nothing of the event.", detail),)

    def margins(self, side: Side) -> tuple[float, float] | None:
        """With few events, the time that they take away is a skewed amount."""
        if self.measure_by == "survival":
            return YesNo().margins(side)
        lost = Amount().margins(attrs.evolve(side, y=self._horizon - side.y, pooled=-side.pooled))
        return lost and lost[::-1]

    def diagnose(
        self, study: Study, inverse: Floats, sampling: Sampling, labels: Labels
    ) -> tuple[tuple[Curve, ...], tuple[ArmDiagnostics, ...]]:
        follow_up, times = IPCW.of(study, self._horizon), shown_times(self._horizon)
        traces, counts = [], []
        for arm, label in enumerate(labels.arms):
            own = np.sort(study.extra["time"][study.t == arm])
            at_risk = len(own) - np.searchsorted(own, times)
            points = _falling(follow_up.survival(arm, inverse, sampling))
            traces.append(Trace(name=label, points=tuple(points), rows=tuple(at_risk.tolist())))
            events = np.count_nonzero(follow_up.clock.events.left[study.t == arm])
            counts.append(f"{events:,} of {len(own):,} rows with {labels.treatment} = {label}")
        curve = Curve(
            title="Survival",
            along=labels.outcome,
            mean="With no event",
            counted="At risk",
            places=tuple(times.tolist()),
            marks=tuple(range(0, SHOWN + 1, SHOWN // _MARKS)),
            traces=tuple(traces),
            note=f"The event is {self.column} = {self.happened or 1}. By the horizon, it had "
            f"happened to {listing(counts)}. Each curve is "
            "adjusted: it is that of all rows, had they been in that arm.",
            chance=True,
        )
        return (curve,), (ArmDiagnostics(),) * (study.arms - 1)

    def cautions(self, study: Study, labels: Labels) -> tuple[str, ...]:
        happened, reached = study.extra["event"] > 0, study.y >= self._horizon
        found = []
        for arm, label in enumerate(labels.arms):
            rows = study.t == arm
            if (events := np.count_nonzero((happened & ~(study.y > self._horizon))[rows])) < _FEW:
                found.append(f"Arm {label!r} has only {events} events, so the intervals are rough.")
            if (left := reached[rows].sum()) < _FEW and not (happened | reached)[rows].all():
                text = (
                    f"In arm {label!r}, only {left} rows were followed to the horizon, so the end "
                    "of its curve is rough."
                )
                found.append(Notice(text, "A shorter --horizon helps."))
        return tuple(found)

    @property
    def _horizon(self) -> float:
        assert self.horizon is not None, "check_rows refuses a question with no horizon"
        return self.horizon


def _falling(points: list[Estimate]) -> Iterator[Estimate]:
    """The nearest curve within 0 and 1 that never rises."""
    from scipy.optimize import isotonic_regression

    values = isotonic_regression([point.value for point in points], increasing=False).x
    for point, value in zip(points, values.clip(0, 1).tolist(), strict=True):
        half = (point.high - point.low) / 2
        yield Estimate(value, point.se, max(value - half, 0.0), min(value + half, 1.0))


def _rounded_down(value: float) -> float:
    unit = 10.0 ** (np.floor(np.log10(value or 1)) - 3)
    return float(np.floor(value / unit + 1e-9) * unit)
