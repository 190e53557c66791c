"""Transformers as treatment effect estimators (Zhang, Zhang, Lipton, Li and Xing, 2022)."""

import attrs
import torch
from torch import Tensor, nn
from torch.nn import functional

import ite

# Attention is quadratic in the columns.
_MOST_COLUMNS = 256

# The most that CUDA's attention kernels take at once.
_MOST_SEQUENCES = 65_535


@attrs.frozen(kw_only=True)
class Tokens(ite.Representation):
    """Each column becomes a token, and the tokens attend to one another.

    A category is one token, with an embedding for each level. Shapes: (members, rows, d) to
    (members, rows, columns * width), one token after another.
    """

    width: int = ite.option(16, low=1, high=1024)
    heads: int = ite.option(2, low=1, high=64)
    layers: int = ite.option(1, high=16)

    def build(self, inputs: int, builder: ite.Builder) -> nn.Module:
        if len(builder.columns) > _MOST_COLUMNS:
            raise ite.IteError(
                f"Tokens attend over at most {_MOST_COLUMNS} columns, but there are "
                f"{len(builder.columns)}. Use fewer, or put a 'projection' first."
            )
        return _Tokens(self, inputs, builder)


class _Tokens(nn.Module):
    owner: Tensor

    def __init__(self, part: Tokens, inputs: int, builder: ite.Builder) -> None:
        super().__init__()
        columns = {i: k for k, column in enumerate(builder.columns) for i in column.positions}
        # All members share it, so it stays out of the saved weights.
        self.register_buffer("owner", torch.tensor([columns[i] for i in range(inputs)]), False)
        self.embedding = nn.Parameter(builder.normal(1, inputs, part.width, scale=0.3))
        self.place = nn.Parameter(builder.normal(1, len(builder.columns), part.width, scale=0.3))
        self.blocks = nn.ModuleList(_Block(part, builder) for _ in range(part.layers))

    def forward(self, x: Tensor) -> Tensor:
        place = self.place.expand(-1, x.shape[1], -1, -1)
        tokens = place.index_add(2, self.owner, x.unsqueeze(3) * self.embedding)
        for block in self.blocks:
            tokens = block(tokens, tokens)
        return tokens.flatten(2)


@attrs.frozen(kw_only=True)
class CrossAttention(ite.Head):
    """Each arm has an embedding, which asks the tokens for what its outcome needs.

    All other weights serve every arm. It reads its features as tokens of `width` numbers each. A
    dose moves the embedding.
    """

    width: int = ite.option(16, low=1, high=1024)
    heads: int = ite.option(2, low=1, high=64)
    widths: tuple[int, ...] = attrs.field(default=(50,), converter=tuple)

    def build(self, inputs: int, builder: ite.Builder) -> nn.Module:
        if (inputs := inputs - builder.direct) % self.width:
            raise ite.IteError(
                f"Cross-attention cannot cut {inputs} features into tokens of {self.width}. Give "
                "it the width of the tokens that it reads."
            )
        return _Decoder(self, builder)


class _Decoder(nn.Module):
    def __init__(self, part: CrossAttention, builder: ite.Builder) -> None:
        super().__init__()
        self.queries = nn.Parameter(builder.normal(1, builder.arms, part.width, scale=0.3))
        self.block = _Block(part, builder)
        self.out = builder.mlp(part.width, part.widths, "elu", outputs=1)
        self.dose = builder.linear(1, part.width, bias=False) if builder.direct else None

    def forward(self, features: Tensor, arm: int) -> Tensor:
        query = self.queries[:, :, arm : arm + 1].expand(-1, features.shape[1], -1, -1)
        if self.dose is not None:
            features, query = features[..., :-1], query + self.dose(features[..., -1:]).unsqueeze(2)
        tokens = features.unflatten(2, (-1, self.queries.shape[3]))
        output: Tensor = self.out(self.block(query, tokens)[:, :, 0])
        return output


class _Block(nn.Module):
    """Attention and then a dense layer, each added to the (members, rows, tokens, width) asking."""

    def __init__(self, part: Tokens | CrossAttention, builder: ite.Builder) -> None:
        super().__init__()
        width, self.heads = part.width, part.heads
        if width % part.heads:
            raise ite.IteError(f"{part.heads} heads cannot share a width of {width}. Change one.")
        self.query, self.key, self.value = (builder.linear(width, width) for _ in range(3))
        self.dense = builder.mlp(width, [2 * width], "elu", outputs=width)

    def forward(self, asking: Tensor, tokens: Tensor) -> Tensor:
        query, key, value = (
            _each(layer, source).unflatten(3, (self.heads, -1)).transpose(2, 3).flatten(0, 1)
            for layer, source in ((self.query, asking), (self.key, tokens), (self.value, tokens))
        )
        chunks = zip(*(each.split(_MOST_SEQUENCES) for each in (query, key, value)), strict=True)
        answer = torch.cat([functional.scaled_dot_product_attention(*chunk) for chunk in chunks])
        asking = asking + answer.transpose(1, 2).reshape(asking.shape)
        return asking + _each(self.dense, asking)


def _each(layer: nn.Module, tokens: Tensor) -> Tensor:
    output: Tensor = layer(tokens.flatten(1, 2))
    return output.view(*tokens.shape[:3], -1)


TRANSTEE = ite.Spec(
    representations={"tokens": Tokens()},
    heads={"outcome": CrossAttention()},
    training=ite.Training(learning_rate=3e-3, weight_decay=1e-4),
)


@ite.hookimpl
def ite_register(registry: ite.Registry) -> None:
    registry.add("tokens", Tokens)
    registry.add("cross-attention", CrossAttention)
    registry.add("transtee", TRANSTEE, "Attention over the columns, queried by the treatment.")
