"""A policy tree of depth two, found by exhaustive search over binned covariates."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from ite.core.inference.columns import cut_points
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.results import Condition, Rule
from ite.core.inference.methods.policy import net_scores
from ite.core.question.scores import Scores
from ite.core.sampling import MIN_CELL
from ite.core.study import Feature, Floats, Ints

_BINS = 10
_SEARCHED = 6
_MIN_LEAF_SHARE = 0.05
_SPLIT_PRICE = 1.0  # in standard errors of the average benefit
_BUDGET_STEPS = 12


def grow_tree(
    scores: Scores, goal: Goal, judged: Scores, features: Sequence[Feature]
) -> tuple[tuple[Rule, ...], tuple[Ints, Floats]]:
    """The tree for all of `scores`, and `apply_tree` on `judged` by trees without its fold.

    It asks only about the columns of x that `features` describes, and that a person could look up.
    """
    assert scores.folds is not None and judged.folds is not None
    x, weight = scores.x[:, : len(features)], scores.sampling.weight
    rewards, spend = net_scores(scores, goal), weight * scores.terms.spend
    if scores.toll is not None:
        rewards[:, 1:] -= scores.toll * scores.denominator
    cuts = [
        np.zeros(0) if feature.kind == "encoded" else cut_points(values, _BINS)
        for feature, values in zip(features, x.T, strict=True)
    ]
    codes = np.empty(x.shape[::-1], dtype=np.uint8)
    for j, points in enumerate(cuts):
        codes[j] = np.searchsorted(points, x[:, j])

    def grow(rows: Ints) -> tuple[Rule, ...]:
        search = _Search.over(codes[:, rows], cuts, rewards[rows], weight[rows], spend[rows])
        return search.best(0.0)[0] if goal.budget is None else search.best_within(goal.budget)

    arms, chance = np.zeros(len(judged), dtype=np.int16), np.zeros(len(judged))
    for rows in judged.fold_rows():
        tree = grow(np.flatnonzero(scores.folds != judged.folds[rows[0]]))
        arms[rows], chance[rows] = apply_tree(tree, judged.x[rows])
    return grow(np.arange(len(x))), (arms, chance)


def apply_tree(tree: Sequence[Rule], x: Floats) -> tuple[Ints, Floats]:
    """(n,) each row's arm, and its chance of getting that in place of the control."""
    arms, chance = np.zeros(len(x), dtype=np.int16), np.zeros(len(x))
    for rule in tree:
        met = np.ones(len(x), dtype=bool)
        for condition in rule.conditions:
            met &= (x[:, condition.feature] > condition.threshold) == condition.above
        arms[met], chance[met] = rule.arm, rule.chance
    return arms, chance


def mark_missing(tree: Sequence[Rule], x: Floats, features: Sequence[Feature]) -> tuple[Rule, ...]:
    """The tree with a note on each condition that its column's empty cells meet."""
    flags = {f.column: index for index, f in enumerate(features) if f.kind == "missing"}

    def marked(condition: Condition) -> Condition:
        feature = features[condition.feature]
        if feature.kind not in ("number", "date") or feature.column not in flags:
            return condition
        filled = x[x[:, flags[feature.column]] > 0.5, condition.feature]
        met = (filled > condition.threshold) == condition.above
        return attrs.evolve(condition, or_missing=bool(met.any()))

    return tuple(
        attrs.evolve(rule, conditions=tuple(map(marked, rule.conditions))) for rule in tree
    )


class _Stake(NamedTuple):
    """A rule's reward, and the share of a full budget that it takes."""

    gain: float
    spend: float


@attrs.frozen(eq=False)
class _Search:
    """Sums over every leaf that a tree could have.

    sums (side, side, f, cut, f, cut, arms + 3): the root's side, the child's side, the root's
    feature and cut, the child's feature and cut; then each arm's reward, the share of a budget,
    that of the rows, and their count. The last cut leaves every row on side 0: it is no split.
    """

    features: Ints
    cuts: list[Floats]
    sums: Floats
    price: float

    @classmethod
    def over(
        cls, codes: Ints, cuts: list[Floats], rewards: Floats, weight: Floats, spend: Floats
    ) -> "_Search":
        """Shapes: codes (d, n), rewards (n, arms), weight and spend (n,)."""
        share = weight / weight.sum()
        centred = (rewards - share @ rewards).T * share
        features = np.argsort([-_promise(row, centred[1:], share) for row in codes])[:_SEARCHED]
        columns = [*(rewards.T * share), spend / (spend.sum() or 1), share, np.ones(len(share))]
        cells = np.empty((len(features), _BINS, len(features), _BINS, len(columns)))
        for i, first in enumerate(features):
            for j, second in enumerate(features[: i + 1]):
                pair = codes[first].astype(np.intp) * _BINS + codes[second]
                table = np.stack([np.bincount(pair, c, _BINS**2) for c in columns], axis=-1)
                cells[i, :, j] = table.reshape(_BINS, _BINS, -1)
                cells[j, :, i] = cells[i, :, j].swapaxes(0, 1)
        sums = np.stack([np.stack(_sides(side, 3)) for side in _sides(cells, 1)])
        price = _SPLIT_PRICE * float(np.sqrt(np.square(centred).sum(axis=1).max()))
        return cls(features, cuts, sums, price + 1e-9 * float(np.abs(rewards).mean()))

    def best(self, toll: float) -> tuple[tuple[Rule, ...], list[_Stake]]:
        """The best tree when the whole budget costs `toll` more, and what each rule stands for."""
        share, count = self.sums[..., -2], self.sums[..., -1]
        rewards = self.sums[..., :-3].copy()
        rewards[..., 1:] -= toll * self.sums[..., -3, None]
        empty = count < 0.5
        worth = np.where(empty, 0.0, rewards.max(axis=-1) - self.price)
        worth[~empty & ((count < MIN_CELL) | (share < _MIN_LEAF_SHARE))] = -np.inf
        # Of equal trees, prefer the one that asks no second question.
        branches = worth.sum(axis=1) - 1e-6 * self.price * ~empty.any(axis=1)
        root = np.unravel_index(branches.max(axis=(3, 4)).sum(axis=0).argmax(), worth.shape[2:4])
        rules, gains = [], []
        for side in (0, 1):
            child = np.unravel_index(branches[side][root].argmax(), worth.shape[4:])
            for twig in (0, 1):
                leaf = (side, twig, *root, *child)
                if empty[leaf]:
                    continue
                path = []
                if not all(empty[(1 - side, other, *root, *child)] for other in (0, 1)):
                    path.append(self._condition(root, side))
                if not empty[(side, 1 - twig, *root, *child)]:
                    path.append(self._condition(child, twig))
                # "age > 30 and age > 50" is just "age > 50".
                shortest = tuple({(step.feature, step.above): step for step in path}.values())
                rules.append(Rule(shortest, int(rewards[leaf].argmax()), float(share[leaf])))
                arm, own = rules[-1].arm, self.sums[leaf]
                gains.append(_Stake(float(own[arm]), float(own[-3]) * bool(arm)))
        return tuple(rules), gains

    def best_within(self, budget: float) -> tuple[Rule, ...]:
        """Raise the toll until the tree treats no more than `budget`, and keep the best one met.

        A tree that treats more is cut down: its least rewarding leaves get what is left, by lot.
        """

        def cut_down(
            tree: tuple[Rule, ...], stakes: list[_Stake]
        ) -> tuple[float, tuple[Rule, ...]]:
            rules, left, worth = list(tree), budget, 0.0
            for place in np.argsort([-gain / max(spend, 1e-12) for gain, spend in stakes]).tolist():
                if (rule := tree[place]).arm:
                    gain, spend = stakes[place]
                    chance = 1.0 if spend <= left + 1e-9 else max(left, 0.0) / spend
                    left, worth = left - chance * spend, worth + chance * gain
                    given = {"chance": chance} if chance > 1e-6 else {"arm": 0}
                    rules[place] = attrs.evolve(rule, **given)
            # A lottery shrinks a leaf's noise along with its reward.
            price = self.price * min(budget / max(spent(stakes), 1e-9), 1.0)
            return worth - price * (len(tree) - 1), tuple(rules)

        def spent(stakes: list[_Stake]) -> float:
            return sum(stake.spend for stake in stakes)

        if spent((found := self.best(0.0))[1]) <= budget + 1e-9:
            return found[0]
        met = [cut_down(*found)]
        low, high = 0.0, float(self.sums[..., :-3].max()) / _MIN_LEAF_SHARE
        for _ in range(_BUDGET_STEPS):
            toll = (low + high) / 2
            found = self.best(toll)
            low, high = (low, toll) if spent(found[1]) <= budget + 1e-9 else (toll, high)
            met.append(cut_down(*found))
        return max(met, key=lambda each: each[0])[1]

    def _condition(self, split: Sequence[np.intp], side: int) -> Condition:
        feature = int(self.features[split[0]])
        return Condition(feature, float(self.cuts[feature][split[1]]), above=bool(side))


def _sides(cells: Floats, axis: int) -> tuple[Floats, Floats]:
    """The sums at or below each cut, and above it."""
    below = cells.cumsum(axis=axis)
    return below, below.take([-1], axis=axis) - below


def _promise(codes: Ints, centred: Floats, share: Floats) -> float:
    """How much of the rewards' variation one feature explains at its best cut."""
    below = np.bincount(codes, share, _BINS).cumsum()
    gaps = np.array([np.bincount(codes, arm, _BINS).cumsum() for arm in centred])
    return float((np.square(gaps).sum(axis=0) / (below * (1 - below) + _MIN_LEAF_SHARE)).max())
