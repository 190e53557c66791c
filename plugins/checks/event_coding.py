"""An event column that may be the wrong way round."""

import re
from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.sampling import MIN_CELL
from ite.core.tables.cells.labels import label_key
from ite.core.tables.identifiers import snake_case
from ite.plugins.checks.follow_up import times
from ite.plugins.outcomes.time_to_event.events import BARE_CODES, EVENT_NAME

_NO_EVENT = re.compile(
    r"cens|cnsr|zens|alive|living|surviv|activ|actif|aktiv|retain|still|stay|remain|ongoing|current"
    r"|renew|subscri|(^|_)(free|no|not|vivo|vivant|lebt|open)(_|$)"
)
_LONG_RUN = 30


@attrs.frozen(kw_only=True)
class EventCoding(Check):
    """Stops: the event's name, or when it happens, suggests that yes means no event."""

    def before(self, case: Case) -> Iterator[Stop]:
        column, found = case.table.columns.get("event"), times(case)
        if column is None or found is None or case.question.positive is not None:
            return
        # A word such as "dead" says what it means.
        if not {label_key(value) for value in column.unique()} <= set(BARE_CODES):
            return
        name, (time, event) = snake_case(column.name), found
        ordered, last = event[np.argsort(time, kind="stable")], event[time == time.max()]
        run = np.count_nonzero(time < time[event].min(initial=np.inf))
        if _NO_EVENT.search(name) and case.training:
            why = "its name suggests the opposite"
        elif len(last) >= max(MIN_CELL, 0.02 * len(time)) and last.all() and not event.all():
            why = (
                f"all {len(last):,} rows that were followed to the very end would have had it then"
            )
        elif (
            run >= _LONG_RUN
            and ordered[run : run + run // 2].mean() > 0.25
            and not EVENT_NAME.search(name)
            and case.training
        ):
            why = f"the first {run:,} rows to leave would all be censored"
        else:
            return
        yield Stop(
            f"In column {column.name!r}, a yes would be read as the event, but {why}. Read the "
            "wrong way round, a benefit looks like a harm.",
            f"If yes means censored, pass --censored {column.name} in place of --event. If it "
            "means the event, confirm that with --positive.",
        )
