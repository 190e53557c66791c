"""Which rows make a batch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from ite.core.registry import interface
from ite.core.study import Ints, Study


class TrainingRows:
    """One member's training rows, sorted by arm. `arms` has the positions of each arm's."""

    def __init__(self, study: Study, by_arm: Sequence[Ints]) -> None:
        self._whole, self.numbers = study, np.concatenate(by_arm)
        ends = np.cumsum([len(rows) for rows in by_arm])
        self.arms = np.split(np.arange(ends[-1], dtype=np.int32), ends[:-1])

    @cached_property
    def study(self) -> Study:
        """Their unscaled covariates, arms and outcomes."""
        return self._whole.take(self.numbers)


@interface("sampler")
@attrs.frozen(kw_only=True)
class Sampler(ABC):
    """Deals a member's training rows into batches. A row may come often, or never."""

    def prepare(self, rows: TrainingRows) -> Any:
        """What `epoch` needs, worked out once for each member."""
        return rows

    @abstractmethod
    def epoch(
        self, prepared: Any, batches: int, share: float, rng: np.random.Generator
    ) -> Sequence[Ints]:
        """For each arm, (batches, size) positions of its rows, with -1 for padding.

        Together they should hold about `share` of the rows. No size may change between epochs.
        """


@attrs.frozen(kw_only=True)
class Shuffled(Sampler):
    """Each row once in an epoch, and each arm in proportion in every batch."""

    def epoch(
        self, prepared: TrainingRows, batches: int, share: float, rng: np.random.Generator
    ) -> Sequence[Ints]:
        grids = []
        for rows in prepared.arms:
            chosen = rng.choice(len(rows), math.ceil(len(rows) * share), replace=False)
            # Or else an arm with fewer rows than there are batches would always come first.
            grids.append(dealt(rows[chosen], batches)[rng.permutation(batches)])
        return grids


def dealt(rows: Ints, batches: int) -> Ints:
    """(batches, size): `rows` dealt like cards, with -1 in the places left over."""
    size = max(math.ceil(len(rows) / batches), 1)
    flat = np.pad(rows, (0, size * batches - len(rows)), constant_values=-1)
    return flat.reshape(size, batches).T
