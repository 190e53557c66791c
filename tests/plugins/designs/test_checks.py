import attrs
import numpy as np
import pytest
from known_effects import simulate, summarise


def with_column(study, values):
    return attrs.evolve(study, x=np.column_stack([study.x, values]).astype(np.float32))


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
    (warning,) = summarise(attrs.evolve(study, propensity=np.full((3000, 2), 0.5))).warnings

    assert "still differ in 'x0'" in warning


def test_poor_overlap_is_counted_and_warned_of():
    study = simulate(rows=2000, confounding=4)
    summary = summarise(study)

    assert summary.share_clipped == (study.propensity.min(axis=1) < 0.01).mean() > 0.2
    assert any(warning.startswith("Poor overlap") for warning in summary.warnings)
    assert summarise(study, known_propensity=True).share_clipped == 0


@pytest.mark.parametrize(("role", "name"), [("treatment", "t"), ("outcome", "y")])
def test_a_column_that_gives_away_the_answer_is_named(role, name):
    study = simulate()
    leak = getattr(study, name) + np.random.default_rng(1).normal(0, 0.05, len(study))
    warnings = summarise(with_column(study, leak)).warnings

    assert any(f"'x4' nearly determines the {role}" in w and "--drop" in w for w in warnings)


def test_columns_that_give_away_the_outcome_together_are_warned_of():
    study = simulate()
    (warning,) = summarise(with_column(study, study.y + 5 * study.x[:, 3])).warnings

    assert "together nearly determine the outcome" in warning


def test_the_two_ends_of_a_change_are_named_whatever_the_model():
    study = simulate()
    before = np.random.default_rng(1).normal(70, 3, len(study))
    study = with_column(with_column(study, before + study.y), before)
    study = attrs.evolve(study, x=study.x[:, 3:], propensity=np.full((len(study), 2), 0.5))

    assert summarise(study, folds=1).warnings[0].startswith("Columns 'x1' and 'x2' together")


def test_few_clusters_and_few_events_are_warned_of():
    rare = attrs.evolve(simulate(binary=True), y=(np.arange(600) < 12) * 1.0)

    assert any("only 8 clusters" in w for w in summarise(simulate(clusters=8)).warnings)
    assert any("rarer outcome" in w for w in summarise(rare).warnings)


def test_the_robustness_value_of_a_fair_coin_by_hand():
    arm = summarise(simulate(rows=20_000, confounding=0, variation=0)).arms["low"]

    # Noise 1 and weights of 2 bound the bias by 2 r / sqrt(1 - r), which is 1 at r = 0.390.
    assert arm.sensitivity.estimate == pytest.approx(0.390, abs=0.01)
    assert 0.36 < arm.sensitivity.interval < arm.sensitivity.estimate
