import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from tiny_models import shrunk

import ite

pytestmark = pytest.mark.usefixtures("three_folds")
SMALL = {"epochs": 30, "folds": 2, "learning_rate": 0.01, "mlp.widths": [8]}


@pytest.fixture
def prices(people):
    """The rich pay more and buy more. Each row's best price, before costs, is 10 + risk."""
    rng, X = people(1500)
    price = 9 + 0.7 * X["income"] + 2 * rng.standard_normal(1500)
    return X, curve(X, price) + 0.5 * rng.standard_normal(1500), price.rename("price")


def curve(X, price):
    return 2 * X["income"] - 0.1 * (price - 10 - X["risk"]) ** 2


def slope(X):
    return 0.2 * (1 + X["risk"] - 0.7 * X["income"])


def test_it_finds_slopes_curves_and_best_doses(prices, fit):
    X, y, price = prices
    model = fit(X, y, price, dose=True, cost=0.1, options={"rounds": 10})
    summary = model.summary()
    arm = summary.arms["price"]
    assert arm.ate == pytest.approx(slope(X).mean(), abs=0.025) and arm.unadjusted > 0.4
    assert arm.varies and ite.metrics.pehe(model.effect(X), slope(X)) < 0.05
    assert any("bends" in each for each in summary.warnings)
    average = model.dose_response([7, 9, 11])
    truth = [curve(X, dose).mean() for dose in average["dose"]]
    assert (average["low"] < truth).all() and (truth < average["high"]).all()
    assert (average["high"] - average["low"]).max() < 0.35
    step, (low, high) = curve(X, 10) - curve(X, 8), model.effect_interval(X, T0=8, T1=10)
    assert ite.metrics.pehe(model.effect(X, T0=8, T1=10), step) < 0.12
    assert np.mean((low < step) & (step < high)) > 0.9
    assert model.effect(X, T0=price * 0 + 8, T1=10) == pytest.approx(model.effect(X, T0=8, T1=10))
    assert np.median(np.abs(model.recommend(X) - (9.5 + X["risk"]))) < 0.2


def test_the_doses_units_only_rescale_the_slope(people, fit):
    rng, X = people(500)
    dose = X["age"] + rng.standard_normal(500)
    y = rng.binomial(1, expit(X["age"] + (0.5 + X["risk"]) * dose))
    found = [fit(X, y, dose * unit, dose=True) for unit in (1, 2**20, 2**-10)]
    for model, unit in zip(found[1:], (2**20, 2**-10), strict=True):
        first, arm = (next(iter(each.summary().arms.values())) for each in (found[0], model))
        assert arm.ate * unit == pytest.approx(first.ate, rel=0.02) and arm.varies == first.varies
        assert model.effect_interval(X)[1] * unit == pytest.approx(
            found[0].effect_interval(X)[1], abs=0.02
        )
    chances = found[0].outcomes(X, doses=[-2, 2])
    assert chances.min() >= 0 and chances.max() <= 1


@pytest.mark.parametrize("role", ["cluster", "strata", "covariate"])
def test_groups_that_set_both_dose_and_outcome_are_compared_within(people, fit, role):
    rng, X = people(1200)
    branch = rng.integers(200, size=1200)
    level = rng.standard_normal(200)[branch]
    dose = level + 0.5 * X["age"] + rng.standard_normal(1200)
    y = 2 * level + X["age"] + 0.5 * dose + rng.standard_normal(1200)
    given = {} if role == "covariate" else {role: branch}
    X = X if given else X.assign(branch=[f"b{code}" for code in branch])
    model = fit(X, y, dose, dose=True, **given)
    (arm,) = model.summary().arms.values()
    assert arm.ate_low < 0.5 < arm.ate_high < 0.65 and not arm.varies
    assert model.effect(X).mean() == pytest.approx(0.5, abs=0.1)
    assert np.diff(model.dose_response([-1, 1])["outcome"]) == pytest.approx(1, abs=0.4)


def test_a_clean_study_has_no_warning_and_lost_outcomes_are_allowed_for(people, fit):
    rng, X = people(1500)
    dose = 0.4 * X["age"] + rng.standard_normal(1500)
    y = (1 + X["risk"]) * dose + X["age"] + rng.standard_normal(1500)
    assert not fit(X[:600], y[:600], dose[:600], dose=True).summary().warnings
    y[rng.random(1500) < expit(X["risk"] - 1.3)] = np.nan
    (arm,) = fit(X, y, dose, dose=True).summary().arms.values()
    assert arm.ate == pytest.approx(1 + X["risk"].mean(), abs=0.09)


@pytest.mark.parametrize(
    "spec",
    [
        ite.lookup("model", "vcnet").with_options({"vcnet.widths": [8]}),
        ite.lookup("model", "dose-drnet").with_options({"dose-drnet.widths": [8]}),
        ite.compose(
            5, balancer=["grl", "mmd"], options={"per-arm.widths": [8], "propensity.widths": []}
        ),
    ],
    ids=["vcnet", "dose-drnet", "five-with-balancers"],
)
def test_networks_learn_a_dose(prices, fit, spec, tmp_path):
    X, y, price = prices
    model = fit(X, y, price, spec, dose=True, options=SMALL)
    assert ite.metrics.pehe(model.effect(X), slope(X)) < 0.6 * slope(X).std()
    assert len(model.history_) and model.features(X).shape[0] == len(X)
    model.save(tmp_path / "m.ite")
    assert ite.Estimator.load(tmp_path / "m.ite").effect(X) == pytest.approx(model.effect(X))


@pytest.mark.parametrize(
    "name", ["tedvae", "abcei", "rcfr", "der-cfr", "transtee", "dragonnet-tr", "flextenet"]
)
def test_parts_that_read_every_representation_never_see_the_dose(prices, fit, name):
    X, y, price = (each[:150] for each in prices)
    model = fit(X, y, price, shrunk(name), dose=True)
    assert model.features(X.iloc[:5]) == pytest.approx(model.features(X)[:5], abs=1e-5)


def test_a_head_for_doses_says_so_on_arms(prices, fit):
    X, y, price = prices
    with pytest.raises(ite.IteError, match="needs the 'dose'"):
        fit(X, y, price > 9, "vcnet")


def test_the_commands_give_each_rows_curve(prices, command):
    X, y, price = prices
    frame = X.assign(y=y, price=price.round(2))
    frame[:700].to_csv("a.csv", index=False)
    frame[700:].to_csv("b.csv", index=False)
    assert "add --dose" in " ".join(command("fit a.csv -t price -y y -x all", status=2).err.split())
    done = command(
        "fit a.csv -t price -y y -x all --dose --higher-is-better --effort quick -o m.ite --report "
        "r.html --full"
    )
    assert "One more unit of price raises y" in done.out and "Rows near it" in done.out
    arm = json.loads(command("evaluate m.ite b.csv --json").out)["arms"]["price"]
    assert arm["ate_low"] < 0.2 < arm["ate_high"] and arm["heterogeneity_p"] < 0.01
    assert "extrapolated" in command("predict m.ite b.csv -o p.csv --doses 8,10.5,14").err
    rows = pd.read_csv("p.csv")
    assert np.abs(rows["outcome_10.5"] - curve(rows, 10.5)).mean() < 0.2
    assert rows.eval("dose_low <= recommended <= dose_high").all()
    assert "cannot be known" in command("predict m.ite b.csv -o q.csv --doses 99", status=2).err
    model, new = ite.Estimator.load("m.ite"), frame[700:]
    with pytest.raises(ite.IteError, match="support the average curve from"):
        model.dose_response([15])
    with pytest.raises(ite.IteError, match="both doses"):
        model.effect(X, T1=10)
    assert model.score(new, new.y, treatment=new.price) > model.score(
        new.assign(risk=-new.risk), new.y, treatment=new.price
    )


@pytest.mark.parametrize(
    ("price", "flags", "words"),
    [
        ("2 * age + risk", "", "all but determine the dose"),
        ("1 * (price > 9)", "", "only 2 different numbers"),
        ("price", "--control 0", "no control arm"),
        ("price", "--propensity 0.5", "no propensity"),
        ("price", "--budget 0.2", "a cost for each unit"),
        ("price", "--population treated", "no choice of population"),
    ],
)
def test_what_cannot_be_answered_is_refused(prices, command, price, flags, words):
    X, y, given = prices
    frame = X.assign(y=y, price=given)[:300]
    frame.assign(price=frame.eval(price)).to_csv("a.csv", index=False)
    error = command(f"fit a.csv -t price -y y -x all --dose {flags}", status=2).err
    assert words in " ".join(error.split())


def test_a_few_doses_are_each_a_place_on_the_curve(people, fit):
    rng, X = people(600)
    dose = rng.choice([0, 5, 10, 20], 600)
    model = fit(X, np.sqrt(dose) + 0.3 * rng.standard_normal(600), dose, dose=True)
    assert model.dose_response()["outcome"].tolist() == pytest.approx(
        np.sqrt([0, 5, 10, 20]), abs=0.1
    )
    assert any("only 4 different numbers" in each for each in model.summary().warnings)


def test_nhefs_agrees_with_the_published_slope(benchmark_files, fit):
    X = pd.read_csv(benchmark_files / "nhefs_dose.csv")
    y, dose = X.pop("wt82_71"), X.pop("smkintensity82_71")
    summary = fit(X, y, dose, dose=True, categorical=["education", "exercise", "active"]).summary()
    (arm,) = summary.arms.values()
    assert arm.ate_low < -0.10 < arm.ate_high < 0
    warnings = " ".join(summary.warnings)
    assert "exactly 0" in warnings


def test_the_band_holds_on_a_confounded_power_law_though_trees_flatten_it(fit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1))
    dose, base = np.exp(0.35 * X[:, 0] + rng.normal(0, 0.3, 1000)), np.exp(0.5 * X[:, 0])
    y = base * dose**-1.5 * rng.gamma(25, 1 / 25, 1000)
    curve = fit(X, y, dose, "trees", dose=True, options={"rounds": 40}).dose_response()

    truth = base.mean() * curve["dose"] ** -1.5
    assert ((curve["low"] < truth) & (truth < curve["high"])).mean() > 0.9
    assert curve["outcome"][0] == pytest.approx(truth[0], rel=0.07)


def test_a_chance_is_zero_at_doses_that_nobody_responds_to(fit):
    rng = np.random.default_rng(0)
    X, dose = rng.normal(size=(300, 2)), rng.normal(size=300)
    curve = fit(X, dose > 1, dose, dose=True, options={"rounds": 2}).dose_response()
    assert curve["outcome"][0] == pytest.approx(0, abs=0.02)
