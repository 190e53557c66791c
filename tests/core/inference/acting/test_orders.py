import attrs
import numpy as np
import pytest
from known_effects import given, labels_for, scores_of, simulate
from scipy import stats

from ite.core.inference.acting.along import effects_along
from ite.core.inference.acting.budgets import budget_curve
from ite.core.inference.acting.queue import Claims
from ite.core.inference.acting.rivals import judge_rivals
from ite.core.inference.findings.goal import Goal
from ite.core.study import Feature

COSTLY = Goal(True, costs=(0, 1))


def judged(study, effects=None):
    """New rows' scores, by a model that knows the control's mean and predicts these effects."""
    x = study.x.astype(float)
    effects = 1 + x[:, 1] if effects is None else effects
    outcomes = (x[:, 0] + 0.5 * x[:, 2])[:, None] + np.column_stack([0 * x[:, 0], effects])
    return scores_of(study, given(outcomes), known=True)


def test_ranks_go_by_benefit_then_need_then_lot():
    outcomes = np.array([[5, 6, 5], [0, 1, 4], [2, 3, 0], [2, 3, 0], [0, 0, 0]], dtype=float)
    claims = Claims.of(outcomes, Goal(True, costs=(0, 0.5, 1)))

    assert claims.benefit.tolist() == [0.5, 3, 0.5, 0.5, -0.5]
    assert claims.arm.tolist() == [1, 2, 1, 1, 1]
    assert claims.ranks(np.array([0, 0, 9, 3, 0])).tolist() == [4, 1, 3, 2, 5]


def test_rounding_does_not_order_rows_and_near_neighbours_keep_their_order():
    level = np.random.default_rng(0).normal(size=200_000).astype(np.float32)
    flat = Claims.of(np.column_stack([level, level + np.float32(0.3)]), Goal(True))
    spread = Claims.of(np.column_stack([0 * level, level]), Goal(True))

    assert len(np.unique(flat.benefit)) == 1
    assert np.array_equal(spread.benefit, level)


def test_two_rows_that_differ_in_their_last_digit_go_by_need():
    control = np.arange(20.0)
    effects = np.r_[30, 30 + 1e-14, 18 - np.arange(18)]
    claims = Claims.of(np.column_stack([control, control + effects]), Goal(True))

    assert claims.ranks(np.zeros(20)).tolist() == list(range(1, 21))


def test_a_budgets_gain_is_the_mean_of_the_listed_rows_scores():
    study = simulate(rows=2000)
    scores = judged(study)
    points = {point.budget: point for point in budget_curve(scores, COSTLY).points}
    first = study.x[:, 1] >= np.sort(study.x[:, 1])[-400]
    gains = first * (scores.numerator[:, 0] - 1)

    assert points[0.2].gain.value == pytest.approx(gains.mean())
    assert points[0.2].gain.se == pytest.approx(stats.sem(gains), rel=0.03)
    assert points[0.2].random == pytest.approx(0.2 * (scores.numerator.mean() - 1))
    assert points[1].treated == pytest.approx(np.mean(study.x[:, 1] > 0))


def test_the_best_budget_is_where_the_truth_peaks_and_claims_less_than_the_peak():
    study = simulate(rows=20_000)
    # The model thinks that all are worth treating. Those with x1 < 0 are not.
    found = budget_curve(judged(study, 9 + study.x[:, 1]), COSTLY)
    peak = max((point.gain for point in found.points), key=lambda gain: gain.value)

    assert found.enough <= found.best.budget == pytest.approx(0.5, abs=0.11)
    assert found.best.gain.low < stats.norm.pdf(0) < found.best.gain.high
    assert found.best.gain.value < peak.value
    assert found.best.gain.low < peak.low


def test_nothing_is_worth_spending_where_every_list_loses():
    study = simulate(rows=2000)
    found = budget_curve(judged(study, 30 + study.x[:, 3]), Goal(True, costs=(0, 9)))

    assert (found.best.budget, found.best.gain.value, found.enough) == (0, 0, 0)


def test_treating_nobody_is_enough_where_no_gain_is_shown():
    study = simulate(rows=2000, variation=0)
    found = budget_curve(judged(study, 30 + study.x[:, 3]), Goal(True, costs=(0, 0.98)))

    assert found.best.budget > 0 and found.best.gain.low < 0
    assert found.enough == 0


def test_a_rivals_areas_are_those_of_its_curve_and_its_difference_is_paired():
    study = simulate(rows=2000)
    scores, noisy = judged(study), study.x[:, 1] + study.x[:, 3]
    rival = judge_rivals(scores, Goal(True, budget=0.1), {"noisy": noisy})["noisy"]
    gains, count = scores.numerator[:, 0], np.arange(1, 2001)
    toc = np.cumsum(gains[np.argsort(-noisy)]) / count - gains.mean()
    lead = (stats.rankdata(noisy) - stats.rankdata(study.x[:, 1])) / 2000 * (gains - gains.mean())
    top = [values >= np.sort(values)[-200] for values in (noisy, study.x[:, 1])]

    assert rival.qini.value == pytest.approx(np.mean(toc * count / 2000), rel=1e-6)
    assert rival.autoc.value == pytest.approx(toc.mean(), rel=0.01)
    assert rival.versus_model.value == pytest.approx(lead.mean())
    assert rival.versus_model.se == pytest.approx(stats.sem(lead), rel=0.01)
    assert rival.gain_versus_model.value == pytest.approx(np.mean((1.0 * top[0] - top[1]) * gains))


def test_a_rival_with_ties_gains_nothing_from_the_order_of_the_table():
    study = simulate(rows=2000)
    study = study.take(np.argsort(-study.x[:, 1]))
    coarse = (study.x[:, 3] > 0) * 1.0
    forward = judge_rivals(judged(study), Goal(True), {"a": coarse})["a"]
    backward = judge_rivals(
        judged(study.take(np.arange(2000)[::-1])), Goal(True), {"a": coarse[::-1]}
    )

    assert forward.qini.value == pytest.approx(backward["a"].qini.value)
    assert not forward.qini.excludes_zero


def test_a_clustered_difference_has_the_sandwich_error():
    study = simulate(rows=3000, clusters=150)
    scores, other = judged(study), study.x[:, 2]
    gains = scores.numerator[:, 0]
    lead = (stats.rankdata(other) - stats.rankdata(study.x[:, 1])) / 3000 * (gains - gains.mean())
    se = np.sqrt((np.bincount(study.cluster, lead - lead.mean()) ** 2).sum() * 150 / 149) / 3000

    found = judge_rivals(scores, Goal(True), {"a": other})["a"].versus_model
    assert (found.value, found.se) == pytest.approx((lead.mean(), se), rel=0.01)


def test_the_effect_along_a_number_comes_from_the_outcomes():
    study = simulate(rows=8000)
    scores = judged(study, np.ones(8000))
    (along,) = effects_along(scores, 1, labels_for(study).features, ["x1"])

    assert along.stops[0].place < -1.5 < 1.5 < along.stops[-1].place
    for stop in along.stops:
        assert stop.effect.value == pytest.approx(1 + stop.place, abs=3.5 * stop.effect.se)
        assert stop.predicted == pytest.approx(1)


def test_gaps_are_no_part_of_a_curve_and_levels_have_their_means():
    study = simulate(rows=3000)
    scores, x = judged(study), study.x.copy()
    x[:, 2], x[:, 3] = x[:, 1] > 1, x[:, 3] > 0
    x[x[:, 2] > 0, 1] = 0  # The high values are missing, and the median fills them.
    features = [Feature(column="x0"), Feature(column="age"), Feature(column="age", kind="missing")]
    features.append(Feature(column="sex", kind="level", level="m", other="f"))
    age, sex = effects_along(attrs.evolve(scores, x=x), 1, features, ["age", "sex"])

    assert all(abs(stop.effect.value - 1 - stop.place) < 3 * stop.effect.se for stop in age.stops)
    assert [stop.label for stop in sex.stops] == ["f", "m"]
    assert sex.stops[1].effect.value == pytest.approx(scores.numerator[x[:, 3] > 0].mean())
