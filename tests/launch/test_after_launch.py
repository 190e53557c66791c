"""A holdout, and what `evaluate` says of whether a model still holds."""

import json

import numpy as np
import pandas as pd
import pytest
import shop

import ite

TRIAL, LATER = shop.mailed(shop.customers(2000)), shop.customers(2500, seed=1)


@pytest.fixture(scope="module")
def model():
    model, y = shop.estimator(cost=1, at_most={"complaints": 0.15}), TRIAL[["spend", "complaints"]]
    return model.fit(TRIAL[shop.COVARIATES], y, treatment=TRIAL["mail"], propensity=0.5)


def judged(model, rows):
    return model.evaluate(rows, rows["spend"], treatment=rows["mail"])


def test_like_rows_bear_a_model_out(model):
    summary = judged(model, shop.mailed(LATER, seed=1))
    found = summary.monitoring
    assert (found.status, found.drifted) == ("holds", ())
    assert found.effects["1"].then == model.summary().arms["1"].average
    assert summary.verdict.startswith("The model still holds")


def test_a_faded_effect_and_a_drifted_column_are_named(model):
    rows = shop.mailed(LATER[LATER["age"] < 45], seed=1)
    rows["spend"] -= rows["mail"] * shop.effect(rows) * 0.8
    summary = judged(model, rows)
    assert summary.monitoring.status == "changed" and summary.monitoring.gain.differ
    assert [drift.column for drift in summary.monitoring.drifted] == ["age"]
    assert "clearly below" in summary.verdict and "age is over" in summary.verdict


def test_too_few_rows_show_nothing(model):
    rows = shop.mailed(LATER[:40], seed=1)
    rows["spend"] += 2.5 * np.random.default_rng(0).normal(size=40)
    assert judged(model, rows).monitoring.status == "unclear"


def test_a_launch_with_a_holdout_gives_the_policys_true_gain(model, command):
    model.save("m.ite")
    LATER.to_csv("later.csv", index=False)
    command("predict m.ite later.csv -o launch.csv --holdout 0.3")
    launch, picked = pd.read_csv("launch.csv"), model.recommend(LATER) == 1
    assert launch["holdout"].mean() == pytest.approx(0.3, abs=0.03)
    assert launch["recommended"].tolist() == (picked & (launch["holdout"] == 0)).tolist()
    assert launch["propensity"].tolist() == (0.7 * picked).tolist()
    shop.mailed(launch, launch["recommended"], seed=1).to_csv("back.csv", index=False)
    found = json.loads(command("evaluate m.ite back.csv --json").out)
    gain, (harm,) = found["monitoring"]["gain"]["now"], found["monitoring"]["harms"]
    assert abs(gain["value"] - np.mean((shop.effect(LATER) - 1) * picked)) < 3 * gain["se"] < 0.15
    assert (
        abs(harm["effect"]["value"] - np.mean(shop.harm(LATER) * picked)) < 3 * harm["effect"]["se"]
    )
    assert found["monitoring"]["status"] == "holds"
    assert (
        found["guardrails"]
        == {"complaints": {"1": harm["status"]}}
        != {"complaints": {"1": "fails"}}
    )
    assert "Only the list" in command("evaluate m.ite back.csv --budget 0.1", 2).err


def test_a_launch_of_several_arms_is_judged_as_one_choice():
    rng, costs = np.random.default_rng(0), {"card": 0.5, "box": 1.0}

    def gain(rows, arm):
        return (arm == "card") * (rows["age"] - 45) / 10 + (arm == "box") * 3.0 * (rows["age"] < 30)

    arm = rng.choice(["none", *costs, "unwanted"], len(TRIAL))
    y = gain(TRIAL, arm) - (arm == "unwanted") + rng.normal(size=len(TRIAL))
    model = shop.estimator(cost=costs).fit(TRIAL[["age"]], y, treatment=arm)
    wanted, launch = model.recommend(LATER), model.target(LATER, holdout=0.4)
    y = gain(LATER, launch["recommended"]) + rng.normal(size=len(LATER))
    summary = model.evaluate(LATER.join(launch), y, treatment=launch["recommended"])
    now = summary.monitoring.gain.now
    assert list(summary.arms) == ["the model's choice"] and set(wanted) == {"none", *costs}
    truth = np.mean(gain(LATER, wanted) - pd.Series(wanted).map(costs).fillna(0))
    assert abs(now.value - truth) < 3 * now.se < 0.2


def test_a_holdout_is_a_share(model):
    with pytest.raises(ite.IteError, match="between 0 and 1"):
        model.target(LATER, holdout=10)
