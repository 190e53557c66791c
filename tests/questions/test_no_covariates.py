"""A table with no covariates: the plain comparison, with every question."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ite
from ite.core.report.page import render_report


def experiment(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    t, noise = (rng.random(rows) < 0.4) * 1, rng.normal(size=rows)
    took, price = t * (rng.random(rows) < 0.7), rng.uniform(0, 2, rows)
    lasted, left = rng.exponential(1 + t), rng.uniform(0, 8, rows)
    return pd.DataFrame(
        {
            "t": t,
            "y": 5 + t + noise * (1 + t),
            "won": (noise + t > 0.5) * 1,
            "took": took,
            "after": 2 * took + noise,
            "price": price,
            "sold": 5 - 2 * price + noise,
            "time": np.minimum(lasted, left),
            "event": (lasted < left) * 1,
            "site": rng.integers(20, size=rows),
            "gaps": np.where(rng.random(rows) < 0.1, np.nan, t + noise),
        }
    )


@pytest.mark.parametrize("propensity", [None, 0.4])
def test_it_is_the_difference_in_means_with_welchs_error(propensity):
    d = experiment()
    model = ite.Estimator("tarnet").fit(None, d.y, treatment=d.t, propensity=propensity)
    arm, welch = (
        model.summary().arms["1"],
        stats.ttest_ind(d.y[d.t == 1], d.y[d.t == 0], equal_var=False),
    )
    assert arm.ate == pytest.approx(d.y[d.t == 1].mean() - d.y[d.t == 0].mean(), rel=1e-12)
    assert arm.ate / arm.ate_se == pytest.approx(welch.statistic, rel=1e-9)
    assert arm.heterogeneity_p is None
    assert model.effect(None) == pytest.approx([arm.ate])


@pytest.mark.parametrize(
    ("flags", "effect"),
    [
        ("-t t -y y", 1),
        ("-t t -y won --budget 0.5", 0.38),
        ("-t t -y gaps --cluster site", 1),
        ("-t t -y y --strata site", 1),
        ("-t t -y time --event event --horizon 2", 0.4),
        ("-t took -y after --instrument t", 2),
        ("-t price -y sold --dose -m terms", -2),
    ],
)
def test_every_question_is_fitted_saved_used_and_reported(command, flags, effect):
    experiment().to_csv("a.csv", index=False)
    experiment(seed=1).to_csv("b.csv", index=False)
    fitted = command(f"fit a.csv {flags} -x none --higher-is-better -o m.ite --json").out
    for out in (fitted, command("evaluate m.ite b.csv --json").out):
        (arm,) = json.loads(out)["arms"].values()
        assert abs(arm["ate"] - effect) < 3 * arm["ate_se"] < abs(effect)
    command("predict m.ite b.csv -o out.csv")
    assert pd.read_csv("out.csv").effect.to_numpy() == pytest.approx(effect, rel=0.35)
    summary = ite.Estimator.load("m.ite").summary()
    assert "no covariates" in summary.text(full=True)
    assert "varies" not in summary.verdict
    assert "no covariates" in render_report(summary)


def test_none_must_be_meant(command):
    d = experiment().assign(flat=1)
    with pytest.raises(ite.IteError, match="-x none"):
        ite.Estimator().fit(d[["flat"]], d.y, treatment=d.t)
    d.to_csv("a.csv", index=False)
    assert "Give it alone" in command("fit a.csv -t t -y y -x none,site", 2).err
    model = ite.Estimator().fit(d[[]], d.y, treatment=d.t)
    assert model.score(None, d.y, treatment=d.t) < 0
