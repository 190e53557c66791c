"""Early stopping: each member's best weights so far, and whether it has run out of patience."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ite.core.errors import IteError
from ite.core.network.batch import Batch
from ite.core.network.trainer.objective import Objective, select
from ite.core.study import Floats


class Stopping:
    """Scores are (members, tracks). There is one track, or one an arm with `monitor="each-arm"`."""

    def __init__(self, objective: Objective, members: int) -> None:
        network = objective.network
        self._objective, self._training = objective, network.spec.training
        self._best = {key: value.clone() for key, value in network.state_dict().items()}
        each_arm = self._training.monitor == "each-arm"
        self._track = {key: _arm(network.label(key)) if each_arm else 0 for key in self._best}
        shape = (members, network.shape.arms if each_arm else 1)
        self._lowest = np.full(shape, np.inf)
        self._waited = np.zeros(shape, dtype=int)

    def keep(self, positions: Sequence[int]) -> None:
        """Go on with only these members."""
        members = len(self._lowest)
        self._best = {k: select(v, members, positions) for k, v in self._best.items()}
        self._lowest, self._waited = self._lowest[list(positions)], self._waited[list(positions)]

    @property
    def best(self) -> dict[str, Tensor]:
        return self._best

    @property
    def out_of_patience(self) -> NDArray[np.bool_]:
        """(members,)."""
        return np.asarray((self._waited >= self._training.patience).all(axis=1))

    @torch.no_grad()
    def validate(self, batches: Sequence[Batch]) -> Floats:
        """Score the present weights, keep those that improved, and return the scores."""
        self._objective.eval()
        scores = torch.stack([self._score(batch) for batch in batches]).mean(dim=0).cpu().numpy()
        self._objective.train()
        improved = (scores < self._lowest) & (self._waited < self._training.patience)
        self._lowest = np.where(improved, scores, self._lowest)
        self._waited = np.where(improved, 0, self._waited + 1)
        if improved.any():
            self._remember(improved)
        return scores

    def _score(self, batch: Batch) -> Tensor:
        losses = self._objective(batch)
        if self._training.monitor == "each-arm":
            arms = (losses.outcome * batch.weight).split(batch.sizes, dim=1)
            return torch.stack([arm.sum(dim=1) for arm in arms], dim=1)
        whole = self._training.monitor == "objective"
        return (losses.objective if whole else batch.mean(losses.outcome)).unsqueeze(1)

    def _remember(self, improved: NDArray[np.bool_]) -> None:
        members = len(improved)
        chosen = [np.flatnonzero(track).tolist() for track in improved.T]
        for key, value in self._objective.network.state_dict().items():
            positions, best = chosen[self._track[key]], self._best[key]
            if len(positions) == members:
                best.copy_(value)
            elif positions:
                now = value.unflatten(0, (members, -1))[positions]
                best.unflatten(0, (members, -1))[positions] = now


def _arm(label: str) -> int:
    match = re.search(r"\.arms\.(\d+)\.", label)
    if match is None:
        raise IteError(
            f"monitor = 'each-arm' needs every weight to belong to one arm, but {label} is "
            "shared. Use monitor = 'outcome'."
        )
    return int(match[1])
