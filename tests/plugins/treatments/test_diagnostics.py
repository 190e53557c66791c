import attrs
import numpy as np
import pytest
from known_effects import LinePerArm, simulate, summarise

import ite


def test_a_sound_study_has_no_warning():
    assert summarise(simulate()).warnings == ()


def test_weighting_balances_the_confounder():
    study = simulate(rows=10_000)
    worst = summarise(study).arms["low"].balance[0]

    treated, control = study.x[study.t == 1, 0], study.x[study.t == 0, 0]
    gap = (treated.mean() - control.mean()) / np.sqrt((treated.var() + control.var()) / 2)
    assert (worst.feature, worst.before) == ("x0", pytest.approx(gap, abs=1e-4))
    assert abs(worst.after) < 0.05


def test_a_wrong_propensity_leaves_an_imbalance_that_is_named():
    study = simulate(rows=3000)
    model = ite.Estimator(LinePerArm(), accept="randomisation")
    model.fit(study.x, study.y, treatment=study.t, propensity=0.5)

    assert "still differ in 'x0'" in model.summary().warnings[0]


def test_poor_overlap_is_counted():
    study = simulate(rows=2000, confounding=4)
    summary = summarise(study)

    assert summary.share_clipped == (study.propensity.min(axis=1) < 0.01).mean() > 0.2
    assert summarise(study, known_propensity=True).share_clipped == 0


def test_few_events_are_warned_of():
    rare = attrs.evolve(simulate(binary=True), y=(np.arange(600) < 12) * 1.0)

    assert any("rarer outcome" in w for w in summarise(rare).warnings)


def test_the_robustness_value_of_a_fair_coin_by_hand():
    arm = summarise(simulate(rows=20_000, confounding=0, variation=0)).arms["low"]

    # Noise 1 and weights of 2 bound the bias by 2 r / sqrt(1 - r), which is 1 at r = 0.390.
    assert arm.sensitivity.estimate == pytest.approx(0.390, abs=0.01)
    assert 0.36 < arm.sensitivity.interval < arm.sensitivity.estimate
