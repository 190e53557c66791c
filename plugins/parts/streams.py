"""FlexTENet's shared and private streams (Curth and van der Schaar, 2021)."""

import copy
from itertools import combinations, pairwise

import attrs
import torch
from torch import Tensor, nn

from ite.core.errors import IteError
from ite.core.network.batch import Pass
from ite.core.network.layers import Activation, Builder
from ite.core.network.parts import Head, Regularizer
from ite.core.network.wiring import Wiring
from ite.core.options import option
from ite.plugins.parts.representations import layer_widths


@attrs.frozen(kw_only=True)
class SharedPrivate(Head):
    """One stream for all arms and one for each, which also reads the shared one at every layer.

    The outcome is the sum of the two streams' last, linear layers. The private streams start
    alike, so the effect starts at zero.
    """

    widths: tuple[int, ...] = layer_widths(100, 100, 50, 50)
    activation: Activation = "elu"

    def build(self, inputs: int, builder: Builder) -> nn.Module:
        return _Streams(self, inputs, builder)


class _Streams(nn.Module):
    def __init__(self, head: SharedPrivate, inputs: int, builder: Builder) -> None:
        super().__init__()
        sizes = list(pairwise([inputs, *head.widths, 1]))
        self.shared = nn.ModuleList(builder.linear(*size) for size in sizes)
        private = nn.ModuleList(
            builder.linear(fan_in * (2 if depth else 1), fan_out)
            for depth, (fan_in, fan_out) in enumerate(sizes)
        )
        builder.allowance.spend((builder.arms - 1) * sum(p.numel() for p in private.parameters()))
        self.arms = nn.ModuleList(copy.deepcopy(private) for _ in range(builder.arms))
        self.activation = builder.activation(head.activation)

    def forward(self, features: Tensor, arm: int) -> Tensor:
        (first, *common), (own_first, *own) = self.shared, self.arms[arm].children()
        shared, private = first(features), own_first(features)
        for layer, own_layer in zip(common, own, strict=True):
            shared, private = self.activation(shared), self.activation(private)
            shared, private = layer(shared), own_layer(torch.cat([shared, private], dim=-1))
        output: Tensor = shared + private
        return output


@attrs.frozen(kw_only=True)
class StreamOrthogonality(Regularizer):
    """Make the streams of a shared-private head read different directions.

        cost = weight * (sum over layers and arms of |W_shared' V_arm|^2 + |W_0' W_1|^2)

    V is the part of a private layer that reads the shared stream. The last term, for each pair of
    arms, is on the first layer only.
    """

    weight: float = option(0.1, search=(1e-4, 1.0), per_member=True)

    def penalty(self, forward: Pass, module: nn.Module) -> Tensor | None:
        pairs: list[tuple[Tensor, Tensor]] = []
        for head in forward.network.heads:
            if isinstance(head, _Streams):
                shared, arms = _weights(head.shared), [_weights(arm) for arm in head.arms]
                for arm in arms:
                    pairs += [(s, v[:, : s.shape[1]]) for s, v in zip(shared, arm, strict=True)]
                pairs += combinations([arm[0] for arm in arms], 2)
        costs = [torch.bmm(a.mT, b).square().sum(dim=(1, 2)) for a, b in pairs]
        return self.weight * torch.stack(costs).sum(dim=0)

    def check(self, spec: Wiring) -> None:
        if not any(isinstance(head, SharedPrivate) for head in spec.heads.values()):
            raise IteError("Stream orthogonality needs a head of type 'shared-private'. Add one.")


def _weights(stream: nn.Module) -> list[Tensor]:
    return [layer.get_parameter("weight") for layer in stream.children()]
