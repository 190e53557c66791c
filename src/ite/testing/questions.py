"""The contract of outcomes and of identifications."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ite.core.errors import gathering_warnings
from ite.core.estimator import Estimator
from ite.core.model.asking import ask
from ite.core.model.enrolling import enrol
from ite.core.question.identification import Identification
from ite.core.question.outcome import Outcome
from ite.core.question.scores import Scores
from ite.core.report.page import render_report
from ite.core.rows import row_fields
from ite.core.spec.codec import decode, encode
from ite.core.tables.table import Table
from ite.plugins.learners.terms.learner import Terms
from ite.testing.promises import promise, require, same

_LEARNER = Terms(rounds=4)
_ROWS = 300
_STANDARD_ERRORS = 4


def check_outcome(
    outcome: Outcome,
    values: Any,
    *,
    positive: object = None,
    roles: Mapping[str, Any] | None = None,
) -> None:
    """Check a registered outcome on `values`: some cells of its kind, as a table would hold them.

    `roles` has a value for each of those cells in every further column that it asks for.
    """
    _check_value(outcome, Outcome)
    drawn = np.random.default_rng(0).integers(len(values), size=_ROWS)

    def column(cells: Any, name: str) -> pd.Series:
        return pd.Series(pd.Series(cells).to_numpy()[drawn], name=name)

    y = column(values, "y")
    with promise("It reads one finite number for each row"), gathering_warnings(quiet=True):
        labels = outcome.labels(y, positive)
        numbers = np.asarray(outcome.read(y, labels))
        require(numbers.shape == y.shape and np.isfinite(numbers).all())
    with promise("A row's number does not depend on the rows beside it"):
        same(outcome.read(y[::-1], labels), numbers[::-1])
        same(np.concatenate([outcome.read(y[i : i + 1], labels) for i in range(20)]), numbers[:20])
    with promise("With the logit link, every number is 0 or 1"):
        require(outcome.link != "logit" or np.isin(numbers, (0, 1)).all())
    rng = np.random.default_rng(1)
    X, t = pd.DataFrame(rng.normal(size=(_ROWS, 2)), columns=["a", "b"]), np.arange(_ROWS) % 2
    others = {role: column(cells, role) for role, cells in (roles or {}).items()}
    model = Estimator(_LEARNER, outcome_type=outcome, positive=positive)
    _check_whole(model, X, y, t, others, effect=0.0)
    with promise("Its mean lies within the range that its measure states"):
        measure, mean = model.summary().measure, model.summary().control_mean
        require(measure.low is None or measure.low <= mean)
        require(measure.high is None or mean <= measure.high)


def check_identification(
    identification: Identification,
    X: Any,
    y: Any,
    *,
    treatment: Any,
    effect: float,
    roles: Mapping[str, Any] | None = None,
) -> None:
    """Check a registered one on a simulated study whose first contrast has a known `effect`."""
    _check_value(identification, Identification)
    with (
        promise("Its scores are finite, for each row and contrast"),
        gathering_warnings(quiet=True),
    ):
        table = Table.of(X, y, {"treatment": treatment, **(roles or {})})
        case = enrol(table, ask(table, {"design": identification})[0])
        scores = case.question.scores(case.study, case.labels, _LEARNER)[1]
        _check_shapes(scores, case.study.arms)
        require(len(scores.by_contrast) in (0, case.study.arms - 1))
    with promise("Its scores keep the folds, so that the statistics can allow for them"):
        require(scores.folds is not None)
    with promise("The residual is the treatment's residual times the effect, plus noise"):
        contrast = scores.contrast(1)
        slope = contrast.sampling.ratio(
            contrast.treatment_residual * contrast.residual, contrast.treatment_residual**2
        )
        spread = np.ptp(scores.effects(1))
        require(abs(slope.value - effect) <= _STANDARD_ERRORS * slope.se + spread / 2)
    _check_whole(Estimator(_LEARNER, design=identification), X, y, treatment, roles, effect=effect)


def _check_value(part: Any, interface: type) -> None:
    with promise(
        f"It is a frozen, registered {interface.__name__} that comes back from its options"
    ):
        hash(part)
        require(decode(json.loads(json.dumps(encode(part))), interface) == part)


def _check_shapes(scores: Scores, arms: int) -> None:
    rows = len(scores)
    require(scores.predicted.shape == (rows, arms) and scores.baseline.shape == (rows,))
    for values in (
        scores.numerator,
        scores.denominator,
        scores.residual,
        scores.treatment_residual,
    ):
        require(values.shape == (rows, arms - 1))
    arrays = [value for value in row_fields(scores).values() if isinstance(value, np.ndarray)]
    require(all(len(array) == rows and np.isfinite(array).all() for array in arrays))


def _check_whole(model: Estimator, X: Any, y: Any, t: Any, roles: Any, *, effect: float) -> None:
    with gathering_warnings(quiet=True):
        with promise(
            f"The average is near the true effect, {effect:g}, in training and on new rows"
        ):
            model.fit(X, y, treatment=t, roles=roles)
            for summary in (
                model.summary(),
                model.set_params(accept="training-rows").evaluate(X, y, treatment=t, roles=roles),
            ):
                arm = next(iter(summary.arms.values()))
                require(abs(arm.ate - effect) <= _STANDARD_ERRORS * (arm.ate_se or 0))
        with (
            promise("It survives saving, and has a report"),
            tempfile.TemporaryDirectory() as folder,
        ):
            model.save(path := Path(folder) / "model.ite")
            loaded = Estimator.load(path)
            same(loaded.effect(X), model.effect(X))
            require(loaded.summary() == model.summary() and render_report(loaded.summary()))
