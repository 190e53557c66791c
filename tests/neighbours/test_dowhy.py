"""DoWhy's `estimate_effect` and refuters, on a study whose effect is 2 + 2 * b."""

import numpy as np
import pytest
from known_effects import LinePerArm
from tiny_models import trial

import ite

dowhy = pytest.importorskip("dowhy")
pytestmark = pytest.mark.filterwarnings("ignore")
X, Y, T = trial(1500)
# Treatment leans on the modifier too, so the treated gain more than the others.
KEPT = ((X["b"] > 0) == T) | (X.index % 3 == 0)
TABLE = X.assign(y=Y, t=T.astype(bool), group=X.index % 40)[KEPT]
TRUE_EFFECTS = 2 + 2 * TABLE["b"]


def estimate(table=TABLE, modifiers=(), fit_params=None, **options):
    model = dowhy.CausalModel(
        table.copy(), "t", "y", common_causes=["a", "b"], effect_modifiers=list(modifiers)
    )
    estimand = model.identify_effect()
    parameters = {"init_params": {"model": LinePerArm(2)}, "fit_params": fit_params or {}}
    found = model.estimate_effect(
        estimand, "backdoor.ite.dowhy.IteEstimator", method_params=parameters, **options
    )
    return model, estimand, found


@pytest.mark.parametrize(
    ("target", "rows"),
    [
        ("ate", slice(None)),
        ("att", TABLE["t"]),
        ("atc", ~TABLE["t"]),
        (lambda table: table["b"] > 1, TABLE["b"] > 1),
        (TABLE[:5], slice(5)),
    ],
)
def test_each_target_gets_its_own_average(target, rows):
    found = estimate(target_units=target)[2]
    assert found.value == pytest.approx(TRUE_EFFECTS[rows].mean(), abs=0.15)
    np.testing.assert_allclose(found.cate_estimates, TRUE_EFFECTS[rows], atol=0.4)


def test_the_interval_is_that_of_a_direct_fit():
    options = {"confidence_intervals": True, "test_significance": True}
    found = estimate(fit_params={"cluster": "group"}, **options)[2]
    direct = ite.Estimator(LinePerArm(2))
    direct.fit(TABLE[["a", "b"]], TABLE["y"], treatment=TABLE["t"], cluster=TABLE["group"])
    arm = direct.summary().arms["True"]

    assert found.get_confidence_intervals() == pytest.approx((arm.ate_low, arm.ate_high))
    assert arm.ate_low < found.get_confidence_intervals(0.5)[0] < arm.ate
    assert found.get_standard_error() == arm.ate_se
    assert found.test_stat_significance()["p_value"] < 1e-6
    assert "adjusting for a, b" in str(found)


def test_text_arms_and_a_text_modifier():
    table = TABLE.assign(t=np.where(TABLE["t"], "x", "z"), c=np.where(TABLE["c"] > 0, "p", "q"))
    found = estimate(table, ["c"], control_value="z", treatment_value="x")[2]
    assert found.value == pytest.approx(TRUE_EFFECTS.mean(), abs=0.15)
    assert list(found.estimator.model_.feature_names_in_) == ["a", "b", "c"]


@pytest.mark.parametrize(("effect", "significant"), [(2, True), (0, False)])
def test_the_bootstrap_test_keeps_text_arms_and_clusters(effect, significant):
    """Whole groups are treated, and those happen to lie 0.3 higher, with a spread of 1."""
    group = np.arange(800) % 20
    shift = np.repeat(np.linspace(-1.5, 1.5, 10), 2) + (0.3 + effect) * (np.arange(20) % 2)
    table = X[:800].assign(y=X["a"][:800] + shift[group], group=group)
    table["t"] = np.where(group % 2, "x", "z")
    arms = {"control_value": "z", "treatment_value": "x"}
    found = estimate(table, fit_params={"cluster": "group"}, **arms)[2]
    np.random.seed(0)

    result = found.test_stat_significance("bootstrap", num_null_simulations=8)
    assert result["p_value"] < 0.01 if significant else result["p_value"] > 0.2


def test_an_older_dowhy_is_named(monkeypatch):
    monkeypatch.delattr("dowhy.causal_identifier.IdentifiedEstimand.get_adjustment_set")
    with pytest.raises(ite.IteError, match=r"DoWhy 0.13 or later"):
        estimate()


@pytest.mark.parametrize(
    ("refuter", "options", "expected"),
    [
        ("placebo_treatment_refuter", {"placebo_type": "permute"}, 0),
        ("random_common_cause", {}, TRUE_EFFECTS.mean()),
        ("data_subset_refuter", {}, TRUE_EFFECTS.mean()),
    ],
)
def test_refuters_refit_the_model(refuter, options, expected):
    model, estimand, found = estimate(fit_params={"cluster": "group"})
    refutation = model.refute_estimate(
        estimand, found, refuter, num_simulations=3, random_state=0, **options
    )
    assert refutation.new_effect == pytest.approx(expected, abs=0.3)
    assert refutation.new_effect != found.value


def test_an_unknown_target_is_refused():
    with pytest.raises(ite.IteError, match="Known: ate, att, atc"):
        estimate(target_units="everyone")
