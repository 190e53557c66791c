"""What predicts: the learner, the terms of its intervals and its policies. It needs no report."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from ite.core.checks.running import on_new_rows
from ite.core.errors import IteError, warn
from ite.core.inference.findings.findings import Advice
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.results import Cutoff, RowError
from ite.core.inference.intervals import shared_variance, with_limits
from ite.core.inference.methods import policy
from ite.core.learner import Fitted, Learner
from ite.core.question.question import Question
from ite.core.question.words import Measure
from ite.core.sampling import critical_value
from ite.core.study import Floats, Mask
from ite.core.tables.encoded import Encoded
from ite.core.tables.frames import as_frame, or_no_columns
from ite.core.tables.profiles import Profile
from ite.core.tables.rows.hashing import lots
from ite.core.tables.rows.sketch import Sketch
from ite.core.tables.schema import Schema


@attrs.frozen(kw_only=True, eq=False)
class Model:
    """A model file holds all of it.

    errors: for each treatment; none after a single split.   flat: no effect was shown to vary.
    advice: by the `Goal.way` that is better, for the goal's costs and budget.
    profiles, sketch: the groups that were compared within, and what recognises the training rows.
    background: made-up rows that explanations start from.
    """

    name: str
    learner: Learner
    fitted: Fitted
    schema: Schema
    goal: Goal
    errors: tuple[RowError, ...] = ()
    flat: bool = False
    advice: dict[str, Advice] = attrs.field(factory=dict)
    profiles: tuple[Profile, ...] = ()
    sketch: Sketch | None = None
    background: Floats | None = None

    @property
    def question(self) -> Question:
        return self.schema.question

    @property
    def measure(self) -> Measure:
        return self.question.outcome.measure(self.schema.labels)

    @property
    def inputs(self) -> int:
        """How many columns it reads: the features, and then the profiles' shares."""
        return len(self.schema.features) + len(self.profiles) * (len(self.schema.arms) - 1)

    @property
    def choices(self) -> np.ndarray:
        """What `recommend` picks among.

        An offer that moves an amount is no value of that amount.
        """
        schema = self.schema
        if self.question.treatment.continuous:
            return np.array(self.question.premises(schema.labels, known_propensity=False).choices)
        return np.array(schema.arm_names if len(set(map(type, schema.arms))) > 1 else schema.arms)

    @property
    def suffixes(self) -> list[str]:
        """What ends the names of each treatment's columns."""
        names = self.schema.arm_names
        return [f"_{name}" for name in names[1:]] if len(names) > 2 else [""]

    def asking(self, **changes: Any) -> Self:
        """With other codes for unknown, or other overruled checks."""
        question = attrs.evolve(self.question, **changes)
        return attrs.evolve(self, schema=attrs.evolve(self.schema, question=question))

    def aimed_at(self, goal: Goal) -> Self:
        """Its advice holds for any direction, but for no other cost or budget."""
        same = (goal.costs, goal.budget) == (self.goal.costs, self.goal.budget)
        return attrs.evolve(self, goal=goal, advice=self.advice if same else {})

    def encode(self, X: Any) -> Encoded:
        return self.schema.encode(*as_frame(or_no_columns(X)), profiles=self.profiles)

    def checked(self, X: Any) -> Encoded:
        """The rows, unless they are so unlike the training rows that a check stops them."""
        rows = self.encode(X)
        return rows.withholding(on_new_rows(rows.tally(), self.question.accepted))

    def at(self, x: Floats, amounts: Sequence[Any]) -> tuple[Fitted, Floats]:
        """A model whose arms are these amounts of the treatment, and its x; itself without any."""
        if len(amounts) and not self.question.has_curve:
            raise IteError(
                "This model has no curve over amounts of the treatment, so ask for none."
            )
        return self.question.treatment.at(self.fitted, x, amounts) if amounts else (self.fitted, x)

    def outcomes(self, rows: Encoded, amounts: Sequence[Any] = ()) -> Floats:
        """(n, arms) expected outcomes, or (n, amounts)."""
        fitted, x = self.at(rows.x, amounts)
        return self._in_range(finite(fitted.outcomes(x)), rows)

    def limits(
        self,
        x: Floats,
        arms: Sequence[int],
        baseline: int,
        alpha: float,
        amounts: Sequence[Any] = (),
    ) -> tuple[Floats, Floats, Floats]:
        """Outcomes, and (n, arms) limits for each effect against `baseline`, or between amounts."""
        if not self.errors:
            raise IteError(
                f"Model {self.name!r} was trained on one split, which leaves no out-of-fold "
                "predictions to base intervals on. Fit it again with --set folds=5."
            )
        if not 0 < alpha < 1:
            raise IteError(
                f"alpha must lie between 0 and 1, but got {alpha!r}. For 95%, give 0.05."
            )
        (fitted, x), floor = self.at(x, amounts), shared_variance(self.errors, arms, baseline)
        if amounts:
            floor = self.question.treatment.step_variance(self.fitted, amounts, float(floor[0]))
        multiplier = critical_value(min(error.freedom for error in self.errors), alpha)
        outcomes, low, high = with_limits(fitted, x, arms, baseline, floor, multiplier)
        # A slope has no bound, since one unit may be more than the whole range of amounts.
        slope = self.question.treatment.continuous and not amounts
        widest = np.inf if slope else self.measure.span
        return finite(outcomes), low.clip(-widest, widest), high.clip(-widest, widest)

    def recommend(self, rows: Encoded, predicted: Floats | None = None) -> np.ndarray:
        """(n,) labels or amounts. `predicted` is what `fitted` gives, if that is at hand."""
        goal = self.goal
        goal.require_direction()
        if self.question.has_curve:
            cost = goal.costs[1] - goal.costs[0] if goal.costs else 0.0
            return self.question.treatment.best(self.fitted, rows.x, goal.sign, cost)
        predicted = finite(self.fitted.outcomes(rows.x)) if predicted is None else predicted
        cutoff = self.advice[goal.way].policy.cutoff if goal.way in self.advice else Cutoff()
        arms, chance = policy.choose(predicted, goal, cutoff, self.fitted.take_up(rows.x))
        if (tied := np.flatnonzero((chance > 0) & (chance < 1))).size:
            drawn = lots(rows.x[tied], rows.others.iloc[tied], alike=cutoff.alike)
            chance[tied] = drawn < chance[tied]
        return self.choices[np.where(chance > 0, arms, 0)]

    @property
    def needs_a_cap(self) -> bool:
        """Whether its budget lacks a threshold, and so must be a cap on each table."""
        return self.goal.budget is not None and self.goal.way not in self.advice

    def columns(
        self, rows: Encoded, alpha: float = 0.05, amounts: Sequence[str] = ()
    ) -> dict[str, Any]:
        """What `ite predict` adds to a table. The limits are NaN if the model has no intervals."""
        x, arms, columns = rows.x, self.schema.arm_names, dict[str, Any]()
        if self.errors:
            outcomes, low, high = self.limits(x, range(1, len(arms)), 0, alpha)
        else:
            warn(
                "This model was trained on one split, so it has no intervals and their columns "
                "are empty. Fit it again with --set folds=5 to get them."
            )
            outcomes = finite(self.fitted.outcomes(x))
            low = high = np.full((len(x), len(arms) - 1), np.nan)
        for other, suffix in enumerate(self.suffixes):
            columns[f"effect{suffix}"] = outcomes[:, other + 1] - outcomes[:, 0]
            columns[f"effect_low{suffix}"] = low[:, other]
            columns[f"effect_high{suffix}"] = high[:, other]
        if self.question.has_outcomes or amounts:
            shown = self.outcomes(rows, amounts) if amounts else self._in_range(outcomes, rows)
            columns |= {f"outcome_{name}": shown[:, i] for i, name in enumerate(amounts or arms)}
        for stage in self.question.stages.values():
            columns |= stage.columns(self.fitted, x)
        return columns | ({"recommended": self.recommend(rows, outcomes)} if self.goal.way else {})

    def _in_range(self, predicted: Floats, rows: Encoded) -> Floats:
        """With what the rows' groups add, and all arms moved alike into the outcome's range."""
        outcomes = predicted + rows.offset[:, None] if self.profiles else predicted
        low, high = self.measure.low, self.measure.high
        if self.schema.binary:
            return outcomes
        if high is not None:
            outcomes = outcomes - np.maximum(outcomes.max(axis=1, keepdims=True) - high, 0)
        if low is not None:
            outcomes = outcomes + np.maximum(low - outcomes.min(axis=1, keepdims=True), 0)
        return outcomes if high is None else np.minimum(outcomes, high)


def emptied_where(wild: Mask, values: Any) -> Any:
    """(n,) values, with none for the rows of which nothing is known."""
    if not wild.any():
        return values
    numbers = np.asarray(values).dtype.kind == "f"
    return np.where(wild, np.nan, values) if numbers else np.where(wild, None, values)


def finite(outcomes: Floats) -> Floats:
    if not np.isfinite(outcomes).all():
        raise IteError(
            "The model's predictions are not finite. Check for covariates far beyond the range "
            "that it was trained on, or fit it with scaling on."
        )
    return outcomes
