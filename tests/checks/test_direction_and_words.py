"""Nothing is advised until the user says which way is better, and the words stay plain."""

import json
import re

import pandas as pd
import pytest
from flawed_studies import clinic

import ite

pytestmark = pytest.mark.usefixtures("two_folds")
FIT = "fit trial.csv -t arm -y score -x all -m terms --set rounds=4"


@pytest.mark.parametrize("way", ["--higher-is-better", "--lower-is-better"])
def test_a_direction_given_later_is_as_if_given_at_first(command, trial, way):
    bare = json.loads(command(f"{FIT} --budget 0.4 -o bare.ite --json").out)
    command(f"{FIT} --budget 0.4 {way} -o aimed.ite")

    assert bare["policy"] is None and bare["budgets"] is None and "Choose" not in bare["verdict"]
    assert way in command("predict bare.ite trial.csv -o none.csv").err
    assert "recommended" not in pd.read_csv("none.csv")
    command(f"predict bare.ite trial.csv -o later.csv {way}")
    command("predict aimed.ite trial.csv -o first.csv")
    assert pd.read_csv("later.csv").equals(pd.read_csv("first.csv"))
    later, first = (command(f"report {each}").out for each in (f"bare.ite {way}", "aimed.ite"))
    assert later[later.index("Verdict") :] == first[first.index("Verdict") :]


def test_python_recommends_only_with_a_direction(trial):
    X = trial[["age", "dose"]]
    model = ite.Estimator("terms").fit(X, trial["score"], treatment=trial["arm"])
    for ask in (model.recommend, model.target):
        with pytest.raises(ite.IteError, match="which way is better"):
            ask(X)
    assert (model.set_params(higher_is_better=False).recommend(X) == "placebo").mean() > 0.9


def test_a_warning_appears_once_and_the_report_shows_no_flag(command, tmp_path):
    clinic(confounding=4)[1].to_csv("data.csv", index=False)
    done = command("fit data.csv -t t -y y -x all -m terms -o m.ite --report r.html")
    page = re.sub(r"(?s)<(style|pre|svg)\b.*?</\1>", "", (tmp_path / "r.html").read_text())

    assert (done.out + done.err).count("Poor overlap") == 1 and "--population" in done.err
    assert "Poor overlap" in page and not re.search(r"--[a-z]", page)
    assert "use the average" in command("predict m.ite data.csv -o out.csv").err


def test_trust_tells_a_trial_from_an_observational_study(command):
    clinic(confounding=0)[1].eval("site = index % 5").to_csv("data.csv", index=False)
    line = "fit data.csv -t t -y y -x age,risk -m terms --higher-is-better"
    assert "Trust?    Yes, as a randomised trial" in command(f"{line} --propensity 0.5").out
    assert "Trust?    Only if no confounder is missing" in command(line).out
    blocked = command(f"{line} --strata site").out
    assert "Only if assignment was random within the strata" in blocked
    assert "observational" not in blocked
