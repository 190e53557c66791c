"""What the trainer lowers: the heads' losses and the other parts' costs, each under its name."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs
import torch
from torch import Tensor, nn

from ite.core.errors import IteError
from ite.core.network.assembly import Network, Shape
from ite.core.network.batch import Batch, Pass
from ite.core.network.inputs import INPUT_STAGE
from ite.core.network.kernels.python_state import PythonState
from ite.core.network.layers import Builder, replace_tensor
from ite.core.network.parts import Balancer, Head, Onlooker, TreatmentHead, Weighting
from ite.core.network.trainer.effects import r_loss
from ite.core.network.trainer.member import Member
from ite.core.network.trainer.variants import merge

_NOISE_MEMORY = 0.9
_LEAST_NOISE = 1e-4
# A normal's log likelihood moves by half of the relative change in its squared error.
_LIKELIHOOD_UNIT = 0.5


class Losses(NamedTuple):
    """terms: (members,) by name. outcome (members, rows): the predicting head's, unweighted."""

    terms: dict[str, Tensor]
    outcome: Tensor

    @property
    def objective(self) -> Tensor:
        first, *rest = self.terms.values()
        return sum(rest, start=first)


class Objective(nn.Module):
    """A network together with everything that only training needs.

    `extras` has the module of each regularizer, then of each weighting, then of each balancer: a
    table of them, by the representation that it acts on.
    """

    noise_level: Tensor

    def __init__(
        self, members: Sequence[Member], sample: Batch, penalty_scale: float, effect: bool = False
    ) -> None:
        super().__init__()
        spec, seeds = members[0].spec, [member.seed for member in members]
        self.network = network = Network(spec, Shape.of(members[0].study), seeds)
        self._input_stage, self._effect = spec.input_stage, effect
        samples = (member.covariates()[:, : network.shape.inputs] for member in members)
        self._input_stage.settle(network.input_stage, samples)
        self._names = list(spec.attached)
        rows = max(len(member.study) for member in members)

        def builder(stream: str) -> Builder:
            covariates = sample.x[..., : network.shape.inputs]
            return attrs.evolve(network.builder(seeds, stream), covariates=covariates, rows=rows)

        self.extras = nn.ModuleList()
        for kind, parts in (("regularizer", spec.regularizers), ("weighting", spec.weightings)):
            for i, part in enumerate(parts):
                self.extras.append(part.build(dict(network.widths), builder(f"{kind} {i}")))
        for i, balancer in enumerate(spec.balancers):
            self.extras.append(
                nn.ModuleList(
                    balancer.build(network.widths[name], builder(f"balancer {i} {name}"))
                    for name in spec.targets(balancer)
                )
            )
        self.register_buffer("noise_level", torch.ones(len(members)))
        self.to(sample.x.device)
        self._penalty_scale, self._rows = penalty_scale, rows
        self._specs = [member.spec for member in members]
        network.spec = merge(self._specs, sample.x.device)

    def keep(self, positions: Sequence[int]) -> None:
        """Go on with only these members."""
        members, before = len(self._specs), list(self.parameters())
        optimisers = PythonState([self]).optimisers
        for name, value in self.state_dict().items():
            replace_tensor(self, name, select(value, members, positions))
        for optimiser in optimisers:
            _follow(
                optimiser, dict(zip(before, self.parameters(), strict=False)), members, positions
            )
        self._specs = [self._specs[i] for i in positions]
        self.network.context.seeds = [self.network.context.seeds[i] for i in positions]
        self.network.spec = merge(self._specs, self.noise_level.device)

    def label(self, key: str) -> str:
        """A key of `state_dict` in the spec's own names, such as "critic.layers.0.weight"."""
        owner, _, rest = key.partition(".")
        if owner == "network":
            return self.network.label(rest)
        position, rest = rest.split(".", 1)
        name = self._names[int(position)]
        if isinstance(self._specs[0].attached[name], Balancer):
            rest = rest.partition(".")[2]
        return f"{name}.{rest}"

    def decay(self, key: str) -> float:
        """The regularizers' L2 weight on one of `named_parameters`."""
        if not key.startswith("network."):
            return 0.0
        regularizers = self.network.spec.regularizers
        return self._penalty_scale * sum(part.decay(self.label(key)) for part in regularizers)

    def forward(self, batch: Batch) -> Losses:
        context = self.network.context
        with context.of(batch.sizes, batch.weight, training=self.training):
            batch = attrs.evolve(batch, context=context)
            return self._losses(self.network(batch, noisy=self.training, every_arm=self._effect))

    def _losses(self, forward: Pass) -> Losses:
        spec = self.network.spec
        parts = *spec.regularizers, *spec.weightings, *spec.balancers
        attached = list(zip(self._names, parts, self.extras, strict=True))
        first, last = len(spec.regularizers), len(parts) - len(spec.balancers)
        weights = [
            (part, self._row_weights(name, part, forward, module))
            for name, part, module in attached[first:last]
            if isinstance(part, Weighting)
        ]

        def batch_for(name: str) -> Batch:
            # Weights that come from a propensity head must not train it unasked.
            by_default = not isinstance(spec.heads.get(name), TreatmentHead)
            chosen = [w for part, w in weights if (name in part.on if part.on else by_default)]
            return _reweighted(forward.batch, chosen)

        if weights:
            weighted = _reweighted(forward.batch, [w for _, w in weights])
            forward = attrs.evolve(forward, weighted=weighted)
        terms: dict[str, Tensor] = {}
        for name in spec.heads:
            loss, per_row = self._head_loss(name, forward, batch_for(name))
            self._add(terms, name, loss)
            if name == spec.outcome_head:
                outcome = per_row
        for name, balancer, modules in attached[last:]:
            assert isinstance(balancer, Balancer) and isinstance(modules, nn.ModuleList)
            for target, module in zip(spec.targets(balancer), modules, strict=True):
                features, batch = forward.features[target], batch_for(target)
                cost = balancer.penalty(features, batch)
                self._add(terms, name, cost, balancer.loss_terms(features, batch, module))
        for name, part, module in attached[:last]:
            assert isinstance(part, Onlooker)
            scale = 1.0 if isinstance(part, Weighting) else self._penalty_scale
            cost = part.penalty(forward, module)
            self._add(terms, name, cost, part.loss_terms(forward, module), scale)
        cost = self._input_stage.penalty(self.network.input_stage, self._rows)
        if cost is not None:
            head = spec.heads[spec.outcome_head]
            squared = self._effect or (type(head).loss is Head.loss and not forward.binary)
            noise = forward.batch.mean(outcome.detach()) if squared else _LIKELIHOOD_UNIT
            self._add(terms, INPUT_STAGE, cost * noise)
        return Losses(terms, outcome)

    def _head_loss(self, name: str, forward: Pass, batch: Batch) -> tuple[Tensor, Tensor]:
        """The head's (members,) term, and its (members, rows) losses before any weight."""
        spec = self.network.spec
        head = spec.heads[name]
        if self._effect and name == spec.outcome_head:
            per_row = losses = r_loss(forward)
        else:
            output = forward.outputs[name]
            per_row = losses = head.loss(output, forward.batch, binary=forward.binary)
            if head.balance_arms:
                shares = batch.arm_share[:, batch.t].clamp_min(1e-12)
                losses = losses / (len(batch.sizes) * shares)
        loss = batch.mean(losses)
        if name == spec.outcome_head and spec.training.noise_scaled:
            loss = loss / self._running_root(loss)
        weight = head.weight
        if spec.alpha is not None:
            weight = weight * (1 - spec.alpha if isinstance(head, TreatmentHead) else spec.alpha)
        return _times(weight, loss), per_row

    def _row_weights(self, name: str, part: Weighting, forward: Pass, module: nn.Module) -> Tensor:
        weights = part.row_weights(forward, module)
        if weights.shape != forward.batch.weight.shape:
            raise IteError(
                f"The weighting {name!r} gave shape {tuple(weights.shape)}, where (members, rows) "
                f"is {tuple(forward.batch.weight.shape)}. Drop any last axis of size 1."
            )
        return weights

    def _add(
        self,
        terms: dict[str, Tensor],
        part: str,
        cost: Tensor | None,
        others: Mapping[str, Tensor] | None = None,
        scale: float = 1.0,
    ) -> None:
        members = len(self._specs)
        given = {part: cost} | {f"{part}.{key}": value for key, value in (others or {}).items()}
        for name, value in given.items():
            if value is None:
                continue
            if not value.ndim and (members == 1 or not value.requires_grad):
                value = value.expand(members)
            if value.shape != (members,):
                raise IteError(
                    f"The loss term {name!r} has shape {tuple(value.shape)}, where one value for "
                    f"each member, ({members},), is needed. Reduce over every axis but the first, "
                    "and multiply by a per_member option after that."
                )
            value = _times(scale, value)
            terms[name] = terms[name] + value if name in terms else value

    def _running_root(self, loss: Tensor) -> Tensor:
        """Dividing by this makes the penalties follow the outcome's noise level."""
        if self.training:
            self.noise_level.lerp_(loss.detach(), 1 - _NOISE_MEMORY)
        return self.noise_level.clamp_min(_LEAST_NOISE).sqrt()


def select(value: Tensor, members: int, positions: Sequence[int]) -> Tensor:
    """A copy of some members' rows of a tensor whose first axis is a multiple of `members`."""
    by_member: Tensor = value.unflatten(0, (members, -1))
    return by_member[list(positions)].flatten(0, 1)


def _reweighted(batch: Batch, factors: Sequence[Tensor]) -> Batch:
    """The batch keeps its total weight, or else a loss could be lowered by shrinking every row."""
    if not factors:
        return batch
    weight = batch.weight
    for factor in factors:
        weight = weight * factor
    total = weight.sum(dim=1, keepdim=True).clamp_min(1e-12)
    return attrs.evolve(batch, weight=weight * (batch.weight.sum(dim=1, keepdim=True) / total))


def _follow(
    optimiser: torch.optim.Optimizer,
    successors: Mapping[nn.Parameter, nn.Parameter],
    members: int,
    positions: Sequence[int],
) -> None:
    """Point an optimiser that a part made for itself at the weights of the members that go on."""
    for group in optimiser.param_groups:
        for place, old in enumerate(group["params"]):
            if old in successors:
                group["params"][place] = successors[old]
                optimiser.state[successors[old]] = {
                    key: select(value, members, positions) if getattr(value, "ndim", 0) else value
                    for key, value in optimiser.state.pop(old, {}).items()
                }


def _times(factor: float | Tensor, loss: Tensor) -> Tensor:
    """Small networks spend their time on the number of operations, so a factor of 1 is skipped."""
    return loss if not isinstance(factor, Tensor) and factor == 1 else factor * loss
