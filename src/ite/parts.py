"""Every registered part and learner by its class name, as in `ite.parts.MLP(widths=[64, 64])`."""

from typing import Any

from ite.core.errors import unknown
from ite.core.registry import registry


def _classes() -> dict[str, type]:
    entries = reversed(registry().entries())
    return {e.value.__name__: e.value for e in entries if isinstance(e.value, type)}


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in _classes():
        raise AttributeError(
            name if name.startswith("_") else str(unknown("part", name, __dir__()))
        )
    return _classes()[name]


def __dir__() -> list[str]:
    return sorted(_classes())
