"""Exports, run by their own engines, against what `ite predict` writes."""

import subprocess
import sys
import warnings
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import shop
import sqlglot

from ite.cli.app import main
from ite.core.export import distilling, writing

ENGINES = {"duckdb.sql": "duckdb", "sqlite.sql": "sqlite", "onnx": None}
TABLE = 'the "rows"'
WILD = [6, 7]


def new_rows():
    rows = shop.customers(400, seed=1).astype({"age": float})
    rows.loc[:5] = rows.loc[[0] * 6].set_axis(range(6))
    # Three pairs of rows that are alike but for how a cell is written.
    rows.loc[:3, "plan"] = ["unheard of", None, "FREE ", "free"]
    rows.loc[4:5, "age"] = [np.nan, -99]
    rows.loc[41, "store"], rows.loc[42, "joined"] = 9, None
    rows.loc[6, "age"], rows.loc[7, shop.INCOME] = 5000, -1e6
    rows.loc[8:40, "joined"] = rows.loc[8:40, "joined"].str[:10]
    return rows


def models():
    trial = shop.mailed(shop.customers(900))
    X, rng = trial[shop.COVARIATES], np.random.default_rng(2)

    def fit(y, treatment, X=X, roles=None, **how):
        how = {"categorical": ["store"], "missing": {"age": -99}} | how
        return shop.estimator(**how).fit(X, y, treatment=treatment, **(roles or {}))

    arm = rng.choice(["none", "it's a card", "box"], len(X))
    left = (arm == "box") * -shop.effect(X)
    left = left - (arm == "it's a card") * 1.5 + rng.normal(size=len(X)) / 2
    took, price = (
        trial["mail"] * (X["member"] | (rng.random(len(X)) < 0.6)),
        rng.uniform(0, 2, len(X)),
    )
    sold = -3 * (price - 0.5 - X["member"]) ** 2 + rng.normal(size=len(X)) / 4
    return {
        "plain": fit(trial["spend"], trial["mail"], cost=1),
        "arms": fit(left, arm, higher_is_better=False, cost={"box": 0.2}),
        "guarded": fit(
            trial[["spend", "complaints"]],
            trial["mail"],
            X=trial[[*shop.COVARIATES, "postage"]],
            cost="postage",
            budget=0.05,
            at_most={"complaints": 0.06},
        ),
        "offer": fit(
            shop.mailed(X, took)["spend"], took, roles={"instrument": trial["mail"]}, budget=0.4
        ),
        "dose": fit(sold, price, dose=True),
    }


def once(work):
    """The same trees serve every engine."""
    done = {}
    return lambda *given: done.get(0) or done.setdefault(0, work(*given))


def predicted(model, folder, *flags):
    model.save(saved := folder / "m.ite")
    rows, out = folder / "rows.parquet", folder / "predicted.parquet"
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, ("predict", saved, rows, "-o", out, "--force", *flags))])
    return pd.read_parquet(out)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The models; what each engine made of each, by file name; and what `predict` did."""
    folder = tmp_path_factory.mktemp("exports")
    new_rows().to_parquet(folder / "rows.parquet")
    with warnings.catch_warnings(action="ignore"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(distilling, "_COPIES", 8)
        patch.setattr(distilling, "_SIZES", ((25, 16),))
        fitted, like = models(), shop.customers(600, seed=3)
        wanted = {}
        for name, model in (fitted | {"rule": fitted["plain"], "rules": fitted["arms"]}).items():
            patch.setattr(writing, "distilled", once(distilling.distilled))
            wanted[name] = predicted(model, folder, *["--rule"] * ("rule" in name))
            for ending, dialect in ENGINES.items():
                how = {"dialect": dialect, "table": dialect and TABLE, "rule": "rule" in name}
                model.export(like, folder / f"{name}.{ending}", **how)
    script = Path(__file__).with_name("run_exports.py")
    subprocess.run([sys.executable, script], cwd=folder, check=True)
    return fitted, {path.stem: pd.read_pickle(path) for path in folder.glob("*.out")}, wanted


@pytest.mark.parametrize("name", ["plain", "arms", "guarded", "offer", "dose"])
def test_every_engine_follows_predict(exported, name):
    wanted, rows = exported[2][name], new_rows()
    first, *others = (exported[1][f"{name}.{ending}"] for ending in ENGINES)
    effects = ["effect_box", "effect_it's a card"] if name == "arms" else ["effect"]
    assert list(first) == [*rows, *effects, "recommended"]
    for table in (first, wanted):
        for column in (*effects, "recommended"):
            assert np.flatnonzero(table[column].isna()).tolist() == WILD
    for other in others:
        assert list(other) == list(first)
        np.testing.assert_allclose(other[effects], first[effects], atol=1e-5)
        assert other["recommended"].isna().equals(first["recommended"].isna())
        ours, theirs = (each["recommended"].drop(WILD).tolist() for each in (first, other))
        assert theirs == pytest.approx(ours, abs=1e-5)
    wanted, first = wanted.drop(WILD), first.drop(WILD)
    own, recommended = wanted[effects].to_numpy(), wanted["recommended"]
    errors = np.abs(first[effects].to_numpy() - own)
    assert errors.mean() < 0.1 * own.std()
    assert first[effects][:6:2].to_numpy().tolist() == first[effects][1:6:2].to_numpy().tolist()
    if name == "dose":
        assert np.abs(first["recommended"] - recommended).mean() < 0.03
    else:
        assert len(set(recommended)) > 1
        assert np.mean(first["recommended"] == recommended) > 0.94


@pytest.mark.parametrize("ending", ENGINES)
@pytest.mark.parametrize("name", ["rule", "rules"])
def test_the_rule_is_exact(exported, name, ending):
    found, expected = exported[1][f"{name}.{ending}"], exported[2][name]
    found, expected = found["recommended"], expected["recommended"]
    assert expected.nunique() > 1
    assert found.drop(WILD).tolist() == expected.drop(WILD).tolist()
    assert found[WILD].isna().all() and expected[WILD].isna().all()


@pytest.mark.parametrize("dialect", ["postgres", "bigquery", "snowflake", "spark"])
def test_users_text_stays_text_in_other_dialects(exported, dialect, tmp_path):
    path, model = tmp_path / "q.sql", exported[0]["arms"]
    model.export(new_rows()[8:], path, dialect=dialect, table=f"a`b.{TABLE}", rule=True)
    (query,) = sqlglot.parse(path.read_text(encoding="utf-8"), dialect)
    literals = {each.name for each in query.find_all(sqlglot.exp.Literal) if each.is_string}
    assert {"it's a card", 'it\'s"pro";--', "équipe\\"} <= literals
    assert shop.INCOME in {each.name for each in query.find_all(sqlglot.exp.Column)}
    assert [(t.db, t.name) for t in query.find_all(sqlglot.exp.Table)] == [("a`b", TABLE)]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (np.array([0.1, 0.2, 0.7], np.float32), True),
        (2**60 + np.arange(3), True),
        (pd.Index(["İzmir", "ΟΔΟΣ", "Bonn"]), True),
        (pd.date_range("2024-01-01", periods=3, freq="2h", tz="Asia/Tokyo"), False),
    ],
)
def test_sql_tells_apart_the_cells_that_the_model_does(cells, labels, tmp_path):
    place, t = np.arange(300) % 3, np.arange(300) % 2
    X, y = pd.DataFrame({"c": cells[place]}), t * place + np.linspace(0, 0.1, 300)
    model = shop.estimator(categorical=["c"] * labels).fit(X, y, treatment=t, propensity=0.5)
    model.export(X, path := tmp_path / "q.sql")
    with duckdb.connect(config={"threads": 1}) as duck:
        duck.execute("SET TimeZone = 'America/New_York'").register("data", X)
        found = duck.sql(path.read_text(encoding="utf-8")).df()["effect"]
    np.testing.assert_allclose(found, place, atol=0.1)


def test_a_code_for_an_unknown_cost_gets_no_answer(monkeypatch, tmp_path):
    monkeypatch.setattr(distilling, "_COPIES", 8)
    monkeypatch.setattr(distilling, "_SIZES", ((25, 16),))
    place, t = np.arange(300) % 3, np.arange(300) % 2
    X, y = pd.DataFrame({"c": place, "fee": 0.5}), t * place + np.linspace(0, 0.1, 300)
    model = shop.estimator(cost="fee", missing={"fee": 999}).fit(X, y, treatment=t, propensity=0.5)
    model.export(X, path := tmp_path / "q.sql")
    with duckdb.connect(config={"threads": 1}) as duck:
        duck.register("data", X[:2].assign(fee=[0.5, 999]))
        found = duck.sql(path.read_text(encoding="utf-8")).df()["recommended"]
    assert found.isna().tolist() == [False, True]


def test_the_command_reports_its_agreement_and_stops_when_that_is_poor(
    exported, command, monkeypatch
):
    monkeypatch.setattr(distilling, "_SIZES", ((25, 16),))
    exported[0]["plain"].save("m.ite")
    shop.customers(200, seed=4).to_csv("like.csv", index=False)
    assert "50 rows that they were not fitted to" in command("export m.ite like.csv -o a.sql").out
    assert 'FROM "like"' in Path("a.sql").read_text(encoding="utf-8")
    assert ".sql or .onnx" in command("export m.ite like.csv -o a.txt", 2).err
    assert "Unknown dialect" in command("export m.ite like.csv -o b.sql --dialect dbase", 2).err
    monkeypatch.setattr(distilling, "_SIZES", ((1, 2),))
    assert "must keep 98%" in command("export m.ite like.csv -o b.onnx", 2).err
    assert not Path("b.onnx").exists()
