"""PairNet (Nagalapatti, Singhal, Ghosh and Sarawagi, 2024): learning from pairs of like rows."""

import math
from collections.abc import Sequence

import attrs
import numpy as np
from torch import Tensor, nn

import ite


@attrs.frozen(kw_only=True)
class Pairs(ite.Sampler):
    """Each row with one of its nearest `neighbours` in every other arm, at the same place.

    The paper measures nearness in a trained network's features. Here it is in scaled covariates.
    """

    neighbours: int = ite.option(3, low=1, high=100)

    def prepare(self, rows: ite.TrainingRows) -> np.ndarray:
        """(arms, n, neighbours): each row's partners. In its own arm that is the row itself."""
        from sklearn.neighbors import NearestNeighbors

        x = rows.study.x / (rows.study.x.std(axis=0) + 1e-9)
        partners = np.full((len(rows.arms), len(x), self.neighbours), -1)
        for arm, own in enumerate(rows.arms):
            if count := min(self.neighbours, len(own)):
                nearest = NearestNeighbors(n_neighbors=count).fit(x[own]).kneighbors(x)[1]
                partners[arm] = own[nearest][:, np.arange(self.neighbours) % count]
                partners[arm, own] = own[:, None]
        return partners

    def epoch(
        self, prepared: np.ndarray, batches: int, share: float, rng: np.random.Generator
    ) -> Sequence[np.ndarray]:
        arms, rows, _ = prepared.shape
        anchors = rng.integers(rows, size=(batches, math.ceil(rows * share / arms / batches)))
        return list(prepared[:, anchors, rng.integers(self.neighbours, size=anchors.shape)])


@attrs.frozen(kw_only=True)
class PairLoss(ite.Regularizer):
    """The difference between a pair's predictions should be that between its outcomes.

    cost = weight * mean(((y - y') - (prediction - prediction'))^2),   over each arm and the control
    """

    weight: float = ite.option(1.0, search=(0.1, 10.0), per_member=True)

    def penalty(self, forward: ite.Pass, module: nn.Module) -> Tensor:
        batch = forward.batch
        errors = batch.y - (forward.outcome.sigmoid() if forward.binary else forward.outcome)
        control, *others = batch.by_arm(errors.unsqueeze(2))
        cost = errors.new_zeros(len(errors))
        for arm in others:
            size = min(arm.weights.shape[1], control.weights.shape[1])
            weights = arm.weights[:, :size] * control.weights[:, :size]
            gaps = (arm.values[:, :size] - control.values[:, :size]).squeeze(2)
            cost = cost + (weights * gaps.square()).sum(1) / weights.sum(1).clamp_min(1e-12)
        return self.weight * cost / max(len(others), 1)


# Differences leave the outcomes' level open, so the head keeps a little of its own loss.
PAIRNET = attrs.evolve(
    ite.compose(head=ite.parts.PerArm(widths=(32,), weight=0.1), regularizer=PairLoss()),
    training=ite.Training(sampler=Pairs(), effect_stage=False),
)


@ite.hookimpl
def ite_register(registry: ite.Registry) -> None:
    registry.add("pairs", Pairs)
    registry.add("pair-loss", PairLoss)
    registry.add("pairnet", PAIRNET, "TARNet trained on differences between neighbours.")
