import copy

import pytest
from known_effects import LinePerArm
from tiny_models import trial

import ite


@pytest.fixture(scope="session")
def _lines():
    X, y, t = trial(400)
    return ite.Estimator(LinePerArm(), higher_is_better=True).fit(X, y, treatment=t)


@pytest.fixture
def lines(_lines):
    """A line in each arm of `trial(400)`, whose settings a test may change."""
    return copy.copy(_lines)


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A model file for `trial(400)`."""
    X, y, t = trial(400)
    path = tmp_path_factory.mktemp("model") / "model.ite"
    ite.Estimator("trees", higher_is_better=True, options={"rounds": 15}).fit(
        X, y, treatment=t
    ).save(path)
    return path
