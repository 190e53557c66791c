"""Everything that a benchmark measures on one fit."""

import math
from typing import Any

import numpy as np

from ite.core.bench import metrics
from ite.core.bench.dataset import Realisation, Split
from ite.core.errors import IteError
from ite.core.learner import Fitted
from ite.core.network.fitted import FittedNetwork
from ite.core.network.parts import TreatmentHead
from ite.core.study import Floats

THRESHOLDS = np.linspace(-0.4, 0.6, 51)
_DRAWN_ROWS = 700


def score(model: Fitted, data: Realisation) -> dict[str, float]:
    """Metrics by name, ending in _in for the rows given to the fit and _out for the test rows."""
    scores: dict[str, float] = {}
    for suffix, split in (("in", data.train), ("out", data.test)):
        outcomes = model.outcomes(split.study.x)
        if not np.isfinite(outcomes).all():
            raise IteError("The model predicted values that are not finite.")
        found = _score_split(outcomes, split).items()
        scores |= {f"{name}_{suffix}": value for name, value in found if math.isfinite(value)}
    return scores


def _score_split(outcomes: Floats, split: Split) -> dict[str, float]:
    study, effects = split.study, outcomes[:, 1:] - outcomes[:, :1]
    scores = {}
    if (truth := split.effect) is not None:
        scores["pehe"] = metrics.pehe(effects, truth)
        scores["eps_ate"] = float(np.mean(list(map(metrics.eps_ate, effects.T, truth.T))))
        if study.arms == 2:
            scores["eps_ite"] = metrics.eps_ite(outcomes, truth, y=study.y, treatment=study.t)
    if (rows := split.randomised) is not None and study.arms == 2:
        effect, y, t = effects[rows], study.y[rows], study.t[rows]
        risks = metrics.policy_risk_curve(effect, y=y, treatment=t, thresholds=[0, -np.inf, np.inf])
        scores |= zip(("policy_risk", "treat_all", "treat_none"), map(float, risks), strict=True)
        scores["eps_att"] = metrics.eps_att(effect, y=y, treatment=t)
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
    if isinstance(model, FittedNetwork):
        spec = model.spec
        balanced = [name for balancer in spec.balancers for name in spec.targets(balancer)]
        name = (*balanced, *spec.reads(spec.heads[spec.outcome_head]), *spec.representations)[0]
        spaces["features"] = model.features(study.x, name)
        if any(isinstance(head, TreatmentHead) for head in spec.heads.values()):
            drawn["propensity"] = 1 - model.propensity(study.x)[:, 0]
    embed = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, init="random", random_state=0)
    drawn |= {name: embed.fit_transform(values) for name, values in spaces.items()}
    return {name: values.tolist() for name, values in drawn.items()}
