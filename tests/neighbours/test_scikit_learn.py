"""The estimator inside scikit-learn's own tools and checks."""

import pickle

import numpy as np
import pytest
import sklearn
from known_effects import LinePerArm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tiny_models import shrunk, trial

import ite
from ite.core import limits

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")
X, Y, T = trial(400)
LINES = LinePerArm(folds=2)


class Treated(ite.Estimator):
    """The checks never pass a treatment, so this alternates one."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, treatment=alternating(X), sample_weight=sample_weight)

    def score(self, X, y):
        return super().score(X, y, treatment=alternating(X))


def alternating(X):
    return np.arange(X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))) % 2


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "A repeated row would fall in several folds.",
    "check_fit2d_1sample": "It is refused, but in terms of rows in each arm.",
}


@parametrize_with_checks([Treated(LINES)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check, monkeypatch):
    # The checks' tables are smaller than any study.
    monkeypatch.setattr(limits, "MIN_ROWS_PER_ARM", 2)
    check(estimator)


@pytest.mark.parametrize("name", ["tarnet", "auto"])
def test_a_clone_and_a_pickle_give_the_same_effects(name):
    model = ite.Estimator(shrunk(name), device="cpu").fit(X, Y, treatment=T)
    copy = clone(model)
    assert not hasattr(copy, "arms_")
    for other in (copy.fit(X, Y, treatment=T), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.outcomes(X), model.outcomes(X))


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_predicts_effects(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(StandardScaler(), ite.Estimator(LINES))
        pipeline.fit(X, Y, **{"treatment" if routing else "estimator__treatment": T})
        np.testing.assert_allclose(pipeline.predict(X), 2 + 2 * X["b"], atol=0.5)


def test_a_search_prefers_the_model_that_is_right():
    pipeline = make_pipeline(StandardScaler(), ite.Estimator())
    search = GridSearchCV(pipeline, {"estimator__model": [shrunk("trees"), LINES]}, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, Y, treatment=T)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_params_ == {"estimator__model": LINES}


def test_cross_validation_passes_the_treatment_on():
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_validate(ite.Estimator(LINES), X, Y, params={"treatment": T}, cv=2)
    by_hand = ite.Estimator(LINES).fit(X[200:], Y[200:], treatment=T[200:])
    assert scores["test_score"][0] == by_hand.score(X[:200], Y[:200], treatment=T[:200])


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_search_without_routing_says_how_to_turn_it_on():
    search = GridSearchCV(ite.Estimator(LINES), {"random_state": [0]}, cv=2)
    with pytest.warns(UserWarning, match="enable_metadata_routing=True"):
        search.fit(X, Y, treatment=T)
