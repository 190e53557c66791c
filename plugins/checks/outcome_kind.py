"""An outcome that is read as one kind, and looks like another."""

import re
from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.nuisance.screening import Residuals
from ite.core.registry import registry
from ite.core.study import Floats, Mask
from ite.core.tables.cells.column import rows_of
from ite.core.tables.identifiers import snake_case
from ite.plugins.checks.follow_up import other_times
from ite.plugins.outcomes.time_to_event.events import EVENT_NAME

_FOLLOW_UP = re.compile(
    r"follow_?up|followed|(^|_)fu(_?time|_|$)|last_(contact|seen)|at_risk|person_(years|time)"
    r"|nachbeob|beobachtungs|suivi|seguim"
)
# A time under such a name may be anything, unless the outcome is named as an event.
_BARE_TIME = re.compile(
    r"((surv|survival|os|obs|observed|observation|event|study)_?)?(time|days|weeks|months|years)"
    r"(_(days|weeks|months|years|observed|to_event|to_death))?"
)
# In standard errors, and as a correlation: that of leaving about a quarter faster.
_CLEAR, _NOTABLE = 4.0, 0.1


@attrs.frozen(kw_only=True)
class OutcomeKind(Check):
    """Stops: the outcome looks like another kind, such as a follow-up time with no event named."""

    def before(self, case: Case) -> Iterator[Stop]:
        seen, column = case.seen, rows_of(case.table.outcome, case.table.seen)
        for kind in registry().entries("outcome"):
            others = (each.cells if seen.all() else each.cells[seen] for each in case.columns())
            another = case.training and not isinstance(case.question.outcome, kind.value)
            if another and (doubt := kind.value.suspects(column, others)):
                yield Stop(str(doubt), getattr(doubt, "advice", ""))
        if case.study.binary and case.adjusts and (time := _unequal_follow_up(case)):
            yield Stop(
                f"By {time!r}, how long a row was followed depends on its treatment. As a plain "
                f"yes or no, {column.name!r} would count a shorter follow-up as fewer events.",
                f"Make the length of follow-up the outcome, with --event {column.name} (or "
                "--censored, if yes means no event) and a --horizon.",
            )


def _unequal_follow_up(case: Case) -> str | None:
    """An unused time that the yes/no outcome cuts short, and that ends sooner in some arm."""
    eventful = EVENT_NAME.search(snake_case(case.labels.outcome))
    names = {
        column.name
        for column in case.columns()
        if not column.covariate
        if _FOLLOW_UP.search(words := snake_case(column.name))
        or (eventful and _BARE_TIME.fullmatch(words))
    }
    for name, time, sample in other_times(case) if names else ():
        if name not in names or not np.nanmin(time, initial=0) >= 0:
            continue
        rows, time = sample[time == time], time[time == time]
        study = case.study.complete.take(rows)
        if len(rows) < len(sample) / 2 or not 0 < study.y.mean() < 1:
            continue
        event = study.y == (time[study.y == 1].mean() < time[study.y == 0].mean())
        left = Residuals.of(study, [*range(len(study.features))], case.assigned[case.seen][rows])
        # After the last event, a longer follow-up makes no difference.
        leaving = _martingale_residuals(time, ~event & (time < time[event].max()))
        for arm in left.treatment.T:
            terms = arm * leaving, arm * (time.mean() - time)
            logrank, plain = (each.sum() / (np.linalg.norm(each) or 1) for each in terms)
            if abs(logrank) > max(_CLEAR, _NOTABLE * len(rows) ** 0.5) and logrank * plain > 0:
                return name
    return None


def _martingale_residuals(time: Floats, left: Mask) -> Floats:
    """(m,) whether each row left, less the Nelson-Aalen hazard of leaving by its time."""
    _, place, counts = np.unique(time, return_inverse=True, return_counts=True)
    hazard = np.bincount(place, left) / counts[::-1].cumsum()[::-1]
    return np.asarray(left - hazard.cumsum()[place])
