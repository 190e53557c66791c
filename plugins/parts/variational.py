"""The parts of a variational model such as TEDVAE (Zhang, Liu and Li, 2021)."""

import attrs
import torch
from torch import Tensor, nn
from torch.nn import functional

from ite.core import limits
from ite.core.errors import IteError
from ite.core.network.batch import Batch, Latent, Pass
from ite.core.network.layers import Activation, Builder
from ite.core.network.parts import Head, Regularizer, Representation
from ite.core.network.wiring import Wiring
from ite.core.options import option
from ite.plugins.parts.heads import Branches
from ite.plugins.parts.representations import layer_widths


@attrs.frozen(kw_only=True)
class Variational(Representation):
    """An encoder of a diagonal normal over `latents` features, from which the heads read a draw."""

    latents: int = option(10, low=1, high=limits.MAX_WIDTH)
    widths: tuple[int, ...] = layer_widths(500, 500, 500)
    activation: Activation = "elu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        layers = builder.mlp(inputs, self.widths, self.activation, outputs=2 * self.latents)
        return layers.append(_AsLatent())


class _AsLatent(nn.Module):
    def forward(self, x: Tensor) -> Latent:
        mean, raw = x.chunk(2, dim=-1)
        return Latent(mean, _scale(raw))


@attrs.frozen(kw_only=True)
class Gaussian(Head):
    """Each arm's mean and scale, trained on the normal likelihood.

    The layers in `shared` serve all arms and come before each arm's own `widths`.
    """

    shared: tuple[int, ...] = layer_widths()
    widths: tuple[int, ...] = layer_widths(100, 100)
    activation: Activation = "elu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        trunk, width = builder.mlp(inputs, self.shared, self.activation), (inputs, *self.shared)[-1]
        arms = [
            builder.mlp(width, self.widths, self.activation, outputs=2) for _ in range(builder.arms)
        ]
        return Branches(trunk, arms)

    def loss(self, output: Tensor, batch: Batch, *, binary: bool) -> Tensor:
        if binary:
            return super().loss(output, batch, binary=binary)
        return _surprise(batch.y, output[..., 0], output[..., 1])

    @property
    def can_depart(self) -> bool:
        return True

    def extra_channels(self, output: Tensor, centre: float, scale: float) -> Tensor:
        """The standard deviation, in the outcome's units. With a yes/no outcome it is untrained."""
        return scale * _scale(output[..., 1:])


@attrs.frozen(kw_only=True)
class ELBO(Regularizer):
    """Reconstruct the covariates from the latents, and keep those near a standard normal.

        cost = weight * mean(-log p(x | z) + KL(q(z | x) || N(0, 1)))

    Columns with two values have a Bernoulli decoder, and the others a normal one.
    """

    weight: float = option(1.0, per_member=True)
    widths: tuple[int, ...] = layer_widths(500, 500, 500, 500)
    activation: Activation = "elu"

    def build(self, widths: dict[str, int], builder: Builder) -> nn.Module:
        if builder.covariates is None:
            raise IteError("The ELBO can be built for training only.")
        return _Decoders(self, sum(widths.values()), builder.covariates, builder)

    def penalty(self, forward: Pass, module: nn.Module) -> Tensor | None:
        cost = module(torch.cat(list(forward.features.values()), dim=-1), forward.batch.x)
        for mean, scale in forward.latents.values():
            cost = cost + ((mean.square() + scale.square() - 1) / 2 - scale.log()).sum(dim=-1)
        return self.weight * forward.batch.mean(cost)

    def check(self, spec: Wiring) -> None:
        if not any(isinstance(part, Variational) for part in spec.representations.values()):
            raise IteError("The ELBO needs a representation of type 'variational'. Use one.")


class _Decoders(nn.Module):
    two_valued: Tensor
    middle: Tensor

    def __init__(self, part: ELBO, inputs: int, sample: Tensor, builder: Builder) -> None:
        super().__init__()
        d = sample.shape[-1]
        self.normal = builder.mlp(inputs, part.widths, part.activation, outputs=2 * d)
        self.bernoulli = builder.mlp(inputs, part.widths, part.activation, outputs=d)
        low, high = sample.amin(dim=1, keepdim=True), sample.amax(dim=1, keepdim=True)
        self.register_buffer(
            "two_valued", ((sample == low) | (sample == high)).all(1, keepdim=True)
        )
        self.register_buffer("middle", (low + high) / 2)

    def forward(self, z: Tensor, x: Tensor) -> Tensor:
        """(members, rows): -log p(x | z), up to a constant."""
        continuous = _surprise(x, *self.normal(z).chunk(2, dim=-1))
        binary = functional.binary_cross_entropy_with_logits(
            self.bernoulli(z).clamp(-10, 10), (x > self.middle).to(x.dtype), reduction="none"
        )
        return torch.where(self.two_valued, binary, continuous).sum(dim=-1)


def _scale(raw: Tensor) -> Tensor:
    return functional.softplus(raw) + 1e-3


def _surprise(value: Tensor, mean: Tensor, raw_scale: Tensor) -> Tensor:
    """The normal's negative log density, up to a constant."""
    scale = _scale(raw_scale)
    return ((value - mean) / scale).square() / 2 + scale.log()
