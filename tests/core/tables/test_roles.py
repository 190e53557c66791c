"""Treatments, outcomes, weights, clusters and propensities."""

import numpy as np
import pandas as pd
import pytest
from known_effects import build_study

from ite.core.errors import IteError, IteWarning

pytestmark = pytest.mark.filterwarnings("error::ite.core.errors.IteWarning")
ROWS = 60
X = pd.DataFrame({"x": np.cos(np.arange(ROWS))})


def cycle(values):
    return [values[row % len(values)] for row in range(ROWS)]


def build(t=(0, 1), y=(0.5, 1.5, 4.0), **options):
    return build_study(X, cycle(y), treatment=cycle(t), **options)


@pytest.mark.parametrize(
    "labels",
    [
        (1, 0),
        (True, False),
        ("drug", "placebo"),
        ("RHC", "No RHC"),
        ("Yes", "No"),
        ("a", "None"),
        ("a", "No treatment"),
    ],
)
def test_an_evident_control_is_arm_zero(labels):
    study, schema, _ = build(labels)
    assert schema.arms == labels[::-1]
    assert study.t[:2].tolist() == [1, 0]


@pytest.mark.parametrize("labels", [(1, 2), ("a", "b"), ("placebo", "control", "drug")])
def test_any_other_control_is_asked_for(labels):
    with pytest.raises(IteError, match="--control"):
        build(labels)
    assert build(labels, control=str(labels[1]).upper())[1].arms[0] == labels[1]


def test_na_among_abbreviations_is_never_read_silently():
    with pytest.warns(IteWarning, match="'NA' is read as a group"):
        assert build(cluster=cycle(("EU", "NA", "APAC")))[0].cluster[:4].tolist() == [0, 1, 2, 0]


def test_an_outcome_may_have_a_unit():
    assert build(y=("$3,168.5", "$2", "-$4"))[0].y[:3].tolist() == [3168.5, 2, -4]


def test_numeric_arms_are_sorted_as_numbers():
    assert build(("10", "0", "5"))[1].arm_names == ("0", "5", "10")


def test_labels_that_differ_in_case_or_spaces_are_one_arm():
    with pytest.warns(IteWarning, match="read as one"):
        study, schema, _ = build(("drug", "placebo", "Drug ", "drug"))
    assert schema.arms == ("placebo", "drug")
    assert study.t[:4].tolist() == [1, 0, 1, 1]


def test_rows_without_treatment_outcome_or_weight_are_left_out_and_counted():
    t, y = (0, 1, None, "", 0, 1), (1, 0, 3, 4, np.nan, 6)
    study, _, reading = build(t, y, weight=cycle((1, 2, np.nan, 1, 1, 0)))
    assert (reading.rows, reading.rows_dropped) == (20, 40)
    assert study.y[:4].tolist() == [1, 0, 1, 0]
    np.testing.assert_allclose(study.x[:4, 0], np.cos([0, 1, 6, 7]), rtol=1e-6)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.linspace(0, 1, ROWS), "continuous treatment"),
        ([f"arm {i}" for i in range(21)], "limit is 20 arms"),
        ([None], "No row has both"),
    ],
)
def test_unusable_treatments_are_explained(labels, cause):
    with pytest.raises(IteError, match=cause):
        build(labels)


@pytest.mark.parametrize("labels", [(1, 0), (True, False), ("Yes", "No"), ("y", "n")])
def test_an_evident_yes_is_one(labels):
    study, schema, _ = build(y=labels)
    assert (study.binary, schema.positive, study.y[:2].tolist()) == (True, labels[0], [1, 0])


def test_any_other_yes_is_asked_for():
    with pytest.raises(IteError, match=r"'alive', 'dead'.*--positive"):
        build(y=("dead", "alive"))
    assert build(y=("dead", "alive"), positive="Alive")[0].y[:2].tolist() == [0, 1]


def test_an_outcome_coded_one_and_two_is_a_number_until_told_otherwise():
    with pytest.warns(IteWarning, match="--positive"):
        assert not build(y=(1, 2))[0].binary
    assert build(y=(1, 2), positive="1")[0].y[:2].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (("1.5", "2.5", "lost"), "'lost' in row 2"),
        (("1.5", "(2.5)", "(3.5)"), r"'\(2\.5\)' in row 1"),
        (("1,5", "2,5", "3"), "--decimal"),
        (("1 kg", "2 kg", "3 lb"), "mixes units"),
        ((1.5, np.inf), "infinite"),
        ((3,), "in every row"),
    ],
)
def test_unusable_outcomes_are_explained(values, cause):
    with pytest.raises(IteError, match=cause):
        build(y=values)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weight": cycle((1, -1))}, "negative in row 1"),
        ({"weight": [1, 2]}, "60 rows, but the weight has 2"),
        ({"cluster": cycle(("a", "b", None))}, "missing in row 2"),
        ({"cluster": cycle(("a",))}, "same in every row"),
        ({"propensity": 1.0}, "strictly between"),
        ({"propensity": cycle((0.5, np.nan))}, "row 1"),
    ],
)
def test_unusable_design_columns_are_explained(options, cause):
    with pytest.raises(IteError, match=cause):
        build(**options)


def test_propensities_follow_the_arms():
    def first(**options):
        return build(**options)[0].propensity[0].tolist()

    assert first(propensity=0.25) == [0.75, 0.25]
    assert first(t="abc", control="b", propensity={"c": 0.125, "a": 0.25}) == [0.625, 0.25, 0.125]


def test_a_shuffled_series_is_not_matched_by_position():
    table = X.set_axis(range(100, 160))
    treatment = pd.Series(cycle((0, 1)), index=table.index[::-1])
    with pytest.raises(IteError, match="another order"):
        build_study(table, table["x"].to_numpy(), treatment=treatment)


def test_the_treatment_cannot_be_its_own_covariate():
    table = X.assign(t=cycle((0, 1)))
    with pytest.warns(IteWarning, match="is the treatment"):
        study, _, _ = build_study(table, np.arange(ROWS), treatment=table["t"])
    assert study.x.shape == (ROWS, 1)
