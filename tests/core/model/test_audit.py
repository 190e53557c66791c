import json

import attrs
import numpy as np
import pandas as pd
import pytest
from known_effects import LinePerArm, first_arm, people, simulate, summarise
from scipy import stats
from tiny_models import trial

import ite
from ite.core.report.means import mean_notes

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")


def test_a_score_is_the_textbooks():
    X, y, t = trial(300)
    chance = 0.3 + 0.4 * (X["a"] > 0)
    model = ite.Estimator(LinePerArm()).fit(X, y, treatment=t, propensity=chance)
    found, design = model.scores_, np.column_stack([np.ones(300), X])
    means = np.empty((300, 2))
    for fold, arm in np.ndindex(5, 2):
        own = (found["fold"] == fold).to_numpy(bool)
        rows = ~own & (t == arm)
        means[own, arm] = design[own] @ np.linalg.lstsq(design[rows], y[rows])[0]
    effect = means[:, 1] - means[:, 0]
    score = effect + t * (y - means[:, 1]) / chance - (1 - t) * (y - means[:, 0]) / (1 - chance)

    assert list(found) == ["fold", "propensity", "effect", "score"]
    wanted = np.column_stack([chance, effect, score])
    assert found.iloc[:, 1:].to_numpy() == pytest.approx(wanted, abs=1e-4)
    assert stats.sem(found["score"]) == pytest.approx(first_arm(model).ate_se, rel=0.05)


def study_of(question):
    """X, y and the arguments of the estimator and of its fit. The effect rises with a."""
    rng, table = people(400)
    X, t = table[["a", "b"]].set_axis(range(1000, 1400)), table["t"].to_numpy()
    asked, roles = {}, {}
    if question == "instrument":
        roles, t = {"instrument": t}, t * (rng.random(400) < 0.8)
    elif question == "dose":
        asked, t = {"dose": True}, rng.random(400) * 3
    y = t * (2 + X["a"].to_numpy()) + rng.normal(size=400)
    if question == "event":
        asked, roles, y = {"horizon": 2}, {"event": rng.random(400) < 0.8}, np.exp(y / 2)
    elif question == "treated":
        asked = {"population": "treated"}
    elif question in ("sample_weight", "frequency"):
        roles = {question: rng.integers(4, size=400)}
    return X, y, asked, roles | {"treatment": t}


@pytest.mark.parametrize(
    "question", ["instrument", "dose", "event", "treated", "sample_weight", "frequency"]
)
def test_every_question_is_audited_explained_and_ranked(question):
    X, y, asked, roles = study_of(question)
    model = ite.Estimator(LinePerArm(2), **asked).fit(X, y, **roles)
    found = model.scores_.dropna(subset="score")

    assert model.scores_.index.equals(X.index)
    mean = np.average(found["score"], weights=found.get("score_weight"))
    assert mean == pytest.approx(first_arm(model).ate)
    assert model.explain(X[:9]).sum(axis=1).to_numpy() == pytest.approx(model.effect(X[:9]))
    if question == "dose":
        parts, change = (ask(X[:9], T0=1, T1=2) for ask in (model.explain, model.effect))
        assert parts.sum(axis=1).to_numpy() == pytest.approx(change)
        with pytest.raises(ite.IteError, match="amount"):
            model.set_params(higher_is_better=True).target(X)
    else:
        assert (
            X["a"][
                model.set_params(higher_is_better=True).target(X, 0.1)["recommended"] == 1
            ].mean()
            > 1
        )


def test_scores_stay_beside_their_rows_when_some_are_left_out(command):
    rows = pd.concat(trial(300), axis=1).rename(columns={"y": "score"}).round(4)
    rows.loc[[3, 50], "t"] = rows.loc[[0, 70, 71], "score"] = np.nan
    lines = rows.to_csv(index=False).splitlines()
    with open("rows.csv", "w") as file:
        file.write("\n".join([*lines[:20], ",,,,", *lines[20:]]))
    flags = "-t t -y score -m trees --set rounds=15 --json"
    done = command(f"fit rows.csv -x all {flags} --scores audit.csv")
    found = pd.read_csv("audit.csv").dropna(subset="a").reset_index(drop=True)

    assert "is named 'ite_score'" in done.err
    pd.testing.assert_frame_equal(found[list(rows)], rows)
    assert found.index[found["ite_score"].isna()].tolist() == [3, 50]
    assert found["ite_score"].mean() == pytest.approx(json.loads(done.out)["arms"]["1"]["ate"])
    # A row with no outcome has nothing to correct its prediction by.
    lost = found.loc[[0, 70, 71]]
    assert lost["ite_score"].to_numpy() == pytest.approx(lost["effect"].to_numpy())
    assert found["effect"].corr(found["b"]) > 0.5


def test_a_model_with_no_scores_says_why(saved):
    with pytest.raises(ite.IteError, match="holds no training row"):
        _ = ite.Estimator.load(saved).scores_
    X, y, t = trial()
    with pytest.raises(ite.IteError, match="one split"):
        _ = ite.Estimator(LinePerArm(1)).fit(X, y, treatment=t).scores_


def test_a_gap_between_the_two_means_is_explained_and_a_small_one_is_not():
    summary = summarise(simulate())
    far = {"low": attrs.evolve(summary.arms["low"], mean_effect=0.07)}

    assert mean_notes(summary) == []
    (note,) = mean_notes(attrs.evolve(summary, arms=far))
    assert "mean of 0.07" in note and "Quote the average" in note


def test_tables_hold_the_summarys_numbers():
    summary = summarise(simulate(rows=1500, arms=3, binary=True))
    tables, arm = summary.tables(), summary.arms["low"]

    assert tables["averages"].set_index("arm").loc["low", "ate_low"] == arm.ate_low
    assert tables["toc"]["toc_high"][0] == arm.ranking.toc[0].high
    assert tables["quantiles"]["effect"][0] == arm.ranking.quantiles[0].effect.value
    assert tables["subgroups"]["effect_se"][0] == arm.subgroups[0].groups[0].effect.se
    assert tables["policies"]["arm"][:3].tolist() == ["placebo", "low", "high"]
    assert "curves" not in tables
    for table in tables.values():
        assert table.map(lambda cell: cell is None or np.isscalar(cell)).all(axis=None)
