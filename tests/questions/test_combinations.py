"""Stages combine, and every question can be tuned and scored."""

import json

import numpy as np
import pandas as pd
import pytest

import ite

pytestmark = [
    pytest.mark.filterwarnings("ignore::ite.IteWarning"),
    pytest.mark.usefixtures("three_folds"),
]
QUICK = {"model": "terms", "options": {"rounds": 3}}


@pytest.fixture(scope="module")
def trial():
    """The frail refuse the offer, go to school for less long, and die sooner."""
    rng = np.random.default_rng(0)
    a, frail, noise = rng.standard_normal((3, 2000))
    offer = rng.integers(2, size=2000)
    taken, years = offer * (frail < 0.5), np.round(10 + 2 * offer - frail + rng.normal(size=2000))
    life, end = (frail < 0.5) + taken + 2 * rng.random(2000), rng.uniform(0, 12, 2000)
    columns = {"time": np.minimum(life, end), "died": (life <= end) * 1, "offer": offer}
    pay = (0.5 + 0.3 * a) * (years - 10) - frail + noise
    return pd.DataFrame({"a": a, "taken": taken, "years": years, "pay": pay, **columns})


def test_an_instrument_with_an_event_gives_the_compliers_gain(trial, command):
    trial.to_csv("trial.csv", index=False)
    flags = "-t taken -y time --event died --instrument offer -x a -m terms --set rounds=3"
    found = json.loads(command(f"fit trial.csv {flags} --set horizon=2.9 -o m.ite --json").out)
    command("predict m.ite trial.csv -o out.csv")

    assert found["arms"]["1"]["ate"] == pytest.approx(0.7, abs=0.12)  # 2.6975 - 1.9975
    assert found["arms"]["1"]["unadjusted"] > 0.8
    assert pd.read_csv("out.csv")["compliance"].mean() == pytest.approx(0.69, abs=0.03)


def test_an_instrument_with_a_dose_agrees_with_walds_ratio(trial, tmp_path):
    model = ite.Estimator(**QUICK, dose=True, higher_is_better=True)
    model.fit(trial[["a"]], trial["pay"], treatment=trial["years"], instrument=trial["offer"])
    model.save(tmp_path / "m.ite")
    loaded, moved = ite.Estimator.load(tmp_path / "m.ite"), trial.groupby("offer").mean().diff()

    assert loaded.summary().arms["years"].ate == pytest.approx(
        (moved["pay"] / moved["years"])[1], abs=0.03
    )
    assert loaded.effect(pd.DataFrame({"a": [-1, 1]})) == pytest.approx([0.2, 0.8], abs=0.15)
    with pytest.raises(ite.IteError, match="no curve"):
        loaded.effect(trial, T0=10, T1=12)


@pytest.mark.parametrize(
    "flags",
    [
        "-t offer -y time --event died --horizon 2.9",
        "-t years -y pay --dose --instrument offer",
        "-t years -y pay --dose",
    ],
)
def test_every_question_can_be_tuned(trial, command, flags):
    pytest.importorskip("optuna")
    trial[:400].to_csv("trial.csv", index=False)
    search = "-m trees --set rounds=5 --search leaves=2:4 --trials 2 --jobs 1 --fresh"
    assert ite.Learner.from_toml(command(f"tune trial.csv {flags} -x a {search}").out).rounds == 5


def test_score_prefers_the_model_that_found_the_variation(trial):
    def score(columns):
        roles = {"treatment": trial["years"], "instrument": trial["offer"]}
        X = trial[["a"]].assign(b=np.sin(np.arange(2000)))
        model = ite.Estimator(**QUICK, dose=True).fit(X.assign(a=X[columns]), trial["pay"], **roles)
        return model.score(X, trial["pay"], **roles)

    assert score("a") > score("b")


def test_auto_keeps_its_candidate_for_an_event_whatever_its_options():
    auto, event = ite.lookup("model", "auto"), ite.lookup("outcome", "time-to-event")(horizon=1)
    usual, changed = event.adapt(auto), event.adapt(auto.with_options(folds=4))
    assert set(changed.candidates) == set(usual.candidates) > set(auto.candidates)
