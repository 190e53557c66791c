import json
import pickle

import numpy as np
import pandas as pd
import pytest
from known_effects import LinePerArm, people
from tiny_models import trial

import ite
from ite.core.tables.files import columnar

X, y, t = trial(400)
NEW = trial(300, seed=1)


@pytest.mark.parametrize(("budget", "count"), [(0.29, 29), (0.105, 10), (7, 7), (0, 0)])
def test_the_cap_is_hard(lines, budget, count):
    rows = NEW[0][:100].set_axis(range(500, 600))
    found = lines.target(rows, budget, cost=0.5)

    assert found.index.equals(rows.index)
    assert found["net_benefit"].to_numpy() == pytest.approx(lines.effect(rows) - 0.5)
    assert found["rank"].equals(found["net_benefit"].rank(ascending=False).astype(int))
    assert found["recommended"].eq(found["rank"] <= count).all()


def test_a_budget_is_not_spent_on_rows_that_lose(lines):
    found = lines.set_params(higher_is_better=False).target(X, 0.9, cost=1)

    assert found["recommended"].eq(lines.effect(X) < -1).all()
    assert 0 < found["recommended"].sum() < 60


def test_ties_do_not_follow_the_order_of_the_table(saved):
    model, rows = ite.Estimator.load(saved), trial(2000, seed=2)[0]
    found = model.target(rows, 0.3)

    assert found["net_benefit"].duplicated().any()
    pd.testing.assert_frame_equal(model.target(rows[::-1], 0.3).sort_index(), found)
    assert model.target(rows.loc[[rows["b"].idxmax()] * 10], 3)["recommended"].sum() == 3


@pytest.mark.parametrize("budget", [-0.1, 2.5, "many", np.nan, np.inf])
def test_a_budget_is_a_share_or_a_count(lines, budget):
    with pytest.raises(ite.IteError, match="budget"):
        lines.target(X, budget)


def test_a_new_goal_gives_what_fitting_with_it_gives():
    def fit(**goal):
        return ite.Estimator(LinePerArm(), **{"higher_is_better": True} | goal).fit(
            X, y, treatment=t
        )

    changed, fresh = fit().set_params(budget=0.2, cost=1), fit(budget=0.2, cost=1)

    assert changed.summary().to_dict() == fresh.summary().to_dict()
    assert np.array_equal(changed.recommend(NEW[0]), fresh.recommend(NEW[0]))


def test_a_loaded_model_follows_a_new_goal_and_says_what_does_not(saved):
    model = ite.Estimator.load(saved).set_params(cost=2)
    assert np.array_equal(model.recommend(X), model.effect(X) > 2)
    assert model.set_params(budget=0.1).recommend(X).sum() == 40
    with pytest.warns(ite.IteWarning, match="keep the goal of its fit"):
        assert model.summary().goal.budget is None


def test_a_pickle_holds_no_training_rows():
    model = ite.Estimator("trees", higher_is_better=True, options={"rounds": 2}).fit(
        X, y, treatment=t
    )

    assert y.to_numpy()[:4].tobytes() not in (packed := pickle.dumps(model))
    assert hasattr(model, "scores_") and not hasattr(pickle.loads(packed), "scores_")


def test_new_rows_are_judged_under_a_new_goal_and_beside_other_scores(lines):
    rows, outcome, arm = NEW
    rows = rows.assign(own=lines.effect(rows), low=-rows["b"].mask(rows["c"] > 2))
    with pytest.warns(ite.IteWarning) as heard:
        summary = lines.evaluate(
            rows, outcome, treatment=arm, score=["own", "low", "-low"], budget=30, cost=1
        )
    own, policy = summary.scores["own"], {value.kind: value for value in summary.policy.values}

    assert own.qini.value == pytest.approx(summary.arms["1"].ranking.qini.value)
    assert own.versus_model.value == 0
    assert own.gain.value == pytest.approx(policy["model"].gain.value)
    assert policy["model"].shares[1] == pytest.approx(0.1) and "tree" not in policy
    assert summary.scores["low"].versus_model.high < 0 < summary.scores["-low"].qini.low
    said = " ".join(str(each.message) for each in heard)
    assert "--score=-low" in said and "which it puts last" in said


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ("absent", "Unknown column"),
        ({"flat": np.ones(300)}, "same in every row"),
        ({"leak": NEW[1]}, "is the outcome"),
        ({"leak": 1 - NEW[2]}, "is the treatment"),
        ({"word": ["a", "b", "c"] * 100}, "must be a number"),
        ({"short": [1, 2]}, "one for each row"),
        ([1.0, 2.0], "one for each row"),
    ],
)
def test_a_useless_score_is_refused(lines, score, message):
    with pytest.raises(ite.IteError, match=message):
        lines.evaluate(*NEW[:2], treatment=NEW[2], score=score)


def test_each_row_competes_with_its_best_arm():
    rng, table = people(900)
    arm = rng.choice(["none", "left", "right"], 900)
    y = table["a"] * ((arm == "right") * 1.0 - (arm == "left")) + 0.1 * rng.normal(size=900)
    model = ite.Estimator(LinePerArm(), higher_is_better=True, control="none").fit(
        table[["a", "b"]], y, treatment=arm
    )
    found = model.target(table, 0.2, cost={"left": 0.5})
    truth = np.maximum(table["a"], -table["a"] - 0.5)

    assert found["net_benefit"].to_numpy() == pytest.approx(truth, abs=0.1)
    assert found[table["a"] < -2]["recommended"].eq("left").all()
    assert found["recommended"].ne("none").sum() == 180
    assert model.explain(table)["left"].sum(axis=1).to_numpy() == pytest.approx(
        model.effect(table, T1="left")
    )


def test_the_commands_cap_a_file_that_comes_in_chunks(saved, command, monkeypatch):
    monkeypatch.setattr(columnar, "_CHUNK_CELLS", 2000)
    rows = pd.concat(trial(3000, seed=3), axis=1).round(4)
    rows.to_parquet("rows.parquet", row_group_size=500)
    rows[:300].to_csv("few.csv", index=False)
    said = command(f"predict {saved} rows.parquet -o list.parquet --budget 500 --cost 1").err
    found, wanted = (
        pd.read_parquet("list.parquet"),
        ite.Estimator.load(saved).target(rows, 500, cost=1),
    )

    assert "500 of 3,000 rows" in said
    pd.testing.assert_frame_equal(found[list(wanted)], wanted)

    command(f"predict {saved} few.csv -o cost.csv --cost 3")
    alone = pd.read_csv("cost.csv")
    assert alone["recommended"].eq(alone["effect"] > 3).all() and "rank" not in alone

    line = f"evaluate {saved} few.csv --score b,-c --budget 0.2 --scores audit.csv --json"
    summary = json.loads(command(line).out)
    assert list(summary["scores"]) == ["b", "-c"] and summary["goal"]["budget"] == 0.2
    assert summary["scores"]["-c"]["versus_model"]["high"] < 0
    assert pd.read_csv("audit.csv")["score"].mean() == pytest.approx(summary["arms"]["1"]["ate"])


def test_offers_go_to_those_who_would_take_them_up():
    """The effect is largest where a is high, and there hardly anyone complies."""

    def offers(seed):
        rng = np.random.default_rng(seed)
        rows, offer = pd.DataFrame({"a": rng.integers(2, size=2000)}), rng.integers(2, size=2000)
        taken = offer * (rng.random(2000) < 0.9 - 0.7 * rows["a"])
        outcome = taken * (2 + rows["a"]) + 0.3 * rng.normal(size=2000)
        return rows, outcome, {"treatment": taken, "instrument": offer}

    rows, outcome, roles = offers(0)
    model = ite.Estimator(LinePerArm(2), higher_is_better=True, budget=0.25, cost=1).fit(
        rows, outcome, **roles
    )
    rows, outcome, roles = offers(1)
    found, high = model.target(rows), rows["a"] == 1
    judged = model.evaluate(rows, outcome, **roles, budget=0.25)
    (point,) = (point for point in judged.budgets.points if point.budget == 0.25)

    assert found["net_benefit"].to_numpy() == pytest.approx(np.where(high, 0.4, 0.9), abs=0.1)
    assert not found["recommended"][high].any() and not model.recommend(rows)[high].any()
    assert point.gain.value == pytest.approx(0.25 * 0.9, abs=0.02)
    with pytest.raises(ite.IteError, match="is the instrument"):
        model.evaluate(rows, outcome, **roles, score=roles["instrument"])
    for summary in (judged, model.summary()):
        (own,) = (value for value in summary.policy.values if value.kind == "model")
        assert own.gain.value == pytest.approx(0.25 * 0.9, abs=0.02)


def test_rows_that_agree_by_chance_are_not_taken_for_the_training_rows():
    def customers(seed):
        rng = np.random.default_rng(seed)
        spent = np.where(rng.random(2000) < 0.08, 29.99, rng.lognormal(5, 1, 2000))
        return pd.DataFrame({"spent": spent}), rng.random(2000) < 0.1, rng.integers(2, size=2000)

    rows, visit, mail = customers(0)
    model = ite.Estimator(LinePerArm(), higher_is_better=True).fit(
        rows, visit, treatment=mail, propensity=0.5
    )
    rows, visit, mail = customers(1)

    assert not model.evaluate(rows, visit, treatment=mail).warnings


def test_a_new_cost_turns_a_saved_budget_into_a_cap_and_says_so(command):
    pd.concat([X, y, t], axis=1).assign(count=2).to_csv("rows.csv", index=False)
    command(
        "fit rows.csv -t t -y y -x all --frequency count --higher-is-better -m trees --set "
        "rounds=15 --budget .1 -o m.ite"
    )
    said = " ".join(command("predict m.ite rows.csv -o list.csv --cost 1").err.split())

    assert "it is a cap on this table" in said and "a budget counts rows" in said
    assert pd.read_csv("list.csv")["recommended"].sum() == 40
