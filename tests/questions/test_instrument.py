import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import ite

pytestmark = pytest.mark.usefixtures("three_folds")


@pytest.fixture
def offers(people):
    """A hidden trait drives uptake and the outcome. The effect is 1 + risk; the old comply more."""

    def draw(rows=2000, strength=1.5, one_sided=False, seed=0):
        rng, X = people(rows, seed)
        z, hidden = rng.binomial(1, expit(0.5 * X["income"])), rng.standard_normal(rows)
        t = (
            1
            * (hidden < -0.7 + z * strength * (1 + 0.5 * (X["age"] > 0)))
            * (z if one_sided else 1)
        )
        y = X["income"] + t * (1 + X["risk"]) - hidden + 0.3 * rng.standard_normal(rows)
        return X, y, t, z

    return draw


def test_the_robust_interval_is_every_value_that_a_t_test_allows():
    rng = np.random.default_rng(0)
    bottom = 0.2 + rng.standard_normal(400)
    top = 2 * bottom + 0.6 * bottom.clip(0) + 0.3 * rng.standard_normal(400)
    sampling = ite.Sampling(np.ones(400))
    found = sampling.anderson_rubin(top, bottom).estimate
    assert found.value == pytest.approx(top.mean() / bottom.mean())
    for limit in (found.low, found.high):
        assert stats.ttest_1samp(top - limit * bottom, 0).pvalue == pytest.approx(0.05, abs=0.002)
    assert sampling.anderson_rubin(top, bottom - bottom.mean() + 0.05).estimate.high == np.inf


def test_the_interval_holds_when_the_instrument_is_weak():
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        first, second = rng.standard_normal((2, 200))
        bottom = 0.15 + first
        found = ite.Sampling(np.ones(200)).anderson_rubin(bottom + 3 * first + second, bottom)
        held.append(found.estimate.low <= 1 <= found.estimate.high)
    assert 0.93 < np.mean(held) < 0.99


def test_it_finds_the_effect_on_compliers_and_who_they_are(offers, fit):
    X, y, t, z = offers()
    model = fit(X, y, t, instrument=z)
    summary = model.summary()
    (arm,) = summary.arms.values()
    assert arm.ate_low < 1 < arm.ate_high < 1.3 and arm.unadjusted > 2 and not summary.warnings
    assert arm.varies and ite.metrics.pehe(model.effect(X), 1 + X["risk"]) < 0.25
    young, old = stats.norm.cdf([0.8, 1.55]) - stats.norm.cdf(-0.7)
    offer, share = (each.estimate for each in arm.related)
    assert share.low < (young + old) / 2 < share.high
    assert offer.value / share.value == pytest.approx(arm.ate)
    age = summary.traits[0]
    assert age.feature == "age"
    assert (
        age.among.low
        < (2 / np.pi) ** 0.5 * (old - young) / (old + young) + age.overall
        < age.among.high
    )
    assert (model.recommend(X) == (X["risk"] > -1)).mean() > 0.95
    with pytest.raises(ite.IteError, match="no outcome for each arm"):
        model.outcomes(X)


def test_a_constant_effect_does_not_vary_with_who_complies(offers, fit):
    X, y, t, z = offers(3000)
    (arm,) = fit(X, y + t * (4 - X["risk"]), t, instrument=z).summary().arms.values()
    assert arm.ate_low < 5 < arm.ate_high and not arm.varies


def test_with_full_compliance_the_average_is_that_of_plain_arms(offers, fit):
    X, y, t, _ = offers(400)
    plain, found = (fit(X, y, t, **given).summary().arms["1"] for given in ({}, {"instrument": t}))
    assert found.ate == pytest.approx(plain.ate)
    assert found.ate_low == pytest.approx(plain.ate_low, abs=0.002)


def test_the_instruments_coding_changes_nothing(offers, fit):
    X, y, t, z = offers(600, one_sided=True)
    found = [fit(X, y, t, instrument=each).summary() for each in (z, 1 - z)]
    assert all("Nobody was treated without the offer" in " ".join(each.notes) for each in found)
    first, second = (each.arms["1"] for each in found)
    assert first.ate == pytest.approx(second.ate, abs=first.ate_se / 2)
    assert second.related[1].estimate.value > 0.7 and second.varies
    gains = [[value.outcome.value for value in each.policy.values[:2]] for each in found]
    assert gains[0] == pytest.approx(gains[1], abs=0.1)


def test_a_weak_instrument_is_a_warning_and_an_idle_one_gives_no_number(people, fit):
    rng, X = people(800)
    z, place = np.arange(800) % 2, rng.permutation(400).repeat(2)
    y = rng.standard_normal(800)
    weak = fit(X, y, 1 * (place < 150 + 36 * z), instrument=z).summary()
    assert any("instrument is weak" in each for each in weak.warnings)
    with pytest.raises(ite.IteError, match="cannot be known: the data allow any value"):
        fit(X, y, 1 * (place < 150), instrument=z)


def test_defiers_stop_the_fit(people, fit):
    rng, X = people(1500)
    z = rng.integers(2, size=1500)
    t = rng.binomial(1, np.where(X["age"] > 0.7, 0.7 - 0.5 * z, 0.1 + 0.8 * z))
    with pytest.raises(ite.IteError, match="lowers uptake for 'age over"):
        fit(X, t + rng.standard_normal(1500), t, instrument=z)


def test_sites_whose_shares_of_offers_differ_are_compared_within(people, fit):
    rng, X = people(1200)
    site = rng.integers(12, size=1200)
    z = rng.binomial(1, np.where(site < 6, 0.8, 0.2))
    t = rng.binomial(1, 0.1 + 0.2 * (site < 6) + 0.6 * z)
    y = 3 * (site < 6) + t + rng.standard_normal(1200)
    y[:60] = np.nan
    for given in ({"strata": site}, {"cluster": site, "population": "overlap"}):
        options = {"population": given.pop("population", "all")}
        arm = fit(X, y, t, instrument=z, **given, **options).summary().arms["1"]
        assert arm.ate_low < 1 < arm.ate_high < 1.5


def test_the_commands_work_with_a_network(offers, command):
    X, y, t, z = offers(1400)
    frame = X.assign(y=y, t=t, letter=np.where(z, "sent", "none"))
    frame[:800].to_csv("a.csv", index=False)
    frame[800:].to_csv("b.csv", index=False)
    small = "--reps 1 --set mlp.widths=8 --set per-arm.widths=8 --set epochs=15 --set folds=2"
    small += " --set learning_rate=0.02"
    small += " --full"
    done = command(
        f"fit a.csv -t t -y y -x all --instrument letter {small} --higher-is-better -o m.ite "
        "--report r.html"
    )
    assert "The offer is letter = sent" in done.out and "share who comply" in done.out
    arm = json.loads(command("evaluate m.ite b.csv --json").out)["arms"]["1"]
    assert abs(arm["ate"] - 1) < 3 * arm["ate_se"] < 0.6 and arm["heterogeneity_p"] < 0.01
    command("predict m.ite b.csv -o p.csv")
    rows = pd.read_csv("p.csv")
    assert list(rows)[6:] == ["effect", "effect_low", "effect_high", "compliance", "recommended"]
    assert rows["compliance"].mean() == pytest.approx(0.62, abs=0.08)
    model, new = ite.Estimator.load("m.ite"), frame[800:]
    assert model.score(new, new.y, treatment=new.t) > model.score(
        new.assign(risk=-new.risk), new.y, treatment=new.t
    )


@pytest.mark.parametrize(
    ("z", "flags", "words"),
    [
        ("z * 0", "", "has 1 different value"),
        ("z + t", "", "has 3 different values"),
        ("z", "-x age,z", "is the instrument. Take it out"),
        ("1 * (age > 0)", "", "'age' all but determines"),
        ("z", "--model tarnet --set folds=1", "needs out-of-fold"),
    ],
)
def test_what_cannot_be_answered_is_refused(offers, command, z, flags, words):
    X, y, t, offer = offers(1000)
    frame = X.assign(y=y, t=t, z=offer)
    frame.assign(z=frame.eval(z)).to_csv("a.csv", index=False)
    error = command(f"fit a.csv -t t -y y -x all --instrument z {flags}", status=2).err
    assert words in " ".join(error.split())


def test_gaps_in_the_treatment_on_one_side_of_the_offer_are_refused(offers, fit):
    X, y, t, z = offers(400)
    with pytest.raises(ite.IteError, match="would undo the offer's randomness"):
        fit(X, y, t.mask((z == 0) & (t == 0) & (X["age"] > 0)), instrument=z)


def test_losing_those_who_refused_is_a_warning(offers, fit):
    X, y, t, z = offers(400)
    found = fit(X, y.mask((t == 0) & (X.index % 3 == 0)), t, instrument=z).summary()
    assert any("unequally by the treatment taken" in each for each in found.warnings)


def test_the_instrument_cannot_be_a_covariate(offers, fit):
    X, y, t, z = offers(200)
    with pytest.raises(ite.IteError, match="'sent' all but determines"):
        fit(X.assign(sent=z), y, t, instrument=z)
