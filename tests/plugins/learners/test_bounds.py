import numpy as np

from ite.core.blending.weighing import Entrants, choose_blend
from ite.core.folds import make_folds


def test_a_candidate_that_runs_wild_on_a_new_row_is_kept_near_the_outcomes_seen(simulate):
    study, truth = simulate(lambda x: 1 + x[:, 0], n=500)
    blend = choose_blend(study, Entrants(held_out=truth[None]), make_folds(study, 5, 0))
    assert np.abs(np.diff(blend(truth[None]) - truth)).max() < 0.3
    assert np.diff(blend(np.array([[[0.0, 1e6]]]))).item() < 3 * np.ptp(study.y)
    assert not np.isin(blend.bounds, study.y).any()
