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
from ite.core.spec.overrides import has_option, matching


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
    shared = {k for k in (*options, *sweeps) if any(has_option(m.learner, k) for m in models)}
    contests: list[Contest] = []
    for model, chosen in zip(models, _presets(dataset, models, preset), strict=True):
        own = [k for k in (*options, *sweeps) if k not in shared or has_option(model.learner, k)]
        fixed, swept = {k: options[k] for k in own if k in options}, [k for k in own if k in sweeps]
        for values in itertools.product(*(sweeps[key] for key in swept)):
            given = fixed | dict(zip(swept, values, strict=True))
            resolved = resolve(model, preset=chosen, options=given)
            settings = {key: _value(resolved.learner, key) for key in swept}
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
    return None if value is None else encode(value)
