"""Validated options for parts and learners."""

import math
from typing import Any, TypeVar

import attrs

from ite.core.errors import IteError

Number = TypeVar("Number", bound=float | None)

PER_MEMBER = "per_member"
SEARCH = "search"


def option(
    default: Number,
    *,
    low: float = 0,
    high: float = math.inf,
    search: tuple[float, float] | None = None,
    per_member: bool = False,
) -> Number:
    """A finite numeric field from `low` to `high`, both included.

    `search` is the range that `ite tune` explores. A `per_member` option may differ between
    members that train together; the part then finds a (members,) tensor in its place.
    """

    def check(owner: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        if value is None and default is None:
            return
        if not (isinstance(value, int | float) and low <= value <= high and abs(value) < 1e300):
            allowed = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
            raise IteError(
                f"{type(owner).__name__} needs {field.name} to be a finite number {allowed}, "
                f"but got {value!r}."
            )

    metadata = {PER_MEMBER: per_member, SEARCH: search}
    return attrs.field(default=default, validator=check, metadata=metadata)
