"""Published results, with a cheap model. docs/coverage.md has the same figures for `auto`."""

import os
from pathlib import Path

import pandas as pd
import pytest
from known_effects import LinePerArm

import ite

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")


def read(name):
    path = Path(os.environ.get("ITE_DATA_DIR", "")) / name
    if not path.is_file():
        pytest.skip(f"needs {name} in the folder that ITE_DATA_DIR names")
    return pd.read_csv(path)


def test_quitting_smoking_adds_the_weight_that_hernan_and_robins_found():
    data = pd.read_csv(Path(__file__).parents[3] / "plugins/datasets/nhefs/nhefs.csv")
    columns = ["sex", "race", "education", "exercise", "active", "age", "smokeintensity"]
    x = data[[*columns, "smokeyrs", "wt71"]]
    arm = ite.Estimator(LinePerArm()).fit(x, data.wt82_71, treatment=data.qsmk).summary().arms["1"]

    assert arm.unadjusted == pytest.approx(2.54, abs=0.005)
    assert arm.ate == pytest.approx(3.44, abs=0.4)


def test_hillstroms_emails_raise_visits_and_the_womens_only_for_some():
    data = read("hillstrom.csv")
    x = data[["recency", "history", "mens", "womens", "newbie"]]
    model = ite.Estimator(LinePerArm(), control="No E-Mail")
    thirds = {"Mens E-Mail": 1 / 3, "Womens E-Mail": 1 / 3}
    arms = model.fit(x, data.visit, treatment=data.segment, propensity=thirds).summary().arms

    assert {label: 100 * arm.ate for label, arm in arms.items()} == pytest.approx(
        {"Mens E-Mail": 7.66, "Womens E-Mail": 4.52}, abs=0.3
    )
    assert arms["Womens E-Mail"].varies
    assert arms["Womens E-Mail"].drivers[0].column == "womens"


def test_small_classes_raise_scores_with_errors_clustered_by_school():
    data = read("star.csv")
    x, y = data[["gender", "lunchk", "schoolk"]], data.readk + data.mathk
    model = ite.Estimator(LinePerArm(), control="regular")
    summary = model.fit(x, y, treatment=data.stark, cluster=data.schoolidk).summary()

    assert summary.clusters == 79
    assert 0 < summary.arms["small"].ate_low < 13.9 < summary.arms["small"].ate_high
    assert not summary.arms["regular+aide"].average.excludes_zero
