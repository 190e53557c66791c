"""How mistakes and doubts reach the user."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NAMES_SHOWN = 40


class IteError(ValueError):
    """A problem that the user can mend. The message gives the cause and the remedy."""


class IteWarning(UserWarning):
    """Something that the user should know before trusting a result."""


_listeners: ContextVar[tuple[tuple[list[str], bool], ...]] = ContextVar("listeners", default=())


def warn(message: str) -> None:
    for heard, quiet in reversed(_listeners.get()):
        if message in heard:
            return
        heard.append(message)
        if quiet:
            return
    warnings.warn(message, IteWarning, stacklevel=2)


@contextmanager
def gathering_warnings(*, quiet: bool = False) -> Iterator[list[str]]:
    """Yield a list that gains each distinct warning. With `quiet` they go no further."""
    heard: list[str] = []
    token = _listeners.set((*_listeners.get(), (heard, quiet)))
    try:
        yield heard
    finally:
        _listeners.reset(token)


def unknown(what: str, name: object, known: Iterable[object]) -> IteError:
    """The error for a name that does not exist: it suggests the nearest and lists the others."""
    names = [str(item) for item in known]
    by_folded = {item.strip().casefold(): item for item in names}
    nearest = difflib.get_close_matches(str(name).strip().casefold()[:200], by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:_NAMES_SHOWN]) or "none"
    if len(names) > _NAMES_SHOWN:
        listed += f" and {len(names) - _NAMES_SHOWN} more"
    return IteError(f"Unknown {what} {str(name)!r}.{hint} Known: {listed}.")
