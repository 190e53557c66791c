"""A trained model with its summary, and what it answers."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from ite.core.checks.running import Overruled, on_new_rows
from ite.core.errors import IteError, Notice, warn
from ite.core.learner import Fit, Fitted
from ite.core.model.audit import Audit
from ite.core.model.labelling import described
from ite.core.model.resolve import Named
from ite.core.report.summary import Summary
from ite.core.stats import analysis, intervals
from ite.core.stats.findings.findings import Advice, Context, Findings, Settled
from ite.core.stats.findings.goal import Goal
from ite.core.stats.findings.results import Cutoff, Policy
from ite.core.study import Floats, Ints, Mask
from ite.core.tables import Schema
from ite.core.tables.encoded import Encoded
from ite.core.tables.enrolled import Enrolled
from ite.core.tables.rows.hashing import lots


@attrs.frozen(kw_only=True, eq=False)
class Training:
    """What a summary was made from. It holds rows, so neither a model file nor a pickle has it."""

    audit: Audit
    fit: Fit
    context: Context
    subgroups: tuple[str, ...]
    seed: int

    def findings(self, goal: Goal) -> Findings:
        context, evidence = attrs.evolve(self.context, goal=goal), self.audit.evidence
        return analysis.analyse(
            evidence, self.fit, context, subgroups=self.subgroups, seed=self.seed
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


@attrs.frozen(kw_only=True, eq=False)
class Trained:
    """Everything that a model file holds; and, until it is saved, its `training`.

    `background` has the made-up rows that explanations start from. Older files lack it.
    `advice` is for "higher" and "lower" being better, once the model has been loaded.
    """

    model: Named
    fitted: Fitted
    schema: Schema
    summary: Summary
    background: Floats | None = None
    advice: dict[str, Advice] = attrs.field(factory=dict)
    training: Training | None = None

    @property
    def arm_labels(self) -> np.ndarray:
        mixed = len(set(map(type, self.schema.arms))) > 1
        return np.array(self.schema.arm_names if mixed else self.schema.arms)

    @property
    def suffixes(self) -> list[str]:
        """What ends the names of each treatment's columns."""
        names = self.schema.arm_names
        return [f"_{name}" for name in names[1:]] if len(names) > 2 else [""]

    @property
    def shows_no_variation(self) -> bool:
        """Whether every arm was tested for it, and none showed any."""
        arms = self.summary.arms.values()
        return all(arm.heterogeneity_p is not None and not arm.varies for arm in arms)

    def audit(self) -> Audit:
        """The training rows' scores."""
        if self.training is None:
            raise IteError(
                "A saved model holds no training row, and so no scores. Take them from the model "
                "that was just fitted, or score other rows with evaluate(return_scores=True)."
            )
        if self.summary.basis == "in_sample":
            raise IteError(
                "This model was trained on one split, so no row has a held-out score. Fit it "
                "again with --set folds=5."
            )
        return self.training.audit

    def summary_of(self, findings: Findings) -> Summary:
        """Under this model's title and codebook."""
        own = self.summary
        return described(Summary.of(findings), self.schema, own.title, own.codebook)

    def aimed_at(self, goal: Goal) -> Self:
        """As if it had been fitted with this goal.

        Without its `training`, it can only turn to another direction.
        """
        if goal == (own := self.summary.goal):
            return self
        if self.training is not None:
            return attrs.evolve(self, summary=self.summary_of(self.training.findings(goal)))
        own = attrs.evolve(own, higher_is_better=goal.higher_is_better)
        if own.higher_is_better is None:
            summary = attrs.evolve(self.summary, goal=own, policy=None, budgets=None)
            return attrs.evolve(self, summary=summary, advice=self.all_advice())
        if advice := self.advice.get("higher" if own.higher_is_better else "lower"):
            return attrs.evolve(self, summary=self.summary.advised(own, advice))
        return self

    def all_advice(self) -> dict[str, Advice]:
        """For each direction that can be had, so that a saved model can be given one later."""
        found, own, training = dict(self.advice), self.summary, self.training
        for way, higher in (("higher", True), ("lower", False)):
            if own.goal.higher_is_better is higher and own.advice:
                found[way] = own.advice
            elif training is not None:
                goal, evidence = (
                    attrs.evolve(own.goal, higher_is_better=higher),
                    training.audit.evidence,
                )
                found[way] = analysis.advise(
                    evidence, training.fit, own.labels, goal, training.seed
                )
        return found

    def checked(self, X: Any) -> Encoded:
        """The rows, unless they are so unlike the training rows that a check stops them."""
        rows = self.schema.encoded(X)
        return rows.withholding(on_new_rows(rows.tally(), self.schema.accepted))

    def unjudged(self, goal: Goal) -> Self:
        """For recommending alone, by a goal with no budget, which needs no row to settle it."""
        policy = None if goal.higher_is_better is None else Policy(cutoff=Cutoff())
        return attrs.evolve(self, summary=attrs.evolve(self.summary, goal=goal, policy=policy))

    def outcomes(self, rows: Encoded, doses: Sequence[Any] | None = None) -> Floats:
        """(n, arms) expected outcomes; or (n, doses), where the treatment is an amount."""
        model, x = (self.fitted, rows.x) if doses is None else self.at(rows.x, doses)
        return self._in_range(finite(model.outcomes(x)), rows)

    def at(self, x: Floats, doses: Sequence[Any]) -> tuple[Fitted, Floats]:
        if (found := self.schema.question.design.at(self.fitted, x, doses)) is None:
            raise IteError(
                "This model compares arms, so it cannot be asked about doses. Fit one with --dose "
                "(in Python, dose=True)."
            )
        return found

    def best_doses(self, x: Floats) -> Floats | None:
        """(n,) after costs. None unless the treatment is an amount."""
        goal = self.summary.goal
        cost = goal.costs[1] - goal.costs[0] if goal.costs else 0.0
        return self.schema.question.design.best(self.fitted, x, goal.sign, cost)

    def recommend(self, rows: Encoded, predicted: Floats | None = None) -> Ints:
        """(n,) arms. `predicted` is what `fitted` gives for these rows, if that is at hand."""
        predicted = finite(self.fitted.outcomes(rows.x)) if predicted is None else predicted
        arms, chance = analysis.recommend(self.summary, predicted, self.fitted.take_up(rows.x))
        if (tied := np.flatnonzero((chance > 0) & (chance < 1))).size:
            alike = bool(self.summary.policy and self.summary.policy.cutoff.alike)
            chance[tied] = lots(rows.x[tied], rows.others.iloc[tied], alike=alike) < chance[tied]
        return np.where(chance > 0, arms, 0)

    def columns(
        self, rows: Encoded, *, alpha: float = 0.05, doses: Sequence[str] = ()
    ) -> dict[str, Any]:
        """What `ite predict` adds to a table. The limits are NaN if the model has no intervals."""
        x, arms, design = rows.x, self.schema.arm_names, self.schema.question.design
        if self.summary.has_intervals:
            outcomes, low, high = intervals.outcomes_with_intervals(
                self.fitted, self.summary, x, alpha=alpha
            )
            finite(outcomes)
        else:
            warn(
                "This model was trained on one split, so it has no intervals and their columns "
                "are empty. Fit it again with --set folds=5 to get them."
            )
            outcomes = finite(self.fitted.outcomes(x))
            low = high = np.full((len(x), len(arms) - 1), np.nan)
        columns: dict[str, Any] = {}
        for other, suffix in enumerate(self.suffixes):
            columns[f"effect{suffix}"] = outcomes[:, other + 1] - outcomes[:, 0]
            columns[f"effect_low{suffix}"] = low[:, other]
            columns[f"effect_high{suffix}"] = high[:, other]
        shown = self._in_range(outcomes, rows)
        if design.gives_outcomes:
            columns |= {f"outcome_{label}": shown[:, arm] for arm, label in enumerate(arms)}
        if doses:
            names = (f"outcome_{dose}" for dose in doses)
            columns |= dict(zip(names, self.outcomes(rows, doses).T, strict=True))
        columns |= design.columns(self.fitted, x)
        if self.summary.goal.higher_is_better is None:
            return columns
        if (best := self.best_doses(x)) is not None:
            return columns | {"recommended": best}
        return columns | {"recommended": self.arm_labels[self.recommend(rows, outcomes)]}

    def _in_range(self, predicted: Floats, rows: Encoded) -> Floats:
        """With what the rows' groups add, and all arms moved alike into the outcome's range."""
        outcomes = predicted + rows.offset[:, None] if self.schema.profiles else predicted
        low, high = self.summary.measure.low, self.summary.measure.high
        if self.schema.binary:
            return outcomes
        if high is not None:
            outcomes = outcomes - np.maximum(outcomes.max(axis=1, keepdims=True) - high, 0)
        if low is not None:
            outcomes = outcomes + np.maximum(low - outcomes.min(axis=1, keepdims=True), 0)
        return outcomes if high is None else np.minimum(outcomes, high)


def context_of(
    enrolled: Enrolled,
    schema: Schema,
    *,
    model: str,
    rows_dropped: int,
    goal: Goal,
    warnings: Sequence[Notice],
    command: str,
) -> Context:
    study = enrolled.study
    outcome, labels, known = schema.question.outcome, schema.labels, study.propensity is not None
    premises = schema.question.premises(labels, known_propensity=known)
    notices = list(dict.fromkeys(warnings))
    return Context(
        model=model,
        rows=enrolled.rows,
        copies=enrolled.copies,
        intake=enrolled.intake,
        rows_dropped=rows_dropped,
        warnings=tuple(str(each) for each in notices if not each.mended),
        checks=tuple(
            Settled(each.mended, "accepted" if isinstance(each, Overruled) else "mended", str(each))
            for each in notices
            if each.mended
        ),
        binary=study.binary,
        weighted=enrolled.weighted,
        known_propensity=known,
        goal=goal,
        command=command,
        labels=labels,
        measure=outcome.measure(labels),
        premises=premises,
    )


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
