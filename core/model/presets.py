"""Applying a preset so that models which are compared train alike."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

import attrs

from ite.core.learner import Learner
from ite.core.network.trainer.spec import Spec
from ite.core.network.training import Training
from ite.core.registry import OWN_PACKAGE, registry
from ite.core.spec.overrides import Option, options_of, replaced, with_options
from ite.core.spec.preset import Preset


def with_preset(learner: Learner, preset: Preset) -> Learner:
    """Every network in it gets the preset, and the values tuned for the model that it extends."""
    entry = registry().find(learner)
    if entry and entry.name in preset.models and not isinstance(learner, Spec):
        return with_options(learner, preset.models[entry.name])
    for steps, network in networks_in(learner):
        changed = _with(network, preset, preset.networks)
        if name := extended(network, preset.models):
            base = registry().get("model", name)
            common, tuned = (_with(base, preset, o) for o in (preset.networks, preset.models[name]))
            changed = _merged(changed, common, tuned)
        learner = replaced(learner, steps, changed)
    return learner


def networks_in(learner: Learner) -> list[tuple[tuple[str | int, ...], Spec]]:
    """With the way to each. Those inside a built-in model, such as `auto`, are its own affair."""
    if isinstance(learner, Spec):
        return [((), learner)]
    if (entry := registry().find(learner)) and entry.package == OWN_PACKAGE:
        return []
    return [found for option in options_of(learner) for found in _networks_at(option)]


def trains_as_usual(network: Spec, preset: Preset) -> bool:
    """Whether it has no wish of its own for any option that the preset gives to all networks."""
    name = extended(network)
    usual = registry().get("model", name).training if name else Training()
    keys = [key.removeprefix("training.") for key in preset.networks]
    return all(getattr(network.training, k, None) == getattr(usual, k, None) for k in keys)


def extended(network: Spec, among: Container[str] | None = None) -> str | None:
    """The named model of the same wiring that becomes `network` with the fewest changes."""
    changes, ours, wires = {}, network.parts, _wires(network)
    for entry in registry().entries("model"):
        base, wanted = entry.value, among is None or entry.name in among
        if not (wanted and isinstance(base, Spec) and _wires(base) == wires):
            continue
        if (theirs := base.parts).keys() <= ours.keys():
            own = sum(ours[name] != theirs.get(name) for name in ours)
            changes[entry.name] = own + (network.training != base.training), -len(theirs)
    return min(changes, key=changes.__getitem__, default=None)


def _wires(network: Spec) -> dict[str, type]:
    """A propensity head that a further part brought with it leaves the wiring the same."""
    outcome = {"(outcome)": type(network.heads[network.outcome_head])}
    return {name: type(part) for name, part in network.representations.items()} | outcome


def _networks_at(option: Option) -> Iterator[tuple[tuple[str | int, ...], Spec]]:
    if isinstance(option.value, Spec):
        yield option.steps, option.value
    elif isinstance(option.value, Mapping):
        for key, item in option.value.items():
            if isinstance(item, Spec):
                yield (*option.steps, key), item


def _with(network: Spec, preset: Preset, options: Mapping[str, Any]) -> Spec:
    return with_options(network, {**preset.swapped(network), **options})


def _merged(ours: Any, base: Any, tuned: Any) -> Any:
    """`ours` with the changes that turn `base` into `tuned`, wherever it agrees with `base`."""
    if ours == base:
        return tuned
    if type(ours) is not type(base) or base == tuned:
        return ours
    if isinstance(ours, dict):
        return {k: _merged(v, base[k], tuned[k]) if k in base else v for k, v in ours.items()}
    if attrs.has(type(ours)):
        fields = (attrs.asdict(each, recurse=False) for each in (ours, base, tuned))
        return attrs.evolve(ours, **_merged(*fields))
    if not (isinstance(ours, tuple) and all(attrs.has(type(part)) for part in base)):
        return ours
    parts = list(ours)
    for old, new in zip(base, tuned, strict=True):
        alike = [i for i, part in enumerate(ours) if type(part) is type(old)]
        for i in [ours.index(old)] if old in ours else alike[:1]:
            parts[i] = _merged(ours[i], old, new)
    return tuple(parts)
