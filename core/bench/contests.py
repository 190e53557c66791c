"""From the models and settings that a user names to the rows of a benchmark."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from ite.core.bench.dataset import Dataset
from ite.core.bench.store import Store
from ite.core.bench.tuning import Search, require_optuna, search_space
from ite.core.errors import IteError, warn
from ite.core.learner import Learner
from ite.core.model.presets import extended, networks_in, trains_as_usual
from ite.core.model.resolve import Named, preset_covers, resolve
from ite.core.network.trainer.spec import Spec
from ite.core.registry import registry
from ite.core.spec.codec import encode
from ite.core.spec.overrides import has_option, matching, with_options


@attrs.frozen(kw_only=True)
class Contest:
    """One model, with its settings applied, on one data set: a row of the table.

    `settings` has its value of each swept option that it has. With a `search`, it is tuned.
    """

    dataset: Dataset
    model: Named
    preset: str | None
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    search: Search | None = None


def enter(
    dataset: Dataset,
    models: Sequence[Named],
    preset: str | None,
    options: Mapping[str, Any],
    sweeps: Mapping[str, Sequence[Any]] | None = None,
) -> list[Contest]:
    """Without a `preset`, networks get the settings that papers used here. "none" prevents that.

    A preset applies to the networks and an option to the models that have it, but one must. A model
    enters once for each combination of the values in `sweeps`.
    """
    sweeps = sweeps or {}
    if both := set(options) & set(sweeps):
        raise IteError(f"Both --set and --sweep give {min(both)!r}. Leave one out.")
    choices = {key: [value] for key, value in options.items()} | dict(sweeps)
    hosts = [host for model in models for host in _with_networks(model, choices)]
    shared = {key for key in choices if any(has_option(m.learner, key) for m, _ in hosts)}
    presets, contests = _presets(dataset, [m for m, _ in hosts], preset), list[Contest]()
    for (model, done), chosen in zip(hosts, presets, strict=True):
        own = [k for k in choices if k not in shared or has_option(model.learner, k)]
        for given in _combinations({key: choices[key] for key in own if key not in done}):
            resolved = resolve(model, preset=chosen, options=given)
            swept = (key for key in own if key in sweeps)
            settings = {k: _value((model if k in done else resolved).learner, k) for k in swept}
            contest = Contest(dataset=dataset, model=resolved, preset=chosen, settings=settings)
            if contest not in contests:
                contests.append(contest)
    return contests


def tuned(contest: Contest, trials: int, given: Iterable[str], store: Store) -> Contest:
    """With a search of all its usual options but those `given`, if that leaves any."""
    require_optuna()
    learner = contest.model.learner
    if not (space := search_space(learner, {}, [k for k in given if has_option(learner, k)])):
        warn(f"{contest.model.name} has no options to search, so it runs as it is.")
        return contest
    return attrs.evolve(contest, search=Search(space=space, trials=trials, store=store))


def _with_networks(
    model: Named, choices: Mapping[str, Sequence[Any]]
) -> list[tuple[Named, list[str]]]:
    """At each choice of the options that put a network into it, and with their keys.

    They come first, so that the preset and the other options reach that network.
    """
    learner = model.learner
    inner = {
        key: values
        for key, values in choices.items()
        if has_option(learner, key)
        and matching(learner, key)[0].annotation in (Learner, dict[str, Learner])
        and any(networks_in(with_options(learner, {key: value})) for value in values)
    }
    return [(Named(model.name, with_options(learner, c)), [*c]) for c in _combinations(inner)]


def _combinations(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())]


def _presets(dataset: Dataset, models: Sequence[Named], asked: str | None) -> list[str | None]:
    preset = asked or dataset.preset()
    if not preset or preset.lower() == "none":
        return [None] * len(models)
    networks = [bool(networks_in(model.learner)) for model in models]
    if asked:
        wanted = networks if any(networks) else [True] * len(models)
    else:
        wanted = [_is_named(model.learner, preset) for model in models]
        if any(wanted):
            wanted = [w or _follows(m, preset) for m, w in zip(models, wanted, strict=True)]
    return [
        preset if want or preset_covers(preset, model.learner) else None
        for model, want in zip(models, wanted, strict=True)
    ]


def _is_named(learner: Learner, preset: str) -> bool:
    """Whether it is a named network, or one with further or edited parts."""
    if not isinstance(learner, Spec):
        return False
    if registry().find(learner):
        return True
    return bool(extended(learner)) and trains_as_usual(learner, registry().get("preset", preset))


def _follows(model: Named, preset: str) -> bool:
    """Whether its networks take the preset of those beside it, having no wish themselves."""
    if not (networks := networks_in(model.learner)):
        return False
    if all(trains_as_usual(network, registry().get("preset", preset)) for _, network in networks):
        return True
    warn(
        f"{model.name} keeps its own training options, while the networks beside it run with the "
        f"preset {preset}. To train all alike, give --preset {preset} or --preset none."
    )
    return False


def _value(learner: Learner, key: str) -> Any:
    value = matching(learner, key)[0].value
    if isinstance(value, Learner) and (entry := registry().find(value)):
        return entry.name
    return None if value is None else encode(value)
