"""From what a user calls a model (a name, a file or a learner) to the learner itself."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from ite.core.errors import IteError, unknown
from ite.core.files import PathLike
from ite.core.learner import Learner
from ite.core.registry import registry
from ite.core.spec.overrides import with_options
from ite.core.spec.toml import read_spec

EFFORTS = ("quick", "normal", "thorough")


@attrs.frozen
class Named:
    """A learner, and what summaries and tables call it."""

    name: str
    learner: Learner


def resolve(
    model: Learner | Named | PathLike,
    *,
    effort: str = "normal",
    preset: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Named:
    """The checked learner, with the preset and then the options applied."""
    named = _at_effort(_find(model), effort)
    learner = named.learner
    if preset is not None:
        from ite.core.model.presets import networks_in, with_preset

        if not (networks_in(learner) or preset_covers(preset, learner)):
            raise IteError(
                f"The preset {preset!r} has no settings for {named.name!r}, which is not a "
                "network. Leave the preset out."
            )
        learner = with_preset(learner, registry().get("preset", preset))
    learner = with_options(learner, options or {})
    learner.check()
    return Named(named.name, learner)


def preset_covers(preset: str, learner: Learner) -> bool:
    """Whether the preset has settings for this very model."""
    entry = registry().find(learner)
    return entry is not None and entry.name in registry().get("preset", preset).models


def at_effort_if_offered(models: Sequence[Named], effort: str) -> list[Named]:
    """Each model that has this effort at it, and the others as they are. One must have it."""
    offered = {entry.name for entry in registry().entries("model")}
    able = [model for model in models if f"{model.name}-{effort}" in offered] or models
    return [_at_effort(model, effort) if model in able else model for model in models]


def _find(model: Learner | Named | PathLike) -> Named:
    if isinstance(model, Named):
        return model
    if isinstance(model, Learner):
        entry = registry().find(model) or registry().find(type(model))
        return Named(entry.name if entry else type(model).__name__, model)
    if not isinstance(model, str | os.PathLike):
        raise IteError(f"A model is a name, a spec file or a learner, but got {model!r:.80}.")
    if not isinstance(model, str) or "." in model or os.sep in model:
        entry = registry().find(read := read_spec(model))
        return Named(entry.name if entry else Path(model).name, read)
    entry = registry().entry("model", model)
    return Named(entry.name, entry.value)


def _at_effort(named: Named, effort: str) -> Named:
    """A model NAME has other efforts if models NAME-quick and NAME-thorough are registered."""
    if effort not in EFFORTS:
        raise unknown("effort", effort, EFFORTS)
    if effort == "normal":
        return named
    if f"{named.name}-{effort}" not in [entry.name for entry in registry().entries("model")]:
        raise IteError(
            f"The model {named.name!r} has no effort {effort!r}. Leave the effort out, and "
            "change its options instead."
        )
    return _find(f"{named.name}-{effort}")
