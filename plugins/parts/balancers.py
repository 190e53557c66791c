"""Ways to make the arms look alike."""

import attrs
import torch
from torch import Tensor
from torch.nn import functional

from ite.core.errors import IteError
from ite.core.network.batch import Batch, Sample
from ite.core.network.parts import Balancer, Distance, TreatmentHead
from ite.core.network.wiring import Wiring
from ite.core.options import option

_TINY = 1e-10


@attrs.frozen(kw_only=True)
class GradientReversal(Balancer):
    """Turn the propensity head's gradient against the representation that it reads.

        lambda = lambda_0 * (2 / (1 + exp(-10 * min(epoch / gamma, 1))) - 1)

    Going forward nothing changes; going back, the gradient is multiplied by -lambda. With
    gamma = 0 lambda is the constant lambda_0: then 0 stops the gradient and -1 changes nothing.
    """

    # The paper's 1 adds error where confounding is strong, in `benchmarks/ablations.py`.
    lambda_0: float = option(0.15, low=-1, search=(1e-3, 25.0), per_member=True)
    gamma: float = option(300.0, search=(1.0, 700.0), per_member=True)

    def strength(self, epoch: Tensor) -> Tensor:
        """lambda at a scalar epoch, counted from 1: a scalar, or (members,)."""
        progress = epoch / self.gamma
        ramp = torch.where(progress.isinf(), 1.0, torch.tanh(5 * progress.clamp(max=1)))
        return self.lambda_0 * ramp

    def reroute(self, features: Tensor, batch: Batch) -> Tensor:
        # Both ends have one value, so only the gradient feels the weight.
        return torch.lerp(features.detach(), features, -self.strength(batch.epoch).view(-1, 1, 1))

    def check(self, spec: Wiring) -> None:
        heads = [head for head in spec.heads.values() if isinstance(head, TreatmentHead)]
        read = {name for head in heads for name in spec.reads(head)}
        unread = [name for name in self.on if name not in read]
        if unread or not read:
            which = f"that reads {unread[0]!r}" if read else "at all"
            raise IteError(
                f"Gradient reversal ('grl') acts on a propensity head, but the spec has none "
                f"{which}. Add a head of type 'propensity', or use a balancer such as 'mmd'."
            )


@attrs.frozen(kw_only=True)
class LinearMMD(Distance):
    """The squared gap between the arms' mean features.

        distance = |mean(treated) - mean(control)|^2

    With `scaled` each feature is first divided by its standard deviation in the batch.
    """

    # At 0.01 it adds error where confounding is strong, in `benchmarks/ablations.py`.
    weight: float = option(0.0015, search=(1e-4, 10.0), per_member=True)
    scaled: bool = True

    def distance(self, treated: Sample, control: Sample) -> Tensor:
        return (treated.mean() - control.mean()).square().sum(dim=-1)

    def penalty(self, features: Tensor, batch: Batch) -> Tensor | None:
        if self.scaled:
            weights = batch.weight / batch.weight.sum(dim=1, keepdim=True).clamp_min(_TINY)
            centred = features - weights.unsqueeze(1).bmm(features)
            features = centred * (weights.unsqueeze(1).bmm(centred.square()) + 1e-8).rsqrt()
        return super().penalty(features, batch)


@attrs.frozen(kw_only=True)
class KernelMMD(Distance):
    """The unbiased squared MMD with the kernel exp(-|a - b|^2 / sigma^2).

    It can be negative, and is zero unless each arm has two rows. Without `sigma`, sigma^2 is the
    batch's median squared distance.
    """

    sigma: float | None = option(None, low=1e-6)

    def distance(self, treated: Sample, control: Sample) -> Tensor:
        values = torch.cat([treated.values, control.values], dim=1)
        weights = torch.cat([treated.weights, -control.weights], dim=1)
        squares = _squared_distances(values, values)
        others = 1 - torch.eye(values.shape[1], device=values.device)
        pairs = weights.unsqueeze(2) * weights.unsqueeze(1) * others
        if self.sigma is None:
            real = torch.where(pairs != 0, squares.detach(), torch.nan).flatten(1)
            median = real.nanmedian(dim=1).values.nan_to_num(1.0)
            terms = pairs * torch.exp(squares / -median.clamp_min(_TINY).view(-1, 1, 1))
        else:
            terms = pairs * torch.exp(squares / -(self.sigma**2))
        n = treated.values.shape[1]
        treated_mass, control_mass = pairs[:, :n, :n].sum((1, 2)), pairs[:, n:, n:].sum((1, 2))
        distance = (
            terms[:, :n, :n].sum((1, 2)) / treated_mass.clamp_min(_TINY)
            + terms[:, n:, n:].sum((1, 2)) / control_mass.clamp_min(_TINY)
            + 2 * terms[:, :n, n:].sum((1, 2))
        )
        return distance * (treated_mass * control_mass > 0)


@attrs.frozen(kw_only=True)
class Wasserstein(Distance):
    """The cost of moving one arm's rows onto the other's, by Sinkhorn's iterations.

    As in Shalit, Johansson and Sontag (2017), half of each side's mass sits on an extra point at
    the largest distance. Without `through_plan` the transport plan is a constant, which is faster.
    """

    sharpness: float = option(10.0, low=1e-6, high=1e6)
    iterations: int = option(10, low=1, high=1000)
    through_plan: bool = False

    def distance(self, treated: Sample, control: Sample) -> Tensor:
        gaps = _squared_distances(treated.values, control.values).clamp_min(_TINY).sqrt()
        pairs = treated.weights.unsqueeze(2) * control.weights.unsqueeze(1)
        known = gaps.detach()
        mean = (known * pairs).sum((1, 2), keepdim=True).clamp_min(_TINY)
        largest = (known * (pairs > 0)).amax((1, 2), keepdim=True)
        cost = functional.pad(gaps - largest, (0, 1, 0, 1)) + largest
        cost[:, -1, -1].zero_()
        kernel = torch.exp((cost if self.through_plan else cost.detach()) * -self.sharpness / mean)
        kernel = kernel + 1e-6
        a = functional.pad(treated.weights / 2, (0, 1), value=0.5).unsqueeze(2)
        b = functional.pad(control.weights / 2, (0, 1), value=0.5).unsqueeze(2)
        u = a
        for _ in range(self.iterations):
            u = a / (kernel @ (b / (kernel.mT @ u)))
        v = b / (kernel.mT @ u)
        return 2 * (u * kernel * v.mT * cost).sum((1, 2))


@attrs.frozen(kw_only=True)
class Discrepancy(Distance):
    """The linear discrepancy of Johansson, Shalit and Sontag (2016).

        distance = |p - 1/2| + sqrt((p - 1/2)^2 + |p mean(treated) - (1 - p) mean(control)|^2)

    p is the treated share of the two arms' training rows.
    """

    def distance(self, treated: Sample, control: Sample) -> Tensor:
        p = treated.share / (treated.share + control.share).clamp_min(_TINY)
        gap = p.unsqueeze(1) * treated.mean() - (1 - p).unsqueeze(1) * control.mean()
        square = (p - 0.5).square() + gap.square().sum(dim=-1)
        return (p - 0.5).abs() + square.clamp_min(_TINY).sqrt()


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """(members, n, width) and (members, m, width) to (members, n, m)."""
    lengths = a.square().sum(-1, keepdim=True) + b.square().sum(-1).unsqueeze(1)
    return torch.baddbmm(lengths, a, b.mT, alpha=-2).clamp_min(0)
