"""Frozen values to strict JSON and back, without coercing what has the wrong type."""

from functools import cache
from typing import Any, TypeVar

import cattrs

from ite.core.errors import IteError

Value = TypeVar("Value")
_LARGEST = 1e150  # its square is still finite


def encode(value: object) -> dict[str, Any]:
    return dict(_plain(_converter().unstructure(value)))


def decode(data: Any, kind: type[Value]) -> Value:
    try:
        return _converter().structure(data, kind)
    except Exception as error:
        problem = cattrs.transform_error(error, path="summary")[0]
        raise IteError(f"The summary is damaged: {problem}. Fit the model again.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def _exact(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}")
    return value


def _count(value: Any, kind: type) -> Any:
    if not 0 <= _exact(value, kind) < 2**63:
        raise ValueError("expected a count")
    return value


def _finite(value: Any, _: type) -> float:
    if type(value) not in (int, float) or not abs(value) <= _LARGEST:
        raise ValueError("expected a finite number")
    return float(value)


@cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    for kind in (bool, str):
        converter.register_structure_hook(kind, _exact)
    converter.register_structure_hook(int, _count)
    converter.register_structure_hook(float, _finite)
    return converter
