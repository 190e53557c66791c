"""A trained model with its summary, and what it answers."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.learner import Fit, Fitted
from ite.core.model.resolve import Named
from ite.core.report.summary import Summary
from ite.core.stats import analysis, intervals
from ite.core.stats.findings.findings import Context
from ite.core.stats.findings.goal import Goal
from ite.core.study import Floats, Study
from ite.core.tables import Schema
from ite.core.tables.given import Given


@attrs.frozen(kw_only=True, eq=False)
class Trained:
    """Everything that a model file holds."""

    model: Named
    fitted: Fitted
    schema: Schema
    summary: Summary

    def outcomes(self, x: Floats) -> Floats:
        """(n, arms) for encoded covariates."""
        return _finite(self.fitted.outcomes(x))

    def columns(self, X: Any, *, alpha: float = 0.05) -> dict[str, Any]:
        """What `ite predict` adds to a table. The limits are NaN if the model has no intervals."""
        x, arms = self.schema.encode(X), self.schema.arm_names
        if self.summary.has_intervals:
            outcomes, low, high = intervals.outcomes_with_intervals(
                self.fitted, self.summary, x, alpha=alpha
            )
            _finite(outcomes)
        else:
            warn(
                "This model was trained on one split, so it has no intervals and their columns "
                "are empty. Fit it again with --set folds=5 to get them."
            )
            outcomes = self.outcomes(x)
            low = high = np.full((len(x), len(arms) - 1), np.nan)
        columns: dict[str, Any] = {}
        for other, label in enumerate(arms[1:]):
            suffix = f"_{label}" if len(arms) > 2 else ""
            columns[f"effect{suffix}"] = outcomes[:, other + 1] - outcomes[:, 0]
            columns[f"effect_low{suffix}"] = low[:, other]
            columns[f"effect_high{suffix}"] = high[:, other]
        columns |= {f"outcome_{label}": outcomes[:, arm] for arm, label in enumerate(arms)}
        mixed = len(set(map(type, self.schema.arms))) > 1
        labels = np.array(arms if mixed else self.schema.arms)
        return columns | {"recommended": labels[analysis.recommend(self.summary, outcomes)]}

    def evaluate(
        self,
        given: Given,
        seed: int,
        *,
        subgroups: Sequence[str] = (),
        warnings: Sequence[str] = (),
        command: str = "",
    ) -> Summary:
        """Judge the model on rows that it never saw. `warnings` are those raised so far."""
        schema, question, goal = self.schema, self.schema.question, self.summary.goal
        analysis.check_request(schema.labels, goal, subgroups)
        with gathering_warnings() as heard:
            study = schema.study_of(given)
            fit = Fit(model=self.fitted)
            evidence = question.design.judge(study, fit, question.outcome, schema.labels, seed)
        context = context_of(
            study,
            schema,
            model=self.summary.model,
            rows_dropped=given.dropped,
            goal=goal,
            warnings=(*warnings, *heard),
            command=command,
        )
        found = analysis.evaluate(evidence, self.summary, context, subgroups=subgroups, seed=seed)
        return Summary.of(found)


def context_of(
    study: Study,
    schema: Schema,
    *,
    model: str,
    rows_dropped: int,
    goal: Goal,
    warnings: Sequence[str],
    command: str,
) -> Context:
    outcome, labels, known = schema.question.outcome, schema.labels, study.propensity is not None
    return Context(
        model=model,
        rows=len(study),
        rows_dropped=rows_dropped,
        warnings=tuple(dict.fromkeys((*warnings, *outcome.cautions(study, labels)))),
        binary=study.binary,
        weighted=study.weight is not None,
        known_propensity=known,
        goal=goal,
        command=command,
        labels=labels,
        measure=outcome.measure(labels),
        premises=schema.question.design.premises(labels, known_propensity=known),
    )


def _finite(outcomes: Floats) -> Floats:
    if not np.isfinite(outcomes).all():
        raise IteError(
            "The model's predictions are not finite. Check for covariates far beyond the range "
            "that it was trained on, or fit it with scaling on."
        )
    return outcomes
