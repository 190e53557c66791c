"""Early stopping: each member's best weights so far, and whether it has run out of patience."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ite.core.errors import IteError, unknown
from ite.core.network.batch import Batch
from ite.core.network.phases import WATCHES, Stage, covered
from ite.core.network.trainer.member import Member
from ite.core.network.trainer.objective import Losses, Objective, select
from ite.core.network.trainer.stepper import replay_for, signed_sum
from ite.core.network.training import Plan, Training
from ite.core.study import Floats


class Stopping:
    """Scores are (members, tracks). There is one track, or one an arm with `monitor="each-arm"`.

    `best` has each member's weights at its epoch in `best_epoch`. A member of a team is judged by
    its teammates' scores, so the rows that it predicts reach its stop only through their training.
    """

    def __init__(
        self,
        objective: Objective,
        stage: Stage,
        training: Training,
        members: Sequence[Member],
        plan: Plan,
    ) -> None:
        self._objective, self._stage, self._training = objective, stage, training
        self._patience, self._gain = plan.patience(training, effect=stage.effect)
        teams = np.array([-1 - i if m.team is None else m.team for i, m in enumerate(members)])
        self._teammates = teams[:, None] == teams
        self.best = {key: value.clone() for key, value in objective.state_dict().items()}
        each_arm = training.monitor == "each-arm"
        self._track = {
            key: _arm(objective.label(key)) if each_arm and key.startswith("network.") else 0
            for key in self.best
        }
        shape = (len(objective.noise_level), objective.network.shape.arms if each_arm else 1)
        self._lowest = np.full(shape, np.inf)
        self._to_beat = np.full(shape, np.inf)
        self._waited = np.zeros(shape, dtype=int)
        self.best_epoch = np.zeros(shape[0], dtype=int)
        self._gradients = False
        self._follow()

    def keep(self, positions: Sequence[int]) -> None:
        """Go on with only these members."""
        members, chosen = len(self._lowest), list(positions)
        self.best = {k: select(v, members, positions) for k, v in self.best.items()}
        self._lowest, self._waited = self._lowest[chosen], self._waited[chosen]
        self.best_epoch, self._to_beat = self.best_epoch[chosen], self._to_beat[chosen]
        self._teammates = self._teammates[np.ix_(chosen, chosen)]
        self._follow()

    @property
    def out_of_patience(self) -> NDArray[np.bool_]:
        """(members,). A team leaves together."""
        waiting = (self._waited < self._patience).any(axis=1)
        return np.asarray(~(self._teammates & waiting).any(axis=1))

    def validate(self, batches: Sequence[Batch], epoch: int) -> tuple[Floats, dict[str, Floats]]:
        """Keep the weights that improved. Gives the scores, and the (members,) terms by name."""
        results = []
        for batch in batches:
            names, values = self._replay(self._measure, batch)
            results.append(values.clone())
        tracks = self._lowest.shape[1]
        means = torch.stack(results).mean(dim=0).cpu().numpy()
        scores = self._pooled(means[:, :tracks])
        unwatched = self._training.monitor == "last"
        improved = ((scores < self._lowest) | unwatched) & (self._waited < self._patience)
        gained = improved & ((scores < self._to_beat) | unwatched)
        self._to_beat = np.where(gained, scores * (1 - self._gain * np.sign(scores)), self._to_beat)
        self._lowest = np.where(improved, scores, self._lowest)
        self._waited = np.where(gained, 0, self._waited + 1)
        self.best_epoch[improved.any(axis=1)] = epoch
        if improved.any():
            self._remember(improved)
        return means[:, :tracks], dict(zip(names, means[:, tracks:].T, strict=True))

    def _pooled(self, scores: Floats) -> Floats:
        others = self._teammates & ~np.eye(len(scores), dtype=bool)
        pairs = zip(scores, others, strict=True)
        return np.array(
            [scores[mates].mean(axis=0) if mates.any() else own for own, mates in pairs]
        )

    def _follow(self) -> None:
        self._replay = replay_for(self._objective)
        self._names: list[str] | None = None

    def _measure(self, batch: Batch) -> tuple[list[str], Tensor]:
        """The terms' names; and (members, tracks + terms), the scores and then the terms."""
        self._objective.eval()
        try:
            losses = self._losses(batch)
        finally:
            self._objective.train()
        with torch.no_grad():
            scores = self._scores(losses, batch)
            names = self._names = self._names or list(losses.terms)
            terms = [losses.terms.get(name) for name in names]
            known = [torch.zeros_like(scores[0]) if term is None else term for term in terms]
            return names, torch.stack([*scores, *known], dim=1)

    def _losses(self, batch: Batch) -> Losses:
        """Gradients cost time and memory, so they are on only for a part that fails without."""
        try:
            with torch.set_grad_enabled(self._gradients):
                losses: Losses = self._objective(batch)
                return losses
        except RuntimeError:
            if self._gradients:
                raise
        self._gradients = True
        return self._losses(batch)

    def _scores(self, losses: Losses, batch: Batch) -> list[Tensor]:
        monitor = self._training.monitor
        if monitor == "each-arm":
            arms = (losses.outcome * batch.weight).split(batch.sizes, dim=1)
            return [arm.sum(dim=1) for arm in arms]
        if monitor in ("outcome", "last"):
            return [batch.mean(losses.outcome)]
        if monitor == "objective":
            score = signed_sum(losses.terms, self._stage, list(self._stage.phases)[-1])
        else:
            terms = [value for name, value in losses.terms.items() if covered(name, [monitor])]
            score = sum(terms[1:], start=terms[0]) if terms else None
        if score is None:
            raise unknown("monitor", monitor, dict.fromkeys([*WATCHES, *losses.terms]))
        return [score]

    def _remember(self, improved: NDArray[np.bool_]) -> None:
        members, state = len(improved), self._objective.state_dict()
        chosen = [np.flatnonzero(track).tolist() for track in improved.T]
        for key, best in self.best.items():
            positions = chosen[self._track[key]]
            if len(positions) == members:
                best.copy_(state[key])
            elif positions:
                now = state[key].unflatten(0, (members, -1))[positions]
                best.unflatten(0, (members, -1))[positions] = now


def _arm(label: str) -> int:
    match = re.search(r"\.arms\.(\d+)\.", label)
    if match is None:
        raise IteError(
            f"monitor = 'each-arm' needs every weight to belong to one arm, but {label} is "
            "shared. Use monitor = 'outcome'."
        )
    return int(match[1])
