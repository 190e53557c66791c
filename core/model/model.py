"""What predicts: the learner, the terms of its intervals and its policies. It needs no report."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from ite.core.checks.running import on_new_rows
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.inference.acting.guarding import loads
from ite.core.inference.findings.findings import Advice
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.readouts import Share
from ite.core.inference.findings.results import Cutoff, Policy, RowError, Rule, Toll
from ite.core.inference.intervals import shared_variance, with_limits
from ite.core.inference.methods.policy import choose
from ite.core.inference.methods.tree import apply_tree
from ite.core.learner import Fitted, Learner, predict
from ite.core.model.goals import row_costs
from ite.core.question.question import Question
from ite.core.question.scores import Terms
from ite.core.sampling import critical_value
from ite.core.study import Floats, Ints, Mask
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
    shares: how the training rows were spread.   further: one for each outcome after the first.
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
    shares: tuple[Share, ...] | None = None
    further: tuple["Model", ...] = ()

    @property
    def question(self) -> Question:
        return self.schema.question

    @property
    def by_outcome(self) -> dict[str, "Model"]:
        return {each.schema.outcome: each for each in (self, *self.further)}

    @property
    def policy(self) -> Policy | None:
        return self.advice[self.goal.way].policy if self.goal.way in self.advice else None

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
        further = tuple(each.asking(**changes) for each in self.further)
        return attrs.evolve(
            self, schema=attrs.evolve(self.schema, question=question), further=further
        )

    def aimed_at(self, goal: Goal) -> Self:
        """Its advice holds for any direction, but for no other cost, budget or guardrail."""
        same = attrs.evolve(goal, higher_is_better=self.goal.higher_is_better) == self.goal
        return attrs.evolve(self, goal=goal, advice=self.advice if same else {})

    def encode(self, X: Any) -> Encoded:
        return self.schema.encode(*as_frame(or_no_columns(X)), profiles=self.profiles)

    def checked(self, X: Any) -> Encoded:
        """The rows, unless they are so unlike the training rows that a check stops them."""
        rows = self.encode(X)
        return rows.withholding(on_new_rows(rows.tally(), self.question.accepted))

    def contrast(self, T0: object, T1: object) -> tuple[list[int], int, list[Any]]:
        """The arms to compare and their baseline; and the two amounts, if those are the arms."""
        schema = self.schema
        if self.question.treatment.continuous:
            if (T0 is None) != (T1 is None):
                raise IteError("Give both doses, T0 and T1; or neither, for the slope.")
            return [1], 0, [] if T0 is None else [T0, T1]
        baseline = 0 if T0 is None else schema.arm_index(T0)
        others = [arm for arm in range(len(schema.arms)) if arm != baseline]
        return others if T1 is None else [schema.arm_index(T1)], baseline, []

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
        widest = np.inf if slope else self.schema.measure.span
        return finite(outcomes), low.clip(-widest, widest), high.clip(-widest, widest)

    def x_for(self, outcome: str, rows: Encoded) -> Floats:
        """What the model of one of its outcomes reads. They differ only in their groups' shares."""
        other = self.by_outcome[outcome]
        if other.profiles == self.profiles:
            return rows.x
        with gathering_warnings(quiet=True):
            return other.schema.encode(rows.frame, rows.named, profiles=other.profiles).x

    def toll_for(self, goal: Goal) -> Toll | None:
        """What keeps its guardrails, which holds only for the costs that it was found under."""
        if not goal.guardrails:
            return None
        advice = self.advice.get(goal.way)
        if (
            advice is None
            or attrs.evolve(goal, budget=self.goal.budget)
            != attrs.evolve(self.goal, higher_is_better=goal.higher_is_better)
            or (goal.budget or 0) > (1 if self.goal.budget is None else self.goal.budget) + 1e-9
        ):
            raise IteError(
                "The guardrails were shown to hold for the fit's cost and budget. For another "
                "cost, a larger budget or other guardrails, fit the model again with those."
            )
        return advice.policy.toll

    def tolls(self, goal: Goal, x: Mapping[str, Floats]) -> Floats | None:
        """(n, k), from the `x_for` each guarded outcome."""
        if (saved := self.toll_for(goal)) is None:
            return None
        harms = [effects(self.by_outcome[r.outcome].fitted, x[r.outcome]) for r in goal.guardrails]
        return saved.price * loads(goal, saved.scales, harms)

    def terms(self, rows: Encoded, goal: Goal) -> Terms:
        name = goal.cost_column
        x = {rail.outcome: self.x_for(rail.outcome, rows) for rail in goal.guardrails}
        cost = None if name is None else row_costs(self.schema, rows.frame, name)
        return Terms(self.fitted.take_up(rows.x), cost, self.tolls(goal, x))

    def best_doses(self, x: Floats) -> Floats:
        return self.question.treatment.best(self.fitted, x, self.goal.sign, self.goal.unit_cost)

    def rule(self) -> tuple[Rule, ...]:
        """The simple rule, if there is one that may be used."""
        self.goal.require_direction()
        if self.question.has_curve or not (found := self.policy) or not found.tree:
            raise IteError(
                "This model has no simple rule. One needs covariates, separate arms and several "
                "folds, and is for the cost and the budget of the fit."
            )
        if not all(value.allowed for value in found.values if value.kind == "tree"):
            raise IteError("The simple rule is not shown to keep the guardrails. Use the model.")
        return found.tree

    def by_rule(self, rows: Encoded) -> np.ndarray:
        """(n,) labels, by the simple rule."""
        return self._drawn(rows, *apply_tree(self.rule(), rows.x), alike=True)

    def recommend(self, rows: Encoded, predicted: Floats | None = None) -> np.ndarray:
        """(n,) labels or amounts. `predicted` is what `fitted` gives, if that is at hand."""
        goal = self.goal
        goal.require_direction()
        if self.question.has_curve:
            return self.best_doses(rows.x)
        predicted = finite(self.fitted.outcomes(rows.x)) if predicted is None else predicted
        cutoff = self.policy.cutoff if self.policy else Cutoff()
        arms, chance = choose(predicted, goal, cutoff, self.terms(rows, goal))
        return self._drawn(rows, arms, chance, alike=cutoff.alike)

    def _drawn(self, rows: Encoded, arms: Ints, chance: Floats, *, alike: bool) -> np.ndarray:
        if (tied := np.flatnonzero((chance > 0) & (chance < 1))).size:
            drawn = lots(rows.x[tied], rows.others.iloc[tied], alike=alike)
            chance[tied] = drawn < chance[tied]
        return self.choices[np.where(chance > 0, arms, 0)]

    @property
    def needs_a_cap(self) -> bool:
        """Whether its budget lacks a threshold, and so must be a cap on each table."""
        return self.goal.budget is not None and self.goal.way not in self.advice

    def columns(
        self,
        rows: Encoded,
        alpha: float = 0.05,
        amounts: Sequence[str] = (),
        recommending: bool = True,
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
        for place, suffix in enumerate(self.suffixes):
            columns[f"effect{suffix}"] = outcomes[:, place + 1] - outcomes[:, 0]
            columns[f"effect_low{suffix}"] = low[:, place]
            columns[f"effect_high{suffix}"] = high[:, place]
        if self.question.has_outcomes or amounts:
            shown = self.outcomes(rows, amounts) if amounts else self._in_range(outcomes, rows)
            columns |= {f"outcome_{name}": shown[:, i] for i, name in enumerate(amounts or arms)}
        for stage in self.question.stages.values():
            columns |= stage.columns(self.fitted, x)
        for name, other in self.by_outcome.items() if self.further else ():
            found: Floats = outcomes[:, 1:] - outcomes[:, :1]
            if other is not self:
                found = effects(other.fitted, self.x_for(name, rows))
            columns |= {f"{name}_effect{end}": found[:, i] for i, end in enumerate(self.suffixes)}
        if self.goal.way and recommending:
            columns["recommended"] = self.recommend(rows, outcomes)
        return columns

    def _in_range(self, predicted: Floats, rows: Encoded) -> Floats:
        """With what the rows' groups add, and all arms moved alike into the outcome's range."""
        outcomes = predicted + rows.offset[:, None] if self.profiles else predicted
        low, high = self.schema.measure.low, self.schema.measure.high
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


def effects(fitted: Fitted, x: Floats) -> Floats:
    outcomes = finite(predict(fitted, x)).astype(np.float64)
    return outcomes[:, 1:] - outcomes[:, :1]


def finite(outcomes: Floats) -> Floats:
    if not np.isfinite(outcomes).all():
        raise IteError(
            "The model's predictions are not finite. Check for covariates far beyond the range "
            "that it was trained on, or fit it with scaling on."
        )
    return outcomes
