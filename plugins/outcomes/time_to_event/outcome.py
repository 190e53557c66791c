"""The time to an event, compared up to a horizon."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from ite.core.errors import IteError, Notice, unknown, warn
from ite.core.learner import Learner
from ite.core.options import option
from ite.core.question.diagnostics import ArmDiagnostics, Curve
from ite.core.question.outcome import Outcome
from ite.core.question.question import Question
from ite.core.question.thin_data import Side
from ite.core.question.words import Assumption, Labels, Measure
from ite.core.report.phrases import share_text
from ite.core.sampling import Sampling
from ite.core.study import Floats, Label, Mask, Study
from ite.core.tables.cells import Cells, numbers, place
from ite.core.tables.gaps import require_present, uneven_gaps
from ite.core.tables.reshape import Reshape
from ite.core.tables.roles import complete_numbers, positions
from ite.core.tables.table import Table
from ite.plugins.learners.stack.learner import for_noisy_outcomes
from ite.plugins.outcomes.amount import Amount
from ite.plugins.outcomes.time_to_event.curves import survival_curves
from ite.plugins.outcomes.time_to_event.events import (
    cause_labels,
    event_labels,
    unnamed_event,
)
from ite.plugins.outcomes.time_to_event.follow_up import people
from ite.plugins.outcomes.time_to_event.head import MEASURES, MeasureBy, with_hazard_heads
from ite.plugins.outcomes.time_to_event.ipcw import HARDLY, IPCW, RARELY, with_risks
from ite.plugins.outcomes.time_to_event.words import measure_of
from ite.plugins.outcomes.yes_no import YesNo

if TYPE_CHECKING:
    from pandas import Series

_FEW = 10
_NOTABLE = 0.05


def _is_a_measure(_: object, __: object, value: str | None) -> None:
    if value not in (None, *MEASURES):
        raise unknown("measure", value, MEASURES)


@attrs.frozen(kw_only=True)
class TimeToEvent(Outcome, Reshape):
    """A time that censoring may cut short. Effects are on its RMST, survival or risk.

    The restricted mean survival time (RMST) is the mean time free of the event up to the horizon.
    With a `cause`, the other events compete with it. With a `landmark`, time counts from there.
    A fit fills in the event's `column` and `role`; its labels, `happened`, `censored` and `others`;
    any further ones for censoring, as `lost`; and whether entry is `late`.
    """

    roles: ClassVar[tuple[str, ...]] = ("event",)
    spellings: ClassVar[Mapping[str, str]] = {"censored": "event"}
    optional: ClassVar[tuple[str, ...]] = ("entry", "treated_at", "unit")
    # Chosen so that rows are covered 90% of the time in `benchmarks/questions.py`.
    unseen: ClassVar[float] = 2.0
    method: ClassVar[str] = (
        "Each censored time was first replaced by a doubly robust stand-in (Rubin and van der Laan "
        "2007), from cross-fitted models of the hazards of each event, of censoring and of any "
        "late entry. A hazard ratio is that of a Cox model up to the horizon, weighted by the "
        "inverse chances of the arm and of being under observation, with a sandwich error; with "
        "competing events it is cause-specific."
    )
    references: ClassVar[tuple[str, ...]] = (
        "Rubin D, van der Laan MJ (2007). A doubly robust censoring unbiased transformation. "
        "International Journal of Biostatistics 3(1), article 4.",
    )

    horizon: float | None = option(None, low=1e-12)
    measure_by: MeasureBy | None = attrs.field(default=None, validator=_is_a_measure)
    cause: str | None = None
    landmark: float | None = option(None, low=0)
    column: str = "event"
    happened: str | None = None
    censored: str = ""
    lost: tuple[str, ...] = ()
    role: str = "event"
    others: tuple[str, ...] = ()
    late: bool = False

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
        role = "event" if "event" in columns else "censored"
        require_present(column := columns[role], role)
        told: dict[str, Any] = {
            "column": str(column.name),
            "role": role,
            "late": "entry" in columns,
        }
        if self.cause is not None:
            return attrs.evolve(self, **told)._with_causes(column, self.cause)
        known = self.happened and role == self.role and positive is None
        if known := known and (Cells.of(column).among((str(self.happened),)) == 0).any():
            positive = self.happened
        censored, happened = event_labels(column, positive, reverse=role != "event" and not known)
        return attrs.evolve(self, **told, happened=happened, censored=censored)

    def _with_causes(self, column: "Series", cause: str) -> Self:
        if self.role != "event":
            raise IteError("A cause goes with --event, and not with --censored.")
        if self.happened is not None:
            return self
        (censored, *lost), (happened, *others) = cause_labels(column, cause, self.censored)
        if others and self._measure not in ("risk", "time-lost"):
            raise IteError(
                f"With competing events in {column.name!r}, --measure is risk or time-lost. For "
                "the time to whichever comes first, recode it as yes or no."
            )
        return attrs.evolve(
            self, happened=happened, censored=censored, lost=tuple(lost), others=tuple(others)
        )

    def reshape(self, table: Table, question: Question, covariates: Sequence[str]) -> Table:
        if self.horizon is None or not (self.landmark or table.of_roles(self.optional)):
            return table
        if self.horizon <= self._start:
            raise IteError(
                "The horizon counts from the same origin as the landmark, and must be later."
            )
        time, columns = np.full(len(table.frame), np.nan), table.of_roles(("event", "censored"))
        time[table.measured] = self.read(table.outcome[table.measured], ())

        def event() -> Floats:
            return self.settled(columns, question.positive).read_role(*next(iter(columns.items())))

        return people(table, question, time, event, self.landmark, self.horizon)

    def read(self, column: "Series", labels: tuple[Label, ...]) -> Floats:
        if (negative := (time := numbers(column)) < 0).any():
            raise IteError(
                f"The time {column.name!r} is negative in {place(column, negative)}. It must be "
                "the time from the start of treatment to the event, or to the end of follow-up."
            )
        return np.array(time)

    def read_role(self, role: str, column: "Series") -> Floats:
        if role == "entry":
            return complete_numbers(column, role)
        if role != self.role:
            return self.settled({role: column}, None).read_role(role, column)
        require_present(column, role)
        happened = self.happened or "1"
        if not self.censored:
            cells = Cells.of(column)
            return np.asarray(cells.spread(cells.among((happened,)), -1) + 1.0)
        codes = (self.censored, happened, *self.others)
        found = positions(column, (*codes, *self.lost), "value of the event")
        return np.where(found < len(codes), found, 0.0)

    def describe(self, y: Floats, labels: tuple[Label, ...]) -> tuple[str, str]:
        return "time", f"{y.min():.6g} to {y.max():.6g}, compared up to {self.horizon or 0:.6g}"

    def describe_role(self, role: str, values: Floats) -> tuple[str, str]:
        if role == "entry":
            return "time", super().describe_role(role, values)[1]
        censored, count, *others = np.bincount(values.astype(np.intp), minlength=2)
        competing = f"{sum(others):,} competing ({', '.join(self.others)}), " * bool(self.others)
        return (
            "causes" if self.others else "yes/no",
            f"{count:,} events ({self.happened}), {competing}{censored:,} censored",
        )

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
            if rows.any() and not self._counted(study)[rows].any():
                raise IteError(
                    f"The arm {label!r} has no event up to the horizon, {self.horizon:.6g}, where "
                    f"{self.happened!r} means an event. Check that, with "
                    f"{'--positive' if self.cause is None else '--cause'}, and the horizon's units."
                )

    def adapt(self, learner: Learner) -> Learner:
        return with_hazard_heads(
            for_noisy_outcomes(learner), self._span, self._measure, late=self.late
        )

    def target(self, study: Study, seed: int) -> Study:
        study = with_risks(study, self._span, self._start, seed)
        found = IPCW.of(study, self._span).pseudo_outcomes()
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
        y = found.risk if self._measure in ("risk", "survival") else found.time_lost
        y = {"survival": 1 - y, "mean-time": self._span - y}.get(self._measure, y)
        if "entry" not in study.extra:
            return attrs.evolve(study, y=y)
        weight = found.stands_for / found.stands_for.mean()
        return attrs.evolve(
            study, y=y, weight=weight if study.weight is None else weight * study.weight
        )

    def measure(self, labels: Labels) -> Measure:
        event = labels.roles.get("event", "") if self.cause is None else self._names(labels)[0]
        return measure_of(
            self._measure, self._start, self._horizon, event, labels, competing=bool(self.others)
        )

    def size(self, study: Study) -> float | None:
        """The time for each event, which a longer follow-up hardly changes."""
        events = np.count_nonzero(study.extra["event"])
        return float(f"{study.y.sum() / events:.2g}") if events >= _FEW else None

    def assumptions(self, labels: Labels) -> tuple[Assumption, ...]:
        detail = (
            "Given the covariates and the arm, those who left early were like those who stayed."
        )
        found = [Assumption("Censoring says nothing of the event.", detail)]
        if self.late:
            detail = "Those who entered late were like those already followed at that time."
            found.append(Assumption("The time of entry says nothing of it either.", detail))
        if self.landmark:
            at = f"{labels.outcome} = {self.landmark:.6g}"
            detail = "Only they are compared, and the answer is for those who last until then."
            found.append(Assumption(f"The arms were alike among those followed at {at}.", detail))
        return tuple(found)

    def margins(self, side: Side) -> tuple[float, float] | None:
        """With few events, the time that they take away is a skewed amount."""
        if self._measure != "mean-time":
            return (Amount() if self._measure == "time-lost" else YesNo()).margins(side)
        lost = Amount().margins(attrs.evolve(side, y=self._span - side.y, pooled=-side.pooled))
        return lost and lost[::-1]

    def diagnose(
        self, study: Study, inverse: Floats, sampling: Sampling, labels: Labels
    ) -> tuple[tuple[Curve, ...], tuple[ArmDiagnostics, ...]]:
        follow_up, as_risk = IPCW.of(study, self._span), self._measure in ("risk", "time-lost")
        return survival_curves(
            follow_up,
            self._names(labels),
            inverse,
            sampling,
            labels,
            start=self._start,
            as_risk=as_risk,
        )

    def cautions(self, study: Study, labels: Labels) -> tuple[str, ...]:
        happened, reached = study.extra["event"] > 0, study.y >= self._horizon
        found = []
        for arm, label in enumerate(labels.arms):
            rows = study.t == arm
            if (events := np.count_nonzero(self._counted(study)[rows])) < _FEW:
                found.append(f"Arm {label!r} has only {events} events, so the intervals are rough.")
            if (left := reached[rows].sum()) < _FEW and not (happened | reached)[rows].all():
                text = (
                    f"In arm {label!r}, only {left} rows were followed to the horizon, so the end "
                    "of its curve is rough."
                )
                found.append(Notice(text, "A shorter --horizon helps."))
        return tuple(found)

    def _counted(self, study: Study) -> Mask:
        """(n,) whether a row had the event that matters by the horizon."""
        return np.asarray((study.extra["event"] == 1) & (study.y <= self._horizon))

    @property
    def _measure(self) -> MeasureBy:
        return self.measure_by or ("mean-time" if self.cause is None else "risk")

    @property
    def _start(self) -> float:
        return self.landmark or 0.0

    @property
    def _span(self) -> float:
        return self._horizon - self._start

    def _names(self, labels: Labels) -> list[str]:
        """Each cause's: the codebook's, or a word that is its label, or its column and code."""
        if self.cause is None:
            return [labels.roles.get("event") or f"{self.column} = {self.happened or 1}"]
        told = (
            labels.roles.get(f"event={code}", code) for code in (str(self.happened), *self.others)
        )
        return [name if name[1:2].isalpha() else f"{self.column} = {name}" for name in told]

    @property
    def _horizon(self) -> float:
        assert self.horizon is not None, "check_rows refuses a question with no horizon"
        return self.horizon


def _rounded_down(value: float) -> float:
    unit = 10.0 ** (np.floor(np.log10(value or 1)) - 3)
    return float(np.floor(value / unit + 1e-9) * unit)
