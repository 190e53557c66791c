"""P-values, lifts and several outcomes."""

import json

import numpy as np
import pandas as pd
import pytest
import shop
from statsmodels.stats import multitest, proportion, weightstats

import ite
from ite.core.inference.findings.goal import Guardrail
from ite.core.sampling import Estimate

TRIAL = shop.mailed(shop.customers(3000))
OUTCOMES = ["spend", "bought", "rating", "complaints"]


@pytest.fixture(scope="module")
def readout():
    return ite.Estimator().fit(None, TRIAL[OUTCOMES], treatment=TRIAL["mail"]).summary()


@pytest.mark.parametrize("name", OUTCOMES)
def test_with_no_covariates_the_figures_are_those_of_statsmodels(readout, name):
    y = TRIAL[name].dropna().map(lambda cell: {"yes": 1.0, "no": 0.0}.get(cell, cell))
    sides = [weightstats.DescrStatsW(y[TRIAL["mail"] == arm]) for arm in (1, 0)]
    welch, found = weightstats.CompareMeans(*sides), readout.outcomes[name].arms["1"]
    assert found.ate == pytest.approx(sides[0].mean - sides[1].mean, rel=1e-9)
    assert found.ate_se == pytest.approx(welch.std_meandiff_separatevar, rel=1e-9)
    limits = welch.tconfint_diff(usevar="unequal")
    assert (found.ate_low, found.ate_high) == pytest.approx(limits, abs=2e-3 * found.ate_se)
    assert found.p_alone == pytest.approx(welch.ttest_ind(usevar="unequal")[1], abs=1e-4)
    assert found.lift.value == pytest.approx(sides[0].mean / sides[1].mean - 1, rel=1e-9)
    if name == "bought":
        counts = [int(each) for side in sides for each in (side.sum, side.nobs)]
        ratio = proportion.confint_proportions_2indep(*counts, compare="ratio", method="score")
        assert (found.lift.low + 1, found.lift.high + 1) == pytest.approx(ratio, rel=3e-3)


def test_further_tests_are_holms_and_stricter_when_the_first_finds_nothing(readout):
    first, *others = (each.arms["1"] for each in readout.outcomes.values())
    holm = multitest.multipletests([each.p_alone for each in others], method="holm")[1]
    assert [each.p_value for each in others] == pytest.approx(holm)
    assert first.p_value == first.p_alone == readout.arms["1"].p_value
    y = TRIAL[["rating"]].assign(slight=TRIAL["rating"] + 0.12 * TRIAL["mail"])
    after_a_null = ite.Estimator().fit(None, y, treatment=TRIAL["mail"]).summary().outcomes
    slight = after_a_null["slight"].arms["1"]
    assert after_a_null["rating"].arms["1"].p_value > 0.05
    assert slight.p_value == pytest.approx(5 * slight.p_alone)


@pytest.mark.parametrize("seed", range(6))
def test_a_p_value_agrees_with_its_interval_where_events_are_few(seed):
    rng, t = np.random.default_rng(seed), np.arange(300) % 2
    y = rng.random(300) < 0.01 + 0.05 * t
    arm = ite.Estimator().fit(None, y, treatment=t).summary().arms["1"]
    assert (arm.p_value < 0.05) == arm.average.excludes_zero


CENTS = np.random.default_rng(0).lognormal(6, 0.5, len(TRIAL))


@pytest.mark.parametrize(
    ("name", "y", "lifted"),
    [
        ("weight gain", TRIAL["rating"] * 8 - 53, False),
        ("lwage", np.log(CENTS.round()).astype(np.float32), False),
        ("log(price)", np.log(CENTS), False),
        ("LnIncome", np.log(CENTS), False),
        ("net revenue", np.where(np.arange(len(CENTS)) % 50, CENTS, -CENTS), True),
        ("login_minutes", CENTS, True),
        ("logs", CENTS.round(), True),
    ],
)
def test_a_lift_needs_an_outcome_with_a_true_zero(name, y, lifted):
    outcomes = pd.DataFrame({name: y, f"{name} again": np.asarray(y)[::-1]})
    summary = ite.Estimator().fit(None, outcomes, treatment=TRIAL["mail"]).summary()
    assert summary.control_mean > 2
    assert [each.arms["1"].lift is not None for each in summary.outcomes.values()] == [lifted] * 2


def test_there_is_no_lift_over_a_mean_that_may_be_zero():
    y = TRIAL["spend"].where(TRIAL["mail"] == 1, TRIAL["spend"] / 10 - 1)
    assert ite.Estimator().fit(None, y, treatment=TRIAL["mail"]).summary().arms["1"].lift is None


@pytest.mark.parametrize(
    ("limit", "at_most", "status"),
    [
        (3, True, "holds"),
        (2, True, "unclear"),
        (0.5, True, "fails"),
        (0.5, False, "holds"),
        (2, False, "unclear"),
        (3, False, "fails"),
    ],
)
def test_a_guardrail_is_judged_by_the_interval(limit, at_most, status):
    assert Guardrail("y", limit, at_most).status(Estimate(1.8, 0.4, 1.0, 2.6)) == status


def test_outcomes_share_one_fit_file_and_table(command, monkeypatch):
    from ite.core.nuisance import propensity

    calls, fit = [], propensity.cross_fit_propensity
    monkeypatch.setattr(propensity, "cross_fit_propensity", lambda *a: calls.append(1) or fit(*a))
    TRIAL[:900].to_csv("a.csv", index=False)
    TRIAL[900:1800].drop(columns="rating").to_csv("b.csv", index=False)
    line = "fit a.csv -t mail -y spend,bought,rating -x age,plan -m trees --set rounds=10"
    line += " --set learning_rate=0.4"
    found = json.loads(command(f"{line} --at-most complaints=0.1 -o m.ite --json").out)
    assert len(calls) == 1
    assert list(found["outcomes"]) == OUTCOMES
    assert found["outcomes"]["spend"]["arms"]["1"]["ate"] == found["arms"]["1"]["ate"]
    assert found["guardrails"] == {"complaints": {"1": "fails"}}
    command("predict m.ite b.csv -o out.csv")
    out = pd.read_csv("out.csv")
    assert out["spend_effect"].equals(out["effect"])
    assert np.abs(out["complaints_effect"] - shop.harm(out)).mean() < 0.15
    assert found["outcomes"]["bought"]["arms"]["1"]["ate"] == pytest.approx(0.2, abs=0.05)
    model = ite.Estimator.load("m.ite")
    assert model.effect(out, outcome="bought") == pytest.approx(out["bought_effect"].to_numpy())
    assert model.summary().to_dict() == found
    later = json.loads(command("evaluate m.ite b.csv --json").out)
    assert list(later["outcomes"]) == ["spend", "bought", "complaints"]
    assert "guardrail on complaints fails" in command("report m.ite").out


def test_every_outcome_has_the_first_ones_folds():
    model = shop.estimator().fit(
        TRIAL[["age"]][:600], TRIAL[OUTCOMES][:600], treatment=TRIAL["mail"][:600]
    )
    scored = model._result.rows.scored
    assert all(np.array_equal(each.scores.folds, scored.scores.folds) for each in scored.further)


def test_a_further_outcome_is_checked_and_is_never_a_covariate():
    rows = TRIAL[:600].assign(echo=TRIAL["complaints"][:600] * 2)
    y = rows[["spend", "complaints"]]
    with pytest.raises(ite.IteError, match=r"For the outcome 'complaints'.*'echo' all but gives"):
        shop.estimator().fit(rows[["age", "echo"]], y, treatment=rows["mail"])
    model = shop.estimator().fit(rows[["age", "complaints"]], y, treatment=rows["mail"])
    assert list(model.feature_names_in_) == ["age"]


def other_question(name):
    rng, rows = np.random.default_rng(0), TRIAL[:800]
    t, noise = rows["mail"], rng.normal(size=800)
    if name == "event":
        lasted, left = rng.exponential(1 + t), rng.uniform(0, 8, 800)
        return {"horizon": 2}, np.minimum(lasted, left), t, {"event": lasted < left}
    if name == "instrument":
        took = t * (rng.random(800) < 0.7)
        return {}, noise + took, took, {"instrument": t}
    if name == "dose":
        return {"dose": True}, noise, pd.Series(rng.uniform(0, 2, 800)), {}
    unit, time = np.arange(800) // 4, np.arange(800) % 4
    return {}, noise + unit % 7, pd.Series((unit % 2) * (time > 1)), {"unit": unit, "time": time}


@pytest.mark.parametrize("name", ["event", "instrument", "dose", "panel"])
def test_further_outcomes_and_guardrails_go_with_every_question(name, tmp_path):
    how, first, t, roles = other_question(name)
    second = 5 + 2 * t + np.random.default_rng(1).normal(size=800)
    y = pd.DataFrame({"first": first, "second": second.mask(np.arange(800) % 12 == 0)})
    if name == "dose":
        with pytest.raises(ite.IteError, match="a dose has none"):
            shop.estimator(at_most={"second": 1}, **how).fit(None, y, treatment=t)
    model = shop.estimator(at_most=None if name == "dose" else {"second": 1}, **how)
    model.fit(None, y, treatment=t, **roles).save(tmp_path / "m.ite")
    summary = ite.Estimator.load(tmp_path / "m.ite").summary()
    (effect,) = summary.outcomes["second"].arms.values()
    assert abs(effect.ate - 2) < 3 * effect.ate_se < 1
    assert abs(effect.lift.value - 2 / (7 if name == "dose" else 5)) < 3 * effect.lift.se
    if name != "dose":
        assert summary.guardrails == {"second": {"1": "fails"}}
        assert "Choose" not in summary.verdict
        assert model.recommend(None)[0] in (0, "no offer")
