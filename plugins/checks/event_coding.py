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
    r"(?<!li)cens(?!us)|cnsr|zens|alive|living|surviv(?!al_event)|activ(?!at)|actif|aktiv|retain"
    r"|still|stay|remain|ongoing|current|renew|subscri|(^|_)(free|no|not|vivo|vivant|lebt|open)(_|$)"
)
# These turn the words above round again.
_UNDONE = re.compile(r"(^|_)(un|in|not?_|non_?)(cens|a[ck]ti[vf]|alive|subscri|renew|retain)\w*")
_EVENT = re.compile(r"(^|_)(event|died|dead|death|churn(ed)?|relapsed?|failed)$")
_LONG_RUN = 30


@attrs.frozen(kw_only=True)
class EventCoding(Check):
    """Stops: the event's name, or when it happens, suggests that it is coded in reverse."""

    def before(self, case: Case) -> Iterator[Stop]:
        columns, found = case.table.columns, times(case)
        column = columns.get("event", columns.get("censored"))
        if column is None or found is None or case.question.positive is not None:
            return
        # A word such as "dead" says what it means.
        if not {label_key(value) for value in column.unique()} <= set(BARE_CODES):
            return
        name, (time, event) = snake_case(column.name), found
        ordered, last = event[np.argsort(time, kind="stable")], event[time == time.max()]
        run = np.count_nonzero(time < time[event].min(initial=np.inf))
        meant_as_event = "event" in columns
        says_none = bool(_NO_EVENT.search(name)) and not _UNDONE.search(name)
        # In Python, `censored=1 - table["died"]` keeps the name of the event.
        says_event = not says_none and _EVENT.search(name) and case.schema.read_options is not None
        misnamed = says_none if meant_as_event else says_event
        if misnamed and case.training:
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
        readings = [("the event", "--event"), ("censored", "--censored")]
        (read, given), (other, flag) = readings if meant_as_event else readings[::-1]
        yield Stop(
            f"In column {column.name!r}, a yes would be read as {read}, but {why}. Read the "
            "wrong way round, a benefit looks like a harm.",
            f"If yes means {other}, pass {flag} {column.name} in place of {given}. If it "
            f"means {read}, confirm that with --positive.",
        )
