"""An outcome and a design written with public names alone get every statistic."""

import json
import re

import attrs
import numpy as np
import pandas as pd
import pytest

import ite
from ite.core import registry

pytestmark = pytest.mark.usefixtures("three_folds")


@attrs.frozen(kw_only=True)
class Clock(ite.Outcome):
    """A duration written as minutes and seconds, such as 7:05."""

    @classmethod
    def recognises(cls, column, positive):
        return bool(column.astype(str).str.fullmatch(r"\d+:[0-5]\d").all())

    def read(self, column, labels):
        if not self.recognises(column, None):
            raise ite.IteError(f"Column {column.name!r} should hold times such as 7:05.")
        parts = column.str.split(":", expand=True).astype(float)
        return (60 * parts[0] + parts[1]).to_numpy()

    def measure(self, labels):
        name = f"the {labels.outcome} time"
        return ite.Measure(name=name, mean=name, mark=" s", unit="seconds", short_unit="s", low=0)

    def cautions(self, study, labels):
        return ("Some times are over an hour.",) if study.y.max() > 3600 else ()


@attrs.frozen(kw_only=True)
class Coin(ite.Identification):
    """Half were treated by a fair coin, and the outcome was also measured `before`."""

    roles = ("before",)

    def check(self, outcome, treatment):
        if outcome.link != "identity":
            raise ite.IteError("The coin design needs a number.")

    def premises(self, treatment, labels, *, known_propensity):
        return ite.Premises(sentence="These are true effects if the coin was fair.")

    def scores(self, study, treatment, task):
        fit = task.train(attrs.evolve(study, y=study.y - study.extra["before"]))
        predicted, folds = fit.held_out, fit.folds
        treatment_residual = study.t - 0.5
        residual = study.y - study.extra["before"] - predicted.mean(axis=1)
        return fit, ite.Scores(
            numerator=(treatment_residual * residual)[:, None],
            denominator=treatment_residual[:, None] ** 2,
            baseline=predicted[:, 0],
            predicted=predicted,
            residual=residual[:, None],
            treatment_residual=treatment_residual[:, None],
            arm=study.t,
            x=study.x,
            source=np.arange(len(study)),
            sampling=ite.Sampling.of(study),
            folds=folds,
        )


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "_shared", None)
    ite.register("clock", Clock)
    ite.register("coin", Coin)


@pytest.fixture
def race():
    """The shoes take 20 seconds off in the hills, and add 10 on the flat."""
    rng = np.random.default_rng(0)
    course, shoes = rng.choice(["flat", "hills"], 1000), rng.integers(2, size=1000)
    before = rng.normal(420, 30, 1000).round()
    seconds = (
        before + shoes * np.where(course == "hills", -20, 10) + rng.normal(0, 5, 1000)
    ).round()
    return pd.DataFrame(
        {
            "course": course,
            "before": before,
            "shoes": shoes,
            "seconds": seconds,
            "mile": [f"{int(s // 60)}:{int(s % 60):02}" for s in seconds],
        }
    )


def test_a_new_outcome_gets_averages_subgroups_a_policy_and_a_report(race, command, tmp_path):
    race.to_csv("race.csv", index=False)
    fit = "fit race.csv -t shoes -y mile -x course,before --model terms --lower-is-better"
    summary = json.loads(command(f"{fit} --by course -o m.ite --report r.html --json").out)
    command("predict m.ite race.csv -o out.csv")

    arm = summary["arms"]["1"]
    assert arm["ate_low"] < -5 < arm["ate_high"]
    groups = [group["effect"]["value"] for group in arm["subgroups"][0]["groups"]]
    assert groups == pytest.approx([10, -20], abs=1.5)
    assert (pd.read_csv("out.csv")["recommended"] == (race["course"] == "hills")).all()
    assert re.search(r"lowers the mile time by [\d.]+ seconds", summary["verdict"])
    assert "Net gain (s)" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "the mile time" in command("evaluate m.ite race.csv").out


def test_a_new_design_gets_them_with_its_own_columns_and_denominator(race, command):
    race.to_csv("race.csv", index=False)
    fit = "fit race.csv -t shoes -y seconds -x course --model terms --design coin"
    assert "--role before=COL" in command(fit, status=2).err
    summary = json.loads(command(f"{fit} --role before=before --report r.html --json").out)

    arm = summary["arms"]["1"]
    assert arm["ate_low"] < -5 < arm["ate_high"]
    assert arm["heterogeneity_p"] < 0.001
    # The better half gains 15 more than the average does.
    assert arm["ranking"]["toc"][7]["value"] == pytest.approx(15, abs=1.5)
    assert arm["overlap"] is None
    assert summary["verdict"].endswith("if the coin was fair.")


def test_a_design_refuses_an_outcome_by_name(race):
    model = ite.Estimator(design="coin")

    with pytest.raises(ite.IteError, match="needs a number"):
        model.fit(race[["course"]], race["seconds"] > 420, treatment=race["shoes"])


def test_a_model_names_the_outcome_that_is_not_installed(race, tmp_path, monkeypatch):
    model = ite.Estimator("trees").fit(race[["course"]], race["mile"], treatment=race["shoes"])
    model.save(tmp_path / "m.ite")
    monkeypatch.setattr(registry, "_shared", None)

    with pytest.raises(ite.IteError, match=r"Unknown outcome 'clock'.*install that plugin"):
        ite.Estimator.load(tmp_path / "m.ite")


def test_outcomes_meet_the_contract(race):
    ite.testing.check_outcome(Clock(), race["mile"])
    ite.testing.check_outcome(ite.parts.Number(), race["seconds"])
    ite.testing.check_outcome(ite.parts.YesNo(), race["course"], positive="hills")


@pytest.mark.parametrize("design", ["unconfounded", "coin"])
def test_designs_meet_the_contract(race, design):
    roles = {"before": race["before"]} if design == "coin" else None
    part = ite.lookup("identification", design)()

    ite.testing.check_identification(
        part, race[["course"]], race["seconds"], treatment=race["shoes"], effect=-5, roles=roles
    )


def test_the_contract_catches_an_outcome_that_reads_its_neighbours(race):
    @attrs.frozen(kw_only=True)
    class Centred(ite.Outcome):
        def read(self, column, labels):
            return (column - column.mean()).to_numpy()

    ite.register("centred", Centred)
    with pytest.raises(AssertionError, match="rows beside it"):
        ite.testing.check_outcome(Centred(), race["seconds"])


def test_the_contract_catches_scores_of_the_wrong_size(race):
    @attrs.frozen(kw_only=True)
    class Halved(Coin):
        def scores(self, *arguments):
            fit, scores = super().scores(*arguments)
            return fit, attrs.evolve(scores, denominator=2 * scores.denominator)

    ite.register("halved", Halved)
    with pytest.raises(AssertionError, match="near the true effect"):
        ite.testing.check_identification(
            Halved(),
            race[["course"]],
            race["seconds"],
            treatment=race["shoes"],
            effect=-5,
            roles={"before": race["before"]},
        )
