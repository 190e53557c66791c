"""Where the table shows what is right, the default gives that."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from flawed_studies import clinic, dates
from scipy.special import expit

import ite


def holds(arm, truth):
    return abs(arm["ate"] - truth) < 2.5 * arm["ate_se"]


@pytest.mark.parametrize(
    ("count", "write"),
    [(12, lambda g: 7 * g), (250, lambda g: 10_000 + 3 * g), (60, dates), (80, lambda g: g / 7)],
)
def test_repeating_values_that_confound_are_adjusted_for_one_by_one(fitted, count, write):
    rng, table = clinic(1200)
    group = rng.integers(count, size=1200)
    level = rng.normal(size=count)[group]
    t = rng.binomial(1, expit(level))
    table = table.assign(g=write(group), t=t, y=rng.normal(2 * level + t))
    arm, mended = fitted(table, "-t t -y y -x age,g")
    assert mended == ["levels"] and holds(arm, 1)


def test_timestamps_are_adjusted_for_day_by_day(fitted):
    rng, table = clinic()
    days = rng.uniform(0, 30, 600)
    level = rng.normal(size=30)[days.astype(int)]
    t, when = rng.binomial(1, expit(level)), pd.to_datetime(19_000 + days, unit="D").round("s")
    table = table.assign(when=when, t=t, y=rng.normal(2 * level + t))
    arm, mended = fitted(table, "-t t -y y -x age,when")
    assert mended == ["levels"] and holds(arm, 1)


def test_a_smooth_confounder_is_left_to_the_model(fitted):
    rng, table = clinic(1200)
    level = ((table["age"] - 50) / 20) ** 2
    t = rng.binomial(1, expit(level - 1))
    assert fitted(table.assign(t=t, y=rng.normal(2 * level + t)), "-t t -y y -x age")[1] == []


@pytest.mark.parametrize(
    ("name", "write", "flags"),
    [
        ("Schule", lambda g: [f"S{each}" for each in g], "-x age"),
        ("klas", lambda g: g, "-x age"),
        ("klas", lambda g: [f"S{each}" for each in g], "-x all"),
        ("day", dates, "-x age --propensity 0.5"),
    ],
)
def test_groups_that_were_treated_whole_are_clusters(fitted, name, write, flags):
    rng, table = clinic()
    group = rng.integers(40, size=600)
    y = rng.normal(rng.normal(size=40)[group])
    table = table.assign(**{name: write(group)}, t=(group < 20) * 1, y=y)
    arm, mended = fitted(table, f"-t t -y y {flags}")
    named, _ = fitted(table, f"-t t -y y {flags} --cluster {name}")
    # The groups' means have a variance of 1 + 1/15, and there are 20 to an arm.
    assert "clusters" in mended and arm["ate_se"] == pytest.approx(0.33, rel=0.3)
    assert arm["ate_se"] == pytest.approx(named["ate_se"], rel=0.1)


def test_the_largest_unit_of_assignment_is_the_cluster(command):
    _, table = clinic()
    pupil = np.arange(600) // 3
    table.assign(pupil=pupil, skola=pupil // 10, t=pupil // 10 % 2).to_csv("data.csv", index=False)
    assert "20 groups of 'skola'" in command("fit data.csv -t t -y y -x age --dry-run").err


def school_classes(seed=0):
    rng, table = clinic(seed=seed)
    group = rng.integers(45, size=600)
    t, y = rng.integers(2, size=45)[group], rng.normal(rng.normal(size=45)[group])
    return table.assign(skola=group // 3, klass=group % 3 + 1, t=t, y=y), group


def test_classes_that_are_numbered_within_schools_are_clusters(fitted, command):
    table, group = school_classes()
    named, _ = fitted(table.assign(g=group), "-t t -y y -x age --cluster g")
    arm, mended = fitted(table, "-t t -y y -x age -o m.ite")
    assert mended == ["clusters"] and arm["ate_se"] == pytest.approx(named["ate_se"], rel=0.1)
    school_classes(1)[0].to_csv("new.csv", index=False)
    assert "45 groups" in command("evaluate m.ite new.csv").err


def test_what_was_bought_is_no_cluster(command):
    rng, table = clinic()
    item = np.where(table["y"] > 37, [f"i{n}" for n in rng.integers(25, size=600)], "")
    table.assign(product_id=item).to_csv("data.csv", index=False)
    assert not command("fit data.csv -t t -y y -x age --dry-run").err


def test_a_price_that_only_buyers_paid_is_no_cluster(command):
    rng, table = clinic()
    price = 100 * rng.poisson(4, 600) + 100 - 15 * table["t"]
    paid = price.where(rng.random(600) < 0.6)
    table.assign(paid=paid, y=rng.normal(price, 90)).to_csv("data.csv", index=False)
    assert not command("fit data.csv -t t -y y -x age --dry-run").err


def test_a_cutoff_in_two_columns_makes_no_clusters(command):
    table = school_classes()[0].eval("t = skola + 3 * klass > 13").eval("y = risk")
    table.to_csv("data.csv", index=False)
    assert " in skola" not in command("fit data.csv -t t -y y -x age --dry-run", 2).err


@pytest.mark.parametrize("name", ["group_id", "klas"])
def test_rows_with_no_group_stand_alone(fitted, command, name):
    """Controls are in no group; or a few labels were left blank."""
    for seed, path in ((1, "new.csv"), (0, "old.csv")):
        table, group = school_classes(seed)
        table = table[["age", "y"]].assign(t=(group < 30) * 1)
        blank = table["t"] == 0 if name == "group_id" else table.index % 10 == 0
        table[name] = np.where(blank, "", [f"g{n}" for n in group])
        table.to_csv(path, index=False)
    arm, mended = fitted(table, "-t t -y y -x age -o m.ite")
    # Unrelated rows would give 0.12.
    assert mended == ["clusters"] and arm["ate_se"] > 0.17
    command("evaluate m.ite new.csv")


@pytest.mark.parametrize("name", ["user_id", "Teilnehmer"])
def test_a_repeated_identifier_is_the_cluster_though_treatment_varies(fitted, name):
    rng, table = clinic()
    who = rng.integers(100, size=600)
    own = rng.normal(size=(100, 2))[who]
    table = table.assign(
        **{name: [f"p{n}" for n in who]}, age=own[:, 0].round(1), y=own[:, 1] + table["y"] / 3
    )
    assert "clusters" in fitted(table, "-t t -y y -x age")[1]


@pytest.mark.parametrize("order", [np.sort, np.array])
def test_an_unused_key_of_any_name_is_the_cluster(fitted, order):
    rng, table = clinic()
    shop = order(rng.integers(60, size=600))
    level = rng.normal(size=60)[shop]
    t = rng.binomial(1, expit(level))
    table = table.assign(winkel=shop, t=t, y=rng.normal(2 * level + t))
    arm, mended = fitted(table, "-t t -y y -x age")
    assert mended == ["clusters"] and holds(arm, 1)


@pytest.mark.parametrize("write", [np.round, lambda v: v.round() / 100, lambda v: dates(v.round())])
def test_an_unused_later_measurement_is_no_cluster(command, write):
    rng, table = clinic()
    later = rng.uniform(0, 200, 600) + 40 * table["t"]
    table.assign(later=write(later), y=rng.normal(later, 90)).to_csv("data.csv", index=False)
    assert not command("fit data.csv -t t -y y -x age --dry-run").err


def test_a_few_villages_are_clusters_though_some_people_crossed_over(command):
    rng, table = clinic()
    village = rng.integers(12, size=600)
    t = (village % 2) ^ (rng.random(600) < 0.02)
    table.assign(dorp=[f"D{each}" for each in village], t=t).to_csv("data.csv", index=False)
    assert "12 groups of 'dorp'" in command("fit data.csv -t t -y y -x age --dry-run").err


@pytest.mark.parametrize("noise", [0.02, 0.3])
def test_a_dose_is_compared_within_its_clusters(fitted, noise):
    rng, table = clinic()
    shop, usual, change = (
        rng.integers(20, size=600),
        rng.normal(5, 2, 20),
        rng.normal(0, noise, 600),
    )
    table = table.assign(
        shop=shop, t=usual[shop] + change, y=rng.normal(usual[shop] - 3 * change, 0.1)
    )
    arm, _ = fitted(table, "-t t -y y -x age --dose --cluster shop")
    assert holds(arm, -3) and arm["ate_high"] < -1


@pytest.mark.parametrize("own", [lambda n: np.arange(n), lambda n: [f"row{i}" for i in range(n)]])
def test_rows_with_their_own_identifiers_are_not_copies(fitted, own):
    _, table = clinic(300)
    table["y"] += 8 * table["t"] * (table.index < 60)
    table = table.loc[table.index.repeat(np.where(table.index < 60, 8, 1))]
    # 480 of the 720 people gain 8 more.
    assert holds(fitted(table.assign(who=own(720)), "-t t -y y -x age,risk")[0], 2 + 8 * 480 / 720)
    assert holds(fitted(table, "-t t -y y -x age,risk")[0], 2 + 8 * 60 / 300)


def test_a_label_outranks_the_code_zero(command, in_process):
    _, table = clinic()
    pyreadstat.write_dta(table, "a.dta", variable_value_labels={"t": {0: "Drug", 1: "Placebo"}})
    table.to_csv("b.csv", index=False)
    table.assign(t=np.where(table["t"], "Placebo", "0")).to_csv("c.csv", index=False)
    pd.DataFrame({"column": ["t"], "values": ["0=drug; 1=control"]}).to_csv("book.csv")
    for data, control in (
        ("a.dta", "Placebo"),
        ("b.csv --labels book.csv", "1"),
        ("c.csv", "Placebo"),
    ):
        assert f"control {control}:" in command(f"fit {data} -t t -y y -x age --dry-run").out


@pytest.mark.filterwarnings("ignore::ite.IteWarning")
@pytest.mark.parametrize("power", [-1.5, 2.0])
def test_a_doses_band_holds_at_the_steep_end_of_a_confounded_power_law(power):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    dose, base = np.exp(0.35 * X[:, 0] + rng.normal(0, 0.3, 1500)), np.exp(-power / 3 * X[:, 0])
    y = base * dose**power * rng.gamma(25, 1 / 25, 1500)
    model = ite.Estimator("terms", dose=True, options={"rounds": 8})
    curve = model.fit(X, y, treatment=dose).dose_response()
    end = curve.iloc[0 if power < 0 else -1]
    assert end["low"] < base.mean() * end["dose"] ** power < end["high"]
