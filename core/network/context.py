"""The batch at hand, for layers that are given only its features: noise, and which rows count."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ite.core.errors import IteError
from ite.core.network.kernels.recording import from_host, in_numpy

Law = Callable[..., Any]
NORMAL: Law = np.random.Generator.standard_normal
UNIFORM: Law = np.random.Generator.random
_BITS = 2**32 - 1


class Context:
    """Each member, draw and arm has a stream of its own, so padding shifts no real row's noise.

    Outside training the same draws come every time, so that validation compares like with like.
    `arm` is set while a head works on one arm's rows.
    """

    def __init__(self, seeds: Sequence[int]) -> None:
        self.seeds = list(seeds)
        self.draws = 0
        self.arm: int | None = None
        self._sizes: tuple[int, ...] = ()
        self._weight: Tensor | None = None
        self._fixed: int | None = None
        self._seeds_on_device: tuple[list[int], Tensor] | None = None

    def __deepcopy__(self, memo: object) -> Self:
        """A copy of a layer still belongs to the same network."""
        return self

    @contextmanager
    def of(self, sizes: tuple[int, ...], weight: Tensor, *, training: bool) -> Iterator[None]:
        self._sizes, self._weight, self._fixed = sizes, weight, None if training else 0
        try:
            yield
        finally:
            self._sizes, self._weight, self.arm = (), None, None

    def row_weights(self, like: Tensor) -> Tensor:
        """(members, rows), for the rows of `like`. Padding weighs 0."""
        self._blocks(like.shape)
        assert self._weight is not None
        weight = self._weight if self.arm is None else self._weight.split(self._sizes, 1)[self.arm]
        return weight.repeat_interleave(len(like) // len(weight), dim=0)

    def draw(self, law: Law, shape: Sequence[int], device: torch.device) -> Tensor:
        """(members, rows, ...) draws. Equal representations multiply the first axis."""
        blocks = self._blocks(shape)
        if self._fixed is None:
            self.draws += 1
        else:
            self._fixed += 1
        key = (2, self.draws) if self._fixed is None else (3, self._fixed)
        if device.type != "cpu":
            uniform = self.hashed(shape, blocks, key, device)
            return uniform if law is UNIFORM else (2 * uniform - 1).erfinv() * math.sqrt(2)
        values = torch.empty(tuple(shape))
        by_member = in_numpy(values).reshape(len(self.seeds), -1, shape[1], math.prod(shape[2:]))
        fill = partial(self._fill, by_member, law, blocks, key)
        fill()
        refill = partial(self._refill, by_member, law, blocks)
        from_host(refill if self._fixed is None else fill, values)
        return values

    def hashed(
        self,
        shape: Sequence[int],
        blocks: dict[int, int],
        key: tuple[int, int],
        device: torch.device,
    ) -> Tensor:
        """Uniform draws made on `device`, each a hash of its member's seed, the key and its place.

        torch's generators would make a row's draw depend on how many rows lie beside it.
        """
        if self._seeds_on_device is None or self._seeds_on_device[0] != self.seeds:
            low = [seed & _BITS for seed in self.seeds]
            self._seeds_on_device = list(self.seeds), _mixed(torch.tensor(low).to(device))
        copies, width = shape[0] // len(self.seeds), math.prod(shape[2:])
        pieces = []
        for arm, size in blocks.items():
            salt = int(np.random.SeedSequence([*key, arm]).generate_state(1)[0])
            streams = _mixed(self._seeds_on_device[1] ^ salt).view(-1, 1, 1, 1)
            places = torch.arange(size * copies * width, device=device).view(size, copies, width)
            pieces.append(_mixed(_mixed(places.transpose(0, 1)) ^ streams))
        # 23 bits and a half fit single precision, so no draw is 0 or 1.
        return (((torch.cat(pieces, dim=2) >> 9) + 0.5) / 2**23).reshape(tuple(shape))

    def _blocks(self, shape: Sequence[int]) -> dict[int, int]:
        """The number of rows of each arm that a tensor of this shape holds."""
        sizes = dict(enumerate(self._sizes))
        blocks = sizes if self.arm is None else {self.arm: sizes[self.arm]}
        if len(shape) < 2 or shape[0] % len(self.seeds) or shape[1] != sum(blocks.values()):
            raise IteError(
                "The builder's dropout and batch normalisation need (members, rows, ...) with "
                f"the {sum(blocks.values())} rows that the part was given, but got {tuple(shape)}. "
                "Keep the rows on axis 1."
            )
        return blocks

    def _refill(self, values: np.ndarray, law: Law, blocks: dict[int, int]) -> None:
        self.draws += 1
        self._fill(values, law, blocks, (2, self.draws))

    def _fill(
        self, values: np.ndarray, law: Law, blocks: dict[int, int], key: tuple[int, int]
    ) -> None:
        """`values` is (members, copies, rows, width)."""
        for seed, own in zip(self.seeds, values, strict=True):
            start = 0
            for arm, size in blocks.items():
                rng = np.random.default_rng([seed, *key, arm])
                block = law(rng, (size, own.shape[0], own.shape[2]), dtype=np.float32)
                own[:, start : start + size] = block.swapaxes(0, 1)
                start += size


def _mixed(bits: Tensor) -> Tensor:
    """A one-to-one hash of 32 bits, with the multipliers found by Wellons's hash prospector."""
    bits = (bits ^ bits >> 16) * 0x21F0AAAD & _BITS
    bits = (bits ^ bits >> 15) * 0x735A2D97 & _BITS
    return bits ^ bits >> 15
