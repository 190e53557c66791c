"""What an export computes, said once: sums of trees, and the choice that follows from them."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import attrs
import numpy as np

from ite.core.export.inputs import Input, Term
from ite.core.study import Floats, Label


@attrs.frozen
class Split:
    """`low` where the term is at most the threshold, and otherwise `high`."""

    term: Term
    threshold: float
    low: "Tree"
    high: "Tree"


Tree = Split | float
Forest = tuple[Tree, ...]


class Algebra(Protocol):
    """How to combine columns, or plain numbers with them, in NumPy, in SQL or in a graph."""

    def add(self, left: Any, right: Any) -> Any: ...
    def times(self, left: Any, right: Any) -> Any: ...
    def greatest(self, values: Sequence[Any]) -> Any: ...
    def above(self, left: Any, right: Any, then: Any, otherwise: Any) -> Any: ...


@attrs.frozen(kw_only=True)
class Decision:
    """Each row's best arm, if its net benefit times any `scale` is above the `threshold`.

    The forests are `effect`, `toll` and `scale`, the first two for each of the `suffixes`. The
    threshold is for each unit of any cost that the row has, which is the input at the place `cost`.
    """

    suffixes: tuple[str, ...]
    sign: int
    costs: tuple[float, ...]
    cost: int | None = None
    threshold: float = 0.0

    def nets(self, ops: Algebra, sums: Mapping[str, Any], own: Any) -> list[Any]:
        found = []
        for suffix, cost in zip(self.suffixes, self.costs, strict=True):
            net = sums[f"effect{suffix}"]
            net = net if self.sign > 0 else ops.times(net, -1.0)
            net = ops.add(net, -cost) if cost else net
            for charge in (own, sums.get(f"toll{suffix}")):
                net = net if charge is None else ops.add(net, ops.times(charge, -1.0))
            found.append(net)
        return found

    def arm(self, ops: Algebra, sums: Mapping[str, Any], own: Any) -> Any:
        """From 0, the control. `own` is the rows' costs, or None."""
        nets = self.nets(ops, sums, own)
        best, arm = ops.greatest(nets) if len(nets) > 1 else nets[0], float(len(nets))
        for place in reversed(range(len(nets) - 1)):
            arm = ops.above(best, nets[place], arm, place + 1.0)
        if self.threshold:
            worth = ops.times(best, sums["scale"]) if "scale" in sums else best
            bar = self.threshold if own is None else ops.times(own, self.threshold)
            arm = ops.above(worth, bar, arm, 0.0)
        return ops.above(best, 0.0, arm, 0.0)


@attrs.frozen(kw_only=True)
class Scorer:
    """The `effects` name the forests that are outputs.

    `recommended` is by the `decision`; or else the forest of that name, if there is one. That is a
    place among the `choices`, or else a dose, which is kept within the two `doses`.
    """

    inputs: tuple[Input, ...]
    forests: dict[str, Forest]
    effects: tuple[str, ...]
    decision: Decision | None = None
    choices: tuple[Label, ...] = ()
    doses: tuple[float, float] = (0.0, 0.0)

    @property
    def outputs(self) -> tuple[str, ...]:
        recommends = self.decision is not None or "recommended" in self.forests
        return (*self.effects, *["recommended"] * recommends)

    def recommended(self, ops: Algebra, sums: Mapping[str, Any], own: Any) -> Any:
        if self.decision is not None:
            return self.decision.arm(ops, sums, own)
        found, (low, high) = sums["recommended"], self.doses
        return (
            found
            if self.choices
            else ops.above(found, high, high, ops.above(found, low, found, low))
        )


class InNumPy:
    add, times = staticmethod(np.add), staticmethod(np.multiply)

    def greatest(self, values: Sequence[Any]) -> Any:
        return np.max(values, axis=0)

    def above(self, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return np.where(left > right, then, otherwise)


def total(forest: Forest, values: Mapping[Term, Floats], rows: int) -> Floats:
    """(rows,) the sum of the trees."""
    found = np.zeros(rows)
    pending = [(tree, np.arange(rows)) for tree in forest]
    while pending:
        tree, among = pending.pop()
        if isinstance(tree, Split):
            low = values[tree.term][among] <= tree.threshold
            pending += [(tree.low, among[low]), (tree.high, among[~low])]
        else:
            found[among] += tree
    return found
