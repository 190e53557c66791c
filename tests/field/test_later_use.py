"""Ties under a budget, and a saved model on other rows."""

import json

import numpy as np
import pandas as pd
import pytest
from known_effects import first_arm, people

import ite

pytestmark = pytest.mark.usefixtures("three_folds")


@pytest.fixture(scope="module")
def tiers():
    rng, table = people(3000)
    table["tier"] = rng.choice(["gold", "silver", "bronze"], 3000, p=[0.3, 0.3, 0.4])
    return table.assign(y=2 * table["t"] * (table["tier"] == "gold") + rng.standard_normal(3000))


@pytest.mark.parametrize("columns", [["tier"], ["tier", "a", "t"], ["tier", "t"]])
def test_a_budget_within_a_tie_treats_its_share_of_the_best(fit, tiers, columns):
    treated = fit(tiers, ["tier"], "trees", budget=0.1).recommend(tiers[columns]) == 1

    assert treated.mean() == pytest.approx(0.1, abs=0.01)
    assert set(tiers["tier"][treated]) == {"gold"}


@pytest.mark.parametrize("columns", [["tier"], ["tier", "a", "b"]])
def test_a_rows_lot_does_not_depend_on_the_rows_beside_it(fit, tiers, columns):
    model = fit(tiers, ["tier"], "trees", budget=0.1)
    some = tiers.sample(200, random_state=0)

    assert (model.recommend(some[columns]) == model.recommend(tiers[columns])[some.index]).all()


def test_the_simple_rule_spends_the_budget_too(fit, tiers):
    summary = fit(tiers, ["tier"], "trees", budget=0.1).summary()

    gains = {value.kind: value.gain.value for value in summary.policy.values}
    assert (gains["model"], gains["tree"]) == pytest.approx((0.2, 0.2), abs=0.02)
    assert [rule.chance for rule in summary.policy.tree if rule.arm] == pytest.approx(
        [1 / 3], abs=0.03
    )


def test_areas_do_not_depend_on_the_order_of_tied_rows(fit, tiers):
    model = fit(tiers[:1500], ["tier"], "trees")
    orders = (tiers[1500:], tiers[1500:].sort_values("y"))
    first, second = (
        model.evaluate(rows, rows["y"], treatment=rows["t"], propensity=0.5).arms["1"].ranking
        for rows in orders
    )

    for name in ("qini", "autoc"):
        assert getattr(first, name).value == pytest.approx(getattr(second, name).value, abs=1e-9)
    # Three tenths gain 2 and come first: the area is 2 * 0.3 * 0.7 / 2.
    assert first.qini.value == pytest.approx(0.21, abs=0.04)


@pytest.fixture
def schools(command):
    for name, seed in (("old", 0), ("new", 1)):
        rng, table = people(1200, seed)
        table["school"] = school = np.arange(1200) % 30
        table["t"], table["w"], table["chance"] = school % 2, rng.uniform(0.2, 2, 1200), 0.5
        table["y"] = rng.standard_normal(30)[school] + table["t"] + rng.standard_normal(1200)
        table.to_csv(f"{name}.csv", index=False)
    flags = "--cluster school --weight w --propensity chance"
    command(f"fit old.csv -t t -y y -x all --model trees {flags} -o m.ite")
    return flags


def test_evaluate_remembers_the_design(command, schools):
    recalled, told = (
        json.loads(command(f"evaluate m.ite new.csv --json {flags}").out) for flags in ("", schools)
    )

    assert recalled["arms"] == told["arms"]
    assert (recalled["clusters"], recalled["weighted"], recalled["known_propensity"]) == (
        30,
        True,
        True,
    )
    assert recalled["warnings"] == []


@pytest.mark.parametrize("rows", [slice(700, 2200), slice(None)])
def test_evaluate_knows_some_training_rows_among_others(fit, tiers, rows):
    model, table = fit(tiers[:1500], ["a", "tier"]), tiers[rows].sample(frac=1, random_state=0)
    with pytest.raises(ite.IteError, match="among the training rows"):
        model.evaluate(table, table["y"], treatment=table["t"])


@pytest.fixture
def patients(command):
    rng, table = people(900)
    table["age"], table["income"] = rng.integers(20, 80, 900), rng.lognormal(10, 1, 900).round()
    table["region"] = ["isle"] * 2 + list(rng.choice(["north", "south"], 898))
    table["y"] = table["t"] + rng.standard_normal(900)
    table[:600].to_csv("old.csv", index=False)
    command("fit old.csv -t t -y y -x age,income,region --model trees -o m.ite")
    return table[600:].reset_index(drop=True)


def test_new_levels_are_named_and_flagged(command, patients):
    new = patients.assign(region=patients["region"].mask(patients.index < 100, "west"))
    new.to_csv("new.csv", index=False)

    assert "in 100 of 300 rows" in command("predict m.ite new.csv -o out.csv").err
    flags = pd.read_csv("out.csv")["unfamiliar"].fillna("")
    assert flags.str.contains("region").sum() == 100
    assert (ite.Estimator.load("m.ite").unfamiliar(new) == flags).all()


def test_rows_like_the_training_rows_get_no_warning_and_no_flag(command, patients):
    patients.to_csv("new.csv", index=False)

    assert "Warning" not in command("predict m.ite new.csv -o out.csv").err
    assert "unfamiliar" not in pd.read_csv("out.csv")


def test_dowhys_bootstrap_keeps_clusters_and_weights(fit, schools):
    dowhy = pytest.importorskip("dowhy")
    from known_effects import LinePerArm

    table = pd.read_csv("old.csv")
    model = dowhy.CausalModel(table, "t", "y", common_causes=["a"], effect_modifiers=[])
    roles = {"cluster": "school", "sample_weight": "w", "propensity": "chance"}
    parameters = {"init_params": {"model": LinePerArm(2)}, "fit_params": roles}
    found = model.estimate_effect(
        model.identify_effect(), "backdoor.ite.dowhy.IteEstimator", method_params=parameters
    )
    np.random.seed(0)

    direct = first_arm(fit(table, ["a"], roles=roles)).ate_se
    error = found.get_standard_error(method="bootstrap", num_simulations=30)
    assert direct > 0.25 and error == pytest.approx(direct, rel=0.4)
