"""`ite plan`. Peers' values are statsmodels 0.15's, rounded up to whole rows."""

import json

import attrs
import numpy as np
import pytest
from known_effects import LinePerArm, first_arm, people

import ite
from ite.core.question.thin_data import ThinData
from ite.core.sampling import Sampling
from ite.plugins.outcomes.yes_no import YesNo


@pytest.mark.parametrize(
    ("asked", "per_arm"),
    [
        # 7.849 * (0.09 + 0.1056) / 0.02^2 = 3838.1; 14.88 * 0.37 / 0.1^2 = 550.5, and a few for t.
        ({"baseline": 0.1, "effect": 0.02}, (3838, 3838)),
        ({"baseline": 0.3, "effect": -0.1, "power": 0.9, "alpha": 0.01}, (553, 553)),
        # TTestIndPower: 63.8; 350.7 and three times that; 18.02 clusters' means.
        ({"sd": 10, "effect": 5}, (64, 64)),
        ({"sd": 10, "effect": 5, "arms": 3}, (64, 64, 64)),
        ({"sd": 1, "effect": 0.2, "power": 0.9, "share": 0.75}, (351, 1053)),
        ({"sd": 1, "effect": 0.3, "cluster_size": 20, "icc": 0.05}, (380, 380)),
    ],
)
def test_the_rows_are_those_of_the_usual_formulas(asked, per_arm):
    found = ite.plan(**asked)

    assert found.per_arm == pytest.approx(per_arm, abs=1)
    assert found.rows == sum(found.per_arm) == sum(per_arm)


def test_a_size_gives_the_effect_or_the_power():
    assert ite.plan(sd=1, rows=400).effect == pytest.approx(0.2808, abs=2e-4)
    assert ite.plan(sd=1, rows=400, effect=0.2).power == pytest.approx(0.5141, abs=2e-3)
    assert ite.plan(baseline=0.1, rows=7676).effect == pytest.approx(0.02, abs=1e-5)


@pytest.fixture
def pilot():
    """A covariate explains three quarters of a variance of 4."""
    rng, table = people(1000)
    y = rng.normal(3**0.5 * table["a"])
    return table.assign(y=y)


def fit(table):
    model = ite.Estimator(LinePerArm())
    return model.fit(table[["a", "b"]], table["y"], treatment=table["t"], propensity=0.5)


def test_a_pilots_covariates_save_rows_and_its_losses_cost_them(pilot):
    needed = ite.plan(fit(pilot), effect=0.2).rows
    lossy = fit(pilot.assign(y=pilot["y"].mask(pilot.index % 5 == 0)))

    assert needed == pytest.approx(ite.plan(sd=1, effect=0.2).rows, rel=0.1)
    assert ite.plan(lossy, effect=0.2).rows == pytest.approx(needed / 0.8, rel=0.1)


def test_the_detectable_effect_is_2_8_standard_errors(pilot):
    model = fit(pilot)
    arm = first_arm(model)

    assert arm.detectable == pytest.approx((1.960 + 0.842) * arm.ate_se, rel=0.005)
    assert ite.plan(model).effect == pytest.approx(arm.detectable, rel=0.005)
    # Four tests share 2.5%. A slope on a standardised covariate has the average's error.
    assert arm.detectable_variation == pytest.approx((2.734 + 0.842) * arm.ate_se, rel=0.1)


def test_a_small_pilot_is_warned_of(pilot):
    model = fit(pilot[:90])

    with pytest.warns(ite.IteWarning, match="noise is known roughly"):
        ite.plan(model, effect=0.2)


def test_the_command_plans_from_numbers_and_from_a_model_file(command, pilot):
    assert json.loads(command("plan --baseline 0.1 --effect 0.02 --json").out)["rows"] == 7676
    assert "from 30% to 20%" in command("plan --baseline 0.3 --effect -0.1").out

    pilot.to_csv("pilot.csv", index=False)
    command(
        "fit pilot.csv -t t -y y -x all --model trees --set rounds=5 --propensity 0.5 -o pilot.ite"
    )
    found = json.loads(command("plan pilot.ite --effect 0.2 --json").out)
    assert found["rows"] == ite.plan(ite.Estimator.load("pilot.ite"), effect=0.2).rows
    assert "own arms" in command("plan pilot.ite --effect 0.2 --arms 3", 2).err


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"effect": 1}, "from one source"),
        ({"effect": 1, "sd": 1, "baseline": 0.5}, "from one source"),
        ({"sd": 1}, "--effect"),
        ({"sd": 1, "effect": 0}, "effect of 0"),
        ({"sd": 1, "effect": np.nan}, "takes a number"),
        ({"sd": 1, "effect": 1e-9}, "Check its units"),
        ({"baseline": 10, "effect": 2}, "0.1, for 10%"),
        ({"baseline": 0.1, "effect": 2}, "0.01 is one point"),
        ({"sd": 1, "effect": 1, "power": 80}, "such as 0.8"),
        ({"sd": 1, "effect": 1, "arms": 2.5}, "whole number"),
        ({"sd": 1, "effect": 1, "rows": 100, "power": 0.9}, "Leave one"),
        ({"sd": 1, "effect": 1, "icc": 0.1}, "both --cluster-size"),
        ({"pilot": "pilot.ite", "effect": 1}, "Estimator.load"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(asked, message):
    with pytest.raises(ite.IteError, match=message):
        ite.plan(**asked)


def test_the_power_for_unequal_arms_is_that_of_the_interval_that_fit_gives():
    plan, rng, found = ite.plan(baseline=0.02, effect=0.04, share=0.1), np.random.default_rng(0), []
    t = np.repeat([0, 1], plan.per_arm)
    for _ in range(1500):
        y = rng.binomial(1, 0.02 + 0.04 * t) * 1.0
        means = np.bincount(t, y) / np.bincount(t)
        weight, sampling = np.where(t, 10, -10 / 9), Sampling(np.ones(len(t)))
        thin = ThinData(
            riesz=weight[:, None],
            due=np.ones((len(t), 1)),
            residual=y - means[t],
            y=y,
            margins=YesNo().margins,
        )
        average = sampling.mean(means[1] - means[0] + weight * thin.residual)
        beyond = thin.beyond(np.ones(1), sampling, average.freedom)
        found.append(attrs.evolve(average, beyond=beyond).estimate.low > 0)
    assert np.mean(found) == pytest.approx(0.8, abs=0.03)
