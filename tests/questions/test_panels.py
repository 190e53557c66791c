"""Units before and after they adopt a treatment."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ite
from ite.core.checks.case import TableColumn
from ite.plugins.identifications.parallel_trends.periods import in_order

pytestmark = pytest.mark.filterwarnings("ignore::ite.IteWarning")
FIT = "fit data.csv -t t -y y --unit shop --time year -m terms --set rounds=4 --json"


def shops(units=240, seed=0, *, drift=0.0, confounding=1.0):
    """Larger shops adopt more often, and grow faster anyway. The effect is 1 + size / 2."""
    rng = np.random.default_rng(seed)
    size, year = rng.standard_normal((units, 1)).round(3), np.arange(2001, 2007)
    adopts = rng.random((units, 1)) < expit(confounding * size)
    t = adopts & (year >= rng.choice([2003, 2004, 2006], (units, 1)))
    growth = (0.4 * confounding * size + drift * adopts) * (year - 2000)
    y = 3 * rng.normal(size=(units, 1)) + growth + t * (1 + size / 2) + rng.normal(0, 0.5, t.shape)
    columns = {"shop": np.arange(units)[:, None], "year": year, "size": size, "t": t * 1, "y": y}
    return pd.DataFrame({k: np.broadcast_to(v, y.shape).ravel() for k, v in columns.items()})


def arm_of(command, table, flags="-x none"):
    table.to_csv("data.csv", index=False)
    return json.loads(command(f"{FIT} {flags}").out)["arms"]["1"]


def by_hand(table):
    """Each treated row's change since its last untreated one, less that of the untreated."""
    y, t = (table.pivot(index="shop", columns="year", values=name) for name in ("y", "t"))
    found = []
    for shop, year in table.query("t == 1")[["shop", "year"]].to_numpy():
        if (before := y.loc[shop][t.loc[shop] == 0].dropna()).size:
            change = y[year] - y[before.index[-1]]
            found.append(change[shop] - change[t[year] == 0].mean())
    return np.nanmean(found)


@pytest.mark.parametrize("kept", [1, 0.75])
def test_with_no_covariates_it_is_the_mean_of_each_treated_rows_comparison(command, kept):
    table = shops(60, confounding=0).sample(frac=kept, random_state=0)
    assert arm_of(command, table)["ate"] == pytest.approx(by_hand(table))


def test_two_periods_give_welchs_error_on_the_changes(command):
    table = shops(confounding=0).query("year in (2002, 2006)")
    change = table.pivot(index="shop", columns="year", values="y").diff(axis=1)[2006]
    sides = change.groupby(table.groupby("shop")["t"].max())
    arm = arm_of(command, table.replace({"year": {2002: "pre", 2006: "post"}}))

    assert arm["ate"] == pytest.approx(sides.mean().diff()[1])
    assert arm["ate_se"] == pytest.approx(np.hypot(*sides.sem()))
    assert arm["pretrend_p"] is None


def test_covariates_mend_the_trends_and_give_each_unit_its_effect(command, tmp_path):
    table = shops()
    table.to_csv("data.csv", index=False)
    assert "--accept parallel-trends" in command(f"{FIT} -x none", 2).err
    assert "--unit shop --time year" in command("fit data.csv -t t -y y -x size", 2).err
    arm = arm_of(
        command, table, "-x size --higher-is-better -o m.ite --report r.html --scores s.csv"
    )

    assert arm["ate_low"] < (1 + table.query("t == 1")["size"] / 2).mean() < arm["ate_high"]
    assert arm["heterogeneity_p"] < 0.001 < arm["pretrend_p"]
    assert [point["period"] for point in arm["event_study"]] == [-5, -4, -3, -2, 0, 1, 2, 3]
    assert "time since adoption" in (tmp_path / "r.html").read_text("utf-8")
    assert pd.read_csv("s.csv")["score"].count() == 240
    pd.DataFrame({"size": [-1, 1]}).to_csv("new.csv", index=False)
    command("predict m.ite new.csv -o out.csv")
    assert pd.read_csv("out.csv")["effect"].tolist() == pytest.approx([0.5, 1.5], abs=0.25)
    shops(seed=1).to_csv("later.csv", index=False)
    later = json.loads(command("evaluate m.ite later.csv --json").out)
    assert later["basis"] == "new_rows" and later["arms"]["1"]["ranking"]["slope"]["low"] > 0


@pytest.mark.parametrize(
    "spelling",
    [
        lambda year: "Q1 " + year.astype(str),
        lambda year: "wave " + (year - 1993).astype(str),
        lambda year: "31/12/" + year.astype(str),
    ],
)
def test_the_spelling_of_periods_and_the_order_of_rows_change_nothing(command, spelling):
    table = shops(60, confounding=0)
    spelled = table.assign(year=spelling(table["year"]), shop="s" + table["shop"].astype(str))
    assert arm_of(command, spelled.sample(frac=1, random_state=0))["ate"] == pytest.approx(
        by_hand(table)
    )


@pytest.mark.parametrize(
    "labels",
    [
        ["Pre-test", "Post-test"],
        ["baseline", "midline", "endline"],
        ["baseline", "1 month", "12 months"],
        ["pre1", "pre2", "post1"],
        ["Q4 2019", "Q1 2020"],
        pd.Categorical(["spring", "autumn"], ["spring", "autumn"], ordered=True),
    ],
)
def test_labels_of_periods_are_put_in_order(labels):
    column = TableColumn(name="when", cells=pd.Series(labels)[::-1], covariate=False)
    assert in_order(column).tolist() == [*range(len(labels))][::-1]


@pytest.mark.parametrize(
    "labels", ["6 months,1 year", "Q4 19,Q1 20", "t-2,t-1,t0", "FY99,FY00", "Jan,Feb"]
)
def test_an_order_that_the_numbers_would_get_wrong_is_not_guessed(labels):
    cells = pd.Series(labels.split(","))
    assert in_order(TableColumn(name="when", cells=cells, covariate=False)) is None


def test_a_covariate_is_a_units_first_value_before_adoption(command):
    table = shops(60)
    plain = arm_of(command, table, "-x size")["ate"]
    late = table["size"].where(table["year"] == 2006)
    changing = (table["size"] + 5 * (table["year"] > 2002)).mask(table["year"] == 2001)
    for size in (late, changing):
        assert arm_of(command, table.assign(size=size), "-x size")["ate"] == pytest.approx(plain)


def test_columns_that_mark_the_adopters_change_nothing(command):
    table = shops(60)
    first = table["year"].where(table["t"] == 1).groupby(table["shop"]).transform("min")
    marked = table.assign(first=first.fillna(0), ever=first.notna())
    assert arm_of(command, marked, "-x all")["ate"] == arm_of(command, table, "-x size")["ate"]
    assert "--time goes with --unit" in command("fit data.csv -t t -y y -x size --time year", 2).err


def test_a_far_out_outcome_is_noted_in_any_period(command):
    table = shops(60, confounding=0)
    table.assign(y=table["y"].mask(table.index == 8, 4321.5)).to_csv("data.csv", index=False)
    (note,) = json.loads(command(f"{FIT} -x none").out)["warnings"]
    assert "far from all its other values in 1 of 360 rows" in note


def test_many_small_levels_stop_a_fit_only_if_they_have_trends(command):
    table = shops(120, confounding=0).assign(
        town=lambda rows: (rows["shop"] % 40).map("t{}".format)
    )
    assert arm_of(command, table, "-x size,town")["ate"] == pytest.approx(by_hand(table), abs=0.1)
    table.eval("y = y + shop % 40 * year / 20").to_csv("data.csv", index=False)
    assert "trends of their own" in command(f"{FIT} -x size,town", 2).err


def test_units_treated_from_the_start_are_counted_and_change_nothing(command):
    table = shops(60, confounding=0)
    pd.concat([table, table.assign(t=1, shop=table["shop"] + 100)[:30]]).to_csv(
        "data.csv", index=False
    )
    found = json.loads(command(f"{FIT} -x none").out)

    assert found["arms"]["1"]["ate"] == pytest.approx(by_hand(table))
    assert "5 units that had the treatment from the first" in found["checks"][0]["text"]


def test_groups_sampled_afresh_are_compared_allowing_for_who_was_sampled(command):
    table, rng = shops(40, confounding=0), np.random.default_rng(0)
    people = table.loc[table.index.repeat(8)]
    age = rng.normal(size=len(people)) + people["t"].to_numpy()
    arm = arm_of(command, people.assign(age=age, y=people["y"] + 2 * age), "-x age")
    assert arm["ate"] == pytest.approx(by_hand(table), abs=0.1)


def survey(groups, size):
    """Odd groups adopt in 2002. The effect is 2 for women and 0 for men."""
    rng, rows = np.random.default_rng(0), np.arange(groups * 2 * size)
    shop, year = rows % groups, 2001 + rows // groups % 2
    sex, t = rng.choice(["f", "m"], len(rows)), shop % 2 * (year - 2001)
    y = np.sin(shop) + year + 2 * t * (sex == "f") + rng.normal(0, 0.5, len(rows))
    return pd.DataFrame({"shop": shop, "year": year, "sex": sex, "t": t, "y": y})


def test_people_sampled_afresh_get_effects_by_their_own_covariates(command):
    arm = arm_of(command, survey(20, 40), "-x sex --by sex -o m.ite")
    found = {group["label"]: group["effect"]["value"] for group in arm["subgroups"][0]["groups"]}
    assert found == pytest.approx({"f": 2, "m": 0}, abs=0.2)
    command("predict m.ite data.csv -o out.csv")
    effects = pd.read_csv("out.csv").groupby("sex")["effect"].mean()
    assert effects.tolist() == pytest.approx([2, 0], abs=0.3)


def test_groups_too_small_to_divide_still_allow_for_who_was_sampled(command):
    rng = np.random.default_rng(0)
    shop, year = np.arange(480) % 40, np.arange(480) // 120
    open_late = (shop < 20) & (year > 1)
    age = rng.normal(size=480) + open_late
    table = pd.DataFrame({"shop": shop, "year": year, "late": open_late * 1, "age": age})
    table["sales"] = open_late + 2 * age + rng.normal(size=480) / 4
    table.to_csv("few.csv", index=False)
    run = command("fit few.csv -t late -y sales -x age --unit shop --time year -m terms --json")

    assert json.loads(run.out)["arms"]["1"]["ate"] == pytest.approx(1, abs=0.15)
    assert "has no value" not in run.err


def test_two_groups_give_the_textbook_answer_if_their_people_are_independent(command):
    (table := survey(2, 500)).to_csv("data.csv", index=False)
    assert "--set independent=true" in command(f"{FIT} -x none", 2).err
    arm = arm_of(command, table, "-x none --set independent=true")

    cells = table.groupby(["shop", "year"])["y"]
    assert arm["ate"] == pytest.approx(cells.mean() @ np.array([1, -1, -1, 1]))
    assert arm["ate_se"] == pytest.approx(np.linalg.norm(cells.sem()), rel=0.15)


def test_a_network_trains_on_a_panel_and_the_file_names_no_unit(tmp_path):
    table = shops(80).assign(shop=lambda rows: "Smith" + rows["shop"].astype(str))
    model = ite.Estimator("tarnet", options={"epochs": 2, "folds": 2}, accept="parallel-trends")
    model.fit(
        table[["size"]], table["y"], treatment=table["t"], unit=table["shop"], time=table["year"]
    )
    model.save(tmp_path / "m.ite")

    assert ite.Estimator.load(tmp_path / "m.ite").effect(table) == pytest.approx(
        model.effect(table)
    )
    assert b"Smith" not in zipfile.ZipFile(tmp_path / "m.ite").read("manifest.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: pd.concat([rows, rows[:3]]), "two rows for one 'year'"),
        (lambda rows: rows.assign(t=rows["t"] * (rows["year"] != 2005)), "treatment is off"),
        (lambda rows: rows.assign(t=(rows["year"] > 2003) * 1), "passing of time"),
        (lambda rows: rows.assign(t=rows["shop"] % 2), "not a mark of the group"),
        (lambda rows: rows.assign(t=rows["t"].replace(0, np.nan)), "fill it in"),
        (lambda rows: rows.assign(t=(rows["shop"] < 4) & (rows["year"] > 2002)), "Only 4 units"),
        (lambda rows: rows.assign(year=[*"abcdef"] * 60), "order of the periods"),
        (
            lambda rows: rows.assign(y=rows["y"].mask(rows.index % 60 == 2, -999)),
            "--missing y=-999",
        ),
    ],
)
def test_what_cannot_be_answered_is_refused(command, change, message):
    change(shops(60, confounding=0)).to_csv("data.csv", index=False)
    assert message in command(f"{FIT} -x none", 2).err
