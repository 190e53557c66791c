"""The promises that one step of a network can show.

Each loss term and its gradient is compared on its own, relative to its size, so a fault shows
however small the part's weight is.
"""

from collections.abc import Sequence

import attrs
import torch
from torch import Tensor, nn

from ite.core.errors import IteError
from ite.core.network.batch import Batch
from ite.core.network.machine import tuned
from ite.core.network.parts import Balancer
from ite.core.network.trainer.capture import step_on
from ite.core.network.trainer.feed import Feed
from ite.core.network.trainer.member import Member, make_member
from ite.core.network.trainer.objective import Objective, select
from ite.core.network.trainer.spec import Spec
from ite.core.network.training import make_plan
from ite.core.options import PER_MEMBER
from ite.core.rows import map_rows
from ite.core.spec.overrides import options_of
from ite.core.study import Study
from ite.testing.promises import promise

_CPU = torch.device("cpu")
# No other axis has this length, so a per-member tensor cannot broadcast along one by luck.
_MEMBERS = 7
_TOLERANCE = 2e-3
_MIXING = (nn.Dropout, nn.Dropout1d, nn.AlphaDropout, nn.MultiheadAttention, nn.BatchNorm1d)

Terms = dict[str, tuple[Tensor, Tensor | None]]
"""By name, one member's value and its flat gradient, if it has one."""


def check_steps(spec: Spec, study: Study) -> bool:
    """Gives whether the network is free of torch's own dropout and batch normalisation."""
    plan = make_plan(spec.training, len(study), 1)
    members = [make_member(spec, study, seed) for seed in range(_MEMBERS)]
    with tuned(_CPU), torch.enable_grad():
        with promise("A training step runs on the CPU, with several members"):
            objective = step_on("cpu", members, plan)
        with promise("A step makes its tensors on the batch's device and reads no value back"):
            step_on("meta", members[:2], plan)
        batch = Feed(members, plan, _CPU).sample()
        own = _last_member(batch)
        alone = _terms(members[-1:], own, own)
        with promise("A penalty has a gradient"):
            _require_gradients(spec, objective, alone)
        with promise("A member trained beside others equals that member trained alone"):
            _require_same(_terms(members, batch, batch), alone, "the other members")
        with promise("Rows of weight 0 change nothing"):
            _require_same(_terms(members[-1:], own, _padded(own)), alone, "the padding")
        for key, other in _variants(spec):
            with promise(f"Members may differ in the per_member option {key}"):
                mixed = [attrs.evolve(member, spec=other) for member in members[:-1]]
                beside = _terms([*mixed, members[-1]], batch, batch)
                _require_same(beside, alone, "the other members' options")
    return not any(isinstance(module, _MIXING) for module in objective.modules())


def _terms(members: Sequence[Member], sample: Batch, batch: Batch) -> Terms:
    """Of the last member."""
    objective = Objective(members, sample, 1.0).train()
    for module in objective.modules():
        # These see the padding, and share one random stream. The manual says so.
        if isinstance(module, _MIXING):
            module.eval()
    weights, count = [p for p in objective.parameters() if p.requires_grad], len(members)
    terms: Terms = {}
    for name, value in objective(batch).terms.items():
        flat = None
        if value.requires_grad:
            found = torch.autograd.grad(value.sum(), weights, retain_graph=True, allow_unused=True)
            own = [select(g, count, [count - 1]).flatten() for g in found if g is not None]
            flat = torch.cat(own) if own else None
        terms[name] = value[-1].detach(), flat
    return terms


def _require_same(found: Terms, expected: Terms, cause: str) -> None:
    for name in found.keys() & expected.keys():
        for what, now, then in zip(("", "'s gradient"), found[name], expected[name], strict=True):
            if now is None or then is None:
                continue
            change, size = float((now - then).norm()), float(then.norm())
            if not change <= _TOLERANCE * size + 1e-9:
                raise ValueError(
                    f"With {cause}, the term {name!r}{what} changes by {change:.2g} in {size:.2g}."
                )


def _require_gradients(spec: Spec, objective: Objective, terms: Terms) -> None:
    learning = [weight.requires_grad for weight in objective.network.representations.parameters()]
    if learning and not any(learning):
        return  # Frozen on purpose.
    for name, part in spec.parts.items():
        own = [terms[name]] if name in terms else []
        own = own or [term for key, term in terms.items() if key.startswith(f"{name}.")]
        idle = own and all(gradient is None for _, gradient in own)
        if idle and (learning or not isinstance(part, Balancer)):
            raise ValueError(f"No weight can change the cost of {name!r}. Look for a detach().")


def _last_member(batch: Batch) -> Batch:
    return attrs.evolve(map_rows(batch, lambda rows: rows[-1:]), arm_share=batch.arm_share[-1:])


def _padded(batch: Batch) -> Batch:
    """Each arm doubled by rows of weight 0 that are unlike its own."""

    def pad(values: Tensor) -> Tensor:
        def filler(arm: Tensor) -> Tensor:
            if values is batch.weight:
                return 0 * arm
            return (values[:, :1] + (2 if values is batch.x else 0)).expand_as(arm)

        return torch.cat([p for arm in values.split(batch.sizes, 1) for p in (arm, filler(arm))], 1)

    sizes = tuple(2 * size for size in batch.sizes)
    return attrs.evolve(map_rows(batch, pad), t=batch.t.repeat_interleave(2), sizes=sizes)


def _variants(spec: Spec) -> list[tuple[str, Spec]]:
    """The spec with another value in every per_member option, and those options' names."""
    other, keys = spec, []
    for option in options_of(spec):
        if option.field.metadata.get(PER_MEMBER) and (value := option.value) is not None:
            for new in (value / 2, value * 2, value + 1, value + 0.1):
                try:
                    changed = other.with_options({option.key: new})
                except IteError:
                    continue
                if new != value:
                    other = changed
                    keys.append(".".join(option.words[-2:]))
                    break
    return [(", ".join(keys), other)] if keys else []
