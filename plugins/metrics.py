"""What `ite bench` measures. The formulas are the functions of `ite.metrics`."""

from typing import ClassVar

import attrs
import numpy as np

from ite.core.bench import metrics
from ite.core.bench.dataset import Split
from ite.core.bench.predictions import Predictions
from ite.core.bench.scoring import Metric
from ite.core.sampling import ALPHA
from ite.core.study import Floats, Study


@attrs.frozen(kw_only=True)
class _Usual(Metric):
    usual: ClassVar[bool] = True


@attrs.frozen(kw_only=True)
class PEHE(_Usual):
    """The root of the mean squared error of the effects."""

    def score(self, outcomes: Floats, split: Split) -> float | None:
        return None if split.effect is None else metrics.pehe(_effects(outcomes), split.effect)


@attrs.frozen(kw_only=True)
class EpsATE(_Usual):
    """The absolute error of the average effect, averaged over the treatments."""

    def score(self, outcomes: Floats, split: Split) -> float | None:
        if split.effect is None:
            return None
        return float(np.mean(list(map(metrics.eps_ate, _effects(outcomes).T, split.effect.T))))


@attrs.frozen(kw_only=True)
class EpsITE(_Usual):
    """PEHE with each row's own outcome in place of its prediction."""

    def score(self, outcomes: Floats, split: Split) -> float | None:
        study = split.study
        if split.effect is None or not _plain(study):
            return None
        return metrics.eps_ite(outcomes, split.effect, y=study.y, treatment=study.t)


@attrs.frozen(kw_only=True)
class PolicyRisk(_Usual):
    """On a trial's rows, 1 less the mean outcome when effects above 0 are treated."""

    threshold: ClassVar[float] = 0.0

    def score(self, outcomes: Floats, split: Split) -> float | None:
        if (rows := split.randomised) is None or split.study.arms != 2:
            return None
        effect, y, t = _effects(outcomes)[rows], split.study.y[rows], split.study.t[rows]
        curve = metrics.policy_risk_curve(effect, y=y, treatment=t, thresholds=[self.threshold])
        return float(curve[0])


@attrs.frozen(kw_only=True)
class TreatAll(PolicyRisk):
    """The policy risk of treating everyone."""

    threshold: ClassVar[float] = -np.inf


@attrs.frozen(kw_only=True)
class TreatNone(PolicyRisk):
    """The policy risk of treating no one."""

    threshold: ClassVar[float] = np.inf


@attrs.frozen(kw_only=True)
class EpsATT(_Usual):
    """On a trial's rows, the treated's mean effect against the difference of the arms' means."""

    def score(self, outcomes: Floats, split: Split) -> float | None:
        if (rows := split.randomised) is None or split.study.arms != 2:
            return None
        study = split.study
        return metrics.eps_att(_effects(outcomes)[rows], y=study.y[rows], treatment=study.t[rows])


@attrs.frozen(kw_only=True)
class NearestNeighbourPEHE(Metric):
    """PEHE against the outcome of each row's nearest neighbour in the other arm."""

    def score(self, outcomes: Floats, split: Split) -> float | None:
        study = split.study
        if not _plain(study):
            return None
        effect = _effects(outcomes)
        return metrics.nearest_neighbour_pehe(effect, study.x, y=study.y, treatment=study.t)


@attrs.frozen(kw_only=True)
class OutcomeError(Metric):
    """The root of the mean squared error of each row's own outcome."""

    def score(self, outcomes: Floats, split: Split) -> float | None:
        if (study := split.study).extra:
            return None
        squares = (outcomes[np.arange(len(study)), study.t] - study.y) ** 2
        return float(np.sqrt(np.average(squares, weights=study.row_weights)))


@attrs.frozen(kw_only=True)
class Coverage(Metric):
    """The share of true effects that their 95% intervals hold."""

    higher_is_better: ClassVar[None] = None

    def score_predictions(self, predictions: Predictions, split: Split) -> float | None:
        if split.effect is None or (limits := predictions.interval()) is None:
            return None
        return float(np.mean((limits[0] <= split.effect) & (split.effect <= limits[1])))


@attrs.frozen(kw_only=True)
class Width(Metric):
    """The mean width of the effects' 95% intervals."""

    higher_is_better: ClassVar[None] = None

    def score_predictions(self, predictions: Predictions, split: Split) -> float | None:
        limits = predictions.interval()
        return None if limits is None else float(np.mean(limits[1] - limits[0]))


@attrs.frozen(kw_only=True)
class IntervalScore(Metric):
    """Winkler's score: a 95% interval's width, plus 40 times any distance to the true effect."""

    def score_predictions(self, predictions: Predictions, split: Split) -> float | None:
        if split.effect is None or (limits := predictions.interval()) is None:
            return None
        missed = np.abs(split.effect - split.effect.clip(*limits))
        return float(np.mean(limits[1] - limits[0] + 2 / ALPHA * missed))


METRICS: dict[str, type[Metric]] = {
    "pehe": PEHE,
    "eps_ate": EpsATE,
    "eps_ite": EpsITE,
    "policy_risk": PolicyRisk,
    "treat_all": TreatAll,
    "treat_none": TreatNone,
    "eps_att": EpsATT,
    "nearest_neighbour_pehe": NearestNeighbourPEHE,
    "outcome_error": OutcomeError,
    "coverage": Coverage,
    "width": Width,
    "interval_score": IntervalScore,
}


def _plain(study: Study) -> bool:
    """Whether it has two arms, and outcomes that are the arms' own and seen in full."""
    return study.arms == 2 and not study.extra


def _effects(outcomes: Floats) -> Floats:
    return outcomes[:, 1:] - outcomes[:, :1]
