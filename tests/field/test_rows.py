"""Copied rows, tables of counts and missing outcomes."""

import json

import numpy as np
import pandas as pd
import pytest
from known_effects import build_study, first_arm, holds, people
from scipy.special import expit

import ite
from ite.core.errors import gathering_warnings


@pytest.fixture
def original():
    rng, table = people(880)
    table["t"] = (np.arange(880) < 80) * 1
    return table.assign(y=table["a"] + table["t"] + rng.standard_normal(880))


def test_copies_give_the_result_of_the_original_rows(fit, original):
    table = pd.concat([original, *[original[:80]] * 9], ignore_index=True)
    copied, plain = fit(table, ["a", "b"]), fit(original, ["a", "b"])

    assert first_arm(copied) == first_arm(plain)
    assert (copied.summary().rows, copied.summary().copies) == (1600, 720)
    assert copied.summary().checks[0].text.startswith("720 rows are exact copies")


def test_copies_keep_their_weight_where_the_propensity_counts_them(fit, original):
    table = pd.concat([original, *[original[:80]] * 9], ignore_index=True).assign(chance=0.5)
    arm = first_arm(fit(table, ["a", "b"], roles={"propensity": "chance"}))

    # The error of a difference between 80 rows and 800, with unit noise.
    assert arm.ate_se == pytest.approx((1 / 80 + 1 / 800) ** 0.5, rel=0.2)
    assert holds(arm.average, 1)


@pytest.mark.parametrize("seed", range(24))
def test_rows_that_agree_by_chance_are_not_copies(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(200, 4000), rng.integers(1, 10)
    z = 3 * (seed % 2) * rng.normal(size=(rows, 1)) + rng.normal(size=(rows, columns))
    t, y = rng.integers(2, size=rows), z[:, 0] + rng.normal(size=rows)
    y = [y > 0, y.round(1), np.maximum(y, 0).round(2)][seed % 3]

    with gathering_warnings(quiet=True) as heard:
        study = build_study(np.digitize(z, np.linspace(-2, 2, 1 + seed // 2)), y, treatment=t)[0]
    assert (len(study), heard) == (rows, [])


def test_a_table_of_counts_is_the_table_of_its_people(command):
    rng, table = people(2000)
    table = (table > 0).astype(int)
    table["y"] = rng.binomial(1, 0.2 + 0.3 * table["a"] + 0.1 * table["t"])
    counts = table.value_counts().reset_index()
    counts.to_csv("counts.csv", index=False)
    counts.loc[counts.index.repeat(counts["count"]), list(table)].to_csv("all.csv", index=False)
    short, long = (
        json.loads(command(f"fit {data} -t t -y y -x all --model trees --json").out)
        for data in ("counts.csv --frequency count", "all.csv")
    )

    assert (short["rows"], short["arms"]) == (2000, long["arms"])


@pytest.mark.parametrize(("count", "cause"), [(1.5, "not a whole number"), (1e9, "the limit is")])
def test_impossible_counts_are_refused(fit, original, count, cause):
    with pytest.raises(ite.IteError, match=cause):
        fit(original.assign(n=count), ["a"], roles={"frequency": "n"})


def with_dropout(seed=0):
    rng, table = people(3000, seed)
    table["y"] = table["b"] + table["t"] * (1 + 1.5 * table["a"]) + rng.standard_normal(3000)
    lost = (table["t"] == 1) & (rng.random(3000) < expit(-1.5 * table["a"] - 0.5))
    return table.assign(y=table["y"].mask(lost))


@pytest.mark.parametrize("model", [None, "trees", "auto-quick"])
def test_dropout_is_answered_for_all_who_were_enrolled(fit, model):
    table = with_dropout()
    summary = fit(table, ["a", "b"], model).summary()

    arm, lost = summary.arms["1"], int(table["y"].isna().sum())
    assert holds(arm.average, 1 + 1.5 * table["a"].mean())
    assert arm.attrition.complete_case.low > 1.1
    assert arm.attrition.low < 1 < arm.attrition.high
    assert (summary.rows, summary.rows_dropped) == (3000 - lost, lost)
    assert [each.lost for each in summary.losses] == [0, lost]
    assert "Outcomes are missing unequally" in summary.warnings[0]


def test_the_bounds_of_a_yes_no_outcome_by_hand(fit):
    _, table = people(400)
    table["t"], table["chance"] = np.arange(400) // 200, 0.5
    table["y"] = np.repeat([1, 0, np.nan, 1, 0, np.nan], [50, 130, 20, 80, 60, 60])
    lost = first_arm(fit(table, ["a"], "trees", {"propensity": "chance"})).attrition

    assert (lost.low, lost.high) == pytest.approx((80 / 200 - 70 / 200, 140 / 200 - 50 / 200))


def test_equal_loss_by_chance_is_shown_and_not_warned_of(fit, original):
    summary = fit(original.assign(y=original["y"].mask(original.index % 10 == 0)), ["a"]).summary()

    assert (summary.warnings, [each.lost for each in summary.losses]) == ((), [80, 8])


def test_a_lost_row_needs_no_cluster_weight_or_propensity(fit, original):
    table = original.assign(school=np.arange(880) % 40, w=1.0, chance=0.1)
    table.loc[[0, 100], ["y", "school", "w", "chance"]] = np.nan
    roles = {"cluster": "school", "sample_weight": "w", "propensity": "chance"}

    assert fit(table, ["a"], roles=roles).summary().rows_dropped == 2
