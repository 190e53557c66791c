"""Subgroups at the user's cut points. Peers' values are statsmodels 0.15's."""

import json

import attrs
import numpy as np
import pandas as pd
import pytest
from known_effects import LinePerArm, analyse, first_arm, given, labels_for, people

import ite
from ite.core.inference.findings.goal import Goal

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")


def balanced():
    """Ages 0, 1 and 2 in 60 clusters, which are assigned whole and each have a level."""
    rng, place = np.random.default_rng(1), np.arange(1800)
    age, cluster = place % 3, place // 30
    t = cluster % 2
    level = (1 + age / 10) * rng.standard_normal(60)[cluster]
    y = rng.normal(0.05 * t * age + level, 1 + age / 4)
    return pd.DataFrame({"age": age, "t": t, "cluster": cluster, "y": y})


def by_age(table, clustered):
    means = table.groupby(["age", "t"])["y"].mean().unstack().to_numpy()
    study = ite.Study(
        x=table[["age"]].to_numpy(np.float32),
        t=table["t"].to_numpy(),
        y=table["y"].to_numpy(),
        cluster=table["cluster"].to_numpy() if clustered else None,
        propensity=np.full((len(table), 2), 0.5),
    )
    fit = given(means[table["age"]], folds=np.arange(len(table)) % 5)
    summary = analyse(study, fit, labels_for(study), Goal(True), subgroups=["x0:0.5:1.5"])
    return summary.arms["low"].subgroups[0]


@pytest.mark.parametrize(("clustered", "p"), [(False, 0.3085), (True, 0.0610)])
def test_the_interaction_is_that_of_a_regression_with_robust_errors(clustered, p):
    # The F-test of t:C(age) in y ~ t * C(age), with HC1 errors and with clustered ones.
    found = by_age(balanced(), clustered)

    assert [group.effect.value for group in found.groups] == pytest.approx(
        [-0.3698, -0.1301, -0.1694], abs=1e-4
    )
    assert found.interaction_p == pytest.approx(p, rel=0.1)


def test_a_few_clusters_give_no_test():
    table = balanced()[:240]
    table["cluster"] = table["cluster"].replace({4: 0, 6: 0, 5: 1, 7: 1})

    assert by_age(table, clustered=True).interaction_p is None


def test_the_command_counts_rows_and_events_at_the_cut_points(command):
    rng, table = people(600)
    table = table.assign(age=rng.integers(40, 80, 600), y=rng.integers(2, size=600))
    table["age"] = table["age"].mask(table.index < 60)
    table.to_csv("data.csv", index=False)

    line = "fit data.csv -t t -y y -x all --by age:65:50,a --model trees --set rounds=5 --json"
    age, other = json.loads(command(line).out)["arms"]["1"]["subgroups"]

    bands = pd.cut(table["age"], [0, 50, 65, 99]).cat.add_categories("gap").fillna("gap")
    counts = table.groupby([bands, "t"], observed=True)["y"].agg(["size", "sum"]).unstack()
    groups = pd.DataFrame(age["groups"])
    assert list(groups["label"]) == ["up to 50", "over 50 to 65", "over 65", "missing"]
    assert groups[["controls", "treated"]].to_numpy().tolist() == counts["size"].to_numpy().tolist()
    assert list(groups["events"]) == counts["sum"][[1, 0]].to_numpy().tolist()
    assert (age["cuts"], age["planned"], other["cuts"]) == ([50, 65], True, [])


def fit(table, *subgroups):
    model = ite.Estimator(LinePerArm(), subgroups=subgroups)
    return model.fit(table.drop(columns=["t", "y"]), table["y"], treatment=table["t"])


@pytest.fixture
def table():
    rng, table = people(400)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(60 * 24, size=400), "h")
    return table.assign(day=day, town=rng.choice(list("xyz"), 400), y=rng.standard_normal(400))


def test_a_date_is_cut_at_the_end_of_its_day(table):
    early, _ = first_arm(fit(table, "day:2020-01-31")).subgroups[0].groups

    assert early.rows == (table["day"] < "2020-02-01").sum()


def test_an_empty_range_is_named(table):
    summary = fit(table, "a:0:99").summary()

    assert len(summary.arms["1"].subgroups[0].groups) == 2
    assert any("'over 99'" in note for note in summary.notes)


def test_new_rows_are_cut_where_the_training_rows_were(table):
    model, new = fit(table[:200], "a:0.25"), table[200:]
    summary = model.evaluate(new.drop(columns=["t", "y"]), new["y"], treatment=new["t"])

    found = attrs.asdict(summary.arms["1"].subgroups[0])
    assert found["groups"][0]["rows"] == (new["a"] <= 0.25).sum()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("town:1", "not read as plain numbers"),
        ("a:old", "must be numbers"),
        ("a:nan", "must be numbers"),
        ("a:", "must be numbers"),
        ("day:5", "must be dates"),
        ("65", "Put colons between"),
        ("a:" + ":".join(map(str, range(12))), "at most 11"),
    ],
)
def test_bad_cut_points_are_refused(table, text, message):
    with pytest.raises(ite.IteError, match=message):
        fit(table, text)
