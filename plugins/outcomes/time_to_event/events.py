"""Reading the column that says whether an event happened, and spotting one that was not named."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ite.core import limits
from ite.core.errors import IteError
from ite.core.tables.cells import Cells, has_number_type, label_key, numbers
from ite.core.tables.cells.notes import codes_of, label_of
from ite.core.tables.identifiers import snake_case
from ite.core.tables.roles import position

if TYPE_CHECKING:
    from pandas import Series

_YES = {"1", "yes", "y", "event", "dead", "died", "death", "deceased"}
_NO = {"0", "no", "n", "none", "censored", "censor", "alive", "living"}
BARE_CODES = ("1", "yes", "y", "0", "no", "n")
_TIME = re.compile(
    r"time|duration|surv|follow|tenure|(^|_)(days?|weeks?|wks|months?|mos|years?|yrs|hours?|fu|os"
    r"|pfs|dfs|tte|aval)($|_|\d)"
)
EVENT_NAME = re.compile(
    r"event|died|death|dead|cens|cnsr|churn|relaps|recur|fail|arrest|progress|observed"
    r"|^(f|fu|vital|os|pfs|dfs|surv|survival)?_?stat(us)?$|^delta$"
)
_EARLIER = re.compile(r"prior|prev|past|hist|base|ever|family|heart|renal|kidney|liver|adverse")
_HEAP = 20
NOBODY = "nobody"


def event_labels(column: "Series", positive: object, *, reverse: bool = False) -> tuple[str, str]:
    """What stands for censoring, or "" if nothing does, and what for the event.

    With `reverse`, a yes, or the `positive` value, means that there was no event.
    """
    name, cells = column.name, Cells.of(column)
    labels = cells.merged(as_codes=False)[0] if len(cells.values) <= 100 else [*cells.values]
    listed = ", ".join(map(repr, labels[:10])) + ", ..." * (len(labels) > 10)
    if len(labels) > 2:
        raise IteError(
            f"The event {name!r} has more than two codes: {listed}. If they are different events, "
            "these are competing risks: name the one that matters with --cause (in Python, "
            "cause=). Or recode it as yes or no, for the time to whichever comes first."
        )
    if positive is None:
        words = [label_key(label) for label in labels]
        if len(labels) == 1 and reverse and words[0] in _NO:
            return "", str(labels[0])
        if len(labels) == 1 and (reverse or words[0] in _NO):
            raise IteError(f"The event {name!r} is {listed} in every row, so no event happened.")
        yes = _events(words)
        if len(yes) != 1:
            raise IteError(
                f"Which value of {name!r} means that the event happened: {listed}? Name it with "
                "--positive (in Python, positive=)."
            )
        positive = labels[yes[0]]
        # A word such as "dead" means what it says, whichever flag named its column.
        reverse &= not {*words} & ((_YES | _NO) - set(BARE_CODES))
    place = position(label_of(column, positive), tuple(labels), f"value of the event {name!r}:")
    place = len(labels) - 1 - place if reverse else place
    return str(labels[1 - place]) if len(labels) == 2 else "", str(labels[place])


def cause_labels(column: "Series", cause: str, censored: str) -> tuple[str, ...]:
    """What stands for censoring, or `NOBODY`; then the `cause`, and then the others."""
    name, cells = column.name, Cells.of(column)
    labels = tuple(cells.merged(as_codes=False)[0]) if len(cells.values) <= 100 else ()
    if not 0 < len(labels) <= limits.MAX_CAUSES + 1:
        raise IteError(f"The event {name!r} has more than {limits.MAX_CAUSES} causes. Group them.")
    chosen = position(label_of(column, cause), labels, f"cause in {name!r}:")
    none = [
        i
        for i, label in enumerate(labels)
        if label_key(label) in _NO or label_key(codes_of(column).get(str(label), "")) == "0"
    ]
    if censored:
        none = (
            []
            if censored == NOBODY
            else [position(label_of(column, censored), labels, f"value of {name!r}:")]
        )
    if chosen in none:
        raise IteError(f"In {name!r}, {cause!r} stands for no event. Name an event with --cause.")
    if len(none) != 1 and censored != NOBODY:
        raise IteError(
            f"Which value of {name!r} means that no event was seen: "
            f"{', '.join(map(repr, labels))}? Name it with --set censored=LABEL, or --set "
            f"censored={NOBODY} (in Python, options=)."
        )
    others = (label for i, label in enumerate(labels) if i not in (chosen, *none))
    return str(labels[none[0]]) if none else NOBODY, str(labels[chosen]), *map(str, others)


def unnamed_event(outcome: "Series", others: Iterable["Series"]) -> str | None:
    """The name of a yes/no column that seems to say whether `outcome`, a time, was cut short."""
    if not (has_number_type(outcome) or Cells.of(outcome).numeric.all()):
        return None
    time = numbers(outcome)
    if time.min() < 0 or len(np.unique(time[:10_000])) < 5:
        return None
    named, last = bool(_TIME.search(snake_case(outcome.name))), time == time.max()
    for column in others:
        words = snake_case(column.name)
        eventful = bool(EVENT_NAME.search(words)) and not _EARLIER.search(words)
        heaped = last.sum() >= _HEAP and column[last].astype(str).nunique() == 1
        if not ((named and eventful) or heaped) or column.nunique() not in (2, 2 + eventful):
            continue
        # All who were followed to the end are alike in it, and those just short of it are not.
        otherwise = (column != column[last].iloc[0]).to_numpy(dtype=bool, na_value=False)
        near = otherwise[~last & (time >= np.quantile(time[~last], 0.8))].mean()
        if (named and eventful) or (near > 0.3 and (1 - near) ** last.sum() < 1e-6):
            return str(column.name)
    return None


def _events(keys: list[str]) -> list[int]:
    """The places of labels that surely mean the event. Of 1 and 2, neither does."""
    if len(keys) == 2 and (keys[0] in _NO) != (keys[1] in _NO):
        return [int(keys[0] in _NO)]
    return [i for i, key in enumerate(keys) if key in _YES and (key != "1" or len(keys) == 1)]
