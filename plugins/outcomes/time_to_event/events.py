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
# These match keys, which have no spaces. A lost sale or a student who drops out may be an event.
_UNSEEN = re.compile(r"(?<!un)censor|^los[st].*follow|^lt?fu$|^end.?of.?(study|follow)|^no.?event$")
_MAYBE_UNSEEN = re.compile(r"los[st]|withdr|drop|emigr|moved|transfer|unknown|admin|alive|still")
BARE_CODES = ("1", "yes", "y", "0", "no", "n")
_TIME = re.compile(
    r"time|duration|surv|follow|tenure|(^|_)(days?|weeks?|wks|months?|mos|years?|yrs|hours?|fu|os"
    r"|pfs|dfs|tte|aval|tagen?|wochen|monate?|jahre|d[ií]as|meses|jours|mois|giorni|mesi|dagen)"
    r"($|_|\d)|zeit|dauer|tiempo|temp[os]|dur[eé]e|suivi|seguim|tijd"
)
EVENT_NAME = re.compile(
    r"event|died|death|dead|cens|cnsr|churn|relaps|recur|fail|arrest|progress|observed"
    r"|ereignis|storben|zensiert|gekuendigt|gekündigt|d[eé]c[eè][sd]|[oó]bito|muert|fallec|overled"
    r"|^(f|fu|vital|os|pfs|dfs|surv|survival)?_?stat(us)?$|^delta$"
)
_EARLIER = re.compile(r"prior|prev|past|hist|base|ever|family|heart|renal|kidney|liver|adverse")
_FATES = {"dead", "died", "deceased", "alive", "censored"}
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


def cause_labels(
    column: "Series", cause: str, censored: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The labels that stand for censoring, or `NOBODY`; and the causes, with `cause` first.

    `censored` may name the former, with commas between them, or be `NOBODY`.
    """
    name, cells = column.name, Cells.of(column)
    labels = tuple(map(str, cells.merged(as_codes=False)[0])) if len(cells.values) <= 100 else ()

    def own(label: str, what: str) -> str:
        return labels[position(label_of(column, label), labels, f"{what} {name!r}:")]

    too_many = IteError(f"The event {name!r} has more than {limits.MAX_CAUSES} causes. Group them.")
    if not labels:
        raise too_many
    chosen, keys = own(cause, "cause in"), {label: label_key(label) for label in labels}
    if censored:
        named = [censored] if label_key(censored) in keys.values() else censored.split(",")
        none = [own(label, "value of") for label in named if label != NOBODY]
    else:
        zero = {label for label, code in codes_of(column).items() if label_key(code) == "0"}
        none = [k for k, key in keys.items() if key in _NO or _UNSEEN.search(key) or k in zero]
    if chosen in none:
        raise IteError(f"In {name!r}, {cause!r} stands for no event. Name an event with --cause.")
    others = [label for label in labels if label not in (chosen, *none)]
    if len(others) >= limits.MAX_CAUSES:
        raise too_many
    if not censored and (not none or any(_MAYBE_UNSEEN.match(keys[label]) for label in others)):
        raise IteError(
            f"Which values of {name!r} mean that follow-up ended while the event could still "
            f"happen: {', '.join(repr(label) for label in labels if label != chosen)}? Any other "
            "is taken to rule it out, as death does. Name them with --set censored=LABEL,LABEL, "
            f"or --set censored={NOBODY} (in Python, options=)."
        )
    return tuple(dict.fromkeys(none)) or (NOBODY,), (chosen, *others)


def unnamed_event(outcome: "Series", others: Iterable["Series"]) -> str | None:
    """The name of a yes/no column that seems to say whether `outcome`, a time, was cut short."""
    if not (has_number_type(outcome) or Cells.of(outcome).numeric.all()):
        return None
    time = numbers(outcome)
    if time.min() < 0 or len(np.unique(time[:10_000])) < 5:
        return None
    named, last = bool(_TIME.search(snake_case(outcome.name))), time == time.max()
    awaited = re.search(r"_(?:to|until)_([a-z]{4,5})", snake_case(outcome.name))
    for column in others:
        words = snake_case(column.name)
        says = named and not _FATES.isdisjoint(map(label_key, column[:100]))
        # As "readmitted" goes with "days_to_readmit".
        stem = awaited and words.removeprefix("is_").startswith(awaited[1]) and "_to_" not in words
        eventful = bool(says or stem or EVENT_NAME.search(words)) and not _EARLIER.search(words)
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
