"""Risks, ratios, numbers needed, E-values and pairs. Peers' values are statsmodels 0.15's."""

import json

import attrs
import numpy as np
import pytest
from known_effects import LinePerArm, analyse, first_arm, given, holds, labels_for, people

import ite
from ite.core.inference.findings.goal import Goal
from ite.core.inference.paper import e_values, risks
from ite.core.sampling import Estimate

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")


def counted(*arms, **options):
    """The summary of a table of (events, rows) in each arm, where no covariate tells anything."""
    events, rows = np.transpose(arms)
    y = np.concatenate([np.arange(n) < k for k, n in arms]) * 1.0
    study = ite.Study(
        x=np.random.default_rng(0).random((len(y), 1), dtype=np.float32),
        t=np.repeat(range(len(arms)), rows),
        y=y,
        arms=len(arms),
        binary=True,
        propensity=np.tile(rows / len(y), (len(y), 1)),
    )
    fit = given(np.tile(events / rows, (len(y), 1)), folds=np.arange(len(y)) % 5)
    return analyse(study, fit, labels_for(study), Goal(True), **options)


def limits(found):
    return found.value, found.low, found.high


def test_a_two_by_two_table_gives_the_textbooks_figures():
    arm = counted((120, 600), (120, 400)).arms["low"]

    # proportion_confint, and confint_proportions_2indep with method="score".
    assert limits(arm.risks.control) == pytest.approx((0.2, 0.1680, 0.2320), abs=3e-4)
    assert limits(arm.risks.treated) == pytest.approx((0.3, 0.2551, 0.3449), abs=3e-4)
    assert limits(arm.risk_ratio) == pytest.approx((1.5, 1.2044, 1.8662), rel=0.01)
    # The difference is 0.1, give or take 1.96 * sqrt(0.16 / 600 + 0.21 / 400) = 0.0551.
    assert limits(arm.nnt) == pytest.approx((10, 1 / 0.1551, 1 / 0.0449), rel=0.01)
    assert arm.nnt.more
    assert arm.e_value.estimate == pytest.approx(1.5 + 0.75**0.5)


def test_with_few_events_the_ratios_interval_holds_the_score_interval():
    arm = counted((10, 200), (3, 200)).arms["low"]

    ratio, low, high = limits(arm.risk_ratio)
    assert ratio == pytest.approx(0.3)
    assert 0.0898 / 1.5 < low < 0.0898
    assert 0.9938 < high < 0.9938 * 1.5
    assert not arm.nnt.more


def test_with_no_event_in_the_control_the_ratio_is_left_out_by_name():
    summary = counted((0, 200), (9, 200))

    assert summary.arms["low"].risk_ratio is None
    assert summary.arms["low"].nnt.value == pytest.approx(200 / 9)
    assert any("No risk ratio" in note for note in summary.notes)
    json.dumps(summary.to_dict(), allow_nan=False)


@pytest.mark.parametrize("events", [0, 2, 3, 4, 8, 19, 20, 21, 22])
def test_the_ratio_and_the_difference_agree_on_whether_there_is_an_effect(events):
    arm = counted((10, 200), (events, 200)).arms["low"]

    assert holds(arm.risk_ratio, 1) == holds(arm.average, 0) == (arm.nnt.high is None)


def test_a_number_needed_has_two_pieces_where_the_difference_could_be_zero():
    found = risks.number_needed(Estimate(-0.1, 0.0765, -0.25, 0.05))

    assert (found.value, found.low, found.high, found.opposite) == (10, 4, None, 20)
    assert not found.more


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        # RR + sqrt(RR * (RR - 1)), of the inverse where that is larger.
        ((3.9, 1.8, 8.7), (7.263, 3.0)),
        ((0.8, 0.71, 0.91), (1.809, 1.429)),
        ((2.0, 0.9, 4.4), (3.414, 1.0)),
    ],
)
def test_e_values_are_for_the_estimate_and_its_nearer_limit(ratio, expected):
    found = e_values.of_risk_ratio(Estimate(ratio[0], 1, *ratio[1:]))

    assert (found.estimate, found.interval) == pytest.approx(expected, abs=1e-3)


def test_a_numbers_e_value_is_from_its_standardised_difference():
    rng, table = people(600)
    y = 50 + 10 * rng.normal(-0.5 * table["t"])
    arm = first_arm(ite.Estimator(LinePerArm()).fit(table[["a", "b"]], y, treatment=table["t"]))

    ratio = np.exp(0.91 * -arm.ate / y.std(ddof=0))
    assert arm.e_value.estimate == pytest.approx(ratio + (ratio**2 - ratio) ** 0.5)
    assert arm.e_value.approximate
    assert arm.risk_ratio is arm.nnt is None


def test_known_chances_leave_nothing_for_an_e_value_to_doubt():
    arm = counted((120, 600), (120, 400), known_propensity=True).arms["low"]

    assert (arm.e_value, arm.confounders) == (None, ())


def test_one_treatment_against_another_is_their_own_two_by_two_table():
    (pair,) = counted((30, 300), (120, 600), (120, 400)).pairs

    assert (pair.arm, pair.against) == ("high", "low")
    assert limits(pair.effect) == pytest.approx((0.1, 0.0449, 0.1551), abs=3e-4)
    assert limits(pair.risk_ratio) == pytest.approx((1.5, 1.2044, 1.8662), rel=0.01)
    assert pair.nnt.value == pytest.approx(10)


def test_averages_for_different_rows_are_not_paired():
    rng, table = people(450)
    model = ite.Estimator(LinePerArm(), population="treated")
    model.fit(table[["a", "b"]], rng.random(450), treatment=rng.integers(3, size=450))

    assert model.summary().pairs == ()
    assert any("the control" in note for note in model.summary().notes)


def test_on_the_treated_their_own_risk_is_what_was_seen():
    rng, table = people(900)
    t = rng.binomial(1, np.where(table["a"] > 0, 0.7, 0.3))
    y = rng.binomial(1, np.where(table["a"] > 0, 0.5, 0.1) + 0.2 * t)
    model = ite.Estimator(LinePerArm(), population="treated")
    arm = first_arm(model.fit(table[["b"]].assign(old=table["a"] > 0), y, treatment=t))

    assert arm.risks.treated.value == pytest.approx(y[t == 1].mean())
    assert holds(arm.risks.control, 0.7 * 0.5 + 0.3 * 0.1)
    assert not holds(arm.risks.control, y[t == 0].mean())


def test_with_an_instrument_the_risks_are_those_of_compliers():
    rng, table = people(2000)
    kind = rng.choice(["never", "complies", "always"], 2000, p=[0.25, 0.5, 0.25])
    t = 1 * ((kind == "always") | ((kind == "complies") & (table["t"] == 1)))
    y = rng.binomial(1, np.where(kind == "complies", 0.1 + 0.2 * t, 0.8))

    for offer in (table["t"], 1 - table["t"]):
        model = ite.Estimator(LinePerArm())
        model.fit(table[["a", "b"]], y, treatment=t, instrument=offer)
        found, offered = first_arm(model).risks, table["t"] == 1
        # Wald's ratio, with the outcome counted only on one side.
        for side, risk in ((t, found.treated), (1 - t, found.control)):
            top, bottom = (v[offered].mean() - v[~offered].mean() for v in (y * side, side))
            assert risk.value == pytest.approx(top / bottom, abs=0.01)


def test_for_survival_the_ratio_is_of_the_events_risk():
    rng, table = people(600)
    time = rng.exponential(np.where(table["t"], 4, 2))
    model = ite.Estimator(LinePerArm(), horizon=1, measure="survival")
    model.fit(table[["a", "b"]], time.clip(max=2), treatment=table["t"], event=time < 2)
    arm, risk = first_arm(model), (time < 1).astype(float)

    expected = risk[table["t"] == 1].mean() / risk[table["t"] == 0].mean()
    assert arm.risk_ratio.value == pytest.approx(expected, abs=0.03)
    assert arm.ate > 0
    assert not arm.nnt.more


def test_the_json_has_the_ratio_and_the_number_needed():
    arm = counted((120, 600), (120, 400)).to_dict()["arms"]["low"]

    keys = attrs.fields_dict(Estimate).keys()
    assert arm["risk_ratio"].keys() == keys <= arm["nnt"].keys()
