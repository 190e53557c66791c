"""The order in which rows are served when not all can be."""

from typing import Self

import attrs
import numpy as np

from ite.core.inference.findings.goal import Goal
from ite.core.inference.methods.policy import for_each_unit, net_benefits
from ite.core.question.scores import NO_TERMS, Scores, Terms, rounding
from ite.core.sampling import MIN_CELL
from ite.core.study import Floats, Ints

# Even two values tie within this share of the tolerance: which is the greater depends on the chip.
_LAST_DIGITS = 1e-5


@attrs.frozen(eq=False)
class Claims:
    """(n,) each: a row's best treatment, its net benefit, and how bad its untreated outcome is.

    The greater `priority` goes first: the benefit, for each unit of any cost of its own. Where
    those tie, so does the greater need.
    """

    arm: Ints
    benefit: Floats
    need: Floats
    priority: Floats

    @classmethod
    def of(cls, outcomes: Floats, goal: Goal, terms: Terms = NO_TERMS) -> Self:
        """From (n, arms) predicted outcomes."""
        net = net_benefits(outcomes, goal, attrs.evolve(terms, take_up=None))[:, 1:]
        take_up, tolerance = terms.take_up, rounding(outcomes)
        need = -goal.sign * outcomes[:, 0].astype(np.float64)
        benefit = _settled(net.max(axis=1), tolerance) * (1.0 if take_up is None else take_up)
        return cls(
            net.argmax(axis=1) + 1,
            benefit,
            _settled(need, tolerance),
            for_each_unit(benefit, terms),
        )

    def ranks(self, lots: Ints) -> Ints:
        """(n,) places from 1. Full ties go by their (n,) `lots`, and then as they stand."""
        ranks = np.empty(len(lots), dtype=np.int64)
        ranks[np.lexsort((lots, -self.need, -self.priority))] = np.arange(1, len(lots) + 1)
        return ranks


@attrs.frozen(eq=False)
class Queue:
    """(n,) shares of the weight: that ahead of a row and its ties, and that up to their end."""

    front: Floats
    back: Floats

    @classmethod
    def of(cls, scores: Scores, *keys: Floats, by_cost: bool = False) -> Self:
        """The highest of the first (n,) key leads. Each fold has a queue of its own.

        `by_cost`, the shares are of any costs that the rows have.
        """
        weight = scores.sampling.weight * (scores.terms.spend if by_cost else 1.0)
        front, back = np.empty(len(scores)), np.empty(len(scores))
        for rows in scores.fold_rows():
            ordered = rows[np.lexsort([-key[rows] for key in reversed(keys)])]
            steps = np.any([key[ordered[1:]] != key[ordered[:-1]] for key in keys], axis=0)
            ties = np.r_[0, np.cumsum(steps)]
            ends = np.r_[0, np.cumsum(np.bincount(ties, weight[ordered]))]
            ends[-1] = ends[-1] or 1.0
            front[ordered], back[ordered] = ends[ties] / ends[-1], ends[ties + 1] / ends[-1]
        return cls(front, back)

    def within(self, share: float) -> Floats:
        """(n,) each row's chance of being among the first `share`, if ties draw lots."""
        length = np.maximum(self.back - self.front, 1e-15)
        return np.asarray(np.clip((share - self.front) / length, 0, 1))


def _settled(values: Floats, tolerance: float) -> Floats:
    """(n,) values, with each heap that differs only by rounding made equal.

    Near neighbours in a spread of values are no heap, and keep their order.
    """
    order = np.argsort(values)
    ordered = values[order]
    starts = np.flatnonzero(np.r_[True, np.diff(ordered) > tolerance])
    sizes = np.diff(np.r_[starts, len(values)])
    spans = ordered[starts + sizes - 1] - ordered[starts]
    many = sizes >= min(MIN_CELL, len(values))
    heaps = np.repeat(spans <= tolerance * np.where(many, 1, _LAST_DIGITS), sizes)
    settled = np.empty(len(values))
    settled[order] = np.where(heaps, np.repeat(ordered[starts + sizes // 2], sizes), ordered)
    return settled
