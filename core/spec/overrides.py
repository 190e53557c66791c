"""Changing options anywhere in a learner, by a short key such as `epochs` or `grl.lambda_0`."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import attrs

from ite.core.errors import IteError, unknown
from ite.core.options import SECONDARY
from ite.core.registry import registry
from ite.core.spec.codec import decode, field_types

Value = TypeVar("Value")


@attrs.frozen(kw_only=True)
class Option:
    """One field somewhere in a learner. `words` are the names that lead to it, types included."""

    steps: tuple[str | int, ...]
    words: tuple[str, ...]
    owner: type
    field: "attrs.Attribute[Any]"
    annotation: Any
    value: Any

    @property
    def key(self) -> str:
        return ".".join(self.words)

    def matches(self, key: str) -> bool:
        *qualifiers, name = key.split(".")
        path = iter(self.words[:-1])
        return name.replace("-", "_") == self.words[-1] and all(q in path for q in qualifiers)


def options_of(
    value: Any, steps: tuple[str | int, ...] = (), words: tuple[str, ...] = ()
) -> Iterator[Option]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from options_of(item, (*steps, key), (*words, key))
    elif isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from options_of(item, (*steps, position), (*words, str(position)))
    elif attrs.has(cls := type(value)):
        entry = registry().find(cls)
        if entry is not None and words and words[-1] != entry.name:
            words = (*words, entry.name)
        for name, annotation in field_types(cls).items():
            option = Option(
                steps=(*steps, name),
                words=(*words, name),
                owner=cls,
                field=attrs.fields_dict(cls)[name],
                annotation=annotation,
                value=getattr(value, name),
            )
            yield option
            yield from options_of(option.value, option.steps, option.words)


def matching(value: Any, key: str) -> list[Option]:
    """The options that `key` names. A bare name must not mean two different things."""
    options = list(options_of(value))
    found = [option for option in options if option.key == key]
    found = found or [option for option in options if option.matches(key)]
    if not found:
        raise unknown("option", key, sorted({option.words[-1] for option in options}))
    if "." not in key:
        found = [option for option in found if not option.field.metadata.get(SECONDARY)] or found
    if "." not in key and len({option.owner for option in found}) > 1:
        raise IteError(
            f"The option {key!r} could mean {', '.join(option.key for option in found[:8])}. "
            f"Say which, as in {'.'.join(found[0].words[-2:])}."
        )
    return found


def has_option(value: Any, key: str) -> bool:
    return any(option.matches(key) for option in options_of(value))


def with_options(value: Value, options: Mapping[str, Any]) -> Value:
    for key, data in options.items():
        for option in matching(value, key):
            if isinstance(data, Typed):
                new = data.read(option)
            else:
                new = decode(data, option.annotation, option.words)
            try:
                value = replaced(value, option.steps, new)
            except (ValueError, TypeError) as error:
                raise IteError(f"At {option.key}: {error.args[0]}") from error
    return value


@attrs.frozen
class Typed:
    """A value as typed on the command line: TOML, a bare word, words with commas, or none."""

    text: str

    def read(self, option: Option) -> Any:
        words = [_scalar(word) for word in self.text.split(",")]
        bracketed = self.text.lstrip().startswith(("[", "{", '"'))
        data = _scalar(self.text) if bracketed or len(words) == 1 else words
        try:
            return decode(data, option.annotation, option.words)
        except IteError:
            # A label may look like a number.
            if data is not None and option.annotation not in (str, str | None):
                raise
            return decode(self.text.strip(), option.annotation, option.words)


def parse_settings(settings: Iterable[str]) -> dict[str, Typed]:
    """Read `--set KEY=VALUE` arguments."""
    parsed = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or not key.strip():
            raise IteError(f"--set takes KEY=VALUE, as in --set epochs=50, but got {setting!r}.")
        parsed[key.strip()] = Typed(text)
    return parsed


def _scalar(text: str) -> Any:
    text = text.strip()
    words = {"none": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    for read in (lambda: tomllib.loads(f"value = {text}")["value"], lambda: float(text)):
        try:
            return read()
        except (ValueError, RecursionError):
            continue
    return text


def replaced(value: Any, steps: tuple[str | int, ...], new: Any) -> Any:
    if not steps:
        return new
    step, rest = steps[0], steps[1:]
    if isinstance(step, int):
        return (*value[:step], replaced(value[step], rest, new), *value[step + 1 :])
    if isinstance(value, Mapping):
        return {**value, step: replaced(value[step], rest, new)}
    return attrs.evolve(value, **{step: replaced(getattr(value, step), rest, new)})
