"""Drawing a model's wiring."""

from typing import Any

import attrs
from rich.text import Text
from rich.tree import Tree

from ite.core.learner import Learner
from ite.core.model.resolve import Named
from ite.core.network.parts import Balancer, TreatmentHead
from ite.core.network.trainer.spec import Spec
from ite.core.registry import registry

_WIRES = ("reads", "arm_reads", "on", "after")


def wiring(model: Named) -> Tree:
    tree = Tree(Text(model.name, "bold"))
    _add_learner(tree, model.learner)
    return tree


def as_typed(value: Any) -> str:
    """An option's value as `--set` would take it."""
    if isinstance(value, tuple):
        return ",".join(map(as_typed, value)) or "[]"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _add_learner(tree: Tree, learner: Learner) -> None:
    if isinstance(learner, Spec):
        _add_network(tree, learner)
        return
    tree.add(_line("", learner))
    for name, value in attrs.asdict(learner, recurse=False).items():  # type: ignore[arg-type]
        for label, inner in value.items() if isinstance(value, dict) else [(name, value)]:
            if isinstance(inner, Learner):
                _add_learner(tree.add(Text(label, "bold")), inner)


def _add_network(tree: Tree, spec: Spec) -> None:
    branches = {None: tree.add("covariates")} | dict.fromkeys(spec.representations, tree)
    for name, part in spec.representations.items():
        branches[name] = branch = branches[part.after].add(_line(name, part))
        balancers = [b for b in spec.balancers if name in spec.targets(b)]
        rerouting = [b for b in balancers if type(b).reroute is not Balancer.reroute]
        for head_name, head in spec.heads.items():
            through = rerouting if isinstance(head, TreatmentHead) else []
            route = "".join(f"{_type(balancer)} -> " for balancer in through)
            if name in spec.reads(head):
                branch.add(Text(f"-> {route}{head_name}", "cyan"))
            if name in head.arm_reads:
                arm = head.arm_reads.index(name)
                later = " and up" if arm == len(head.arm_reads) - 1 else ""
                branch.add(Text(f"-> {head_name}, arm {arm}{later}", "cyan"))
    for title, lines in {
        "heads": [_line(name, head) for name, head in spec.heads.items()],
        "balancers": [_line(f"on {', '.join(spec.targets(b))}", b) for b in spec.balancers],
        "regularizers": [
            _line(", ".join(getattr(part, "on", ())), part) for part in spec.regularizers
        ],
    }.items():
        if lines:
            branch = tree.add(title)
            for line in lines:
                branch.add(line)


def _line(name: str, part: Any) -> Text:
    options = [
        f"{field.name}={as_typed(value)}"
        for field in attrs.fields(type(part))
        if field.name not in _WIRES
        and _is_plain(value := getattr(part, field.name))
        and value not in (None, False, ())
        and (field.name, value) != ("weight", 1.0)
    ]
    label = (f"{name}: " if name else "", "bold")
    return Text.assemble(label, (_type(part), "green"), (" ".join(["", *options]), "dim"))


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def _type(part: Any) -> str:
    entry = registry().find(type(part))
    return entry.name if entry else type(part).__name__
