"""Frozen values to strict JSON and back.

A value of the wrong type is refused, and never coerced.
"""

from functools import cache
from typing import Any, get_args

import cattrs

from ite.core.errors import IteError
from ite.core.registry import interface_of
from ite.core.spec import codec as parts
from ite.core.study import Label

_LARGEST = 1e150  # Its square is still finite.


def encode(value: object) -> Any:
    return _plain(_converter().unstructure(value))


def decode(data: Any, kind: Any, what: str) -> Any:
    try:
        return _converter().structure(data, kind)
    except Exception as error:
        problem = cattrs.transform_error(error, "", _cause)[0].removesuffix(" @ ")
        raise IteError(f"Its {what} is damaged: {problem}. Fit it again.") from error


def _cause(error: BaseException, kind: type | None) -> str:
    return str(error) if isinstance(error, IteError) else cattrs.v.format_exception(error, kind)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def _scalar(value: Any, kind: Any) -> Any:
    kinds = get_args(kind) or (kind,)
    value = float(value) if type(value) is int and int not in kinds and float in kinds else value
    sound = type(value) not in (int, float) or abs(value) <= (_LARGEST if float in kinds else 2**63)
    if type(value) not in kinds or not sound:
        raise ValueError(value)
    return value


@cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    for kind in (bool, str, int, float, Label):
        converter.register_structure_hook(kind, _scalar)
    converter.register_unstructure_hook_func(lambda kind: bool(interface_of(kind)), parts.encode)
    converter.register_structure_hook_func(lambda kind: bool(interface_of(kind)), parts.decode)
    return converter
