"""How mistakes and doubts reach the user."""

import difflib
import warnings
from collections.abc import Iterable

_NAMES_SHOWN = 40


class IteError(ValueError):
    """A problem that the user can mend. The message gives the cause and the remedy."""


class IteWarning(UserWarning):
    """Something that the user should know before trusting a result."""


def warn(message: str) -> None:
    warnings.warn(message, IteWarning, stacklevel=2)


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
