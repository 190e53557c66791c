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


class IteMend(IteWarning):
    """Something that the table showed to be wrong, and that was put right."""


class Notice(str):
    """A sentence for any reader, which a summary and its files may keep.

    `advice` is for the analyst alone, so it may name flags and quote cells. With `mended`, the name
    of a check, the sentence says what was put right and is no warning.
    """

    advice: str
    mended: str

    def __new__(cls, text: str, advice: str = "", mended: str = "") -> "Notice":
        notice = super().__new__(cls, text)
        notice.advice, notice.mended = advice, mended
        return notice


_listeners: ContextVar[tuple[tuple[list[Notice], bool], ...]] = ContextVar("listeners", default=())


def warn(message: str, advice: str = "", *, mended: str = "") -> None:
    """Say it once, unless a listener keeps it quiet."""
    notice = message if isinstance(message, Notice) else Notice(message, advice, mended)
    for heard, quiet in reversed(_listeners.get()):
        if notice in heard:
            return
        heard.append(notice)
        if quiet:
            return
    kind = IteMend if notice.mended else IteWarning
    warnings.warn(f"{notice} {notice.advice}".strip(), kind, stacklevel=2)


def warned(notice: Notice) -> bool:
    """Whether any listener has heard it already."""
    return any(notice in heard for heard, _ in _listeners.get())


@contextmanager
def gathering_warnings(*, quiet: bool = False) -> Iterator[list[Notice]]:
    """Yield a list that gains each distinct warning. With `quiet` they go no further."""
    heard: list[Notice] = []
    token = _listeners.set((*_listeners.get(), (heard, quiet)))
    try:
        yield heard
    finally:
        _listeners.reset(token)


@contextmanager
def whole_characters() -> Iterator[None]:
    """Python's text can hold half of a character, a lone surrogate, which UTF-8 cannot."""
    try:
        yield
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise IteError(
            f"The text {near!a} has a broken character: it was cut in two, or read in the wrong "
            "encoding. Correct it or take it out, whether it is in a cell, a name or a flag."
        ) from error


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
