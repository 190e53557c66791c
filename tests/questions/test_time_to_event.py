import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import torch
from scipy.special import expit

import ite
from ite.plugins.outcomes.time_to_event.events import event_labels, unnamed_event
from ite.plugins.outcomes.time_to_event.ipcw import IPCW, with_risks
from ite.plugins.parts.hazard import Hazard

pytestmark = pytest.mark.usefixtures("three_folds")


def pseudo_outcomes(time, event, horizon):
    """Two arms that are copies of one another, and too small for any model of risk."""
    time, event = np.tile(time, 2).astype(float), np.tile(event, 2).astype(float)
    t = np.arange(len(time)) >= len(time) // 2
    study = ite.Study(x=np.zeros((len(t), 1), np.float32), t=t * 1, y=time, extra={"event": event})
    found = IPCW.of(with_risks(study, horizon, 0, 0), horizon).pseudo_outcomes()
    return horizon - found.time_lost[t], 1 - found.risk[t]


def mean_time(rate, horizon):
    return (1 - np.exp(-rate * horizon)) / rate


@pytest.fixture
def cohort(people):
    """The old are treated more, die sooner, and if treated mostly leave. The drug does nothing."""
    rng, X = people(2500)
    t = rng.binomial(1, expit(0.6 * X["age"]))
    time = rng.exponential(2 * np.exp(-0.9 * X["age"]))
    followed = rng.exponential(np.where(t, 2.5 * np.exp(-0.6 * X["age"]), 8))
    return X.assign(t=t, years=np.minimum(time, followed), died=1 * (time <= followed))


def test_with_no_covariates_the_means_are_kaplan_and_meiers():
    # At 2 the event comes before the censoring. Survival: 5/6 at 1, 2/3 at 2, 4/9 at 3.
    time, survival = pseudo_outcomes([1, 2, 2, 3, 4, 6], [1, 1, 0, 1, 0, 1], 5)
    assert survival.mean() == pytest.approx(4 / 9)
    assert time.mean() == pytest.approx(1 + 5 / 6 + 2 / 3 + 2 * 4 / 9)


def test_with_no_censoring_each_row_stands_for_itself():
    times = np.random.default_rng(0).exponential(size=700)
    time, survival = pseudo_outcomes(times, np.ones(700), 1.5)
    assert time == pytest.approx(np.minimum(times, 1.5), abs=1e-9)
    assert survival == pytest.approx(1.0 * (times > 1.5), abs=1e-9)


def test_an_event_at_the_horizon_counts_and_censoring_there_does_not():
    assert pseudo_outcomes([1, 2, 2, 3], [1, 1, 0, 0], 2)[1] == pytest.approx([0, 0, 1, 1])


@pytest.mark.parametrize("measure", ["mean-time", "survival"])
def test_censoring_that_follows_the_covariates_makes_no_effect(cohort, fit, measure):
    X = cohort[["age", "risk", "income"]]
    model = fit(X, cohort.years, cohort.t, event=cohort.died, horizon=2, measure=measure)
    summary = model.summary()
    (arm,), (curve,) = summary.arms.values(), summary.curves
    assert abs(arm.ate) < 2.5 * arm.ate_se < (0.1 if measure == "mean-time" else 0.08)
    assert not arm.varies
    truth = np.exp(-np.outer(curve.places, np.exp(0.9 * X["age"]) / 2)).mean(axis=1)
    for arm, trace in enumerate(curve.traces):
        assert [p.value for p in trace.points] == pytest.approx(truth, abs=0.05)
        assert trace.rows[20] == ((cohort.t == arm) & (cohort.years >= 1)).sum()
    outcomes = model.outcomes(X * 3)
    assert outcomes.min() >= 0 and outcomes.max() <= (2 if measure == "mean-time" else 1)


def test_with_no_censoring_the_average_is_that_of_plain_arms(people, fit):
    rng, X = people(300)
    t = rng.integers(3, size=300)
    time = rng.exponential(np.exp(0.5 * X["age"] + 0.3 * t))
    plain = fit(X, np.minimum(time, 2), t).summary().arms
    found = fit(X, time, t, event=np.ones(300), horizon=2).summary().arms
    assert [a.ate for a in found.values()] == pytest.approx(
        [a.ate for a in plain.values()], abs=1e-4
    )


def test_a_composed_network_trains_on_hazards(people, fit, tmp_path):
    rng, X = people(1200)
    t = rng.integers(2, size=1200)
    rate = np.exp(0.7 * X["age"].to_numpy())
    time, followed = rng.exponential(np.exp(t) / rate), rng.exponential(4, 1200)
    small = {
        "epochs": 25,
        "folds": 2,
        "learning_rate": 0.01,
        "batch_size": 64,
        "mlp.widths": [8],
        "per-arm.widths": [8],
    }
    spec = ite.compose(5, balancer="grl", options=small | {"propensity.widths": [8]})
    model = fit(X, np.minimum(time, followed), t, spec, event=time <= followed, horizon=2)
    assert isinstance(model.spec_.heads["outcome"], Hazard)
    truth = np.column_stack([mean_time(rate, 2), mean_time(rate / np.e, 2)])
    assert np.abs(model.outcomes(X) - truth).mean() < 0.1
    model.save(tmp_path / "m.ite")
    assert ite.Estimator.load(tmp_path / "m.ite").effect(X) == pytest.approx(model.effect(X))


def test_the_hazard_heads_loss_and_mean_by_hand():
    head, logits = (
        Hazard(intervals=2, horizon=4.0),
        torch.tensor([0.2, 0.5]).logit().expand(1, 3, 2),
    )
    extra = {"time": torch.tensor([[3.0, 3.0, 9.0]]), "event": torch.tensor([[1.0, 0.0, 1.0]])}
    batch = ite.Batch(
        x=None, y=None, weight=None, t=None, sizes=(), arm_share=None, epoch=None, extra=extra
    )
    chances = (-head.loss(logits, batch, binary=False)).exp()[0]
    assert chances.tolist() == pytest.approx([0.8 * 0.5, 0.8 * 0.5**0.5, 0.8 * 0.5])
    assert head.expected_outcome(logits, binary=False)[0, 0] == pytest.approx(2 * 0.9 + 2 * 0.6)


def test_the_commands_remember_the_event(cohort, command):
    cohort["died"] = cohort["died"].map({0: "Alive", 1: "Dead"})
    cohort.loc[:20, "years"] = np.nan
    cohort[:600].to_csv("a.csv", index=False)
    cohort[600:1200].to_csv("b.csv", index=False)
    line = "fit a.csv -t t -y years -x all --model terms --set rounds=3 --event died --horizon 2"
    done = command(f"{line} -o m.ite --report r.html --full")
    assert f"{(cohort.died[21:600] == 'Dead').sum()} events (Dead)" in done.err
    assert "At risk" in done.out and "censoring says nothing" in " ".join(done.out.split())
    judged = json.loads(command("evaluate m.ite b.csv --json").out)
    assert judged["arms"]["1"]["ate_low"] < 0 < judged["arms"]["1"]["ate_high"]
    command("predict m.ite b.csv -o p.csv")
    assert pd.read_csv("p.csv").eval("effect_low < effect < effect_high").all()
    model, new = ite.Estimator.load("m.ite"), cohort[600:1200]
    assert -1 < model.score(new, new.years, treatment=new.t) < -0.2


@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        ({}, "--event died", "Choose the one that matters with --horizon"),
        ({}, "--horizon 2", "with --event"),
        ({"years": "years - 1"}, "--event died --horizon 2", "is negative"),
        ({"died": "died * t"}, "--event died --horizon 2", "The arm '0' has no event"),
        ({"died": "died + died * t"}, "--event died --horizon 2", "competing risks"),
        ({"died": "died + 1"}, "--event died --horizon 2", "Which value of 'died'"),
        ({"copy": "1 - died"}, "--event died --horizon 2", "'copy' all but gives away"),
        ({"years": "years * died / died"}, "--event died --horizon 2", "at which it was last seen"),
        ({}, "--event died --horizon 99", "The largest usable --horizon is"),
        ({}, "--event died --horizon 2 --measure median", "Known: mean-time"),
    ],
)
def test_what_cannot_be_answered_is_refused(cohort, command, change, flags, words):
    changed = {name: cohort.eval(formula) for name, formula in change.items()}
    cohort.assign(**changed)[:300].to_csv("a.csv", index=False)
    treatment = "risk" if "dose" in flags else "t"
    error = command(f"fit a.csv -t {treatment} -y years -x all {flags} --dry-run", status=2).err
    assert words in " ".join(error.split())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0, 1], ("0", "1")),
        (["yes", "no"], ("no", "yes")),
        (["relapse", "censored"], ("censored", "relapse")),
        ([True, False], ("False", "True")),
        ([1, 1], ("", "1")),
    ],
)
def test_the_event_is_told_from_censoring(cells, expected):
    assert event_labels(pd.Series(cells, name="status"), None) == expected


def test_labels_that_do_not_say_which_is_the_event_are_asked_about(cohort, command):
    labels = {"died": {0: "Relapsed", 1: "Relapse-free"}}
    pyreadstat.write_dta(cohort[:200], "a.dta", variable_value_labels=labels)
    assert (
        "Which value"
        in command("fit a.dta -t t -y years -x all --event died --horizon 1", status=2).err
    )


def test_a_time_with_no_event_flag_points_to_it(cohort, command):
    cohort[:300].to_csv("a.csv", index=False)
    assert "--event died" in command("fit a.csv -t t -y years -x age --dry-run", 2).err
    assert (
        "--event"
        not in command("fit a.csv -t t -y years -x age --dry-run --event died --horizon 1").err
    )
    weeks = pd.Series(np.minimum(np.arange(1, 100), 52), name="week")
    sex = pd.Series(np.arange(99) % 2, name="sex")
    assert unnamed_event(weeks, [sex, (weeks < 52).rename("back")]) == "back"
    assert unnamed_event(weeks, [sex]) is None


def test_heavy_censoring_is_a_warning_and_light_censoring_is_not(people, fit):
    rng, X = people(600)
    t, time = rng.integers(2, size=600), rng.exponential(3, 600)
    for scale, warned in ((1, True), (8, False)):
        followed = rng.exponential(scale, 600)
        found = fit(X, np.minimum(time, followed), t, event=time <= followed, horizon=2.5).summary()
        assert any("Censoring is" in each for each in found.warnings) == warned
        assert warned or not found.warnings


def test_pbc_agrees_with_the_published_restricted_mean(benchmark_files, fit):
    X = pd.read_csv(benchmark_files / "pbc.csv")
    time, event, t = X.pop("years"), X.pop("died"), X.pop("penicillamine")
    (arm,) = fit(X, time, t, "auto", event=event, horizon=10).summary().arms.values()
    assert arm.ate == pytest.approx(-0.14, abs=0.2)
    with pytest.raises(ite.IteError, match=r"largest usable --horizon is 12\.38"):
        fit(X, time, t, event=event, horizon=13)
