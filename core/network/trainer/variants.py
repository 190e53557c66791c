"""Specs that differ only in `per_member` options, which can train along one member axis."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import attrs
import torch

from ite.core.options import PER_MEMBER

Value = TypeVar("Value")


def same_shape(first: object, second: object) -> bool:
    def blank(value: object) -> object:
        return _combine([value], lambda options: options[0] is None)

    return blank(first) == blank(second)


def merge(values: Sequence[Value], device: torch.device) -> Value:
    """One value like the others, with a (members,) tensor wherever they differ."""

    def stack(options: list[Any]) -> Any:
        same = all(option == options[0] for option in options)
        return options[0] if same else torch.tensor(options, dtype=torch.float32, device=device)

    return _combine(values, stack)  # type: ignore[no-any-return]


def _combine(values: Sequence[Any], combine: Callable[[list[Any]], Any]) -> Any:
    first = values[0]
    if isinstance(first, dict):
        return {key: _combine([value[key] for value in values], combine) for key in first}
    if isinstance(first, tuple):
        return tuple(_combine(items, combine) for items in zip(*values, strict=True))
    if not attrs.has(type(first)):
        return first
    result = copy.copy(first)
    for field in attrs.fields(type(first)):
        options = [getattr(value, field.name) for value in values]
        own = combine(options) if field.metadata.get(PER_MEMBER) else _combine(options, combine)
        # Past the validators, which would refuse a tensor.
        object.__setattr__(result, field.name, own)
    return result
