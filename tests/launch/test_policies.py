"""Policies under guardrails, and with a cost for each row."""

import json

import numpy as np
import pandas as pd
import pytest
import shop

import ite
from ite.core.inference.findings.goal import Goal
from ite.core.inference.methods.policy import choose, find_cutoff
from ite.core.question.scores import Terms

TRIAL, LATER = shop.mailed(shop.customers(2000)), shop.customers(4000, seed=1)
COLUMNS = [*shop.COVARIATES, "postage"]


@pytest.fixture(scope="module")
def model():
    y = TRIAL[["spend", "complaints"]]
    return shop.estimator().fit(TRIAL[COLUMNS], y, treatment=TRIAL["mail"], propensity=0.5)


def aimed(model, **goal):
    return model.set_params(**{"cost": None, "budget": None, "at_most": None} | goal)


def valued(model, kind):
    return next(value for value in model.summary().policies if value.kind == kind)


def test_the_policy_spares_those_whom_it_would_harm(model, tmp_path):
    treated = aimed(model, at_most={"complaints": 0.08}).recommend(LATER) == 1
    harmless = (shop.harm(LATER) == 0) & (shop.effect(LATER) > 0.5)
    assert np.mean(shop.harm(LATER) * treated) <= 0.08 and treated[harmless].mean() > 0.9
    found, summary = valued(model, "model"), model.summary()
    assert summary.guardrails == {"complaints": {"1": "fails"}}
    assert found.allowed and not valued(model, "all").allowed
    assert found.gain.low < np.mean(shop.effect(LATER) * treated) < found.gain.high
    assert found.harms[0].effect.high > np.mean(shop.harm(LATER) * treated)
    assert "that the model picks" in summary.verdict
    model.save(tmp_path / "m.ite")
    loaded = ite.Estimator.load(tmp_path / "m.ite")
    assert np.array_equal(loaded.recommend(LATER) == 1, treated)
    assert np.mean(shop.harm(LATER) * loaded.target(LATER, 0.5)["recommended"]) <= 0.08
    with pytest.raises(ite.IteError, match="fit the model again"):
        loaded.target(LATER, cost=1)


def test_the_interval_holds_the_gain_of_the_final_policy_and_not_only_of_the_folds():
    # The gain has no noise, so its interval is far narrower than the gap between the two.
    rng = np.random.default_rng(0)
    X, t = rng.normal(size=(23_000, 4)), rng.integers(2, size=3000)
    gain, harm = 1 + X[:, 0] / 2, 0.6 / (1 + np.exp(-2 * X[:, 0]))
    y = pd.DataFrame({"gain": t * gain[:3000], "harm": t * harm[:3000] + rng.normal(size=3000)})
    model = shop.estimator(at_most={"harm": 0.15}).fit(X[:3000], y, treatment=t, propensity=0.5)
    found, truth = valued(model, "model").gain, np.mean((model.recommend(X) == 1) * gain)
    assert found.low < truth < found.high < found.low + 0.15


def test_the_best_budget_keeps_the_guardrail(model):
    # A tenth of the rows do little harm, and so need no toll. The best list of all does more.
    best = aimed(model, budget=0.1, at_most={"complaints": 0.1}).summary().budgets.best
    treated = aimed(model).target(LATER, best.budget)["recommended"]
    assert best.budget >= 0.1 and np.mean(shop.harm(LATER) * treated) <= 0.1
    assert np.mean(shop.harm(LATER) * model.recommend(LATER)) > 0.15


def test_a_guardrail_that_holds_changes_nothing(model):
    free = aimed(model).recommend(LATER)
    assert np.array_equal(aimed(model, at_most={"complaints": 1}).recommend(LATER), free)


def test_with_no_covariates_the_best_arm_that_keeps_the_guardrail_is_chosen():
    rng, arm = np.random.default_rng(0), np.arange(3000) % 3
    y = pd.DataFrame(
        {"gain": arm + rng.normal(size=3000), "speed": rng.normal(size=3000) - (arm == 2)}
    )
    model = shop.estimator(at_least={"speed": -0.3}).fit(None, y, treatment=arm)
    assert model.summary().guardrails == {"speed": {"1": "holds", "2": "fails"}}
    assert "Choose treatment = 1 for all" in model.summary().verdict
    assert model.recommend(None).tolist() == [1]
    model.set_params(at_least={"speed": -0.01})
    assert "Choose" not in model.summary().verdict and model.recommend(None).tolist() == [0]


def test_a_budget_goes_by_gain_for_each_unit_of_cost():
    # Net gains are 6, 3, 2, 1 and -1, or for each unit 1, 3, 2, without end, and nothing.
    cost, gain = np.array([6.0, 1, 1, 0, 2]), np.array([12.0, 4, 3, 1, 1])
    outcomes, goal, terms = (
        np.column_stack([0 * gain, gain]),
        Goal(True, budget=0.3),
        Terms(cost=cost),
    )
    cutoff = find_cutoff(outcomes, np.ones(5), goal, terms)
    assert np.multiply(*choose(outcomes, goal, cutoff, terms)).tolist() == [0, 1, 1, 1, 0]


def test_a_free_row_that_gains_nothing_has_no_chance_of_treatment():
    outcomes, terms = np.array([[0.0, 5], [0, 3], [-9, -10]]), Terms(cost=np.array([1.0, 1, 0]))
    cutoff = find_cutoff(outcomes, np.ones(3), goal := Goal(True, budget=0.5), terms)
    assert choose(outcomes, goal, cutoff, terms)[1].tolist() == [1, 0, 0]


def test_a_sum_of_money_is_kept_to_and_well_spent(model):
    listed = aimed(model).target(LATER, 500.5, cost="postage")
    treated, net = listed["recommended"] == 1, shop.effect(LATER) - LATER["postage"]
    assert 496 < LATER["postage"][treated].sum() <= 500.5
    # Even the true gains, taken in their own order, buy less.
    by_gain = net.sort_values(ascending=False).index
    by_gain = by_gain[LATER["postage"][by_gain].cumsum() <= 500.5]
    assert net[treated].sum() > net[by_gain].sum()
    treated = aimed(model, cost="postage", budget=250).recommend(LATER) == 1
    assert LATER["postage"][treated].sum() == pytest.approx(500, rel=0.15)
    assert (
        valued(model, "model").gain.low < np.mean(net * treated) < valued(model, "model").gain.high
    )
    assert LATER["postage"][model.recommend(LATER, rule=True) == 1].sum() < 575


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (TRIAL["postage"].mask(TRIAL.index == 3), "missing or negative in row 3"),
        (TRIAL["postage"] * TRIAL["mail"], "what was spent"),
    ],
)
def test_a_cost_must_be_known_for_every_row(command, cells, message):
    TRIAL.assign(postage=cells).to_csv("a.csv", index=False)
    error = command("fit a.csv -t mail -y spend -x age --cost postage", 2).err
    assert message.replace("row 3", "row") in error


def test_the_flags_reach_the_model_and_its_uses(command):
    TRIAL[:900].to_csv("a.csv", index=False)
    LATER[:500].to_csv("b.csv", index=False)
    line = "fit a.csv -t mail -y spend -x age,plan -m trees --set rounds=10 --higher-is-better"
    found = json.loads(command(f"{line} --cost postage --at-most complaints=1 -o m.ite --json").out)
    assert found["goal"]["cost_column"] == "postage"
    assert "at a cost of" in command("predict m.ite b.csv -o list.csv --budget 40").err
    listed = pd.read_csv("list.csv")
    assert 36 < listed["postage"][listed["recommended"] == 1].sum() <= 40
    command("predict m.ite b.csv -o rule.csv --rule")
    by_rule = ite.Estimator.load("m.ite").recommend(LATER[:500], rule=True)
    assert pd.read_csv("rule.csv")["recommended"].tolist() == by_rule.tolist()
    assert "as in churn=0.002" in command(f"{line} --at-most complaints", 2).err
    assert "could reach 2" in command(f"{line} --at-most bought=2", 2).err
