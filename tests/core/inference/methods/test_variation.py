import attrs
import numpy as np
import pytest
from known_effects import (
    analyse,
    evaluate,
    given,
    labels_for,
    scores_of,
    simulate,
    summarise,
    true_effects,
)
from scipy import stats

from ite.core.folds import make_folds
from ite.core.inference.findings.goal import Goal
from ite.core.inference.methods.variation import blp_test, judge_ranking, outcome_trends
from ite.core.learner import Fit


def judged(study, effects, goal=None):
    """The first arm's results for new rows, given a right baseline and these predicted effects."""
    baseline = study.x[:, 0] + 0.5 * study.x[:, 2]
    outcomes = np.column_stack([baseline, baseline + effects])
    return evaluate(study, outcomes, summarise(simulate(), goal=goal))


@pytest.fixture(scope="module")
def study():
    return simulate(rows=20_000)


@pytest.mark.parametrize("stretch", [1.0, 2.0])
def test_the_slope_is_true_over_predicted_variation(study, stretch):
    arm = judged(study, stretch * study.x[:, 1]).arms["low"]

    assert arm.ranking.slope.value == pytest.approx(1 / stretch, abs=0.04)


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_curves_and_areas_match_those_of_a_normal_effect(study, higher_is_better):
    goal = Goal(higher_is_better=higher_is_better)
    ranking = judged(study, true_effects(study.x)[:, 0], goal).arms["low"].ranking

    # For a standard normal, the top half has mean 0.798, AUTOC is 0.903 and Qini 1 / (2 sqrt(pi)).
    assert ranking.toc[ranking.shares.index(0.5)].value == pytest.approx(0.798, abs=0.04)
    assert ranking.toc[-1].value == pytest.approx(0, abs=1e-9)
    assert ranking.autoc.value == pytest.approx(0.903, abs=0.04)
    assert ranking.qini.value == pytest.approx(0.282, abs=0.015)
    observed = [group.effect.value for group in ranking.quantiles]
    assert observed == pytest.approx([-0.4, 0.47, 1, 1.53, 2.4], abs=0.1)


def test_variation_that_the_model_misses_is_found_and_said_to_be_missed(study):
    summary = judged(study, np.ones(len(study)))

    arm = summary.arms["low"]
    assert arm.ranking is None
    assert (arm.drivers[0].column, arm.drivers[0].pattern) == ("x1", "rises with it")
    assert "varies between rows (p < 0.001), with x1. The model's estimates are not" in (
        summary.verdict
    )


def test_a_bend_with_no_trend_is_a_driver():
    study = simulate(rows=3000, variation=0)
    summary = summarise(attrs.evolve(study, y=study.y + study.t * np.abs(study.x[:, 3])))

    first, second, *_ = summary.arms["low"].drivers
    assert (first.column, first.pattern) == ("x3", "higher at both ends")
    assert first.p < 0.001 < 0.05 < second.p


def test_an_effect_that_follows_the_risk_is_found_though_no_covariate_shows_it():
    study = simulate(rows=2000, variation=0, confounding=0)
    rng = np.random.default_rng(1)
    x = rng.standard_normal((2000, 100)).astype(np.float32)
    risk = x.sum(axis=1) / 10
    y = risk + study.t * (1 - 0.2 * risk) + rng.standard_normal(2000)
    study = attrs.evolve(study, x=x, y=y)
    fit = given(np.column_stack([0.9 * risk, 0.9 * risk + 1]), np.arange(2000) % 2)
    summary = analyse(study, fit, labels_for(study), Goal(True), known_propensity=True)

    arm = summary.arms["low"]
    assert arm.outcome_trend.pattern == "falls with it"
    assert arm.heterogeneity_p == arm.outcome_trend.p < 0.05 < arm.drivers[0].p
    assert "with the predicted outcome. The model's estimates are not" in summary.verdict


def test_the_trend_is_the_score_test_of_an_interaction_with_the_rank():
    study = simulate(rows=1000, variation=0, confounding=0)
    risk = study.x[:, 0] + 0.5 * study.x[:, 2]
    scores = scores_of(study, given(np.column_stack([risk, risk + 1])))
    treatment_residual, left = study.t - 0.5, study.y - risk - study.t
    left = left - treatment_residual * (treatment_residual @ left) / (
        treatment_residual @ treatment_residual
    )
    terms = treatment_residual * (stats.rankdata(risk) - 500.5) * left

    assert outcome_trends(scores)[0].z == pytest.approx(terms.sum() / np.sqrt(terms @ terms), 1e-3)


def test_the_trend_allows_for_folds_when_one_arm_has_all_the_noise():
    """The predictions are the other fold's noise, which is the worst case: the variance doubles."""
    study = simulate(rows=400, variation=0, confounding=0)
    rng, folds, level = np.random.default_rng(0), np.arange(400) % 2, np.arange(400) // 40
    found = []
    for _ in range(400):
        t = 1 * (rng.random(400) < 0.9)
        y = t * rng.standard_normal(400)
        sums = np.bincount(2 * level + folds, y)[2 * level + 1 - folds] / 1000
        drawn = attrs.evolve(study, t=t, y=y, propensity=np.tile([0.1, 0.9], (400, 1)))
        scores = scores_of(drawn, given(np.column_stack([sums, sums]), folds))
        found.append(outcome_trends(scores)[0].z)

    assert np.std(found) == pytest.approx(1, abs=0.12)


def test_differences_between_folds_are_not_variation():
    study = simulate(rows=2000, variation=0)
    folds = make_folds(study, 5, 0)
    study = attrs.evolve(study, y=study.y + study.t * folds)
    outcomes = np.column_stack([study.x[:, 0], study.x[:, 0] + folds])
    fit = Fit(model=None, held_out=outcomes, folds=folds)
    summary = analyse(study, fit, labels_for(study), Goal(True), model="m", known_propensity=True)

    assert summary.arms["low"].ranking is None


def test_each_arm_gets_its_own_answer():
    summary = summarise(simulate(rows=3000, arms=3))

    assert [arm.varies for arm in summary.arms.values()] == [True, False]
    assert "no evidence that the effect of high varies" in summary.verdict
    assert "use the average" in summary.verdict


def test_cross_fitting_doubles_the_variance_that_is_due_to_the_predictions():
    study = simulate(rows=1000)
    outcomes = np.column_stack([study.x[:, 0], study.x[:, 0] + true_effects(study.x)[:, 0]])
    labels, goal = labels_for(study), Goal(True, costs=(0, 1))
    # With a single fold the rows are ranked alike, so only the correction differs.
    crossed = analyse(study, given(outcomes, np.arange(1000) % 2), labels, goal)
    scores = scores_of(study, given(outcomes))
    folded = attrs.evolve(scores, folds=np.zeros(1000, dtype=int))
    slopes = [blp_test(each, 1) for each in (scores, folded)]
    fresh, own = (
        judge_ranking(each, 1, slope, sign=1)
        for each, slope in zip((scores, folded), slopes, strict=True)
    )

    for name in ("slope", "autoc", "qini"):
        assert getattr(own, name).se == pytest.approx(2**0.5 * getattr(fresh, name).se)
    assert own.toc[4].se == pytest.approx(2**0.5 * fresh.toc[4].se)

    treat = true_effects(study.x)[:, 0] > 1
    net = scores.numerator[:, 0] - 1
    variances = np.var(treat * net), np.var((treat - treat.mean()) * net)
    (chosen,) = (value for value in crossed.policy.values if value.kind == "model")
    assert chosen.gain.se == pytest.approx(np.sqrt(sum(variances) / 1000))
