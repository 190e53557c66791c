"""A model of each question still opens, predicts, explains and is evaluated, in every format.

For a new format, run `PYTHONPATH=tests python tests/formats/test_saved_questions.py`.
"""

import contextlib
import json
import shlex
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from tiny_models import shrunk

import ite
from ite.cli.app import main
from ite.core.model.upgrade import FORMAT

HERE = Path(__file__).parent
EVENT = "-t t -y years --event died --horizon 2"
# The model, then the flags of `fit`.
QUESTIONS = {
    "surface": ("auto", "-t t -y y --budget 0.3 --cost 0.1"),
    "groups": ("trees", "-t t -y y --strata block --weight w"),
    "event": ("auto", f"{EVENT} --measure survival"),
    "event-network": ("tarnet", EVENT),
    "instrument": ("terms", "-t taken -y y --instrument t --population overlap"),
    "dose": ("terms", "-t dose -y y --dose --cost 0.1"),
    "dose-network": ("vcnet", "-t dose -y y --dose --strata block"),
    "outcomes": ("terms", "-t t -y y,dose --at-most dose=2"),
    "risk": ("terms", f"{EVENT} --measure risk"),
    "panel": ("terms", "-t adopted -y y --unit branch --time block"),
}
SAVED = sorted(HERE.glob("*/questions/*.ite"))


def table(seed, rows=400):
    rng = np.random.default_rng(seed)
    age, branch = rng.normal(50, 10, rows).round(), rng.integers(18, size=rows)
    t, level = rng.binomial(1, expit((age - 50) / 20 + branch % 2 - 0.5)), branch % 2
    dose, taken = (age / 10 + rng.normal(size=rows)).round(2), t * rng.binomial(1, 0.7, rows)
    death, seen = rng.exponential(2 + t), rng.uniform(1, 6, rows)
    return pd.DataFrame(
        {
            "age": age,
            "site": rng.choice(["north", "south", "east"], rows),
            "branch": [f"b{number}" for number in branch],
            "block": rng.integers(6, size=rows),
            "w": rng.uniform(0.5, 2, rows).round(2),
            "t": t,
            "taken": taken,
            "dose": dose,
            "y": (level + taken * age / 25 + dose / 2 + rng.normal(size=rows)).round(2),
            "years": np.minimum(death, seen).round(2),
            "died": (death <= seen) * 1,
        }
    ).assign(adopted=lambda rows: (rows["block"] > 1 + branch % 5).astype(int))


def named(path):
    return f"{path.parts[-3]}/{path.stem}"


def kept(now, then):
    """Whether every figure is still there. Words may change, and keys be added."""
    if isinstance(then, dict):
        figures = {key: value for key, value in then.items() if not isinstance(value, str)}
        return all(key in now and kept(now[key], value) for key, value in figures.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(kept, now, then))
    return isinstance(then, str) or now == then


@pytest.mark.parametrize("path", SAVED, ids=named)
def test_a_saved_question_predicts_as_it_did(path, command):
    expected = pd.read_csv(path.with_suffix(".csv"))
    expected[["age", "site", "branch"]].to_csv("rows.csv", index=False)
    with zipfile.ZipFile(path) as archive:
        summary = json.loads(archive.read("manifest.json"))["summary"]

    command(f"predict {path} rows.csv -o out.csv --explain")
    command(f"report {path} -o report.html")

    found = pd.read_csv("out.csv")[expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-4)
    assert kept(ite.Estimator.load(path).summary().to_dict(), summary)


@pytest.mark.parametrize("name", ["groups", "event-network", "instrument", "dose"])
def test_a_saved_question_remembers_its_columns(name, command):
    table(1, 200).to_csv("new.csv", index=False)
    found = json.loads(command(f"evaluate {HERE}/1/questions/{name}.ite new.csv --json").out)
    (arm,) = found["arms"].values()
    assert found["basis"] == "new_rows" and arm["ate_low"] < arm["ate"] < arm["ate_high"]


def write_samples(folder):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        table(1, 6)[["age", "site", "branch"]].to_csv("rows.csv", index=False)
        for name, (model, flags) in QUESTIONS.items():
            table(0, 1200 if name == "panel" else 400).to_csv("data.csv", index=False)
            Path("spec.toml").write_text(shrunk(model).to_toml())
            columns = "age,site,branch" if name == "groups" else "age,site"
            for line in (
                f"fit data.csv -x {columns} {flags} -m spec.toml --lower-is-better -o {name}.ite",
                f"predict {name}.ite rows.csv -o {name}.csv --explain",
            ):
                with pytest.raises(SystemExit, match="0"):
                    main(shlex.split(line))
            for suffix in (".ite", ".csv"):
                shutil.copy(name + suffix, folder)


if __name__ == "__main__":
    write_samples(HERE.resolve() / str(FORMAT) / "questions")
