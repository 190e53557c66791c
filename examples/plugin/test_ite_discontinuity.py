import json

import numpy as np
import pandas as pd
import pytest
from ite_discontinuity import Discontinuity

import ite
from ite.cli.app import main


def pupils(seed=0, rows=3000):
    """A grant from a score of 60 on adds 2, and 3 more for girls. Grades bend with the score."""
    rng = np.random.default_rng(seed)
    score, girl = rng.normal(58, 12, rows).round(2), rng.integers(2, size=rows)
    grade = (score / 10) ** 2 + (score >= 60) * (2 + 3 * girl) + rng.normal(size=rows)
    return pd.DataFrame({"score": score, "girl": girl, "grant": (score >= 60) * 1, "grade": grade})


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    def run(table, flags):
        monkeypatch.chdir(tmp_path)
        table.to_csv("pupils.csv", index=False)
        line = f"fit pupils.csv -t grant -y grade -x girl --role running=score -m terms {flags}"
        with pytest.raises(SystemExit):
            main(line.split())
        return capsys.readouterr()

    return run


def test_it_meets_the_contract():
    table = pupils(rows=1500)
    ite.testing.check_identification(
        Discontinuity(cutoff=60),
        table[["girl"]],
        table["grade"],
        treatment=table["grant"],
        effect=3.5,
        roles={"running": table["score"]},
    )


def test_the_cutoff_is_set_from_the_command_line(fit, tmp_path):
    arm = json.loads(fit(pupils(), "--set cutoff=60 --by girl --report r.html --json").out)["arms"][
        "1"
    ]

    assert arm["ate_low"] < 3.5 < arm["ate_high"] < arm["ate_low"] + 1.5
    groups = [group["effect"]["value"] for group in arm["subgroups"][0]["groups"]]
    assert groups == pytest.approx([2, 5], abs=0.8)
    assert "Nothing but grant changes at 60." in (tmp_path / "r.html").read_text("utf-8")
    assert "does not begin at 0" in fit(pupils(), "").err


def test_pupils_who_were_nudged_over_the_line_stop_it(fit):
    table = pupils()
    table.loc[table["score"].between(59.3, 59.999), ["score", "grant"]] = 60.1, 1

    assert "--accept crowding" in fit(table, "--set cutoff=60").err
