"""Holding a random share out of a launch, and reading the table that comes back."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.inference.findings.goal import Goal
from ite.core.inference.methods.policy import net_benefits
from ite.core.learner import Fitted
from ite.core.model.goals import number
from ite.core.model.model import Model
from ite.core.study import Floats, Mask
from ite.core.tables import roles
from ite.core.tables.cells import numbers, rows_of
from ite.core.tables.frames import as_column, as_frame, or_no_columns, outcomes_in
from ite.core.tables.gaps import present
from ite.core.tables.reshape import Reshape

HOLDOUT, PROPENSITY = "holdout", "propensity"
CHOICE = "the model's choice"
# Keeps the lots apart from any that the user draws with the same seed.
_STREAM = 0x486F6C64


@attrs.frozen(eq=False)
class Holdout:
    """Lots for the rows of one table, in its order."""

    model: Model
    share: float
    rng: np.random.Generator

    @classmethod
    def of(cls, model: Model, share: Any, seed: int) -> Self:
        model.goal.require_direction()
        if model.question.has_curve or isinstance(model.question.identification, Reshape):
            raise IteError(
                "A holdout gets the control in one random draw, which this model's question, a "
                "dose or a panel, cannot evaluate. Draw one yourself, and fit it as arms."
            )
        if not 0 < (found := number(HOLDOUT, share)) < 1:
            raise IteError(f"A holdout is a share between 0 and 1, such as 0.1, and not {share}.")
        return cls(model, found, np.random.default_rng([seed, _STREAM]))

    def columns(self, recommended: Any, wild: Mask) -> dict[str, Any]:
        """The propensity is a row's chance of getting the treatment that was picked for it."""
        control, out = self.model.choices[0], self.rng.random(len(wild)) < self.share
        picked = ~wild & (np.asarray(recommended) != control)
        return {
            "recommended": np.where(out & picked, control, recommended),
            HOLDOUT: out * 1,
            PROPENSITY: picked * (1 - self.share),
        }


@attrs.frozen(kw_only=True, eq=False)
class Launch:
    """The rows that a list picked: a trial of its choices against the control.

    The others had no chance of treatment, and say nothing. `picked` is the share that these are,
    and `cost` what the arms that they were given cost on average. `x` has all rows.
    """

    model: Model
    X: Any
    y: Any
    roles: dict[str, Any]
    x: Floats
    picked: float
    cost: float

    @classmethod
    def of(cls, model: Model, goal: Goal, X: Any, y: Any, given: Mapping[str, Any]) -> Self | None:
        """None unless the table is one that `Holdout` made."""
        frame, named = as_frame(X := or_no_columns(X, y))
        if (chance := _propensity(frame, given.get(PROPENSITY))) is None:
            return None
        if not (picked := numbers(chance) != 0).any():
            raise IteError(f"The {PROPENSITY} is 0 in every row: nobody was picked.")
        warn(
            f"These rows come from a launch with a holdout, so the {picked.sum():,} of "
            f"{len(picked):,} that had a chance of treatment are compared.",
            mended="launch",
        )

        def taken(values: Any, role: str) -> Any:
            if np.ndim(values) == 1:
                return rows_of(as_column(values, role, frame), picked)
            return values[picked] if np.ndim(values) else values

        found = {
            role: taken(values, role) for role, values in {**given, PROPENSITY: chance}.items()
        }
        schema, costs = (
            model.schema,
            np.subtract(goal.costs or (0.0, 0.0), (goal.costs or (0.0,))[0]),
        )
        cost = float(costs[1])
        with gathering_warnings(quiet=True):
            x = model.encode(X).x
        if len(schema.arms) > 2:
            treatment = found["treatment"]
            arms = roles.positions(
                rows_of(treatment, known := present(treatment)), schema.arms, "arm"
            )
            cost = float(costs[arms[arms > 0]].mean()) if goal.costs and arms.any() else 0.0
            cells = np.full(len(treatment), None, dtype=object)
            cells[known] = np.where(arms > 0, CHOICE, schema.arm_names[0])
            found["treatment"] = pd.Series(cells, treatment.index, name=treatment.name)
            model = _two_arms(model, model, goal)
        y = y[picked] if len(outcomes_in(y)) > 1 else taken(outcomes_in(y)[0], "outcome")
        return cls(
            model=model,
            X=frame[picked] if named else np.asarray(X)[picked],
            y=y,
            roles=found,
            x=x,
            picked=float(picked.mean()),
            cost=cost,
        )


def _propensity(frame: pd.DataFrame, given: Any) -> pd.Series | None:
    """A column of them that has a holdout's beside it, under any prefix, or that has zeros."""
    marked = [
        name
        for name in frame.columns
        if name.endswith(PROPENSITY) and name.removesuffix(PROPENSITY) + HOLDOUT in frame.columns
    ]
    if given is None:
        if len(marked) > 1:
            raise IteError(f"Which launch is meant? Give --propensity {' or '.join(marked)}.")
        return frame[marked[0]] if marked else None
    if np.ndim(given) != 1:
        return None
    column = as_column(given, PROPENSITY, frame)
    return column if column.name in marked or (numbers(column) == 0).any() else None


@attrs.frozen(eq=False)
class _Chosen(Fitted):
    """A model's outcomes under the control, and under the arm that `first` finds best.

    Its x lacks the shares of any groups, for which the usual ones stand.
    """

    model: Model
    first: Model
    goal: Goal

    def outcomes(self, x: Floats) -> Floats:
        best = net_benefits(_plainly(self.first, x), self.goal)[:, 1:].argmax(axis=1) + 1
        found = _plainly(self.model, x)
        return np.column_stack([found[:, 0], found[np.arange(len(x)), best]])


def _plainly(model: Model, x: Floats) -> Floats:
    usual = [share for profile in model.profiles for share in profile.usual[1:]]
    return model.fitted.outcomes(np.hstack([x, np.tile(usual, (len(x), 1))], dtype=np.float32))


def _two_arms(model: Model, first: Model, goal: Goal) -> Model:
    """Propensities are known, so its predictions only take out noise, and need not be exact."""
    return attrs.evolve(
        model,
        fitted=_Chosen(model, first, goal),
        schema=attrs.evolve(model.schema, arms=(model.schema.arm_names[0], CHOICE)),
        profiles=(),
        further=tuple(_two_arms(each, first, goal) for each in model.further),
    )
