"""Sites, blocks and columns with very many levels."""

import json

import numpy as np
import pandas as pd
import pytest
from known_effects import first_arm, holds, people
from scipy.special import expit

import ite
from ite.core.study import Study
from ite.plugins.learners.trees import _set_aside


def sites(seed=0, rows=1500):
    rng, table = people(rows, seed)
    site = rng.integers(12, size=rows)
    table["site"], table["code"] = [f"site {s}" for s in site], site
    table["t"] = rng.binomial(1, np.where(site < 6, 0.75, 0.25))
    return table.assign(y=table["a"] + 2 * (site < 6) + rng.standard_normal(rows))


def branches(rows, size, seed=0):
    rng, table = people(rows, seed)
    branch = rng.integers(rows // size, size=rows)
    level = rng.standard_normal(rows // size)[branch]
    table["branch"], table["level"] = [f"b{number}" for number in branch], 1.5 * level
    table["t"] = rng.binomial(1, expit(level + table["b"] / 2))
    return table.assign(y=table["a"] + table["level"] + table["t"] + rng.standard_normal(rows))


@pytest.mark.parametrize("columns", [["a", "site"], ["a", "code"], ["a"]])
def test_sites_that_treat_more_are_compared_within(fit, columns):
    table = sites()
    model = fit(table, columns, "trees", {"cluster": "site"})

    arm = first_arm(model)
    assert holds(arm.average, 0) and arm.ate_se < 0.1
    assert model.effect(table).mean() == pytest.approx(0, abs=0.25)
    assert model.summary().warnings == ()
    assert "compared within the 12" in model.summary().notes[0]


def test_a_sites_own_level_is_in_its_predicted_outcomes_after_saving(fit, tmp_path):
    table = sites()
    fit(table, ["a", "site"], "trees", {"cluster": "site"}).save(tmp_path / "m.ite")
    untreated = ite.Estimator.load(tmp_path / "m.ite").outcomes(table)[:, 0]

    assert np.abs(untreated - table["a"] - 2 * (table["code"] < 6)).mean() < 0.25


def test_strata_give_the_stratified_difference_of_means(command):
    rng, table = people(1200)
    table["ward"], table["shift"] = rng.integers(3, size=1200), rng.choice(["day", "night"], 1200)
    table["t"] = rng.binomial(1, 0.2 + 0.2 * table["ward"] + 0.2 * (table["shift"] == "day"))
    table["y"] = table["ward"] * (3 + table["t"]) + 0.1 * rng.standard_normal(1200)
    table.to_csv("blocks.csv", index=False)
    line = "fit blocks.csv -t t -y y -x b --strata ward,shift --model terms -o m.ite --json"

    means = table.groupby(["ward", "shift", "t"])["y"].mean().unstack()
    by_hand = np.average(means[1] - means[0], weights=table.groupby(["ward", "shift"]).size())
    for out in (command(line).out, command("evaluate m.ite blocks.csv --json").out):
        assert json.loads(out)["arms"]["1"]["ate"] == pytest.approx(by_hand, abs=0.02)


def test_matched_pairs_have_the_error_of_their_differences(fit):
    rng, table = people(600)
    table["pair"], table["t"] = np.arange(600) // 2, np.arange(600) % 2
    table["y"] = 3 * rng.standard_normal(300)[table["pair"]] + table["t"] + rng.normal(size=600)
    arm = first_arm(fit(table, ["b"], roles={"strata": "pair"}))

    differences = table["y"].to_numpy()[1::2] - table["y"].to_numpy()[::2]
    assert arm.ate == pytest.approx(differences.mean(), abs=0.03)
    assert arm.ate_se == pytest.approx(differences.std() / 300**0.5, rel=0.07)


def test_three_arms_in_blocks_of_which_some_lack_one(fit):
    rng, table = people(2400)
    table["block"] = block = np.arange(2400) % 40
    chances = rng.dirichlet([3, 3, 3], 40)
    table["t"] = (rng.random((2400, 1)) > chances.cumsum(axis=1)[block]).sum(axis=1)
    table.loc[(block == 0) & (table["t"] == 2), "t"] = 1
    table["y"] = table["a"] + 9 * chances[block, 2] + table["t"] + rng.standard_normal(2400)
    summary = fit(table, ["a", "b"], roles={"strata": "block"}).summary()

    assert [arm.ate for arm in summary.arms.values()] == pytest.approx([1, 2], abs=0.15)
    assert any("lack an arm" in note for note in summary.notes)


def test_strata_that_were_assigned_whole_are_refused(fit):
    table = sites().assign(t=lambda table: table["code"] % 2)

    with pytest.raises(ite.IteError, match="with --cluster and not with --strata"):
        fit(table, ["a"], roles={"strata": "site"})


@pytest.mark.parametrize(("rows", "size"), [(3000, 10), (900, 15), (36_000, 3)])
def test_every_level_of_a_crowded_confounder_is_adjusted_for(fit, rows, size):
    table = branches(rows, size)
    model = fit(table, ["a", "b", "branch"], "trees", options={"rounds": 60})

    arm = first_arm(model)
    numbers = table[["t", "a", "y"]]
    within = numbers - numbers.groupby(table["branch"]).transform("mean")
    fixed_effects = np.linalg.lstsq(within[["t", "a"]], within["y"])[0][0]
    assert arm.ate == pytest.approx(fixed_effects, abs=1.5 * arm.ate_se)
    assert arm.ate == pytest.approx(1, abs=0.15) and arm.ate_se < 3.5 / rows**0.5
    assert model.effect(table).mean() == pytest.approx(1, abs=0.25)
    (gap,) = (gap for gap in arm.balance if gap.feature == "branch, all levels")
    assert gap.after < 0.1 < gap.before


def test_small_clusters_that_confound_nothing_cost_no_precision(fit):
    rng, table = people(1000)
    table = table.assign(home=np.arange(1000) // 2, y=table["t"] + rng.standard_normal(1000))
    clustered, plain = fit(table, ["a"], roles={"cluster": "home"}), fit(table, ["a"])

    assert clustered.summary().notes == ()
    assert first_arm(clustered).ate_se == pytest.approx(first_arm(plain).ate_se, rel=0.05)


def test_trees_stop_on_whole_clusters():
    cluster = np.arange(500) % 25
    study = Study(x=np.zeros((500, 1)), t=cluster % 2, y=np.zeros(500), cluster=cluster)
    aside = pd.Series(_set_aside(study, np.random.default_rng(0))).groupby(cluster).mean()

    assert sorted(aside) == [0] * 20 + [1] * 5
