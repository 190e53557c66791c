import itertools

import attrs
import numpy as np
import pytest

from ite.core.run import Run
from ite.plugins.learners.terms import learner
from ite.plugins.learners.terms.chain import average_subsets
from ite.plugins.learners.terms.learner import Terms


@pytest.mark.parametrize("rows", [None, 29])
def test_the_chain_agrees_with_listing_every_subset(rows):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30, 4)) + rng.standard_normal((30, 1))
    y = 0.5 * x[:, 0] + 0.3 * x[:, 1] + rng.standard_normal(30)
    table, costs, ridge = np.column_stack([x, y]), np.array([1.0, 0.0, 0.5, -1.0]), 2.0

    subsets = np.array(list(itertools.product([False, True], repeat=4)))
    heights, slopes = [], np.zeros(subsets.shape)
    for subset, slope in zip(subsets, slopes, strict=True):
        covariance = np.eye(30) + x[:, subset] @ x[:, subset].T / ridge
        solved = np.linalg.solve(covariance, y)
        misfit = y @ solved if rows is None else rows * np.log(y @ solved)
        heights.append(-(misfit + np.linalg.slogdet(covariance)[1]) / 2 - costs[subset].sum())
        slope[subset] = x[:, subset].T @ solved / ridge
    chances = np.exp(heights) / np.exp(heights).sum()

    found = average_subsets(
        table.T @ table, costs, np.array([2]), ridge=ridge, rows=rows, flips=8000, rng=rng
    )
    assert found.inclusion == pytest.approx(chances @ subsets, abs=0.03)
    assert found.slopes == pytest.approx(chances @ slopes, abs=0.02)
    assert np.array_equal(found.best, subsets[chances.argmax()])


@pytest.mark.parametrize(
    "effect",
    [lambda x: 2.0 * (x[:, 2] > 0.43), lambda x: x[:, 2] * x[:, 3], lambda x: x[:, 3] ** 2],
    ids=["step", "product", "square"],
)
def test_a_simple_effect_is_recovered(simulate, pehe, effect):
    study, truth = simulate(effect, n=1000)
    assert pehe(Terms().fit(study, Run()).outcomes(study.x), truth) < 0.15


def test_probabilities_are_recovered(simulate):
    study, truth = simulate(lambda x: x[:, 2], n=3000, binary=True)
    assert np.abs(Terms().fit(study, Run()).outcomes(study.x) - truth).mean() < 0.025


def test_skewed_noise_keeps_its_mean(simulate):
    study, truth = simulate(lambda x: x[:, 2], n=4000, noise=0)
    noise = np.exp(1.2 * np.random.default_rng(1).standard_normal(4000))
    model = Terms().fit(attrs.evolve(study, y=study.y + noise), Run())
    assert (model.outcomes(study.x) - truth).mean() == pytest.approx(noise.mean(), abs=0.1)


def test_a_long_table_is_searched_on_a_sample_and_finished_on_all_rows(simulate, pehe, monkeypatch):
    monkeypatch.setattr(learner, "_MAX_SEARCH_CELLS", 300 * 30)
    study, truth = simulate(lambda x: 0.05 * x[:, 3], n=30_000)
    assert pehe(Terms().fit(study, Run()).outcomes(study.x), truth) < 0.025


def test_a_wide_table_keeps_the_columns_that_matter(simulate, pehe, monkeypatch):
    monkeypatch.setattr(learner, "_MAX_FEATURES", 10)
    study, truth = simulate(lambda x: x[:, 3] ** 2)
    noise = np.random.default_rng(1).standard_normal((len(study), 60), dtype=np.float32)
    study = attrs.evolve(study, x=np.hstack([noise, study.x]))
    assert pehe(Terms().fit(study, Run()).outcomes(study.x), truth) < 0.2


def test_far_covariates_do_not_blow_up_a_prediction(simulate):
    study, _ = simulate(lambda x: x[:, 2] ** 3)
    far = Terms().fit(study, Run()).outcomes(np.full((1, 4), 1e30, dtype=np.float32))
    assert np.abs(far).max() < 3 * np.abs(study.y).max()
