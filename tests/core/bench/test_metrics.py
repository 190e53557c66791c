import numpy as np
import pytest

import ite
from ite import metrics

# The eight students of Zhao and Heffernan's Table 1.
STUDENTS = {"treatment": [0, 0, 1, 0, 1, 1, 0, 0], "y": [1, 0, 0, 1, 1, 1, 0, 1]}
EFFECT = [0.05, -0.15, 0.12, -0.12, 0.30, -0.08, 0.13, -0.10]


def test_the_eight_students():
    assert metrics.policy_risk(EFFECT, **STUDENTS) == pytest.approx(5 / 12)
    curve = metrics.policy_risk_curve(EFFECT, **STUDENTS, thresholds=[-9, -0.11, 0.1, 0.2, 0.3])
    assert curve == pytest.approx([1 / 3, 3 / 8, 11 / 32, 7 / 20, 2 / 5])
    assert metrics.eps_att(EFFECT, **STUDENTS) == pytest.approx(0.34 / 3 - 1 / 15)


def test_an_empty_cell_is_unknown_and_not_zero():
    with pytest.warns(ite.IteWarning, match="unknown"):
        assert np.isnan(metrics.policy_risk([1, -1, -1], y=[1, 1, 0], treatment=[0, 0, 1]))


def test_errors_against_the_truth_by_hand():
    assert metrics.pehe([1, 5], [[4], [1]]) == pytest.approx(12.5**0.5)
    assert metrics.eps_ate([1, 5], [4, 1]) == 0.5
    # The treated row's effect is 7 - 1 and the control's is 9 - 4.
    error = metrics.eps_ite([[1, 100], [100, 9]], [3, 1], y=[7, 4], treatment=[1, 0])
    assert error == pytest.approx(12.5**0.5)


def test_nearest_neighbours_come_from_the_other_arm_for_every_row():
    # Matched effects are 5 - 1, 5 - 1 and 5 - 3.
    rows = {"y": [5, 1, 3], "treatment": [1, 0, 0]}
    error = metrics.nearest_neighbour_pehe([4, 3, 0], [[0], [1], [10]], **rows)
    assert error == pytest.approx((5 / 3) ** 0.5)


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(ite.IteError, match="one value for each row"):
        metrics.pehe([1, 2, 3], [1])
