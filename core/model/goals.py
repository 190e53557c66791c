"""Costs, budgets and guardrails as users give them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.errors import IteError, unknown
from ite.core.inference.findings.goal import Goal, Guardrail
from ite.core.question.words import Measure
from ite.core.sampling import MIN_CELL
from ite.core.study import Floats
from ite.core.tables import Schema, find_columns
from ite.core.tables.cells import rows_of
from ite.core.tables.cells.numerals import NUMBER
from ite.core.tables.frames import match_column
from ite.core.tables.missing import emptied
from ite.core.tables.roles import weights


@attrs.frozen
class Budget:
    """A cap on one table: a share of it, from 0 to 1; or else a count, or a sum of costs."""

    amount: float

    @classmethod
    def of(cls, schema: Schema, given: Any, goal: Goal) -> Self:
        amount = _budget(schema, given)
        whole = amount.is_integer() or (goal.cost_column and math.isfinite(amount))
        if not (0 <= amount <= 1 or (amount > 1 and whole)):
            raise IteError(
                "A budget is a share of the rows, such as 0.2, or a whole number of them, such as "
                f"500, but got {given!r:.80}."
            )
        return cls(amount)

    def out_of(self, total: float) -> float:
        # In binary, 0.29 * 100 falls just short of 29.
        return (self.amount if self.amount > 1 else self.amount * total) * (1 + 1e-12)

    def share(self, total: float) -> float:
        return self.amount / max(total, self.amount) if self.amount > 1 else self.amount


def goal_for(case: Case, said: Mapping[str, Any]) -> Goal:
    """For a training table. `said` has any of the arguments of `Estimator`, by name."""
    schemas = [each.schema for each in (case, *case.further)]
    return goal_of(schemas, said, lambda name: float(study_costs(case, name).sum()))


def goal_of(
    schemas: Sequence[Schema], said: Mapping[str, Any], full_cost: Callable[[str], float | None]
) -> Goal:
    """`schemas` has one for each outcome, and `full_cost` sums a training column of costs."""
    schema, way = schemas[0], said.get("higher_is_better")
    rails = _guardrails(schema, said, {each.outcome: each.measure for each in schemas})
    goal = Goal(None if way is None else bool(way), guardrails=rails)
    goal = with_cost(goal, schema, said.get("cost"))
    total = None if goal.cost_column is None else full_cost(goal.cost_column)
    share = None if said.get("budget") is None else _budget(schema, said["budget"])
    if share is not None and total is not None:
        share = Budget.of(schema, share, goal).share(total)
    return attrs.evolve(goal, budget=share, full_cost=total)


def said_of_goal(schema: Schema, goal: Goal) -> dict[str, Any]:
    """The arguments of `Estimator` that make this goal."""
    cost: Any = goal.costs and dict(zip(schema.arms, goal.costs, strict=True))
    if cost and schema.question.treatment.continuous:
        cost = cost[schema.arms[1]]
    return {
        "higher_is_better": goal.higher_is_better,
        "cost": goal.cost_column or cost,
        "budget": goal.budget,
        "at_most": {g.outcome: g.limit for g in goal.guardrails if g.at_most} or None,
        "at_least": {g.outcome: g.limit for g in goal.guardrails if not g.at_most} or None,
    }


def _guardrails(
    schema: Schema, said: Mapping[str, Any], outcomes: Mapping[str, Measure]
) -> tuple[Guardrail, ...]:
    found = []
    for side in ("at_most", "at_least"):
        if not isinstance(given := said.get(side) or {}, Mapping):
            raise IteError(f"{side} is a mapping from an outcome's name to a limit on its effect.")
        for name, value in given.items():
            if (outcome := match_column(name, [*outcomes])) is None:
                raise unknown("outcome in a guardrail", name, outcomes)
            limit = number("guardrail's limit", value)
            if not abs(limit) < outcomes[outcome].span:
                raise IteError(
                    f"No effect on {outcome!r} could reach {limit:g}. A guardrail limits the "
                    "change in an outcome, in its units; for a chance, 0.01 is one point."
                )
            found.append(Guardrail(outcome, limit, side == "at_most"))
    if found and schema.question.has_curve:
        raise IteError(
            "A guardrail limits the effect of an arm, and an amount such as a dose has none. Name "
            "the outcome in -y to see its slope."
        )
    return tuple(found)


def row_costs(schema: Schema, frame: pd.DataFrame, name: str, rows: Any = slice(None)) -> Floats:
    """What treating each of these rows would cost, from the column `name`."""
    try:
        (found,) = find_columns(frame, [name])
    except IteError as error:
        raise IteError(f"A cost is a number such as 0.2, or a column of them. {error}") from error
    costs = weights(emptied(rows_of(frame, rows, found), schema.question.missing), "cost")
    if costs.any():
        _require_affordable(schema, float(np.median(costs[costs > 0])))
    return costs


def costs_of(schema: Schema, cost: Any) -> tuple[float, ...] | None:
    """`cost` is one number for every arm but the control, or a mapping from arm to cost."""
    if cost is None:
        return None
    if isinstance(cost, Mapping):
        by_arm = {schema.arm_index(label): number("cost", v) for label, v in cost.items()}
        costs = tuple(by_arm.get(arm, 0.0) for arm in range(len(schema.arms)))
    else:
        costs = (0.0, *[number("cost", cost)] * (len(schema.arms) - 1))
    _require_affordable(schema, max(costs) - costs[0])
    return costs


def _require_affordable(schema: Schema, cost: float) -> None:
    span = schema.measure.span
    if not schema.question.treatment.continuous and math.inf > cost >= span:
        raise IteError(
            f"A cost of {cost:g} is as large as any effect can be, {span:g}, so it never "
            "pays. A cost is in the outcome's units; for a chance, 0.01 is one percentage point."
        )


def with_cost(goal: Goal, schema: Schema, cost: Any) -> Goal:
    """`goal` with this cost in place of its own, if one is given. Any other text names a column."""
    if cost is None:
        return goal
    if not isinstance(cost, str) or re.fullmatch(f"{NUMBER}|nan", cost.strip().lower()):
        return attrs.evolve(goal, costs=costs_of(schema, cost), cost_column=None)
    if schema.question.has_curve:
        raise IteError(f"An amount has one cost for each unit, such as 0.2, and not {cost!r:.80}.")
    same = goal.cost_column and match_column(cost, [goal.cost_column])
    return (
        goal if same else attrs.evolve(goal, costs=None, cost_column=cost.strip(), full_cost=None)
    )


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


def with_cap(goal: Goal, case: Case, budget: Any) -> Goal:
    """`goal` for these new rows, with a budget for them if one is given."""
    total = None if goal.cost_column is None else float(study_costs(case, goal.cost_column).sum())
    if budget is not None:
        goal.require_direction()
        share = Budget.of(case.schema, budget, goal).share(
            len(case.table.frame) if total is None else total
        )
        goal = attrs.evolve(goal, budget=share)
    return attrs.evolve(goal, full_cost=total)


def study_costs(case: Case, name: str) -> Floats:
    """(n,) `row_costs` for a study. They must be what treating would cost, and not what it did."""
    table, study = case.table, case.study
    taken = (table.treatment, table.outcome, *table.of_roles(case.question.owners).values())
    names = [*(str(column.name) for column in taken), *(table.source or table).further]
    if match_column(name, names):
        raise IteError(f"Column {name!r} has another role, so it cannot be the cost.")
    known = (
        table.frame
        if match_column(name, [*table.frame])
        else pd.concat([table.unused, table.frame], axis=1)
    )
    costs, chosen = row_costs(case.schema, known, name, study.rows), case.assigned > 0
    if not costs[~chosen].any() and np.count_nonzero(costs) >= MIN_CELL:
        raise IteError(
            f"The cost {name!r} is 0 in every untreated row, so it is what was spent. Give what "
            "treating each row would have cost, as known beforehand."
        )
    return costs
