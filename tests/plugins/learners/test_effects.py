import numpy as np
import pytest

from ite.core.blending.arms import with_effects

SHARES = np.array([0.75, 0.25])


def test_the_small_arm_moves_most():
    # The mean 0.75 * 1 + 0.25 * 5 = 2 stays.
    moved = with_effects(np.array([[1.0, 5.0]]), np.array([[8.0]]), SHARES, binary=False)
    assert moved == pytest.approx(np.array([[0.0, 8.0]]))


def test_probabilities_shift_into_range_and_keep_their_effect():
    outcomes, effects = np.array([[0.02, 0.02], [0.99, 0.99]]), np.array([[0.4], [0.4]])
    moved = with_effects(outcomes, effects, SHARES, binary=True)
    assert moved == pytest.approx(np.array([[0.0, 0.4], [0.6, 1.0]]))


def test_an_impossible_effect_is_cut():
    moved = with_effects(np.array([[0.5, 0.5]]), np.array([[-3.0]]), SHARES, binary=True)
    assert moved == pytest.approx(np.array([[1.0, 0.0]]))
