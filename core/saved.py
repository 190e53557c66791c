"""Checks on a saved state, which may come from a damaged file. Each raises `ValueError`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def whole(value: Any, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"expected a whole number from {low} to {high}, but found {value!r:.40}")
    return value


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, but found {value!r:.40}")
    return value


def number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e300:
        raise ValueError(f"expected a finite number, but found {value!r:.40}")
    return float(value)


def array(value: Any, *shape: int | None, kinds: str = "f") -> NDArray[Any]:
    """A finite array of one of NumPy's dtype `kinds`. None in `shape` allows any length."""
    if not (isinstance(value, np.ndarray) and value.dtype.kind in kinds):
        raise ValueError(f"expected an array of numbers, but found {value!r:.40}")
    fits = all(size in (None, found) for size, found in zip(shape, value.shape, strict=False))
    if value.ndim != len(shape) or not fits:
        raise ValueError(f"expected an array of shape {shape}, but found {value.shape}")
    if not np.isfinite(value).all():
        raise ValueError("an array holds a number that is not finite")
    return value
