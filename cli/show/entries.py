"""What `ite show` prints."""

import inspect
from typing import Any, Literal, get_args, get_origin

import attrs

from ite.cli.show.terminal import console, print_table
from ite.cli.show.wiring import as_typed, wiring
from ite.core.model.resolve import Named
from ite.core.network.trainer.spec import Spec
from ite.core.registry import Entry, registry
from ite.core.spec.codec import field_types
from ite.core.spec.preset import Preset


def print_model(model: Named) -> None:
    if entry := registry().find(model.learner):
        print(f"{entry.summary}\n")
    console().print(wiring(model))
    if isinstance(model.learner, Spec):
        options = {"alpha": model.learner.alpha} | attrs.asdict(
            model.learner.training, recurse=False
        )
        print()
        print_table(("Option", "Value"), [(k, as_typed(v)) for k, v in options.items()])


def print_entry(entry: Entry) -> None:
    article = "an" if entry.kind[0] in "aeiou" else "a"
    print(f"{entry.name}: {article} {entry.kind} from {entry.package}\n")
    if isinstance(entry.value, Preset):
        print(f"{entry.summary}\n")
        common = entry.value.networks
        rows = [("any network", _listed(common))]
        rows += [(f"with {_listed(old)}", _listed(new)) for old, new in entry.value.swaps]
        for model, options in entry.value.models.items():
            if own := {k: v for k, v in options.items() if common.get(k) != v}:
                rows.append((model, _listed(own)))
        print_table(("Model", "Options"), rows)
    else:
        print(f"{inspect.getdoc(entry.value)}\n")
        fields = attrs.fields_dict(entry.value)
        print_table(
            ("Option", "Default", "Choices"),
            [
                (name, _default(fields[name].default), _choices(annotation))
                for name, annotation in field_types(entry.value).items()
            ],
        )
    print()


def _listed(options: Any) -> str:
    return " ".join(f"{k.removeprefix('training.')}={as_typed(v)}" for k, v in options.items())


def _default(value: Any) -> str:
    if value is attrs.NOTHING:
        return "(required)"
    simple = value is None or isinstance(value, int | float | str | tuple)
    return as_typed(value) if simple else "(a table)"


def _choices(annotation: Any) -> str:
    return ", ".join(map(str, get_args(annotation))) if get_origin(annotation) is Literal else ""
