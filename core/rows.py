"""Fields that have an entry for each row, so that whatever picks rows need not know their names."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import attrs
import numpy as np

Value = TypeVar("Value")

CHUNK_ROWS = 32_768
_PER_ROW = "per_row"


def per_row(default: Any = attrs.NOTHING) -> Any:
    """A field that follows the rows: an array, a mapping of arrays, a value with such fields."""
    return attrs.field(default=default, metadata={_PER_ROW: True})


def row_fields(value: Any) -> dict[str, Any]:
    """The `per_row` fields of `value` that are set."""
    names = (field.name for field in attrs.fields(type(value)) if field.metadata.get(_PER_ROW))
    return {name: found for name in names if (found := getattr(value, name)) is not None}


def row_arrays(value: Any) -> Iterator[Any]:
    """Every array that follows the rows of `value`, always in the same order."""
    if not isinstance(value, Mapping) and not attrs.has(type(value)):
        yield value
        return
    for item in (value if isinstance(value, Mapping) else row_fields(value)).values():
        yield from row_arrays(item)


def map_rows(value: Value, change: Callable[[Any], Any]) -> Value:
    """`value` with `change` made to each of its `row_arrays`."""
    found: Any = value
    if isinstance(value, Mapping):
        found = {key: map_rows(item, change) for key, item in value.items()}
    elif attrs.has(type(value)):
        found = attrs.evolve(found, **map_rows(row_fields(value), change))
    else:
        found = change(found)
    changed: Value = found
    return changed


def take_rows(value: Value, rows: Any) -> Value:
    """`value` on some of its rows, given as indices or as a mask."""
    return map_rows(value, lambda array: array[rows])


def chunks(rows: Any, size: int = CHUNK_ROWS) -> Iterator[Any]:
    """Pieces that bound the memory of any model: slices of a count, or parts of an array."""
    counted = isinstance(rows, int)
    for start in range(0, max(rows if counted else len(rows), 1), size):
        yield slice(start, start + size) if counted else rows[start : start + size]


def in_chunks(compute: Callable[[Any], Any], x: Any, size: int = CHUNK_ROWS) -> Any:
    """`compute(x)`, for a function of each row alone."""
    return np.concatenate([compute(rows) for rows in chunks(x, size)])
