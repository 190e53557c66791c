import attrs
import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from ite.core.errors import IteError, IteWarning
from ite.core.learner import train
from ite.core.registry import registry
from ite.core.run import Run
from ite.core.study import Study
from ite.plugins.learners.two_step import TwoStep, pseudo_outcome


@pytest.mark.parametrize(
    ("method", "targets", "weights"),
    [
        ("pw", [12, -4], [1, 1]),
        ("ra", [2, -1], [1, 1]),
        ("dr", [5, -5 / 3], [1, 1]),
        ("r", [7 / 3, -7], [9 / 16, 1 / 16]),
        ("x", [2, -1], [1, 1]),
    ],
)
def test_pseudo_outcomes_match_values_worked_out_on_paper(method, targets, weights):
    given = {k: np.full(2, v) for k, v in {"y": 3.0, "g": 0.25, "m0": 1.0, "m1": 2.0}.items()}
    found = pseudo_outcome(method, t=np.array([1.0, 0.0]), **given)
    assert np.array(found) == pytest.approx(np.array([targets, weights]))
    assert registry().get("model", f"{method}-learner").method == method


@pytest.mark.parametrize("method", ["dr", "r", "x", "ra", "pw"])
def test_each_recovers_linear_effects_of_three_arms(simulate, pehe, method):
    study, truth = simulate(lambda x: 1 + x[:, 2], n=6000, arms=3)
    learner = TwoStep(method=method, first=LinearRegression(), second=LinearRegression())
    error = pehe(learner.fit(study, Run()).outcomes(study.x), truth)
    assert error < (0.3 if method == "pw" else 0.06)


@pytest.mark.parametrize(("method", "biased"), [("dr", False), ("r", False), ("ra", True)])
def test_a_right_propensity_rescues_a_useless_first_step(simulate, method, biased):
    study, _ = simulate(lambda x: 1 + 0 * x[:, 0], n=10_000)
    learner = TwoStep(method=method, first=DummyRegressor(), second=DummyRegressor())
    control, treated = learner.fit(study, Run()).outcomes(study.x[:1])[0]
    assert (abs(treated - control - 1) > 0.08) == biased


def test_the_x_learner_leans_on_the_fit_to_the_smaller_arm():
    t = np.repeat([0, 1], 10)
    y = np.where(t, 3.0, 0.0) + np.tile([-1, 1], 10)
    study = Study(x=np.zeros((20, 1)), t=t, y=y, propensity=np.tile([0.8, 0.2], (20, 1)))
    first = DummyRegressor(strategy="constant", constant=1.0)
    model = TwoStep(method="x", first=first, second=DummyRegressor()).fit(study, Run())
    # Controls impute 1 - 0 and the treated 3 - 1, so the effect is 0.2 * 1 + 0.8 * 2.
    assert np.diff(model.outcomes(study.x[:1])).item() == pytest.approx(1.8)


def test_neither_step_sees_a_held_out_row(simulate):
    study, _ = simulate(lambda x: x[:, 2], n=100)
    learner = TwoStep(method="ra", first=LinearRegression(), second=LinearRegression())
    before = train(learner, study, Run())
    own = before.folds == 0
    after = train(learner, attrs.evolve(study, y=study.y + 100 * own), Run())
    assert np.array_equal(before.held_out[own], after.held_out[own])
    assert not np.allclose(before.held_out[~own], after.held_out[~own])


def test_clipped_rows_are_counted(simulate):
    study, _ = simulate(lambda x: x[:, 2], n=100)
    study.propensity[:7] = [0.999, 0.001]
    with pytest.warns(IteWarning, match="7 of 100 rows"):
        train(TwoStep(first=DummyRegressor(), second=DummyRegressor()), study, Run())


def test_a_two_step_learner_is_no_second_step(simulate):
    with pytest.raises(IteError, match="plain learner"):
        TwoStep(first=DummyRegressor(), second="x-learner").fit(simulate(np.ptp)[0], Run())
