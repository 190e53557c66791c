import numpy as np
import pytest

from ite.core.sampling import Sampling, critical_value, effective_rows, holm


def test_a_weighted_mean_has_the_sandwich_error():
    found = Sampling(np.array([1.0, 1.0, 2.0])).mean(np.array([0.0, 4.0, 6.0]))

    # The mean is 16 / 4. Weighted deviations are -4, 0 and 4, so the error is sqrt(32) / 4.
    assert (found.value, found.se) == pytest.approx((4.0, 2**0.5))


def test_equal_clusters_give_students_interval_for_their_means():
    from scipy import stats

    values = np.random.default_rng(0).standard_normal((8, 5))
    found = Sampling(np.ones(40), np.repeat(np.arange(8), 5)).mean(values.ravel()).estimate

    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_one_dominant_cluster_costs_degrees_of_freedom():
    cluster = np.r_[np.zeros(900, dtype=int), np.arange(1, 101)]
    found = Sampling(np.ones(1000), cluster).mean(np.random.default_rng(0).standard_normal(1000))

    assert found.freedom < 2


def test_holm_multiplies_by_the_tests_left_and_keeps_the_order():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_critical_values_are_students():
    assert critical_value(10) == pytest.approx(2.228, abs=1e-3)
    assert critical_value(1e9, alpha=0.1) == pytest.approx(1.645, abs=1e-3)


def test_effective_rows_follow_kish():
    assert effective_rows(np.array([1.0, 1.0, 4.0])) == pytest.approx(36 / 18)
