"""Learners and parts to plain data and back, guided by their type annotations."""

import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import attrs
import numpy as np

from ite.core import limits
from ite.core.errors import IteError, unknown
from ite.core.options import KIND
from ite.core.registry import INTERFACES, Entry, interface_of, registry

_SCALARS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@cache
def field_types(cls: type) -> Mapping[str, Any]:
    hints = typing.get_type_hints(cls)
    return {field.name: hints.get(field.name, Any) for field in attrs.fields(cls) if field.init}


def encode(value: Any, used: list[Entry] | None = None) -> Any:
    """Plain data with every option that is not None. `used` gathers the entries that it names."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {key: encode(item, used) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item, used) for item in value]
    if not attrs.has(type(value)):
        raise IteError(
            f"This model holds a {type(value).__name__}, which cannot be saved without pickle, "
            "and spec and model files hold none. Use registered learners in every stage."
        )
    cls: type = type(value)
    options = {name: getattr(value, name) for name in field_types(cls)}
    data = {name: encode(item, used) for name, item in options.items() if item is not None}
    if used is not None:
        used += _named_by(value)
    if (kind := interface_of(type(value))) is None:
        return data
    entry = registry().find(type(value))
    if entry is None:
        raise IteError(
            f"The {kind} {type(value).__name__} has no name to be saved under. Register it, from "
            f"a plugin or with ite.register(NAME, {type(value).__name__})."
        )
    if used is not None:
        used.append(entry)
    return {"type": entry.name, **data}


def _named_by(value: Any) -> list[Entry]:
    """The entries that `value` holds by name alone."""
    return [
        registry().entry(field.metadata[KIND], name)
        for field in attrs.fields(type(value))
        if KIND in field.metadata and isinstance(name := getattr(value, field.name), str)
    ]


def decode(data: Any, annotation: Any, path: Sequence[str] = ()) -> Any:
    """The value of type `annotation` that `data` describes. Errors name the place by `path`."""
    if len(path) > limits.MAX_SPEC_DEPTH:
        raise IteError(f"The spec is nested more than {limits.MAX_SPEC_DEPTH} levels deep.")
    if isinstance(data, list | dict) and len(data) > limits.MAX_SPEC_ITEMS:
        raise _at(path, f"There are {len(data)} items; the limit is {limits.MAX_SPEC_ITEMS}.")
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any:
        return data
    if origin in (typing.Union, types.UnionType):
        return _decode_union(data, arguments, path)
    if origin is Literal:
        if data not in arguments:
            raise _at(path, str(unknown("value", data, arguments)))
        return data
    if origin in (tuple, list, Sequence):
        items = data if isinstance(data, list | tuple) else [data]
        fixed = origin is tuple and arguments[-1] is not Ellipsis
        if fixed and len(items) != len(arguments):
            raise _at(path, f"Expected {len(arguments)} values, but found {len(items)}.")
        return tuple(
            decode(item, arguments[i if fixed else 0], (*path, str(i)))
            for i, item in enumerate(items)
        )
    if origin in (dict, Mapping):
        return {k: decode(v, arguments[1], (*path, k)) for k, v in _table(data, path).items()}
    if annotation in _SCALARS:
        return _decode_scalar(data, annotation, path)
    return _decode_object(data, annotation, path)


def _decode_union(data: Any, choices: tuple[Any, ...], path: Sequence[str]) -> Any:
    if data is None and type(None) in choices:
        return None
    errors = []
    for choice in choices:
        if choice is not type(None):
            try:
                return decode(data, choice, path)
            except IteError as error:
                errors.append(error)
    # A table is meant for a choice that has options, whose error says more than "expected text".
    raise errors[-1 if isinstance(data, Mapping) else 0]


def _decode_scalar(data: Any, kind: type, path: Sequence[str]) -> Any:
    data = data.item() if isinstance(data, np.generic) else data
    if type(data) is kind:
        return data
    is_number = type(data) in (int, float) and abs(data) < 1e18
    if is_number and (kind is float or (kind is int and data == int(data))):
        return kind(data)
    raise _at(path, f"Expected {_SCALARS[kind]}, but found {data!r:.80}.")


def _decode_object(data: Any, cls: Any, path: Sequence[str]) -> Any:
    if isinstance(cls, type) and isinstance(data, cls):
        return data
    if (kind := interface_of(cls)) is not None:
        if isinstance(data, str) and cls is INTERFACES.get("learner"):
            return _lookup("model", data, path)
        data = {"type": data} if isinstance(data, str) else dict(_table(data, path))
        name = data.pop("type", None)
        if not isinstance(name, str):
            raise _at(path, f'A {kind} needs a line type = "NAME"; `ite list {kind}` has them.')
        cls = _lookup(kind, name, path)
    if not attrs.has(cls):
        raise _at(path, "This option can be given from Python only.")
    annotations, table = field_types(cls), _table(data, path)
    for key in table:
        if key not in annotations:
            raise _at(path, str(unknown("option", key, annotations)))
    fields = attrs.fields_dict(cls)
    for key in annotations:
        if key not in table and fields[key].default is attrs.NOTHING:
            raise _at(path, f"The option {key!r} is required.")
    options = {
        str(fields[k].alias): decode(v, annotations[k], (*path, k)) for k, v in table.items()
    }
    try:
        return cls(**options)
    except (ValueError, TypeError) as error:
        raise _at(path, str(error.args[0] if error.args else error)) from error


def _lookup(kind: str, name: str, path: Sequence[str]) -> Any:
    try:
        return registry().get(kind, name)
    except IteError as error:
        raise _at(path, str(error)) from None


def _table(data: Any, path: Sequence[str]) -> Mapping[str, Any]:
    if not isinstance(data, Mapping):
        raise _at(path, f"Expected a table of options, but found {data!r:.80}.")
    return data


def _at(path: Sequence[str], message: str) -> IteError:
    return IteError(f"At {'.'.join(path)}: {message}" if path else message)
