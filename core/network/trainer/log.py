"""Gathering a stage's loss terms, epoch by epoch."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ite.core.network.history import Epoch, LossCurves
from ite.core.study import Floats


class Log:
    """Sums stay on the device until `read`, so that an epoch need not wait for it."""

    def __init__(self, stage: int, callback: Callable[[Epoch], object] | None) -> None:
        self._stage, self._callback = stage, callback
        self._unread: list[tuple[dict[str, int], Tensor]] = []
        self._read: list[tuple[list[int], dict[str, Floats], Mapping[str, Floats]]] = []

    def note(self, sums: Mapping[str, tuple[Tensor, int]]) -> None:
        """End an epoch. `sums` has each term's (members,) sum, and the steps that it is over."""
        counts = {name: steps for name, (_, steps) in sums.items()}
        self._unread.append((counts, torch.stack([total for total, _ in sums.values()])))

    def read(self, members: Sequence[int], validation: Mapping[str, Floats]) -> np.ndarray:
        """Whether each member's terms were finite. `validation` is of the latest epoch."""
        finite = np.ones(len(members), dtype=bool)
        for left, (counts, sums) in zip(range(len(self._unread), 0, -1), self._unread, strict=True):
            values = sums.cpu().numpy()
            finite &= np.isfinite(values).all(axis=0)
            means = {name: row / counts[name] for name, row in zip(counts, values, strict=True)}
            self._read.append((list(members), means, validation if left == 1 else {}))
            if self._callback is not None:
                self._tell(self._callback)
        self._unread = []
        return finite

    def curves(self, member: int, kept: int) -> LossCurves:
        epochs = [(ids.index(member), a, b) for ids, a, b in self._read if member in ids]
        terms = tuple(dict.fromkeys(name for _, a, b in epochs for name in (*a, *b)))

        def row(values: Mapping[str, Floats], position: int) -> list[float]:
            return [values[name][position] if name in values else np.nan for name in terms]

        return LossCurves(
            stage=self._stage,
            terms=terms,
            training=np.array([row(values, position) for position, values, _ in epochs]),
            validation=np.array([row(values, position) for position, _, values in epochs]),
            kept=kept,
        )

    def _tell(self, callback: Callable[[Epoch], object]) -> None:
        members, training, validation = self._read[-1]
        for position, member in enumerate(members):
            callback(
                Epoch(
                    member=member,
                    stage=self._stage,
                    number=len(self._read),
                    training={name: float(v[position]) for name, v in training.items()},
                    validation={name: float(v[position]) for name, v in validation.items()},
                )
            )
