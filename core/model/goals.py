"""Costs and budgets as users give them."""

import math
from collections.abc import Mapping
from typing import Any, Self

import attrs

from ite.core.errors import IteError
from ite.core.inference.findings.goal import Goal
from ite.core.tables import Schema


@attrs.frozen
class Budget:
    """A cap on one table: a share of its rows, from 0 to 1, or else a count of them."""

    amount: float

    @classmethod
    def of(cls, schema: Schema, given: Any) -> Self:
        amount = _budget(schema, given)
        if not (0 <= amount <= 1 or (amount > 1 and amount.is_integer())):
            raise IteError(
                "A budget is a share of the rows, such as 0.2, or a whole number of them, such as "
                f"500, but got {given!r:.80}."
            )
        return cls(amount)

    def rows(self, total: int) -> int:
        # In binary, 0.29 * 100 falls just short of 29.
        allowed = self.amount if self.amount > 1 else self.amount * total * (1 + 1e-12)
        return min(math.floor(allowed), total)

    def share(self, total: int) -> float:
        return min(self.amount / total, 1.0) if self.amount > 1 else self.amount


def goal_of(schema: Schema, higher_is_better: object, cost: Any, budget: Any) -> Goal:
    share = None if budget is None else _budget(schema, budget)
    return Goal(
        None if higher_is_better is None else bool(higher_is_better), costs_of(schema, cost), share
    )


def costs_of(schema: Schema, cost: Any) -> tuple[float, ...] | None:
    """`cost` is one number for every arm but the control, or a mapping from arm to cost."""
    if cost is None:
        return None
    if isinstance(cost, Mapping):
        by_arm = {schema.arm_index(label): number("cost", v) for label, v in cost.items()}
        costs = tuple(by_arm.get(arm, 0.0) for arm in range(len(schema.arms)))
    else:
        costs = (0.0, *[number("cost", cost)] * (len(schema.arms) - 1))
    span = schema.question.outcome.measure(schema.labels).span
    if not schema.question.treatment.continuous and math.inf > max(costs) - costs[0] >= span:
        raise IteError(
            f"A cost of {max(costs):g} is as large as any effect can be, {span:g}, so it never "
            "pays. A cost is in the outcome's units; for a chance, 0.01 is one percentage point."
        )
    return costs


def with_cost(goal: Goal, schema: Schema, cost: Any) -> Goal:
    """`goal` with this cost in place of its own, if one is given."""
    return goal if cost is None else attrs.evolve(goal, costs=costs_of(schema, cost))


def number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise IteError(f"A {name} must be a number such as 0.2, but got {value!r:.80}.") from None


def _budget(schema: Schema, given: Any) -> float:
    if schema.question.has_curve:
        raise IteError(
            "A budget is a share of rows, and an amount has none. Give a cost for each unit."
        )
    return number("budget", given)


def with_cap(goal: Goal, schema: Schema, budget: Any, rows: int) -> Goal:
    """`goal` with a budget for a table of this many rows, if one is given."""
    if budget is None:
        return goal
    goal.require_direction()
    return attrs.evolve(goal, budget=Budget.of(schema, budget).share(max(rows, 1)))
