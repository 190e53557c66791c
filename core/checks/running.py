"""Running every check, and gathering what stops an analysis into one message."""

from collections.abc import Callable, Collection, Iterable, Iterator

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Ending, Mend, Note, Stop, Withhold
from ite.core.errors import IteError, Notice, warn
from ite.core.question.scores import Scores
from ite.core.registry import registry
from ite.core.tables.rows.support import Tally


class Overruled(Notice):
    """A stop that the user accepted. Its `mended` is the check's name."""


def check_names(names: Iterable[str] | str | None) -> tuple[str, ...]:
    """As the registry spells them. An unknown one is an error."""
    listed = [names] if isinstance(names, str) else names or ()
    return tuple(dict.fromkeys(registry().entry("check", str(n).strip()).name for n in listed))


def before_training(case: Case, *, mending: bool = True) -> Case:
    """The case with every mend made. An accepted check neither mends nor stops.

    Rows that were mended for an earlier outcome need no `mending`.
    """
    stops, accepted = [], case.question.accepted
    for name, check in _checks():
        for ending in check.before(case):
            if isinstance(ending, Mend) and not mending:
                continue
            stops += _told(name, ending, accepted)
            if isinstance(ending, Mend) and name not in accepted:
                case = ending.case
    _raise(stops)
    return case


def after_training(case: Case, scores: Scores) -> None:
    _run(lambda check: check.after(case, scores), case.question.accepted)


def on_new_rows(tally: Tally, accepted: Collection[str]) -> bool:
    """Whether to withhold the answers for far rows."""
    endings = _run(lambda check: check.on_new_rows(tally), accepted) if tally.drifts else []
    return any(isinstance(ending, Withhold) and name not in accepted for name, ending in endings)


def _checks() -> Iterator[tuple[str, Check]]:
    return ((entry.name, entry.value()) for entry in registry().entries("check"))


def _run(
    endings: Callable[[Check], Iterable[Ending]], accepted: Collection[str]
) -> list[tuple[str, Ending]]:
    found = [(name, ending) for name, check in _checks() for ending in endings(check)]
    _raise([stop for name, ending in found for stop in _told(name, ending, accepted)])
    return found


def _told(name: str, ending: Ending, accepted: Collection[str]) -> list[tuple[str, Stop]]:
    """Say what does not stop the analysis, and hand back what does."""
    if isinstance(ending, Note):
        warn(ending.text, ending.advice)
    elif name in accepted:
        undone = "This was not done: " * isinstance(ending, Mend)
        warn(Overruled(f"The check {name!r} was overruled. {undone}{ending.text}", mended=name))
    elif isinstance(ending, Mend):
        warn(ending.text, f"To do without that, pass --accept {name}.", mended=name)
    else:
        return [(name, ending)]
    return []


def _raise(stops: list[tuple[str, Stop]]) -> None:
    if not stops:
        return
    lines = [f"{stop.text} {stop.advice}".strip() for _, stop in stops]
    if len(lines) > 1:
        lines = [f"{len(lines)} things must be settled first.", *(f"- {line}" for line in lines)]
    names = ",".join(dict.fromkeys(name for name, _ in stops))
    lines.append(f"If you know that all is well, pass --accept {names} (in Python, accept=).")
    raise IteError("\n".join(lines))
