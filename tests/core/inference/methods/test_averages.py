import attrs
import numpy as np
import pytest
from known_effects import LinePerArm, analyse, given, labels_for, scores_of, simulate, summarise

from ite.core.inference.findings.goal import Goal
from ite.core.learner import train
from ite.core.run import Run
from ite.core.study import Feature, Study


def test_the_averages_of_four_rows_by_hand():
    chance = np.array([0.5, 0.25, 0.5, 0.75])
    study = Study(
        x=np.zeros((4, 1)),
        t=np.array([1, 1, 0, 0]),
        y=np.array([5.0, 2.0, 2.0, 0.0]),
        propensity=np.column_stack([1 - chance, chance]),
    )
    scores = scores_of(study, given(np.tile([1.0, 3.0], (4, 1))), known=True)

    # Scores: 2 + 2/0.5, 2 - 1/0.25, 2 - 1/0.5 and 2 + 1/0.25.
    assert scores.average(1).value == pytest.approx((6 - 2 + 0 + 6) / 4)
    # The treated exceed the control's prediction by 4 and 1; controls by 1 and -1, at odds 1 and 3.
    assert scores.by_contrast[0].att.value == pytest.approx((4 + 1 - 1 + 3) / 2)


@pytest.mark.parametrize("score", ["ATE", "ATTE"])
@pytest.mark.parametrize("binary", [False, True])
def test_averages_and_errors_match_doubleml_on_the_same_predictions(score, binary):
    doubleml = pytest.importorskip("doubleml")
    study = simulate(binary=binary)
    fit = train(LinePerArm(), study, Run())
    if binary:
        fit = attrs.evolve(fit, held_out=fit.held_out.clip(0.01, 0.99))
    ours = analyse(study, fit, labels_for(study), Goal(True), model="lines", known_propensity=False)

    theirs = doubleml.DoubleMLIRM(
        doubleml.DoubleMLData.from_arrays(study.x.astype(float), study.y, study.t),
        doubleml.utils.DMLDummyRegressor(),
        doubleml.utils.DMLDummyClassifier(),
        score=score,
    )
    given = {"ml_g0": fit.held_out[:, :1], "ml_g1": fit.held_out[:, 1:]}
    theirs.fit(external_predictions={"d": given | {"ml_m": study.propensity[:, 1:]}})

    found = ours.arms["low"].average if score == "ATE" else ours.arms["low"].att
    assert (found.value, found.se) == pytest.approx((theirs.coef[0], theirs.se[0]), rel=1e-9)
    if score == "ATE":
        robustness = theirs.sensitivity_analysis().sensitivity_params["rv"][0]
        assert ours.arms["low"].sensitivity.estimate == pytest.approx(robustness, abs=1e-4)


def test_a_right_propensity_mends_a_useless_outcome_model():
    study = simulate(rows=20_000, arms=3)
    scores = scores_of(study, given(np.zeros((len(study), 3))), known=True)

    assert study.y[study.t == 1].mean() - study.y[study.t == 0].mean() > 1.5
    assert [scores.average(arm).value for arm in (1, 2)] == pytest.approx([1, -0.5], abs=0.08)


def test_a_right_outcome_model_mends_a_useless_propensity():
    study = simulate(rows=20_000)
    summary = summarise(attrs.evolve(study, propensity=np.full((len(study), 2), 0.5)))

    assert summary.arms["low"].ate == pytest.approx(1, abs=0.05)


def test_weights_change_the_population_that_is_averaged():
    study = simulate(rows=8000)
    summary = summarise(attrs.evolve(study, weight=(study.x[:, 1] > 0) * 7.0 + 1e-9))

    # The effect is 1 + x1, and a half-normal has mean 0.798.
    assert summary.arms["low"].ate == pytest.approx(1.798, abs=0.1)


def test_clusters_widen_the_error_when_they_are_assigned_whole():
    study = simulate(rows=1500, clusters=30)
    clustered, naive = summarise(study), summarise(attrs.evolve(study, cluster=None))

    assert clustered.clusters == 30
    assert clustered.arms["low"].ate_se > 3 * naive.arms["low"].ate_se


def test_subgroups_follow_levels_and_empty_cells():
    study = simulate(rows=6000)
    high = study.x[:, 1] > 0
    study = attrs.evolve(study, x=np.column_stack([study.x, high, ~high]))
    features = (
        *labels_for(study).features[:4],
        Feature(column="region", kind="level", level="north"),
        Feature(column="region", kind="missing"),
    )
    summary = summarise(study, labels=labels_for(study, features=features), subgroups=("region",))

    (found,) = summary.arms["low"].subgroups
    assert {group.label: group.effect.value for group in found.groups} == pytest.approx(
        {"north": 1.8, "missing": 0.2}, abs=0.12
    )
    assert [group.rows for group in found.groups] == [high.sum(), (~high).sum()]


def test_both_levels_of_one_feature_have_their_own_names():
    study = simulate()
    study = attrs.evolve(study, x=(study.x[:, :1] > 0).astype(np.float32))
    labels = labels_for(
        study, features=(Feature(column="sex", kind="level", level="male", other="female"),)
    )

    (found,) = summarise(study, labels=labels).arms["low"].subgroups
    assert [group.label for group in found.groups] == ["female", "male"]
