"""Each kind of fault stops a fit in more than one form, and its ordinary look-alikes do not."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from flawed_studies import clinic, cohort, dates

import ite

pytestmark = pytest.mark.usefixtures("two_folds")
PLAIN = "-t t -y y -x age,risk"
EVENT = f"{PLAIN} --event d --horizon 30"


def coded(rng, values, code, share):
    return np.where(rng.random(len(values)) < share, code, values)


def with_column(make, flags=f"{PLAIN},c", study=clinic, name="c"):
    rng, table = study()
    return table.assign(**{name: make(rng, table)}), flags


def outcome(make, flags=PLAIN, study=clinic):
    return with_column(make, flags, study, "y")


def spells(start, people=200):
    _, table = cohort(people)
    table = table.assign(nummer=table.index).loc[table.index.repeat(table["y"] // 15 + 1)]
    begin = 15.0 * table.groupby("nummer").cumcount()
    table = table.assign(
        d=table["d"] * (begin + 15 > table["y"]), y=np.minimum(table["y"], begin + 15)
    )
    return table.assign(von=begin) if start else table.assign(y=table["y"] - begin), EVENT[
        :-2
    ] + "10"


def shuffled(table, flags):
    return table.sample(frac=1, random_state=0), flags


def entering(as_dates):
    rng, table = cohort(1200)
    entry, origin = rng.uniform(0, 25, 1200).round(), rng.integers(900, size=1200)
    both = {"dx": dates(origin), "rx": dates(origin + entry)} if as_dates else {"eintritt": entry}
    return table.assign(**both)[table["y"] > entry], EVENT


def waiting(blank):
    rng, table = cohort(900)
    wait = rng.exponential(20, 900).round(1)
    return table.assign(
        t=(wait < table["y"]) * 1, op=np.where(wait < table["y"], wait, blank)
    ), EVENT


def panel(people, periods, label=lambda period: period):
    rng = np.random.default_rng(0)
    unit, period, _ = np.indices((30, periods, people)).reshape(3, -1)
    t = (period >= rng.choice([1, periods - 1, periods], 30)[unit]) * 1
    table = pd.DataFrame(
        {"land": [f"u{each}" for each in unit], "jaar": map(label, period), "t": t}
    )
    return table.assign(age=rng.normal(size=len(t)), y=rng.normal(t)), "-t t -y y -x age"


def monthly():
    table, flags = panel(1, 24)
    table["t"] = (table["jaar"] >= np.repeat([5, 17, 24], 240)) * 1
    return table.assign(maand=table["jaar"] % 12 + 1, jaar=table["jaar"] // 12 + 2020), flags


def dosed():
    table, flags = panel(1, 6)
    return table.assign(t=table["t"] * (table.index // 6 + 1.5)), f"{flags} --dose"


def switching(chance, flags="-t t -y y -x age", people=1):
    """The outcome has a trend, and `chance` is that of treatment in each period."""
    rng, table = np.random.default_rng(0), panel(people, 8)[0]
    t = np.repeat(rng.random(240) < chance(np.arange(240) % 8), people) * 1
    table = table.assign(t=t, y=rng.normal(t + table["jaar"] / 2))
    return table.rename(columns={"jaar": "year"} if people > 1 else {}), flags


def followed(ends, time="months", hazards=(1, 1), cut=np.inf):
    """Whether each row died by `cut`, in a follow-up of at most `ends` in each arm."""
    rng, table = clinic(confounding=0)
    death = rng.exponential(40 / np.take(hazards, table["t"]))
    end = rng.uniform(0.5, 1, 600) * np.take(ends, table["t"])
    table = table.assign(**{time: np.minimum(death, end)}, died=death < np.minimum(end, cut))
    return table, "-t t -y died -x age"


def zeros(name, flags="-t t -y {} -x age"):
    return with_column(
        lambda r, d: coded(r, r.normal(130, 15, 600).round(), 0, 0.1), flags.format(name), name=name
    )


def classes(empty):
    rng, table = clinic()
    group = rng.integers(30, size=600)
    table = table.assign(t=group % 2, y=rng.normal(rng.normal(size=30)[group]))
    return table.assign(klas=np.where(empty(rng, table), "", [f"k{n}" for n in group])), PLAIN


def weighed(after):
    """The outcome is a change of weight, and `c` is made of the weight after."""
    rng, table = clinic(confounding=0)
    before, change = rng.normal(80, 14, 600), rng.normal(3 * table["t"], 5)
    return table.assign(risk=before, c=after(rng, before + change), y=change), f"{PLAIN},c"


def bought(later, y):
    rng, table = clinic(1200, confounding=0)
    paid = rng.lognormal(3, 0.5, 1200) * (rng.random(1200) < 0.2 + table["t"] / 20)
    return table.assign(c=later(rng, paid), y=y(paid)), f"{PLAIN},c"


def unnamed(time, event, labels=int):
    table = cohort()[1]
    table = table.assign(d=table["d"].map(labels)).rename(columns={"y": time, "d": event})
    return table, f"-t t -y {time} -x age"


def named_event(name, flag):
    return cohort()[1].rename(columns={"d": name}), f"{PLAIN} {flag} {name} --horizon 30"


def trial(make, flags=f"{PLAIN},c --propensity 0.5"):
    return with_column(make, flags, lambda: clinic(confounding=0))


def thinned(flags):
    rng, table = clinic(4000, confounding=0)
    return table[(table["t"] == 0) | (rng.random(4000) < 0.8)].assign(p=0.5), flags


def ended(rng, table, days=90):
    """Everyone is followed to one day, and `d` says who had the event."""
    death = rng.exponential(days, len(table))
    return table.assign(y=np.minimum(death, days).round(1), d=(death < days) * 1)


STOPPED = {
    "codes": {
        "most outcomes": lambda: outcome(lambda r, d: coded(r, d["y"], 9999, 0.6)),
        "one outcome": lambda: outcome(lambda r, d: np.where(d.index == 3, -999, d["y"])),
        "a scale": lambda: outcome(lambda r, d: coded(r, r.integers(1, 6, 600), 9, 0.05)),
        "a lone 8": lambda: outcome(lambda r, d: coded(r, r.integers(1, 6, 600), 8, 0.1)),
        "under a scale": lambda: outcome(lambda r, d: coded(r, r.integers(1, 6, 600), -1, 0.1)),
        "yes or no": lambda: outcome(lambda r, d: coded(r, r.integers(2, size=600), 99, 0.1)),
        "an age": lambda: with_column(lambda r, d: coded(r, d["age"], 99, 0.1)),
        "a count": lambda: with_column(lambda r, d: coded(r, r.poisson(6, 600), -1, 0.2)),
        "an income": lambda: with_column(
            lambda r, d: coded(r, r.lognormal(10, 1, 600), 99999, 0.1)
        ),
        "a date": lambda: with_column(lambda r, d: coded(r, dates(d.index), "1900-01-01", 0.1)),
        "a dose": lambda: with_column(
            lambda r, d: coded(r, r.uniform(0, 40, 600), 888, 0.2), "-t c -y y -x age --dose"
        ),
        "a time": lambda: outcome(lambda r, d: coded(r, d["y"], 999, 0.2), EVENT, cohort),
        "no pressure": lambda: zeros("sbp_12m"),
        "no weight": lambda: zeros("BodyWeight", "-t {} -y y -x age --dose"),
    },
    "clusters": {"many gaps": lambda: classes(lambda r, d: r.random(600) < 0.35)},
    "event-coding": {
        "by name": lambda: with_column(
            lambda r, d: 1 - d["d"],
            f"{PLAIN} --event still_active --horizon 9",
            cohort,
            "still_active",
        ),
        "by its end": lambda: (ended(*cohort()).eval("d = 1 - d"), EVENT),
        "the wrong flag": lambda: named_event("died", "--censored"),
    },
    "outcome-kind": {
        "by name": lambda: (
            cohort()[1].rename(columns={"y": "months", "d": "died"}),
            "-t t -y months -x age",
        ),
        "by its end": lambda: (ended(*cohort()), PLAIN),
        "in German": lambda: unnamed("Tage", "verstorben"),
        "what is awaited": lambda: unnamed("days_to_readmit", "readmitted"),
        "by its labels": lambda: unnamed("months", "vital", {0: "Alive", 1: "Dead"}),
        "a shorter follow-up": lambda: followed((60, 30)),
        "a longer one": lambda: followed((30, 60), "FollowUpDays", (1, 0.5)),
    },
    "filler-time": {
        "the mean": lambda: outcome(lambda r, d: np.where(d["d"], d["y"], 31.5), EVENT, cohort),
        "too late": lambda: outcome(lambda r, d: np.where(d["d"], d["y"], 300), EVENT, cohort),
    },
    "spells": {
        "with starts": lambda: spells(True),
        "as lengths": lambda: spells(False),
        "shuffled": lambda: shuffled(*spells(False, 400)),
    },
    "late-entry": {"a number": lambda: entering(False), "two dates": lambda: entering(True)},
    "immortal-time": {"gaps": lambda: waiting(np.nan), "zeros": lambda: waiting(0)},
    "leak": {
        "other units": lambda: with_column(lambda r, d: (d["y"] * 2.2).round(1)),
        "a logarithm": lambda: with_column(lambda r, d: np.exp(d["y"] / 3)),
        "a percentage": lambda: with_column(lambda r, d: d["age"] * (1 + d["y"] / 100)),
        "measured again": lambda: with_column(lambda r, d: r.normal(d["y"], 0.5)),
        "a threshold": lambda: (clinic()[1].eval("c = y").eval("y = c > 36"), f"{PLAIN},c"),
        "a weight with gaps": lambda: weighed(lambda r, after: coded(r, after, np.nan, 0.2)),
        "another scale": lambda: weighed(lambda r, after: r.normal(after, 1.5)),
        "responders": lambda: with_column(lambda r, d: np.where(d["y"] > 36, "ja", "nee")),
        "a way to pay": lambda: bought(
            lambda r, paid: np.where(paid, r.choice(["card", "cash"], 1200), "-"), np.round
        ),
        "a coupon used": lambda: bought(lambda r, paid: coded(r, np.sign(paid), 0, 0.5), np.sign),
        "an age at the end": lambda: with_column(
            lambda r, d: d["age"] + d["y"] / 12 + r.random(600), f"{EVENT} -x c", cohort
        ),
        "total charges": lambda: with_column(
            lambda r, d: d["y"] * d["age"], f"{EVENT} -x c", cohort
        ),
        "a date of death": lambda: with_column(
            lambda r, d: np.where(d["d"], dates(d.index), ""), f"{EVENT} -x c", cohort
        ),
    },
    "randomisation": {
        "a label": lambda: trial(
            lambda r, d: np.where(r.random(600) < 0.2 + 0.3 * d["t"], "a", "b")
        ),
        "a long tail": lambda: trial(lambda r, d: r.lognormal(1.2 * d["t"], 2.5)),
        "many levels": lambda: trial(
            lambda r, d: [f"page{n}" for n in r.integers(40, size=600) + 15 * d["t"]]
        ),
        "a spread": lambda: trial(lambda r, d: r.normal(0, 1 + d["t"])),
    },
    "sample-ratio": {
        "a number": lambda: thinned(f"{PLAIN} --propensity 0.5"),
        "a column": lambda: thinned(f"{PLAIN} --propensity p"),
    },
    "overlap": {
        "a cutoff": lambda: with_column(lambda r, d: (d["age"] >= 65) * 1, PLAIN, name="t"),
        "an age band": lambda: with_column(lambda r, d: d["age"].between(40, 55), PLAIN, name="t"),
        "its own dose": lambda: with_column(lambda r, d: d["t"] * r.choice([10, 20], 600)),
    },
    "panel": {
        "two waves": lambda: panel(8, 2, ["pre", "post"].__getitem__),
        "dated": lambda: panel(1, 6, lambda period: f"2020-0{period + 1}-15"),
        "named periods": lambda: panel(
            1, 6, ["jan", "feb", "mrt", "apr", "mei", "jun"].__getitem__
        ),
        "years and months": monthly,
        "a dose": dosed,
        "sampled afresh": lambda: panel(5, 4),
        "withdrawn": lambda: switching(lambda period: period < np.repeat([2, 5, 8], 80)),
        "on and off": lambda: switching(lambda period: period / 8),
        "on and off, afresh": lambda: switching(lambda period: period / 8, people=3),
    },
    "control": {
        "a diet": lambda: with_column(
            lambda r, d: np.where(d["t"], "No salt", "Usual"), PLAIN, name="t"
        ),
        "usual care": lambda: with_column(
            lambda r, d: np.where(d["t"], "Usual care", "0"), PLAIN, name="t"
        ),
        "beside a code": lambda: with_column(
            lambda r, d: np.where(d["t"], "No tea", "0"), PLAIN, name="t"
        ),
    },
    "empty-cells": {
        "for zero": lambda: outcome(lambda r, d: coded(r, r.lognormal(3, 1, 600), np.nan, 0.7)),
        "an arm": lambda: with_column(
            lambda r, d: r.choice(["control", "drug", "null"], 600), PLAIN, name="t"
        ),
    },
}
ORDINARY = {
    "a top age": lambda: with_column(lambda r, d: r.integers(18, 100, 600)),
    "prices": lambda: with_column(lambda r, d: r.choice([9.99, 19.99, 29.99, 99.99], 600)),
    "plans, one free": lambda: with_column(lambda r, d: r.choice([0, 4.99, 9.99, 99.99], 600)),
    "doubled doses": lambda: with_column(lambda r, d: r.choice([1, 2, 4, 8], 600)),
    "an event that undoes": lambda: named_event("inactive", "--event"),
    "the end of a licence": lambda: named_event("license_lapsed", "--event"),
    "pay after tax": lambda: with_column(
        lambda r, d: r.normal(d["y"] - 2 * d["t"] + d["risk"]),
        f"{PLAIN},after_tax",
        name="after_tax",
    ),
    "two tiers far apart": lambda: (
        clinic()[1].eval("c = index % 2").eval("y = y + 25 * c"),
        f"{PLAIN},c",
    ),
    "a sign": lambda: with_column(lambda r, d: r.integers(-1, 2, 600)),
    "a thin tail": lambda: with_column(lambda r, d: np.r_[r.poisson(1.2, 598), 9, 9]),
    "spending": lambda: outcome(lambda r, d: coded(r, 30 + r.lognormal(3, 1, 600), 0, 0.9)),
    "a baseline": lambda: with_column(lambda r, d: r.normal(d["y"] - 2 * d["t"], 0.5)),
    "a trial": lambda: trial(lambda r, d: r.lognormal(0, 2, 600)),
    "a rounded third": lambda: (
        clinic(90_000)[1].assign(t=np.arange(90_000) % 3 // 2),
        f"{PLAIN} --propensity 0.33",
    ),
    "a fixed end": lambda: (ended(*cohort()), EVENT),
    "visits": lambda: with_column(lambda r, d: r.binomial(d["y"].astype(int), 0.4), EVENT, cohort),
    "progression": lambda: with_column(
        lambda r, d: np.minimum(d["y"], r.exponential(30, 600)), EVENT, cohort
    ),
    "two eyes": lambda: with_column(lambda r, d: d.index // 2, EVENT, cohort, "patient"),
    "the dose given": lambda: with_column(lambda r, d: d["t"] * r.choice([10, 20, 30], 600), PLAIN),
    "a crossover": lambda: (
        panel(1, 6)[0].assign(t=np.arange(180) // 3 % 2 ^ np.arange(180) // 6 % 2),
        "-t t -y y -x age",
    ),
    "on and off by lot": lambda: switching(lambda period: 0.5),
    "on and off, with its period": lambda: switching(lambda p: p / 8, "-t t -y y -x age,jaar"),
    "fewer deaths in one follow-up": lambda: followed((90, 90), hazards=(2, 0.5)),
    "deaths before anybody left": lambda: followed((60, 30), cut=15),
    "a stay in hospital": lambda: followed((60, 30), "days_in_hospital"),
    "no hours worked": lambda: zeros("hours"),
    "groups in one arm": lambda: classes(lambda r, d: d["t"] == 0),
    "no e-mail": lambda: with_column(
        lambda r, d: r.choice(["No mail", "Short mail", "Long mail"], 600), PLAIN, name="t"
    ),
}


@pytest.mark.parametrize(("check", "form"), [(c, form) for c in STOPPED for form in STOPPED[c]])
def test_a_fault_stops_the_fit(stops, check, form):
    assert check in stops(*STOPPED[check][form]())[0]


@pytest.mark.parametrize("name", ORDINARY)
def test_a_look_alike_goes_through(stops, name):
    assert stops(*ORDINARY[name]()) == ([], "")


def test_a_cutoff_in_two_measurements_is_no_panel(stops):
    table = clinic()[1].eval("risk = (risk * 50) // 1 / 50").eval("t = age + 20 * risk > 50")
    assert "panel" not in stops(table, PLAIN)[0]


def test_all_stops_come_together_with_accept_last(stops):
    table, flags = STOPPED["leak"]["other units"]()
    table.loc[:40, "age"] = 999
    names, message = stops(table, flags)
    assert names == ["codes", "leak"]
    assert message.index("--missing age=999") < message.index("'c'") < message.index("--accept")


def test_missing_empties_a_code_and_the_model_remembers(fitted, command):
    rng, table = clinic()
    gaps = table.assign(
        age=coded(rng, table["age"], np.nan, 0.2), y=coded(rng, table["y"], np.nan, 0.2)
    )
    plain, _ = fitted(gaps, f"{PLAIN} -o plain.ite")
    command("predict plain.ite data.csv -o plain.csv")

    arm, mended = fitted(
        gaps.fillna({"age": -9, "y": 999}), f"{PLAIN} --missing 999,age=-9 -o m.ite"
    )
    command("predict m.ite data.csv -o out.csv")

    assert arm["ate"] == plain["ate"] and mended == ["codes"]
    assert pd.read_csv("out.csv")["effect"].equals(pd.read_csv("plain.csv")["effect"])


@pytest.mark.parametrize(
    ("code", "label"), [(6, "Refused"), (6, "Prefer not to say"), (98, "Kieltäytyi")]
)
def test_a_code_that_the_file_labels_stops_the_fit(command, in_process, code, label):
    rng, table = clinic()
    table["y"] = coded(rng, rng.integers(1, 6, 600), code, 0.1)
    pyreadstat.write_sav(table, "data.sav", variable_value_labels={"y": {code: label}})
    assert f"--missing y={code}" in command(f"fit data.sav {PLAIN} --dry-run", 2).err
    command(f"fit data.sav {PLAIN} --dry-run --missing y={code}")


def test_censored_is_the_event_the_other_way_round(fitted, command):
    table = cohort()[1].eval("CNSR = 1 - d")
    arm, _ = fitted(table, f"{PLAIN} --censored CNSR --horizon 30 -o m.ite")
    assert arm["ate"] == fitted(table, EVENT)[0]["ate"] > 0

    cohort(300, 1)[1].eval("CNSR = 1 - d").to_csv("new.csv", index=False)
    assert command("evaluate m.ite new.csv").out == command("evaluate m.ite new.csv --event d").out


@pytest.mark.filterwarnings("ignore::ite.IteWarning")
def test_in_python_censored_may_be_computed_from_the_event():
    table = cohort(200)[1].rename(columns={"d": "died"})
    model = ite.Estimator("terms", horizon=30, options={"rounds": 1})
    fits = (
        model.fit(table[["age"]], table["y"], treatment=table["t"], **role).summary().arms["1"].ate
        for role in ({"censored": 1 - table["died"]}, {"event": table["died"]})
    )
    assert len(set(fits)) == 1


def test_an_overruled_check_is_named_in_the_report_and_the_file(fitted, tmp_path):
    table, flags = STOPPED["codes"]["an age"]()
    assert fitted(table, f"{flags} --accept codes -o m.ite --report r.html")[1] == ["codes"]
    assert "was overruled" in (tmp_path / "r.html").read_text()
    loaded = ite.Estimator.load("m.ite")
    assert loaded.accept == ("codes",) and "overrule" in loaded.summary().verdict


def test_a_gate_is_offered_as_an_instrument(command):
    rng, table = clinic()
    table["eligible"] = rng.integers(2, size=600)
    table.assign(t=table["t"] * table["eligible"]).to_csv("data.csv", index=False)
    assert "--instrument eligible" in command("fit data.csv -t t -y y -x all -m terms").err


def test_a_rule_in_many_covariates_stops_after_training():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    with pytest.raises(ite.IteError, match="no overlap"):
        ite.Estimator("terms").fit(X, rng.normal(size=2000), treatment=X.sum(axis=1) > 0)


@pytest.mark.parametrize("twice", ["-y age", "--treatment age", "--cluster a --cluster b"])
def test_a_flag_is_given_once(command, twice):
    assert "is given 2 times" in command(f"fit data.csv {PLAIN} {twice}", 2).err


def test_fit_asks_which_columns_came_first(command):
    clinic()[1].rename(columns={"risk": "risk score"}).to_csv("data.csv", index=False)
    pasted = command("fit data.csv -t t -y y --dry-run", 2).err.strip().splitlines()[-1].strip()
    assert pasted == "ite fit data.csv -t t -y y --dry-run -x 'age,risk score'"
    assert command(pasted[4:]).out == command("fit data.csv -t t -y y --dry-run -x all").out
    assert "known before" in command("tune data.csv -t t -y y -m tarnet", 2).err


def test_few_clusters_and_many_gaps_are_notes(command):
    rng, table = clinic()
    table.assign(site=rng.integers(8, size=600), t=table["t"].mask(table.index < 200)).to_csv(
        "a.csv"
    )
    err = command(f"fit a.csv {PLAIN} --cluster site -m terms").err
    assert "only 8 clusters" in err and "200 lack a treatment" in err
