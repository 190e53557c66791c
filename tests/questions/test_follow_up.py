"""Competing risks, late entry, spells and treatment that begins in follow-up."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

import ite
from ite.core.sampling import Sampling
from ite.plugins.outcomes.time_to_event.hazard_ratio import hazard_ratio

pytestmark = [
    pytest.mark.filterwarnings("ignore::ite.IteWarning"),
    pytest.mark.usefixtures("three_folds"),
]
QUICK = "-m terms --set rounds=3 --json"


def cohort(rows=600, seed=0, confounding=0.0):
    """Relapse comes at a rate of 0.3 in both arms. The drug doubles that of death, from 0.2."""
    rng = np.random.default_rng(seed)
    age = rng.standard_normal(rows)
    t = rng.binomial(1, expit(confounding * age))
    rates = np.array([0.15 + 0 * t, 0.3 * np.exp(confounding * age / 2), 0.2 + 0.2 * t])
    times = rng.exponential(1 / rates)
    status = np.array(["censored", "relapse", "death"])[times.argmin(axis=0)]
    return pd.DataFrame(
        {"age": age, "t": t, "years": times.min(axis=0).round(3) + 0.001, "status": status}
    )


def entering(rows=900, seed=0):
    """Nobody's hazard differs from 0.3, but the treated enter later."""
    rng = np.random.default_rng(seed)
    t, life, a = rng.integers(2, size=rows), rng.exponential(1 / 0.3, rows), rng.normal(size=rows)
    entry = (rng.uniform(-0.5, 1 + 2 * t).clip(0)).round(3)
    end = entry + rng.exponential(6, rows)
    columns = {"entry": entry, "years": np.minimum(life, end).round(3), "died": (life <= end) * 1}
    return pd.DataFrame({"a": a, "t": t, **columns}).query("years > entry")


def fitted(command, table, flags):
    table.to_csv("data.csv", index=False)
    return json.loads(command(f"fit data.csv -t t -y years {flags} {QUICK}").out)


def heights(curve, arm):
    return [point["value"] for point in curve["traces"][arm]["points"]]


def at(times, values, places, first):
    return np.r_[first, values][np.searchsorted(times, places, "right")]


def test_with_no_covariates_the_curves_are_aalen_and_johansens(command):
    table = cohort()
    found = fitted(command, table, "-x none --event status --cause relapse --horizon 3")

    ends = []
    for arm, rows in table.groupby("t"):
        peer = CumIncidenceRight(
            rows["years"], rows["status"].map({"censored": 0, "relapse": 1, "death": 2})
        )
        for curve, values in zip(found["curves"], peer.cinc, strict=True):
            assert heights(curve, arm) == pytest.approx(at(peer.times, values, curve["places"], 0))
        ends.append([heights(curve, arm)[-1] for curve in found["curves"]])
    arm = found["arms"]["1"]
    assert [arm["ate"], arm["related"][0]["estimate"]["value"]] == pytest.approx(
        np.diff(ends, axis=0)[0]
    )
    assert arm["risks"]["control"]["value"] == pytest.approx(ends[0][0])


def test_censoring_may_have_several_labels(command):
    table, flags = cohort(200), "-x none --event status --cause relapse --horizon 3"
    plain = fitted(command, table, flags)["arms"]["1"]["ate"]
    for label, named in (("Lost to follow-up", ""), ("left", "--set censored=left,censored")):
        status = table["status"].mask((table["status"] == "censored") & (table["age"] > 0), label)
        found = fitted(command, table.assign(status=status), f"{flags} {named}")
        assert found["arms"]["1"]["ate"] == pytest.approx(plain)


def test_spells_may_start_on_the_day_after_the_last(command):
    table = cohort(200).assign(years=lambda rows: np.ceil(rows["years"] * 365) + 31, start=31)
    flags = "-x none --event status --cause relapse --horizon 999"
    table = table.rename_axis("id").reset_index()
    spells = pd.concat([table.assign(start=0, years=30, status="censored"), table])
    joined = fitted(command, spells, f"{flags} --entry start")
    whole = fitted(command, table.drop(columns="start"), flags)
    assert joined["arms"]["1"]["ate"] == pytest.approx(whole["arms"]["1"]["ate"])


def test_with_late_entry_they_are_kaplan_and_meiers(command):
    table = entering()
    found = fitted(
        command, table, "-x none --event died --entry entry --horizon 3.5 --measure survival"
    )

    (curve,) = found["curves"]
    for arm, rows in table.groupby("t"):
        # statsmodels has a row at risk at the very time of its entry.
        peer = SurvfuncRight(rows["years"], rows["died"], entry=rows["entry"] + 1e-9)
        assert heights(curve, arm) == pytest.approx(
            at(peer.surv_times, peer.surv_prob, curve["places"], 1)
        )
        assert curve["traces"][arm]["rows"][20] == len(rows.query("entry < 1.75 <= years"))
    assert found["arms"]["1"]["ate"] == pytest.approx(heights(curve, 1)[-1] - heights(curve, 0)[-1])
    time, event = table["years"].clip(upper=3.5), table["died"] * (table["years"] <= 3.5)
    cox = PHReg(time, table[["t"]], event, entry=table["entry"] + 1e-9, ties="efron").fit()
    assert np.log(found["arms"]["1"]["hazard_ratio"]["value"]) == pytest.approx(cox.params[0])


def test_late_entry_is_stopped_and_then_finds_no_effect(command):
    entering(3000).to_csv("data.csv", index=False)
    line = f"fit data.csv -t t -y years -x a --event died --horizon 3.5 {QUICK}"
    assert "--entry entry" in command(line, 2).err
    arm = json.loads(command(f"{line} --entry entry -o m.ite").out)["arms"]["1"]

    assert arm["ate_low"] < 0 < arm["ate_high"] < 0.45
    entering(seed=1).drop(columns="entry").to_csv("new.csv", index=False)
    assert "--entry" in command("evaluate m.ite new.csv", 2).err


def test_an_age_scale_needs_a_landmark(command):
    table = entering().eval("entry = entry + 60").eval("years = years + 60")
    table.to_csv("data.csv", index=False)
    flags = "-x none --event died --entry entry --horizon 63"
    assert "--landmark" in command(f"fit data.csv -t t -y years {flags}", 2).err

    shifted, plain = (
        fitted(command, table, f"{flags} --landmark 60"),
        fitted(command, entering(), flags.replace("63", "3")),
    )
    assert shifted["arms"]["1"]["ate"] == pytest.approx(plain["arms"]["1"]["ate"], abs=1e-3)


@pytest.mark.parametrize("measure", ["risk", "time-lost"])
def test_a_drug_that_kills_early_prevents_relapse(command, measure):
    found = fitted(
        command,
        cohort(2500, confounding=1),
        f"-x age --event status --cause relapse --horizon 3 --measure {measure}",
    )

    relapse = 0.3 * np.exp(np.random.default_rng(0).standard_normal(100_000) / 2)
    truth = []
    for rate in (relapse + 0.2, relapse + 0.4):
        by_then = -np.expm1(-3 * rate)
        truth.append(
            np.mean(relapse / rate * (by_then if measure == "risk" else 3 - by_then / rate))
        )
    arm = found["arms"]["1"]
    assert arm["ate_low"] < truth[1] - truth[0] < arm["ate_high"]
    assert arm["related"][0]["estimate"]["low"] > 0.05
    assert arm["hazard_ratio"]["low"] < 1 < arm["hazard_ratio"]["high"]


def waiting(rows=1500):
    """A transplant does nothing, and comes after a wait."""
    rng = np.random.default_rng(0)
    life, wait = rng.exponential(3, rows).round(2) + 0.01, rng.exponential(2, rows).round(2) + 0.005
    years = np.minimum(life, 6)
    columns = {
        "t": (wait < years) * 1,
        "wait": np.where(wait < years, wait, np.nan),
        "years": years,
    }
    return pd.DataFrame(
        {"id": range(rows), "a": rng.normal(size=rows), "died": (life < 6) * 1, **columns}
    )


def test_a_landmark_removes_immortal_time_and_spells_give_the_same(command):
    table, flags = waiting(), "-x a --event died --horizon 5"
    table.to_csv("data.csv", index=False)
    assert "--treated-at wait" in command(f"fit data.csv -t t -y years {flags}", 2).err
    assert "--landmark" in command(f"fit data.csv -t t -y years {flags} --treated-at wait", 2).err
    found = fitted(command, table, f"{flags} --treated-at wait --landmark 1")

    arm = found["arms"]["1"]
    assert arm["ate_low"] < 0 < arm["ate_high"]
    assert (found["rows"], arm["rows"]) == (
        len(table.query("years > 1")),
        len(table.query("years > 1 > wait")),
    )
    before = table.query("t == 1").assign(years=table["wait"], t=0, died=0, start=0.0)
    spells = pd.concat([table.assign(start=table["wait"].fillna(0)), before]).drop(columns="wait")
    joined = fitted(command, spells, f"{flags} --entry start --landmark 1")
    assert joined["arms"]["1"]["ate"] == pytest.approx(arm["ate"], abs=1e-6)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({}, "--event status", "--cause"),
        ({}, "--event status --cause stroke", "Unknown cause"),
        ({}, "--event status --cause censored", "stands for no event"),
        ({}, "--event status --cause death --measure survival", "risk or time-lost"),
        ({"status": [1, 2, 3] * 200}, "--event status --cause 1", "--set censored="),
        ({"status": ["won", "lost", "0"] * 200}, "--event status --cause won", "--set censored="),
        (
            {"at": 0.0005},
            "--event status --cause death --treated-at at --landmark 0",
            "a later one",
        ),
        ({"entry": 1}, "--event status --cause death --entry entry", "later than 'years'"),
        ({"entry": np.nan}, "--event status --cause death --entry entry", "is missing"),
        ({}, "--event status --cause death --landmark 3", "must be later"),
        (
            {"entry": 0, "id": [*range(300)] * 2},
            "--event status --cause death --entry entry --unit id",
            "does not begin where",
        ),
    ],
)
def test_what_is_unclear_is_refused(command, change, flags, message):
    cohort().assign(**change).to_csv("data.csv", index=False)
    assert message in command(f"fit data.csv -t t -y years -x age --horizon 3 {flags}", 2).err


def test_the_hazard_ratio_is_statsmodels_and_a_weight_counts_as_copies():
    table = entering().assign(years=lambda rows: np.ceil(rows["years"] * 4) / 4)
    time, event, entry, t = (table[name].to_numpy() for name in ("years", "died", "entry", "t"))

    def ours(rows, weight, cluster=None):
        return hazard_ratio(
            time[rows], event[rows] > 0, entry[rows], t[rows] > 0, Sampling(weight, cluster)
        )

    peer = PHReg(time, t[:, None], event, entry=entry + 1e-9, ties="efron").fit()
    once = ours(slice(None), np.ones(len(t)))
    assert np.log(once.value) == pytest.approx(peer.params[0])
    assert once.se / once.value == pytest.approx(peer.bse[0], rel=0.05)
    twice = np.tile(np.arange(len(t)), 2)
    assert ours(twice, np.ones(len(twice)), twice).se == pytest.approx(once.se, rel=0.02)


def test_the_hazard_ratio_allows_for_who_is_censored(command):
    """The drug does nothing, but its arm loses the frail."""
    rng = np.random.default_rng(0)
    frail, t = rng.integers(2, size=(2, 3000))
    life, end = rng.exponential(1 / np.array([0.1 + 0.6 * frail, 0.02 + 0.8 * frail * t]))
    columns = {"years": np.minimum(life, end), "died": (life < end) * 1}
    table = pd.DataFrame({"frail": frail, "t": t, **columns})
    ratio = fitted(command, table, "-x frail --event died --horizon 3")["arms"]["1"]["hazard_ratio"]
    assert 0.8 < ratio["low"] < 1 < ratio["high"]


def test_a_codebook_gives_the_clinical_words(tmp_path):
    table = entering()
    labels = {"rows": "patients", "died": "death", "years": {"label": "follow-up", "unit": "years"}}
    model = ite.Estimator(horizon=3, measure="survival", labels=labels)
    summary = model.fit(None, table["years"], treatment=table["t"], event=table["died"]).summary()
    ite.write_report(summary, tmp_path / "r.html")

    assert "risks only if no other event" in " ".join(summary.text(full=True).split())
    assert "three-year survival" in summary.verdict and "patients" in summary.text()
    assert ">At risk</text>" in (tmp_path / "r.html").read_text("utf-8")
