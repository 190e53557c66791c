"""Networks from a few choices: how many representations, and which parts beside them."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ite.core.errors import IteError
from ite.core.network.parts import (
    Balancer,
    Head,
    Regularizer,
    Representation,
    TreatmentHead,
    Weighting,
)
from ite.core.network.trainer.spec import Spec
from ite.core.network.training import Training
from ite.core.registry import INTERFACES, registry
from ite.plugins.parts.heads import PerArm, Propensity
from ite.plugins.parts.regularizers import Orthogonality, Targeted
from ite.plugins.parts.representations import MLP

TRAINING = Training(weight_decay=1e-4)

# The papers' networks are wider and deeper. On real shapes that is slower and no more accurate.
# Their presets put those sizes back.
WIDTHS = {
    1: {"shared": 56},
    3: {"confounders": 40, "instruments": 16, "adjustment": 16},
    5: {"confounders": 32, "instruments": 16, "adjustment": 16, "control": 16, "treated": 16},
}
OUTCOME_WIDTHS, PROPENSITY_WIDTHS = (24,), (12,)


def compose(
    reps: int = 1,
    *,
    representation: str | Representation | None = None,
    head: str | Head | Sequence[str | Head] | None = None,
    balancer: str | Balancer | Sequence[str | Balancer] | None = None,
    regularizer: str | Regularizer | Sequence[str | Regularizer] | None = None,
    weighting: str | Weighting | Sequence[str | Weighting] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Spec:
    """A checked spec with 1, 3 or 5 representations: TARNet's, DRCFR's or SNet's wiring.

    Parts are given by name or as values. Balancers act on the confounders. A propensity head is
    added where a part needs one. With 3 or 5, orthogonality is on unless a regularizer is "none".
    `options` are as for `--set`.
    """
    if reps not in WIDTHS:
        raise IteError(
            f"reps must be 1, 3 or 5, but got {reps!r}. For another wiring, edit a spec file."
        )
    names = list(WIDTHS[reps])
    chosen = _parts("representation", representation)
    balancers = [attrs.evolve(b, on=b.on or (names[0],)) for b in _parts("balancer", balancer)]
    regularizers = _parts("regularizer", regularizer)
    declined = any(_is_none(choice) for choice in _listed(regularizer))
    if reps > 1 and not declined and not any(isinstance(r, Orthogonality) for r in regularizers):
        regularizers.insert(0, Orthogonality())
    wants_propensity = any(type(b).reroute is not Balancer.reroute for b in balancers) or any(
        isinstance(r, Targeted) for r in regularizers
    )
    spec = Spec(
        representations={
            name: chosen[0] if chosen else MLP(widths=(width,))
            for name, width in WIDTHS[reps].items()
        },
        heads=_wired_heads(reps, _parts("head", head), wants_propensity=wants_propensity),
        balancers=balancers,
        regularizers=regularizers,
        weightings=_parts("weighting", weighting),
        training=TRAINING,
    ).with_options(options)
    spec.check()
    return spec


def _wired_heads(reps: int, given: list[Head], *, wants_propensity: bool) -> dict[str, Head]:
    outcome = [head for head in given if not isinstance(head, TreatmentHead)] or [
        PerArm(widths=OUTCOME_WIDTHS)
    ]
    propensity: list[Head] = [head for head in given if isinstance(head, TreatmentHead)]
    if len(outcome) > 1 or len(propensity) > 1:
        raise IteError(
            "Give at most one outcome head and one propensity head. For more, edit a spec file."
        )
    if not propensity and (reps > 1 or wants_propensity):
        propensity = [Propensity(widths=PROPENSITY_WIDTHS if reps > 1 else ())]
    heads = {
        "outcome": attrs.evolve(
            outcome[0],
            reads=("shared",) if reps == 1 else ("confounders", "adjustment"),
            arm_reads=("control", "treated") if reps == 5 else (),
        )
    }
    for head in propensity:
        reads = ("shared",) if reps == 1 else ("confounders", "instruments")
        heads["propensity"] = attrs.evolve(head, reads=reads)
    return heads


def _parts(kind: str, choices: Any) -> list[Any]:
    parts = []
    for choice in _listed(choices):
        if isinstance(choice, INTERFACES[kind]):
            parts.append(choice)
        elif not isinstance(choice, str):
            raise IteError(f"A {kind} is a name or a value of that kind, but got {choice!r:.80}.")
        elif not _is_none(choice):
            parts.append(registry().get(kind, choice.strip())())
    return parts


def _listed(choices: Any) -> list[Any]:
    if choices is None:
        return []
    return list(choices) if isinstance(choices, list | tuple) else [choices]


def _is_none(choice: object) -> bool:
    return isinstance(choice, str) and choice.strip().lower() == "none"
