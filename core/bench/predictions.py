"""All that a fitted model says of some rows, for metrics to read."""

from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np

from ite.core.bench.asking import Asked
from ite.core.errors import IteError, gathering_warnings
from ite.core.inference.findings.results import RowError
from ite.core.inference.intervals import row_error, shared_variance, with_limits
from ite.core.inference.methods.missed import missed_variation
from ite.core.learner import Fit, Fitted
from ite.core.model.inside import network_of
from ite.core.network.blended import network_in
from ite.core.question.scores import Scores
from ite.core.run import Run
from ite.core.sampling import ALPHA, critical_value
from ite.core.study import Floats


@attrs.frozen(kw_only=True, eq=False)
class Trained:
    """A fit, and the way to its training rows' `scores`, which only intervals need.

    `shares` are the usual values of the inputs that a comparison within groups added to x.
    """

    fit: Fit
    asked: Asked
    scores: Callable[[], Scores]
    run: Run
    shares: Floats = attrs.field(factory=lambda: np.zeros(0))

    @cached_property
    def errors(self) -> tuple[RowError, ...]:
        """As `ite fit` finds them. There are none without out-of-fold predictions."""
        if self.fit.folds is None:
            return ()
        question, _, labels = self.asked
        with gathering_warnings(quiet=True):
            scores = self.scores()
        missed = missed_variation(scores.for_searching(self.run.seed), labels.features)
        return tuple(
            row_error(scores, arm, scores.average(arm), question.unseen * missed[arm - 1])
            for arm in range(1, scores.arms)
        )


@attrs.frozen(eq=False)
class Predictions:
    """A model's answers for n rows. Only those that a metric asks for are worked out."""

    _trained: Trained
    _x: Floats

    @property
    def outcomes(self) -> Floats:
        """(n, arms)."""
        return self._outcomes.copy()

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats] | None:
        """(n, arms - 1) lower and upper limits of each effect; None after a single split."""
        if not (errors := self._trained.errors):
            return None
        (question, _, labels), arms = self._trained.asked, range(1, len(errors) + 1)
        multiplier = critical_value(min(error.freedom for error in errors), alpha)
        floor = shared_variance(errors, arms, 0)
        _, low, high = with_limits(self._model, self._x, arms, 0, floor, multiplier)
        widest = np.inf if question.treatment.continuous else question.outcome.measure(labels).span
        return low.clip(-widest, widest), high.clip(-widest, widest)

    def channels(self, head: str | None = None) -> Floats | None:
        """(members, n, arms, channels), the outcome first; None unless a network has that head."""
        network = network_in(self._model.learnt)
        if network is None or network.shape.direct:
            return None
        if head is not None and head not in network.spec.heads:
            return None
        members = range(len(network.scaling.y_scale))
        return np.stack([network_of(self._model).channels(self._x, head, m) for m in members])

    @property
    def _model(self) -> Fitted:
        return self._trained.fit.model

    @cached_property
    def _outcomes(self) -> Floats:
        outcomes = self._model.outcomes(self._x)
        if not np.isfinite(outcomes).all():
            raise IteError("The model predicted values that are not finite.")
        return outcomes
