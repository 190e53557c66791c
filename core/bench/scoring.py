"""Everything that a benchmark measures on one fit."""

import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, ClassVar

import attrs
import numpy as np

from ite.core.bench import metrics
from ite.core.bench.dataset import Realisation, Split
from ite.core.bench.predictions import Predictions, Trained
from ite.core.errors import IteError
from ite.core.learner import Fitted
from ite.core.network.blended import network_in
from ite.core.network.parts import TreatmentHead
from ite.core.registry import interface, registry
from ite.core.study import Floats

THRESHOLDS = np.linspace(-0.4, 0.6, 51)
_DRAWN_ROWS = 700


@interface("metric")
@attrs.frozen(kw_only=True)
class Metric:
    """One number for a model's predictions on some rows.

    A benchmark always measures the `usual` ones, and any other when `--metric` names it.
    `higher_is_better` is None where neither way is, as for coverage.
    """

    higher_is_better: ClassVar[bool | None] = False
    usual: ClassVar[bool] = False

    def score(self, outcomes: Floats, split: Split) -> float | None:
        """`outcomes` is (n, arms), for the rows of `split`. None if it lacks what is needed."""
        raise IteError(f"{type(self).__name__} has neither `score` nor `score_predictions`.")

    def score_predictions(self, predictions: Predictions, split: Split) -> float | None:
        """In place of `score`, for a metric of intervals or of a head's channels."""
        return self.score(predictions.outcomes, split)


def chosen_metrics(names: Iterable[str] = ()) -> dict[str, Metric]:
    """The usual metrics and those named, by name."""
    usual = [entry for entry in registry().entries("metric") if entry.value.usual]
    entries = (*usual, *(registry().entry("metric", name) for name in names))
    return {entry.name: entry.value() for entry in entries}


def score(trained: Trained, data: Realisation, chosen: Mapping[str, Metric]) -> dict[str, float]:
    """Metrics by name, ending in _in for the rows given to the fit and _out for the test rows."""
    scores: dict[str, float] = {}
    for suffix, split in (("in", data.train), ("out", data.test)):
        predictions = Predictions(trained, split.study.x)
        for name, metric in chosen.items():
            # A metric that sorts or centres in place must not change the next one's rows.
            value = metric.score_predictions(predictions, deepcopy(split))
            if value is not None and math.isfinite(value):
                scores[f"{name}_{suffix}"] = float(value)
    return scores


def risk_curve(model: Fitted, test: Split) -> list[float | None] | None:
    """The policy risk on the test rows at each of `THRESHOLDS`."""
    if test.randomised is None or test.study.arms != 2:
        return None
    trial = test.study.take(test.randomised)
    effect = np.diff(model.outcomes(trial.x), axis=1)
    curve = metrics.policy_risk_curve(effect, y=trial.y, treatment=trial.t, thresholds=THRESHOLDS)
    return [None if np.isnan(risk) else float(risk) for risk in curve]


def portrait(model: Fitted, data: Realisation) -> dict[str, Any]:
    """What the figures show of one fit, on a sample of its training rows, as lists."""
    from sklearn.manifold import TSNE

    rows = np.random.default_rng(0).permutation(len(data.train.study))[:_DRAWN_ROWS]
    study = data.train.study.take(rows)
    outcomes = model.outcomes(study.x)
    drawn: dict[str, Any] = {"arm": study.t, "effect": outcomes[:, 1] - outcomes[:, 0]}
    if data.train.effect is not None:
        drawn["true_effect"] = data.train.effect[rows, 0]
    spaces = {"covariates": (study.x - study.x.mean(axis=0)) / (study.x.std(axis=0) + 1e-9)}
    if network := network_in(model):
        spec = network.spec
        balanced = [name for balancer in spec.balancers for name in spec.targets(balancer)]
        name = (*balanced, *spec.reads(spec.heads[spec.outcome_head]), *spec.representations)[0]
        spaces["features"] = network.features(study.x, name)
        if any(isinstance(head, TreatmentHead) for head in spec.heads.values()):
            drawn["propensity"] = 1 - network.propensity(study.x)[:, 0]
    embed = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, init="random", random_state=0)
    drawn |= {name: embed.fit_transform(values) for name, values in spaces.items()}
    return {name: values.tolist() for name, values in drawn.items()}
