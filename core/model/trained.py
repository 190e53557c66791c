"""From a study to a trained model with its summary, and what such a model answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.folds import make_folds
from ite.core.learner import Fitted, train
from ite.core.run import Run
from ite.core.spec.resolve import Named
from ite.core.stats import api as stats
from ite.core.stats.propensity import cross_fit_propensity
from ite.core.study import Floats, Study
from ite.core.tables import Schema

_PROPENSITY_FOLDS = 5


@attrs.frozen(kw_only=True, eq=False)
class Trained:
    """Everything that a model file holds."""

    model: Named
    fitted: Fitted
    schema: Schema
    summary: stats.Summary

    def outcomes(self, x: Floats) -> Floats:
        """(n, arms) for encoded covariates."""
        return _finite(self.fitted.outcomes(x))

    def columns(self, X: Any, *, alpha: float = 0.05) -> dict[str, Any]:
        """What `ite predict` adds to a table. The limits are NaN if the model has no intervals."""
        x, arms = self.schema.encode(X), self.schema.arm_names
        if self.summary.has_intervals:
            outcomes, low, high = stats.outcomes_with_intervals(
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
        return columns | {"recommended": labels[stats.recommend(self.summary, outcomes)]}

    def evaluate(self, study: Study, seed: int, **described: Any) -> stats.Summary:
        """Judge the model on rows that it never saw. `described` is as for `stats.evaluate`."""
        return stats.evaluate(
            _with_propensity(study, _PROPENSITY_FOLDS, seed),
            self.outcomes(study.x),
            self.summary,
            known_propensity=study.propensity is not None,
            seed=seed,
            **described,
        )


def fit_model(
    model: Named,
    study: Study,
    schema: Schema,
    run: Run,
    *,
    goal: stats.Goal,
    subgroups: Sequence[str] = (),
    rows_dropped: int = 0,
    warnings: Sequence[str] = (),
    command: str = "",
) -> Trained:
    """Train and analyse. `warnings` are those raised so far, to be kept in the summary."""
    labels = labels_of(schema)
    stats.check_request(labels, goal, subgroups)
    with gathering_warnings() as heard:
        count = model.learner.fold_count()
        complete = _with_propensity(study, count if count > 1 else _PROPENSITY_FOLDS, run.seed)
        fit = train(model.learner, complete, run)
    _finite(fit.model.outcomes(study.x[:100]) if fit.held_out is None else fit.held_out)
    summary = stats.analyse(
        complete,
        fit,
        labels,
        goal,
        model=model.name,
        known_propensity=study.propensity is not None,
        subgroups=tuple(subgroups),
        rows_dropped=rows_dropped,
        warnings=tuple(dict.fromkeys((*warnings, *heard))),
        command=command,
        seed=run.seed,
    )
    return Trained(model=model, fitted=fit.model, schema=schema, summary=summary)


def labels_of(schema: Schema) -> stats.Labels:
    positive = None if schema.positive is None else str(schema.positive)
    return stats.Labels(
        schema.treatment, schema.outcome, schema.arm_names, positive, schema.features
    )


def make_goal(schema: Schema, *, higher_is_better: bool, cost: Any, budget: Any) -> stats.Goal:
    """`cost` is one number for every arm but the control, or a mapping from arm to cost."""
    costs = None
    if isinstance(cost, Mapping):
        by_arm = {schema.arm_index(label): _number("cost", v) for label, v in cost.items()}
        costs = tuple(by_arm.get(arm, 0.0) for arm in range(len(schema.arms)))
    elif cost is not None:
        costs = (0.0, *[_number("cost", cost)] * (len(schema.arms) - 1))
    share = None if budget is None else _number("budget", budget)
    return stats.Goal(bool(higher_is_better), costs, share)


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise IteError(f"A {name} must be a number such as 0.2, but got {value!r:.80}.") from None


def _with_propensity(study: Study, count: int, seed: int) -> Study:
    """On the learner's own folds, so that no held-out row informs its own propensity."""
    if study.propensity is not None:
        return study
    propensity = cross_fit_propensity(study, make_folds(study, count, seed), seed)
    return attrs.evolve(study, propensity=propensity)


def _finite(outcomes: Floats) -> Floats:
    if not np.isfinite(outcomes).all():
        raise IteError(
            "The model's predictions are not finite. Check for covariates far beyond the range "
            "that it was trained on, or fit it with scaling on."
        )
    return outcomes
