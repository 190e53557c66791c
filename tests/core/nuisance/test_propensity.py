import attrs
import numpy as np
import pytest
from scipy.special import softmax

from ite.core.nuisance.propensity import Propensity, with_propensity
from ite.core.study import Study


def assigned(log_odds, n, columns=5, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, columns)).astype(np.float32)
    truth = softmax(np.column_stack([np.zeros(n), *log_odds(x)]), axis=1)
    t = (rng.uniform(size=(n, 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Study(x=x, t=t, y=np.zeros(n), arms=truth.shape[1]), truth


def estimate(study):
    return with_propensity(study, 0).propensity


@pytest.mark.parametrize(
    "log_odds",
    [
        lambda x: [x[:, 0], x[:, 1] ** 2 - 1],
        lambda x: [2.0 * (x[:, 0] > 0.5) - 1],
    ],
    ids=["three curved arms", "a threshold"],
)
def test_it_finds_the_true_probabilities(log_odds):
    study, truth = assigned(log_odds, 3000)
    found = estimate(study)
    assert found.sum(axis=1) == pytest.approx(1)
    assert np.abs(found - truth).mean() < 0.04


def test_a_trial_with_many_columns_is_not_overfitted():
    trials = [assigned(lambda x: [np.full(len(x), -1.0)], 300, 100, seed) for seed in range(8)]
    errors = [np.abs(estimate(study) - truth).mean() for study, truth in trials]
    assert np.mean(errors) < 0.05


def test_weights_move_the_probabilities():
    study, _ = assigned(lambda x: [np.zeros(len(x))], 600)
    found = estimate(attrs.evolve(study, weight=1 + 2.0 * study.t))
    assert found[:, 1].mean() == pytest.approx(0.75, abs=0.04)


def test_a_sample_of_a_large_table_keeps_a_rare_arm_rare(monkeypatch):
    monkeypatch.setattr("ite.core.nuisance.classifier._MAX_ROWS", 900)
    study, truth = assigned(lambda x: [x[:, 0] - 3], 12_000)
    assert np.abs(estimate(study) - truth).mean() < 0.02


def test_a_known_propensity_is_returned_untouched():
    study, truth = assigned(lambda x: [x[:, 0]], 100)
    assert estimate(attrs.evolve(study, propensity=truth)) is truth


def test_each_way_of_clipping_by_hand():
    propensity = Propensity(np.array([[0.001, 0.799, 0.2], [0.3, 0.1, 0.6]]))
    shares = np.full(3, 1 / 3)

    assert propensity.against_control(1) == pytest.approx([0.79900 / 0.8, 0.25])
    assert propensity.against_control(1, clip=0.02) == pytest.approx([0.98, 0.25])
    floored, changed = propensity.clipped(shares, known=False)
    assert (floored.chances[0, 0], changed.any(axis=1).tolist()) == (0.01, [True, False])
    assert not propensity.clipped(shares, known=True)[1].any()
