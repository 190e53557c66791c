"""Layers with a member axis, and the `Builder` that parts make them with.

Every parameter and buffer has the member axis first. A module never stores how many members it
has, since the trainer drops those that have finished.
"""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import attrs
import torch
from torch import Tensor, nn

from ite.core.errors import IteError
from ite.core.network.context import UNIFORM, Context

Init = Literal["uniform", "normal", "glorot"]
Activation = Literal["elu", "relu", "silu", "softplus", "tanh"]

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    # In place, ELU's gradient is read off its result and needs no second exponential.
    "elu": lambda: nn.ELU(inplace=True),
    "relu": lambda: nn.ReLU(inplace=True),
    "silu": nn.SiLU,
    "softplus": nn.Softplus,
    "tanh": nn.Tanh,
}
# A bend stops growing this many standard deviations out. Learnt at full speed, it adds error on
# real shapes.
_MOST_BENT, _BEND_RATE = 4, 0.3


class Dense(nn.Module):
    """(members, rows, inputs) to (members, rows, outputs), each member with its own weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)  # (members, inputs, outputs)
        self.bias = None if bias is None else nn.Parameter(bias)  # (members, 1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        bias = self.bias
        return torch.bmm(x, self.weight) if bias is None else torch.baddbmm(bias, x, self.weight)


class Dropout(nn.Module):
    """Dropout from each member's own stream, on (members, rows, ...)."""

    def __init__(self, rate: float, context: Context) -> None:
        super().__init__()
        self._rate, self._context = rate, context

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        kept = self._context.draw(UNIFORM, x.shape, x.device) >= self._rate
        return x * (kept / (1 - self._rate))


class BatchNorm(nn.Module):
    """Batch normalisation of (members, rows, width), in which padding does not count."""

    mean: Tensor
    variance: Tensor

    def __init__(self, members: int, width: int, context: Context) -> None:
        super().__init__()
        self._context = context
        self.gain = nn.Parameter(torch.ones(members, 1, width))
        self.bias = nn.Parameter(torch.zeros(members, 1, width))
        self.register_buffer("mean", torch.zeros(members, 1, width))
        self.register_buffer("variance", torch.ones(members, 1, width))

    def forward(self, x: Tensor) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.training:
            weights = self._context.row_weights(x).unsqueeze(1)
            total = weights.sum(dim=2, keepdim=True)
            weights = weights / total.clamp_min(1e-30)
            mean = weights.bmm(x)
            variance = weights.bmm((x - mean).square())
            # A batch with no real row says nothing.
            share = 0.1 * (total > 0)
            self.mean.lerp_(mean.detach(), share)
            self.variance.lerp_(variance.detach(), share)
        return self.bias.addcmul(x - mean, self.gain * (variance + 1e-5).rsqrt())


class Departures(nn.Module):
    """Each treatment's output as a departure from the control's, which starts at nothing.

        output(arm) = control + constant + slope * control + gain * own(arm)

    So effects vary only as the data insist, where two heads would start with unrelated errors.
    A gain that starts at zero is ReZero's (Bachlechner et al. 2021). Each arm's output is first
    `bent`, which also starts as no change.
    """

    def __init__(self, members: int, arms: int, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(members, 1, arms - 1, 3, channels))
        self.bend = nn.Parameter(torch.zeros(members, 1, arms, 2, channels))

    def bent(self, output: Tensor, arm: int) -> Tensor:
        """output + up * exp(output) + down * exp(-output): causes may multiply, and not add."""
        up, down = (self.bend[:, :, arm] * _BEND_RATE).unbind(2)
        growth = output.clamp(-_MOST_BENT, _MOST_BENT).exp()
        return output.addcmul(up, growth).addcdiv(down, growth)

    def forward(self, control: Tensor, own: Tensor, arm: int) -> Tensor:
        constant, slope, gain = self.bias[:, :, arm - 1].unbind(2)
        return (control + constant).addcmul(slope, control).addcmul(gain, own)


class Adapter(nn.Module):
    """Gives a plain module the member axis, by calling it once with each member's weights.

    What was made in evaluation mode stays in it, so frozen batch statistics stay as they are.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.plain = copy.deepcopy(modules[0])
        states = [module.state_dict() for module in modules]
        for name in states[0]:
            replace_tensor(self.plain, name, torch.stack([state[name] for state in states]))
        self._resting = [name for name, each in self.plain.named_modules() if not each.training]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self._resting:
            self.plain.get_submodule(name).training = False
        return self

    def forward(self, x: Tensor, *shared: Any) -> Tensor:
        stacked = self.plain.state_dict(keep_vars=True)
        call = torch.func.functional_call
        if len(x) == 1:
            # Views cost nothing, forward or back.
            own = {name: value.squeeze(0) for name, value in stacked.items()}
            output: Tensor = call(self.plain, own, (x.squeeze(0), *shared))
            return output.unsqueeze(0)
        # Going back, `unbind` joins the members' gradients once, where indexing would pad each.
        pieces = {k: v.unbind() if v.requires_grad else v for k, v in stacked.items()}
        return torch.stack(
            [
                call(self.plain, {name: own[i] for name, own in pieces.items()}, (rows, *shared))
                for i, rows in enumerate(x.unbind())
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
class Column:
    """One column of the user's table, and the `positions` of the inputs that it became.

    A category has one for each level. A number has its own, and perhaps one for "is missing".
    """

    name: str
    category: bool = False
    positions: tuple[int, ...]


@attrs.frozen(kw_only=True)
class Builder:
    """Makes layers for all members at once, each member from its own random stream.

    `columns` describes the covariates, or the inputs of a representation that comes after another.
    `covariates`, (members, rows, d), is a scaled sample of the training rows, and `rows` is how
    many rows the study has. Representations and heads get neither, since they are also built when
    a model is loaded. With a dose, `direct` is 1: an outcome head's last input is then the dose,
    from 0 to 1. `continuous` has the positions of the covariates with more than two values.
    """

    arms: int
    binary: bool
    generators: Sequence[torch.Generator]
    allowance: Allowance
    init: Init = "uniform"
    columns: tuple[Column, ...] = ()
    continuous: tuple[int, ...] = ()
    covariates: Tensor | None = None
    rows: int = 0
    direct: int = 0
    context: Context = attrs.field(factory=lambda: Context([]))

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
        elif self.init == "glorot":
            weight = self.normal(inputs, outputs, scale=(2 / (inputs + outputs)) ** 0.5)
            offset = torch.zeros(self.members, 1, outputs)
        else:
            weight = self.uniform(inputs, outputs, bound=bound)
            offset = self.uniform(1, outputs, bound=bound)
        return Dense(weight, offset if bias else None)

    def activation(self, name: Activation) -> nn.Module:
        """May work in place, so put it straight after a linear layer."""
        return _ACTIVATIONS[name]()

    def dropout(self, rate: float) -> nn.Module:
        """For (members, rows, ...). Unlike torch's, a member's noise ignores the other members."""
        if not 0 <= rate < 1:
            raise IteError(f"A dropout rate must be from 0 to below 1, but got {rate!r}.")
        return Dropout(rate, self.context) if rate else nn.Identity()

    def batch_norm(self, width: int) -> nn.Module:
        """For (members, rows, width). Unlike torch's, it leaves the padding out."""
        self.allowance.spend(4 * self.members * width)
        return BatchNorm(self.members, width, self.context)

    def mlp(
        self,
        inputs: int,
        widths: Sequence[int],
        activation: Activation,
        *,
        outputs: int | None = None,
        dropout: float = 0.0,
    ) -> nn.Sequential:
        """Dense layers, each with its activation; then a linear one if `outputs` is given."""
        sizes = [inputs, *widths]
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise(sizes):
            layers += [self.linear(fan_in, fan_out), self.activation(activation)]
            if dropout:
                layers.append(self.dropout(dropout))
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
