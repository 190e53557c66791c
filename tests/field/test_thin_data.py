"""Few treated rows, few events, skewed amounts and poor overlap."""

import numpy as np
import pytest
from known_effects import first_arm, holds, people
from scipy.special import expit

import ite
from ite.plugins.outcomes.outliers import outliers


def few_treated(treated, rows=2400):
    rng, table = people(rows)
    old = np.arange(rows) < 2000
    table["group"] = np.where(old, "old", "young")
    table["t"] = np.where(old, np.arange(rows) < treated, table["t"])
    return table.assign(y=table["a"] + table["t"] + rng.standard_normal(rows))


def test_a_group_with_seven_treated_rows_has_the_error_of_seven(fit):
    arm = first_arm(fit(few_treated(7), ["a", "group"], "trees", subgroups=["group"]))

    old, young = arm.subgroups[0].groups
    assert (old.label, old.treated, old.controls, young.label) == ("old", 7, 1993, "young")
    assert old.effect.high - old.effect.low > 0.9 * 2 * 1.96 / 7**0.5
    assert young.effect.high - young.effect.low < 0.5
    assert holds(old.effect, 1) and arm.ate_se > 0.25


def test_a_group_with_none_treated_is_not_known(fit):
    summary = fit(few_treated(0), ["a", "group"], "trees", subgroups=["group"]).summary()

    assert summary.arms["1"].ate_se > 0.7
    assert "no effect is shown for 'old'" in summary.notes[-1]
    assert "Poor overlap" in summary.warnings[0]


def test_no_event_among_the_controls_gives_newcombes_interval(fit):
    _, table = people(3100)
    table["t"], table["y"] = (table.index >= 100) * 1, (table.index >= 3060) * 1
    summary = fit(table, ["a"], "trees").summary()

    # Wilson's limits are 0 to 3.70% for 0 of 100, and 0.98% to 1.81% for 40 of 3,000.
    arm = summary.arms["1"]
    assert (arm.ate, arm.ate_low) == pytest.approx((0.0133, 0.0133 - 0.0372), abs=0.002)
    assert holds(arm.att, 0) and holds(summary.policy.values[1].gain, 0)


def test_intervals_for_mostly_zero_revenue_hold(fit):
    covered = {"amount": [], "number": []}
    for seed in range(40):
        rng, table = people(1200, seed)
        table["t"] = (table.index >= 100) * 1
        table["y"] = (rng.random(1200) < 0.05) * rng.lognormal(3, 1.2, 1200)
        table["chance"] = 11 / 12
        for kind, flags in covered.items():
            chosen = None if kind == "amount" else kind
            model = fit(table, ["a"], roles={"propensity": "chance"}, outcome_type=chosen)
            flags.append(holds(first_arm(model).average, 0))

    assert np.mean(covered["amount"]) >= 0.925 > np.mean(covered["number"])


def test_an_amount_is_never_predicted_below_zero_and_keeps_its_effects(fit):
    rng, table = people(600)
    table["y"] = np.exp(2 * table["a"]) * (rng.random(600) < 0.5)
    amount, number = (fit(table, ["a"], outcome_type=kind) for kind in (None, "number"))

    assert number.outcomes(table).min() < 0 <= amount.outcomes(table).min()
    assert amount.effect(table) == pytest.approx(number.effect(table))


def test_long_tails_are_seldom_taken_for_codes():
    rng = np.random.default_rng(0)
    heavy = [outliers(rng.standard_t(3, 500)).size > 0 for _ in range(200)]
    skewed = [outliers(rng.lognormal(0, 2, 500).round(), skewed=True).size > 0 for _ in range(200)]

    assert max(np.mean(heavy), np.mean(skewed)) <= 0.03


@pytest.fixture(scope="module")
def steep():
    rng, table = people(6000)
    table["chance"] = expit(2.5 * table["a"] - 3)
    table["t"] = rng.binomial(1, table["chance"])
    return table.assign(y=table["a"] + table["t"] * (1 + table["a"]) + rng.standard_normal(6000))


@pytest.mark.parametrize("population", ["treated", "overlap"])
def test_each_population_has_its_own_average(fit, steep, population):
    chance = steep["chance"]
    weight = chance if population == "treated" else chance * (1 - chance)
    model = fit(steep, ["a", "b"], population=population, subgroups=["b"])

    arm, truth = first_arm(model), np.average(1 + steep["a"], weights=weight)
    assert arm.ate == pytest.approx(truth, abs=2.5 * arm.ate_se) and arm.ate_se < 0.1
    assert np.mean([g.effect.value for g in arm.subgroups[0].groups]) == pytest.approx(
        truth, abs=0.2
    )
    assert model.summary().verdict.startswith("Among ")
    assert not any("Poor overlap" in warning for warning in model.summary().warnings)


def test_poor_overlap_is_noted_and_the_population_is_saved(fit, steep, tmp_path):
    assert "Poor overlap" in fit(steep, ["a", "b"]).summary().warnings[0]
    fit(steep[:900], ["a"], "trees", population="overlap").save(tmp_path / "m.ite")
    loaded = ite.Estimator.load(tmp_path / "m.ite")

    assert loaded.population == "overlap"
    assert loaded.evaluate(
        steep[900:], steep["y"][900:], treatment=steep["t"][900:]
    ).premises.population
    with pytest.raises(ite.IteError, match="Did you mean 'treated'"):
        fit(steep, ["a"], population="treat")


def test_chances_just_above_the_clip_are_not_called_real(fit):
    rng, table = people(4000)
    table["few"] = (table.index < 800) * 1
    table["t"] = rng.binomial(1, np.where(table["few"], 0.03, 0.5))
    summary = fit(table.assign(y=rng.standard_normal(4000)), ["few"]).summary()

    assert "20% of rows had only a slim chance" in " ".join(summary.text(full=True).split())


@pytest.mark.parametrize("model", ["auto-quick", "trees"])
def test_adding_ten_million_to_the_outcome_changes_nothing(fit, model):
    rng, table = people(600)
    table["y"] = table["a"] + table["t"] * (1 + table["b"]) + rng.standard_normal(600)
    plain, shifted = (
        fit(table.assign(y=table["y"] + shift), ["a", "b"], model, budget=0.3) for shift in (0, 1e7)
    )

    assert shifted.summary().verdict == plain.summary().verdict
    assert (shifted.recommend(table) == plain.recommend(table)).all()
