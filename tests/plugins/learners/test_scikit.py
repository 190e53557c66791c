import pickle

import attrs
import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ite.core.errors import IteError
from ite.core.run import Run
from ite.plugins.learners.scikit import Scikit
from ite.plugins.learners.two_step import TwoStep


class Unseedable(BaseEstimator):
    def fit(self, x, y):
        self.level_ = np.random.normal()

    def predict(self, x):
        return np.full(len(x), self.level_)


@pytest.fixture
def study(simulate):
    return simulate(lambda x: x[:, 2], n=120)[0]


def test_a_pipeline_gets_each_arms_rows_and_weights(study):
    study = attrs.evolve(study, weight=np.exp(study.x[:, 3]))
    model = Scikit(make_pipeline(StandardScaler(), LinearRegression())).fit(study, Run())
    for arm in (0, 1):
        own = study.take(study.t == arm)
        expected = LinearRegression().fit(own.x, own.y, own.weight).predict(study.x)
        assert model.outcomes(study.x)[:, arm] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "estimator", [make_pipeline(StandardScaler(), RandomForestRegressor(3)), Unseedable()]
)
def test_the_seed_decides_and_the_global_stream_is_untouched(study, estimator):
    np.random.seed(5)
    first, again, other = (
        Scikit(estimator).fit(study, Run(seed=seed)).outcomes(study.x) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.random.uniform() == np.random.RandomState(5).uniform()


def test_a_classifier_gives_probabilities_even_for_an_arm_without_events(study):
    study = attrs.evolve(study, y=1.0 * (study.y > 0) * study.t, binary=True)
    outcomes = Scikit(LogisticRegression()).fit(study, Run()).outcomes(study.x)
    assert not outcomes[:, 0].any()
    assert 0 < outcomes[:, 1].min() < 0.2 < 0.8 < outcomes[:, 1].max() < 1


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_classifier_that_gives_only_labels_is_refused(study, wrap):
    study = attrs.evolve(study, y=1.0 * (study.y > 0), binary=True)
    with pytest.raises(IteError, match="classifier with no predict_proba"):
        Scikit(wrap(RidgeClassifier())).fit(study, Run())


def test_it_pickles_but_says_that_it_cannot_be_saved(study):
    learner = TwoStep(first=LinearRegression(), second=LinearRegression())
    model = learner.fit(study, Run())
    copied = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copied.outcomes(study.x), model.outcomes(study.x))
    for save in (model.state, learner.to_toml):
        with pytest.raises(IteError, match="LinearRegression, which cannot be saved without"):
            save()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"second": LogisticRegression()}, "Use a regressor"),
        ({"second": KNeighborsRegressor(), "method": "r"}, "takes no sample_weight"),
        ({"second": LinearRegression}, "an instance"),
        ({"second": "tress"}, "Did you mean 'trees'"),
    ],
)
def test_an_unfit_stage_is_explained(study, options, message):
    with pytest.raises(IteError, match=message):
        TwoStep(first=LinearRegression(), **options).fit(study, Run())
