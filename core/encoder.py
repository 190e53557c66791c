"""The interface of a way to turn one column into features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import attrs
from numpy.typing import ArrayLike

from ite.core.registry import interface

Learnt = dict[str, Any]
"""What an encoder keeps of the training rows: JSON values. Arrays in it become lists."""


@interface("encoder")
@attrs.frozen(kw_only=True)
class Encoder(ABC):
    """Turns a column's cells into numbers. It sees no treatment and no outcome.

    Cells come as trimmed text, whatever the file's format, and are never empty.
    """

    def learn(self, cells: Sequence[str]) -> Learnt:
        """From the training rows' cells, repeats included. The model file holds the result."""
        return {}

    @abstractmethod
    def encode(self, cells: Sequence[str], learnt: Learnt) -> ArrayLike:
        """(n, width) finite numbers for n distinct cells, each regardless of the others."""

    def describe(self, learnt: Learnt) -> str:
        """What reports call it, where its registered name does not say enough."""
        return ""
