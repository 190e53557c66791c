"""EconML's validators and interpreters, given a fitted `ite.Estimator`."""

import numpy as np
import pytest
from known_effects import LinePerArm, simulate
from sklearn.linear_model import LinearRegression, LogisticRegression

import ite

pytest.importorskip("econml")
from econml.cate_interpreter import SingleTreeCateInterpreter, SingleTreePolicyInterpreter
from econml.score import RScorer
from econml.validate import DRTester

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")


@pytest.fixture(scope="module", params=[2, 3], ids="{} arms".format)
def setting(request):
    """Training rows, new rows and the model. The first treatment's effect is 1 + x1."""
    old, new = (simulate(seed, 1500, arms=request.param) for seed in (0, 1))
    return old, new, ite.Estimator(LinePerArm()).fit(old.x, old.y, treatment=old.t)


def test_dr_tester_finds_the_effects_calibrated(setting):
    old, new, model = setting
    tester = DRTester(
        model_regression=LinearRegression(), model_propensity=LogisticRegression(), cate=model
    )
    tester.fit_nuisance(new.x, new.t, new.y, old.x, old.t, old.y)
    results = tester.evaluate_all(new.x, old.x, n_bootstrap=20).summary()
    assert len(results) == old.arms - 1
    assert results["blp_est"][0] == pytest.approx(1, abs=0.25)


def test_r_scorer_prefers_the_right_model_and_builds_an_ensemble(setting):
    old, new, model = setting
    wrong = ite.Estimator(LinePerArm()).fit(old.x, -old.y, treatment=old.t)
    scorer = RScorer(
        model_y=LinearRegression(),
        model_t=LogisticRegression(),
        discrete_treatment=True,
        random_state=0,
    ).fit(new.y, new.t, X=new.x)

    assert scorer.score(model) > 0.1 > 0 > scorer.score(wrong)
    assert scorer.best_model([wrong, model])[0] is model
    blended = scorer.ensemble([wrong, model])[0].const_marginal_effect(new.x)
    np.testing.assert_allclose(blended, model.const_marginal_effect(new.x), atol=1e-3)


def test_the_effect_tree_splits_on_the_modifier(setting):
    _, new, model = setting
    tree = SingleTreeCateInterpreter(max_depth=1).interpret(model, new.x).tree_model_.tree_
    assert tree.feature[0] == 1


@pytest.mark.parametrize("risk", [None, 0.05])
def test_the_policy_tree_treats_where_the_effect_covers_the_cost(setting, risk):
    _, new, model = setting
    interpreter = SingleTreePolicyInterpreter(max_depth=1, risk_level=risk)
    interpreter.interpret(model, new.x, sample_treatment_costs=1.0)
    assert interpreter.treat(np.array([[0, -1, 0, 0], [0, 1, 0, 0]])).tolist() == [0, 1]
