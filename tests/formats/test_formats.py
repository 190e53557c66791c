"""Files of every format still open, whole. Each numbered folder is written once and never again.

For a new format, run `PYTHONPATH=tests python tests/formats/test_formats.py`.
"""

import json
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny_models import shrunk

import ite
from ite.core.model.upgrade import FORMAT

HERE = Path(__file__).parent
# Between them, every kind of learner and every part that has weights.
MODELS = ("auto", "trees", "x-learner", "snet+", "flextenet", "tedvae", "cfr", "rcn-wasserstein")
SAVED = sorted(HERE.glob("*/*.ite"))


def named(path):
    return f"{path.parent.name}/{path.stem}"


def answers(model, rows):
    low, high = model.effect_interval(rows)
    return np.column_stack([model.outcomes(rows), low, high]), list(model.recommend(rows))


def holds(now, then):
    """Later releases may add keys, but keep every old one."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_format_has_its_files():
    assert {path.parent.name for path in SAVED} == {str(n) for n in range(1, FORMAT + 1)}


@pytest.mark.parametrize("path", SAVED, ids=named)
def test_a_saved_model_gives_the_answers_that_it_gave_when_saved(path, tmp_path):
    model = ite.Estimator.load(path)
    numbers, recommended = answers(model, pd.read_csv(path.parent / "rows.csv"))
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    with zipfile.ZipFile(path) as archive:
        summary = json.loads(archive.read("manifest.json"))["summary"]

    np.testing.assert_allclose(numbers, expected["numbers"], rtol=1e-4, atol=1e-4)
    assert recommended == expected["recommended"]
    assert holds(model.summary().to_dict()["arms"], summary["arms"])
    if path.stem in ("auto", "trees"):  # A number and a yes/no outcome. The rest add no section.
        ite.write_report(model.summary(), tmp_path / "report.html")
        assert "placebo" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", SAVED, ids=named)
def test_a_saved_spec_keeps_every_option(path, command):
    spec = path.with_suffix(".toml")
    now = tomllib.loads(command(f"show {spec} --toml").out)
    then = tomllib.loads(spec.read_text(encoding="utf-8"))

    assert holds(now, then | {"format": now["format"]})


def write_samples(folder):
    folder.mkdir()
    rng, rows = np.random.default_rng(0), 180
    table = pd.DataFrame(
        {
            "age": rng.normal(50, 10, rows).round(),
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 2, rows).round(2)),
            "site": rng.choice(["north", "south", "east"], rows),
            "joined": rng.choice([f"2020-{month:02}-15" for month in range(1, 13)], rows),
        }
    )
    arm = rng.choice(["placebo", "low", "high"], rows)
    score = table["age"] / 10 * (1 + (arm == "high")) + rng.normal(size=rows)
    table[:5].to_csv(folder / "rows.csv", index=False)
    expected = {}
    for name in MODELS:
        model = ite.Estimator(shrunk(name), control="placebo", higher_is_better=True)
        model.fit(table, score > 6 if name in ("trees", "cfr") else score, treatment=arm)
        model.save(folder / f"{name}.ite")
        (folder / f"{name}.toml").write_text(model.spec_.to_toml(), encoding="utf-8")
        numbers, recommended = answers(model, table[:5])
        expected[name] = {"numbers": numbers.round(6).tolist(), "recommended": recommended}
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_samples(HERE / str(FORMAT))
