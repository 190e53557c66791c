"""Optimisers, and schedules for their learning rates."""

import math
from collections import defaultdict
from typing import ClassVar, Self

import attrs
from torch import Tensor

from ite.core.network.kernels.private import fused_adam
from ite.core.network.training import Optimiser, Schedule
from ite.core.options import option

# One step moves a layer's output in proportion to its width. At the full rate, 500 diverges.
_WIDEST_AT_FULL_RATE = 100
# More rows need less shrinking, so it is held level for each epoch.
_STEPS_THAT_SHRINK = 10


@attrs.frozen(kw_only=True)
class Adam(Optimiser):
    """Kingma and Ba's Adam. With `decoupled` it is AdamW, whose decay bypasses the averages."""

    slots: ClassVar[int] = 2

    beta1: float = option(0.9, high=0.9999)
    beta2: float = option(0.999, high=0.999999)
    eps: float = option(1e-8, low=1e-30)
    decoupled: bool = False

    def update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        *,
        step: Tensor,
        rate: float | Tensor,
        decay: float,
    ) -> None:
        if (fused := fused_adam(decoupled=self.decoupled)) is not None:
            fused(
                *(weights, gradients, *state, [], [step] * len(weights)),
                lr=rate,
                beta1=self.beta1,
                beta2=self.beta2,
                weight_decay=decay,
                eps=self.eps,
                amsgrad=False,
                maximize=False,
            )
            return
        size, settled = rate / (1 - self.beta1**step), 1 - self.beta2**step
        for weight, gradient, mean, square in zip(weights, gradients, *state, strict=True):
            if self.decoupled:
                weight.mul_(1 - rate * decay)
            else:
                gradient = gradient.add(weight, alpha=decay)
            mean.lerp_(gradient, 1 - self.beta1)
            square.lerp_(gradient.square(), 1 - self.beta2)
            weight.sub_(size * mean / ((square / settled).sqrt() + self.eps))


@attrs.frozen(kw_only=True)
class AdamW(Optimiser):
    """Adam with Loshchilov and Hutter's decay, and a higher rate for biases and gates.

    Each step takes `shrink` times the rate off every matrix, up to ten times that in an epoch.
    Other weights keep their size, and move at `vector_rate` times the rate. Layers over 100 wide
    move more slowly in proportion. An L2 weight still joins the gradient, as in Adam.
    """

    slots: ClassVar[int] = 2

    shrink: float = option(1.0, search=(0.03, 3.0))
    vector_rate: float = option(3.0, low=1e-6)
    beta1: float = option(0.9, high=0.9999, secondary=True)
    beta2: float = option(0.999, high=0.999999, secondary=True)

    def for_epochs_of(self, steps: int) -> Self:
        return attrs.evolve(self, shrink=self.shrink * min(_STEPS_THAT_SHRINK / steps, 1.0))

    def update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        *,
        step: Tensor,
        rate: float | Tensor,
        decay: float,
    ) -> None:
        if decay:
            gradients = [g.add(w, alpha=decay) for g, w in zip(gradients, weights, strict=True)]
        adam = Adam(beta1=self.beta1, beta2=self.beta2, decoupled=True)
        groups = defaultdict(list)
        for weight, *rest in zip(weights, gradients, *state, strict=True):
            groups[self._factors(weight)].append((weight, *rest))
        for (factor, shrink), group in groups.items():
            own, slopes, *slots = map(list, zip(*group, strict=True))
            adam.update(own, slopes, slots, step=step, rate=rate * factor, decay=shrink)

    def _factors(self, weight: Tensor) -> tuple[float, float]:
        """Of the rate, and the decay."""
        if weight.ndim < 3 or weight.shape[1] == 1:
            return self.vector_rate, 0.0
        return min(_WIDEST_AT_FULL_RATE / max(min(weight.shape[-2:]), 1), 1.0), self.shrink


@attrs.frozen(kw_only=True)
class SGD(Optimiser):
    """Gradient descent with momentum, plain or Nesterov's."""

    slots: ClassVar[int] = 1

    momentum: float = option(0.9, high=0.9999)
    nesterov: bool = False

    def update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        *,
        step: Tensor,
        rate: float | Tensor,
        decay: float,
    ) -> None:
        for weight, gradient, speed in zip(weights, gradients, *state, strict=True):
            gradient = gradient.add(weight, alpha=decay)
            speed.mul_(self.momentum).add_(gradient)
            weight.sub_(rate * (gradient + self.momentum * speed if self.nesterov else speed))


@attrs.frozen(kw_only=True)
class RMSprop(Optimiser):
    """Gradient descent, divided by the root of a running mean of squared gradients."""

    slots: ClassVar[int] = 1

    memory: float = option(0.99, high=0.999999)
    eps: float = option(1e-8, low=1e-30)

    def update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        *,
        step: Tensor,
        rate: float | Tensor,
        decay: float,
    ) -> None:
        for weight, gradient, square in zip(weights, gradients, *state, strict=True):
            gradient = gradient.add(weight, alpha=decay)
            square.lerp_(gradient.square(), 1 - self.memory)
            weight.sub_(rate * gradient / (square.sqrt() + self.eps))


@attrs.frozen(kw_only=True)
class Constant(Schedule):
    """The same rate throughout."""

    def rate(self, peak: float, progress: float) -> float:
        return peak


@attrs.frozen(kw_only=True)
class Geometric(Schedule):
    """Down by the same factor at every step, to `final` times the first rate."""

    final: float = option(0.01, low=1e-12, high=1)

    def rate(self, peak: float, progress: float) -> float:
        return float(peak * self.final**progress)


@attrs.frozen(kw_only=True)
class OneCycle(Schedule):
    """Half a cosine up over the first 30% of the steps, and half a cosine down to nothing."""

    def rate(self, peak: float, progress: float) -> float:
        rising = progress < 0.3
        floor, phase = (peak / 25, progress / 0.3) if rising else (0.0, (1 - progress) / 0.7)
        return floor + (peak - floor) * (1 - math.cos(math.pi * phase)) / 2
