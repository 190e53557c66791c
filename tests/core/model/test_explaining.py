import itertools
import json
import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_effects import LinePerArm, people
from tiny_models import trial

import ite
from ite.core.model.uses import explaining
from ite.core.model.uses.explaining import shapley

X = trial(400)[0]


def test_a_lines_shares_are_its_slopes_times_the_distance_from_the_mean(lines):
    origin = pd.DataFrame(np.vstack([np.zeros(3), np.eye(3)]), columns=X.columns)
    slopes = lines.effect(origin)[1:] - lines.effect(origin)[0]
    parts = lines.explain(X)

    assert list(parts) == ["average", "a", "b", "c"]
    assert parts["average"].to_numpy() == pytest.approx(lines.effect(X).mean(), abs=1e-5)
    assert parts[list(X)].to_numpy() == pytest.approx(
        ((X - X.mean()) * slopes).to_numpy(), abs=1e-5
    )


@pytest.mark.parametrize("cells", [40, 1000])
def test_shares_of_pairwise_interactions_are_shapleys_own(monkeypatch, cells):
    monkeypatch.setattr(explaining, "_CELLS_AT_ONCE", cells)
    rng, groups = np.random.default_rng(0), [[0], [1, 2], [3], [4]]
    x, background = rng.normal(size=(5, 5)), rng.normal(size=(4, 5))
    x[0], x[1, :3] = background[0], background[1, :3]

    def effects(rows):
        return (rows[:, 0] * rows[:, 1] * rows[:, 2] + np.sin(rows[:, 3] * rows[:, 0]))[:, None]

    def worth(known):
        own = np.isin(range(5), [i for group in known for i in groups[group]])
        return np.mean([effects(np.where(own, x, row))[:, 0] for row in background], axis=0)

    exact = np.zeros((5, 4))
    for order in itertools.permutations(range(4)):
        for step, group in enumerate(order):
            exact[:, group] += (worth(order[: step + 1]) - worth(order[:step])) / math.factorial(4)

    assert shapley(effects, x, background, groups)[:, 1:, 0] == pytest.approx(exact, abs=1e-12)


def test_shares_are_in_the_users_columns_and_need_no_other_row(tmp_path, command):
    rng, table = people(600)
    table["town"] = rng.choice(["n", "e", "s", "w"], 600)
    table["average"] = table.pop("b").mask(rng.random(600) < 0.2)
    arm = table.pop("t")
    y = arm * (3 * (table["town"] == "s")) + 0.2 * rng.normal(size=600)
    model = ite.Estimator("trees", options={"rounds": 60}).fit(table, y, treatment=arm)
    model.save("model.ite")
    parts = model.explain(table[:40])

    assert list(parts) == ["average", "a", "town", "average (column)"]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(model.effect(table[:40]), abs=1e-9)
    assert parts["town"].abs().mean() > 10 * parts["a"].abs().mean()
    pd.testing.assert_frame_equal(ite.Estimator.load("model.ite").explain(table[7:8]), parts[7:8])

    table[:40].to_csv("rows.csv", index=False)
    command("predict model.ite rows.csv -o why.csv --explain")
    written = pd.read_csv("why.csv").filter(like="why_")
    assert written.to_numpy() == pytest.approx(parts.to_numpy())


def test_the_background_holds_no_value_of_a_training_row(lines):
    assert not np.isin(lines._model().background, X.to_numpy(np.float32)).any()


def test_heavy_weights_do_not_expose_a_row():
    rows, y, t = trial(100)
    weight = np.where(np.arange(100) < 3, 200.0, 1.0)
    with pytest.warns(ite.IteWarning):
        model = ite.Estimator(LinePerArm()).fit(rows, y, treatment=t, sample_weight=weight)

    assert np.isfinite(model._model().background).all()
    assert not np.isin(model._model().background, rows.to_numpy(np.float32)).any()


def test_a_released_file_is_listed_and_judged(command):
    folder, rng = Path(__file__).parents[2] / "formats/1", np.random.default_rng(0)
    rows = pd.read_csv(folder / "rows.csv").sample(300, replace=True, random_state=0)
    rows["age"] += rng.normal(size=300)
    rows["treatment"] = rng.choice(["placebo", "low", "high"], 300)
    rows["outcome"] = 5 * (rows["treatment"] == "high") + rng.normal(size=300)
    rows.to_csv("new.csv", index=False)
    command(f"predict {folder}/auto.ite new.csv -o list.csv --budget 30")
    flags = "-y outcome --score age --budget 30 --scores s.csv --json"
    summary = json.loads(command(f"evaluate {folder}/auto.ite new.csv {flags}").out)

    assert pd.read_csv("list.csv")["recommended"].eq("high").sum() == 30
    assert summary["scores"]["age"]["gain"]["value"] == pytest.approx(0.5, abs=0.1)
    assert pd.read_csv("s.csv")["score_high"].mean() == pytest.approx(
        summary["arms"]["high"]["ate"]
    )


def test_a_released_file_explains_from_a_typical_row():
    folder = Path(__file__).parents[2] / "formats/1"
    model, rows = ite.Estimator.load(folder / "cfr.ite"), pd.read_csv(folder / "rows.csv")
    with pytest.warns(ite.IteWarning, match="row of medians"):
        parts = model.explain(rows, T1=model.arms_[1])

    assert parts.sum(axis=1).to_numpy() == pytest.approx(model.effect(rows)[:, 0], abs=1e-5)


def test_a_list_and_its_reasons_are_doubted_only_where_no_variation_was_shown(lines):
    rng, table = people(400)
    rows, y = table[["a", "b"]], table["t"] + rng.normal(size=400)
    flat = ite.Estimator(LinePerArm(), higher_is_better=True).fit(rows, y, treatment=table["t"])
    with pytest.warns(ite.IteWarning, match="may be noise"):
        flat.explain(rows)
    with pytest.warns(ite.IteWarning, match="chosen at random"):
        flat.target(rows, 0.1)
    with warnings.catch_warnings(action="error"):
        lines.explain(X), lines.target(X, 0.1)
