import numpy as np
from ite_pairnet import PAIRNET, Pairs

import ite
import ite.testing


def test_it_meets_the_contract():
    ite.testing.check_learner(PAIRNET)


def test_rows_at_one_place_are_neighbours():
    x = np.array([[0.0], [10], [20], [19], [1], [11]], dtype=np.float32)
    study = ite.Study(x=x, t=np.array([0, 0, 0, 1, 1, 1]), y=x[:, 0])
    rows, sampler = ite.TrainingRows(study, [np.arange(3), np.arange(3, 6)]), Pairs(neighbours=1)
    control, treated = sampler.epoch(sampler.prepare(rows), 4, 1.0, np.random.default_rng(0))
    assert (np.abs(x[control] - x[treated]) == 1).all()


def test_it_finds_an_effect_that_varies():
    rng = np.random.default_rng(0)
    x, t = rng.standard_normal((600, 2)).astype(np.float32), rng.integers(2, size=600)
    study = ite.Study(x=x, t=t, y=x[:, 0] + t * (1 + x[:, 1]) + 0.3 * rng.standard_normal(600))
    effect = np.diff(PAIRNET.fit(study, ite.Run()).outcomes(x))[:, 0]
    assert np.sqrt(np.mean((effect - 1 - x[:, 1]) ** 2)) < 0.3
