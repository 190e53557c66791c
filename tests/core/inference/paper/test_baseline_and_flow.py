"""The table of baseline characteristics, the strongest confounders, and the flow of rows."""

import numpy as np
import pandas as pd
import pytest
from known_effects import LinePerArm, first_arm, people
from scipy.special import expit

import ite

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")


def test_baseline_characteristics_are_plain_and_weighted_moments():
    rng, table = people(500)
    chance, weight = expit(table["a"]), rng.uniform(0.5, 2, 500)
    t = rng.binomial(1, chance)
    X = table[["a"]].mask(table["b"] > 1).assign(smokes=1 * (table["a"] + table["b"] > 0))
    model = ite.Estimator(LinePerArm())
    model.fit(X, rng.random(500), treatment=t, propensity=chance, sample_weight=weight)
    lines = {line.feature.name: line for line in first_arm(model).baseline}

    assert {name: line.share for name, line in lines.items()} == {
        "a": False,
        "a is missing": True,
        "smokes": True,
    }
    inverse = weight / np.where(t, chance, 1 - chance)
    for name, values in X.items():
        sides = [values.notna() & (t == side) for side in (1, 0)]
        spread = np.mean([np.cov(values[s], aweights=weight[s], ddof=0) for s in sides]) ** 0.5
        for found, w in ((lines[name].before, weight), (lines[name].after, inverse)):
            means = [np.average(values[s], weights=w[s]) for s in sides]
            sd = np.cov(values[sides[0]], aweights=w[sides[0]]) ** 0.5
            assert (found.treated.rows, found.control.rows) == tuple(s.sum() for s in sides)
            assert [found.treated.mean, found.control.mean] == pytest.approx(means, abs=1e-5)
            assert found.treated.sd == pytest.approx(sd, rel=1e-5)
            assert found.gap == pytest.approx((means[0] - means[1]) / spread, abs=1e-5)


def test_a_covariates_strength_is_what_doubleml_finds_by_fitting_without_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((20_000, 3)), columns=["age", "need", "noise"])
    t = rng.binomial(1, expit(0.6 * X["age"] + 0.3 * X["need"]))
    y = rng.normal(t + 0.5 * X["age"] + 0.4 * X["need"])
    arm = first_arm(ite.Estimator(LinePerArm()).fit(X, y, treatment=t))

    # From `python -m benchmarks.paper doubleml`: the two strengths, and how far the average moved.
    peer = {"age": (0.225, 0.091, 0.278), "need": (0.155, 0.021, 0.110)}
    assert [each.column for each in arm.confounders] == list(peer)
    for each in arm.confounders:
        *strengths, moved = peer[each.column]
        assert (each.outcome, each.treatment) == pytest.approx(strengths, rel=0.15)
        # The bias is a bound, which a real covariate nearly reaches.
        assert moved <= each.bias <= 1.25 * moved
        assert each.to_erase >= arm.ate / each.bias * (1 - 1e-9)
        assert each.to_doubt < each.to_erase


def test_the_flow_accounts_for_every_row():
    rng, table = people(300)
    table = table.assign(t=np.arange(300.0) % 2, y=rng.standard_normal(300), w=1.0)
    table.loc[:6, "t"] = np.nan  # 7 with no treatment,
    table.loc[10:13, "w"] = 0  # 4 with no weight,
    table.loc[[20, 22, 24, 25, 5], "y"] = np.nan  # 3 controls and 1 treated with no outcome,
    table = pd.concat([table, table[100:140]], ignore_index=True)  # and 40 copies.
    model = ite.Estimator(LinePerArm())
    model.fit(table[["a", "b"]], table["y"], treatment=table["t"], sample_weight=table["w"])
    flow = model.summary().flow

    assert (flow.intake.read, flow.intake.no_treatment, flow.intake.unusable) == (340, 7, 4)
    assert (flow.copies, flow.enrolled, flow.lost) == (40, 289, 4)
    assert [(arm.enrolled, arm.lost) for arm in flow.arms] == [(144, 3), (145, 1)]


def test_with_a_frequency_the_flow_counts_people():
    rng, table = people(100)
    frequency = np.arange(100) % 4
    model = ite.Estimator(LinePerArm())
    model.fit(table[["a", "b"]], rng.random(100), treatment=table["t"], frequency=frequency)
    flow = model.summary().flow

    assert (flow.intake.read, flow.intake.unusable, flow.intake.people) == (100, 25, 150)
    assert (flow.copies, flow.enrolled, sum(arm.enrolled for arm in flow.arms)) == (0, 150, 150)
