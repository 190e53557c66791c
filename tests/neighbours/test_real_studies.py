"""Four published studies go from the untouched file to a report in one command.

All but NHEFS, which is in the package, need the folder that `ITE_DATA_DIR` names.
"""

import json
import os
from importlib import resources
from pathlib import Path

import pytest

from ite.cli.app import main
from ite.core.learner import Learner


def shared(name):
    path = Path(os.environ.get("ITE_DATA_DIR", "absent")) / name
    if not path.is_file():
        pytest.skip(f"set ITE_DATA_DIR to a folder that holds {name}")
    return path


@pytest.fixture
def fit(tmp_path, capsys):
    def run(path, flags):
        report = tmp_path / "report.html"
        quick = ["--model", "trees", "--set", "rounds=30", "--set", "leaves=4"]
        with pytest.raises(SystemExit) as stop:
            main(["fit", str(path), *flags.split(), *quick, "--json", "--report", str(report)])
        printed = capsys.readouterr()
        assert stop.value.code == 0, printed.err
        summary = json.loads(printed.out)
        assert all(arm in report.read_text("utf-8") for arm in summary["arms"])
        return summary

    return run


def test_nhefs_agrees_with_the_textbook(fit):
    path = resources.files("ite.plugins.datasets") / "nhefs/nhefs.csv"
    covariates = "sex,race,age,education,smokeintensity,smokeyrs,exercise,active,wt71"
    summary = fit(path, f"-t qsmk -y wt82_71 -x {covariates}")
    assert (summary["rows"], summary["rows_dropped"]) == (1566, 63)
    # Hernan and Robins find 3.44 kg by inverse weighting; the raw difference is 2.54.
    assert summary["arms"]["1"]["ate"] == pytest.approx(3.44, abs=0.35)


def test_hillstrom_has_three_arms_with_text_labels(fit, monkeypatch):
    monkeypatch.setattr(Learner, "fold_count", lambda self: 2)  # The table is long.
    summary = fit(shared("hillstrom.csv"), "-t segment -y visit --drop conversion,spend")
    assert summary["control"] == "No E-Mail"
    averages = {label: arm["ate"] for label, arm in summary["arms"].items()}
    # A randomised trial, so these are the raw differences.
    assert averages == pytest.approx({"Mens E-Mail": 0.0766, "Womens E-Mail": 0.0452}, abs=0.002)


def test_catheterisation_has_a_text_outcome_and_gaps(fit):
    later = "death,t3d30,dschdte,dthdte,lstctdte,sadmdte"
    summary = fit(shared("rhc.csv"), f"-t swang1 -y dth30 --drop {later} --lower-is-better")
    assert (summary["rows"], summary["control"]) == (5735, "No RHC")
    assert len({feature["column"] for feature in summary["labels"]["features"]}) == 53
    arm = summary["arms"]["RHC"]
    assert arm["unadjusted"] == pytest.approx(0.0736, abs=1e-4)
    assert 0 < arm["ate_low"] < arm["ate"] < arm["unadjusted"]


def test_star_has_missing_treatments_and_clusters(fit):
    covariates = "gender,ethnicity,birth,lunchk,schoolk"
    flags = f"-t stark -y readk -x {covariates} --control regular --cluster schoolidk"
    summary = fit(shared("star.csv"), flags)
    assert (summary["rows"], summary["rows_dropped"], summary["clusters"]) == (5789, 5809, 79)
    small, aide = summary["arms"]["small"], summary["arms"]["regular+aide"]
    assert 0 < small["ate_low"] < small["unadjusted"] < small["ate_high"]
    assert aide["ate_low"] < 0 < aide["ate_high"]
