"""`predict` and `evaluate` on rows that are not what the model was fitted on."""

import json

import numpy as np
import pandas as pd
import pytest
from flawed_studies import clinic, cohort, dates

import ite

pytestmark = [
    pytest.mark.filterwarnings("ignore::ite.IteWarning"),
    pytest.mark.usefixtures("two_folds"),
]


def people(seed):
    rng, table = clinic(300, seed, confounding=0)
    more = {"pay": rng.lognormal(10, 0.7, 300), "sex": rng.choice(["f", "m"], 300)}
    return table.assign(**more, joined=dates(rng.integers(300, size=300)), p=0.5, w=1.0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table, path = people(0), tmp_path_factory.mktemp("model") / "m.ite"
    model = ite.Estimator("terms", options={"rounds": 3}, higher_is_better=True)
    roles = {"treatment": table["t"], "propensity": table["p"], "sample_weight": table["w"]}
    model.fit(table[["age", "pay", "sex", "joined"]], table["y"], **roles).save(path)
    return path


@pytest.mark.parametrize(
    "change",
    [
        "age = age * 12",
        "pay = pay / 1000",
        "age = age / 100",
        "sex = sex == 'f'",
        "pay = pay / 0 * 0",
    ],
)
def test_a_column_in_other_units_stops_everything(command, saved, tmp_path, change):
    (new := people(1).eval(change, engine="python")).to_csv("new.csv", index=False)
    assert repr(change[:3]) in command(f"predict {saved} new.csv -o out.csv", 2).err
    assert not (tmp_path / "out.csv").exists()
    assert "--accept units" in command(f"evaluate {saved} new.csv", 2).err
    with pytest.raises(ite.IteError, match=change[:3]):
        ite.Estimator.load(saved).effect(new)


@pytest.fixture(scope="module")
def members():
    """A long tail and a yes/no column, in which a wrong value is easily taken for a far one."""
    rng, table = clinic(300)
    X = table[["age"]].assign(months=rng.exponential(24, 300).round(), male=table.index % 2)
    return X, ite.Estimator("terms", options={"rounds": 1}).fit(X, table["y"], treatment=table["t"])


@pytest.mark.parametrize(
    "change",
    [
        "months = months * 40",
        "months = months.mask(index < 20, 999)",
        "months = months.mask(index < 20, -9)",
        "male = male + 1",
    ],
)
def test_days_for_months_or_codes_in_new_rows_stop(members, change):
    X, model = members
    with pytest.raises(ite.IteError, match=f"{change.split()[0]!r} is unlike"):
        model.effect(X.eval(change, engine="python"))


def test_a_long_tail_ten_times_as_large_stops_and_its_top_tenth_does_not():
    rng, table = clinic(2000)
    X = pd.DataFrame({"spend": rng.lognormal(3, 1.2, 2000)})
    model = ite.Estimator("terms", options={"rounds": 1}).fit(X, table["y"], treatment=table["t"])
    new = pd.DataFrame({"spend": rng.lognormal(3, 1.2, 2000)})
    assert len(model.effect(new.nlargest(200, "spend"))) == 200
    with pytest.raises(ite.IteError, match="'spend' is unlike"):
        model.effect(new * 10)


def test_codes_come_back_as_they_were_written(command, saved):
    new = people(1).assign(zip=["01234", "10001"] * 150, land=["NA", "US", "DE"] * 100)
    new.to_csv("new.csv", index=False)
    command(f"predict {saved} new.csv -o out.csv")
    found = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert all(list(found[name]) == list(new[name]) for name in ("zip", "land"))


def test_a_real_99_among_the_very_old_is_no_code(members):
    X, model = members
    assert (
        len(model.effect(X.assign(age=np.r_[np.tile(np.arange(96, 106), 6), X["age"][60:]]))) == 300
    )


@pytest.mark.parametrize("flags", ["", "--budget 0.5"])
def test_a_few_far_rows_get_no_answer(command, saved, flags):
    new = people(1)
    new.loc[[3, 7], "age"] = 999, -200
    new.to_csv("new.csv", index=False)
    command(f"predict {saved} new.csv -o out.parquet {flags}")

    found, model = pd.read_parquet("out.parquet"), ite.Estimator.load(saved)
    for column in ("effect", "effect_low", "recommended"):
        assert list(np.flatnonzero(found[column].isna())) == [3, 7]
    assert found["unfamiliar"][3] == "age" and model.recommend(new)[3] is None
    assert list(np.flatnonzero(np.isinf(model.effect_interval(new)[1]))) == [3, 7]


def test_next_years_rows_and_a_subgroup_are_predicted(command, saved):
    new = people(1).query("age > 70").assign(joined="2022-01-05")
    new.to_csv("new.csv", index=False)
    assert "outside the period" in command(f"predict {saved} new.csv -o out.csv").err
    assert pd.read_csv("out.csv")["effect"].notna().all()


@pytest.mark.parametrize("column", ["p", "w"])
def test_evaluate_needs_the_columns_of_the_design(command, saved, column):
    people(1).drop(columns=column).to_csv("new.csv", index=False)
    assert f"the column {column!r}" in command(f"evaluate {saved} new.csv", 2).err
    command(f"evaluate {saved} new.csv --accept design-columns")


def test_an_outcome_or_a_time_in_other_units_stops_evaluate(command, saved):
    for factor in (1000, 2.2, 1 / 2.2):
        people(1).eval(f"y = y * {factor}").to_csv("new.csv", index=False)
        assert "times as large" in command(f"evaluate {saved} new.csv", 2).err

    cohort(300)[1].to_csv("old.csv", index=False)
    cohort(300, 1)[1].eval("y = y * 7").to_csv("new.csv", index=False)
    command("fit old.csv -t t -y y -x age --event d --horizon 30 -m terms -o m.ite")
    assert "times as large" in command("evaluate m.ite new.csv", 2).err


def test_training_rows_are_never_judged_by_a_model_that_saw_them(command, saved):
    people(0).to_csv("same.csv", index=False)
    found = json.loads(command(f"evaluate {saved} same.csv --json").out)
    assert found["basis"] == "out_of_fold"
    assert found["arms"]["1"]["ate"] == ite.Estimator.load(saved).summary().arms["1"].ate


def test_a_yes_no_column_whose_majority_changes_is_in_the_same_units():
    table = people(0).assign(new=np.arange(300) % 5 < 3)
    model = ite.Estimator("terms", options={"rounds": 1})
    model.fit(table[["age", "new"]] * 1, table["y"], treatment=table["t"])
    assert not model.unfamiliar(table[["age"]].assign(new=1 - table["new"])).any()
