"""Layers with a member axis, and the `Builder` that parts make them with.

Every parameter and buffer has the member axis first. A module never stores how many members it
has, since the trainer drops those that have finished.
"""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal

import attrs
import torch
from torch import Tensor, nn

from ite.core.errors import IteError

Activation = Literal["elu", "relu", "silu", "softplus", "tanh"]

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    # In place, ELU's gradient is read off its result and needs no second exponential.
    "elu": lambda: nn.ELU(inplace=True),
    "relu": lambda: nn.ReLU(inplace=True),
    "silu": nn.SiLU,
    "softplus": nn.Softplus,
    "tanh": nn.Tanh,
}


class Dense(nn.Module):
    """(members, rows, inputs) to (members, rows, outputs), each member with its own weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)  # (members, inputs, outputs)
        self.bias = None if bias is None else nn.Parameter(bias)  # (members, 1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        bias = self.bias
        return torch.bmm(x, self.weight) if bias is None else torch.baddbmm(bias, x, self.weight)


class Adapter(nn.Module):
    """Gives a plain module the member axis, by calling it once with each member's weights."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.plain = copy.deepcopy(modules[0])
        states = [module.state_dict() for module in modules]
        for name in states[0]:
            replace_tensor(self.plain, name, torch.stack([state[name] for state in states]))

    def forward(self, x: Tensor, *shared: Any) -> Tensor:
        stacked = self.plain.state_dict(keep_vars=True)
        return torch.stack(
            [
                torch.func.functional_call(
                    self.plain, {name: value[i] for name, value in stacked.items()}, (rows, *shared)
                )
                for i, rows in enumerate(x)
            ]
        )


def replace_tensor(module: nn.Module, name: str, value: Tensor) -> None:
    """Put `value`, of any shape, in place of the parameter or buffer called `name`."""
    path, _, leaf = name.rpartition(".")
    owner = module.get_submodule(path)
    old = getattr(owner, leaf)
    is_parameter = isinstance(old, nn.Parameter)
    setattr(owner, leaf, nn.Parameter(value, old.requires_grad) if is_parameter else value)


@attrs.define
class Allowance:
    """Counts weights as they are made, so that an absurd spec is refused before memory is gone."""

    limit: int
    used: int = 0

    def spend(self, count: int) -> None:
        self.used += count
        if self.used > self.limit:
            raise IteError(
                f"This network needs more than {self.limit:,} weights over all its folds. "
                "Lower its widths, depths or folds."
            )


@attrs.frozen(kw_only=True)
class Builder:
    """Makes layers for all members at once, each member from its own random stream.

    `covariates`, (members, rows, d), is a scaled sample of the training rows. Only regularizers
    get it, since the other parts are also built when a model is loaded.
    """

    arms: int
    binary: bool
    generators: Sequence[torch.Generator]
    allowance: Allowance
    init: Literal["uniform", "normal"] = "uniform"
    covariates: Tensor | None = None

    @property
    def members(self) -> int:
        return len(self.generators)

    def normal(self, *shape: int, scale: float = 1.0) -> Tensor:
        """(members, *shape) draws from N(0, scale^2)."""
        self.allowance.spend(self.members * torch.Size(shape).numel())
        return torch.stack([torch.randn(shape, generator=g) for g in self.generators]) * scale

    def uniform(self, *shape: int, bound: float) -> Tensor:
        """(members, *shape) draws from -bound to bound."""
        self.allowance.spend(self.members * torch.Size(shape).numel())
        draws = torch.stack([torch.rand(shape, generator=g) for g in self.generators])
        return (2 * draws - 1) * bound

    def linear(self, inputs: int, outputs: int, *, bias: bool = True) -> Dense:
        bound = max(inputs, 1) ** -0.5
        if self.init == "normal":
            weight = self.normal(inputs, outputs, scale=bound / 2)
            offset = torch.zeros(self.members, 1, outputs)
        else:
            weight = self.uniform(inputs, outputs, bound=bound)
            offset = self.uniform(1, outputs, bound=bound)
        return Dense(weight, offset if bias else None)

    def activation(self, name: Activation) -> nn.Module:
        """May work in place, so put it straight after a linear layer."""
        return _ACTIVATIONS[name]()

    def mlp(
        self,
        inputs: int,
        widths: Sequence[int],
        activation: Activation,
        *,
        outputs: int | None = None,
    ) -> nn.Sequential:
        """Dense layers, each with its activation; then a linear one if `outputs` is given."""
        sizes = [inputs, *widths]
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise(sizes):
            layers += [self.linear(fan_in, fan_out), self.activation(activation)]
        if outputs is not None:
            layers.append(self.linear(sizes[-1], outputs))
        return nn.Sequential(*layers)

    def adapt(self, make: Callable[[], nn.Module]) -> nn.Module:
        """Wrap a plain (rows, features) module. `make` is called once for each member."""
        modules = []
        for generator in self.generators:
            with torch.random.fork_rng(devices=[]):
                seed = int(torch.randint(2**62, (), generator=generator))
                torch.default_generator.manual_seed(seed)
                modules.append(make())
            self.allowance.spend(sum(p.numel() for p in modules[-1].parameters()))
        return Adapter(modules)
