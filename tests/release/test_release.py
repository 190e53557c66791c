"""`fit --json` and `predict` give what they gave when recorded, on studies of every plain design.

Record a study again only when a result is corrected or its method is changed on purpose, and say so
in the commit: `python tests/release/test_release.py NAME...`
"""

import contextlib
import io
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ite.cli.app import main

HERE = Path(__file__).parent
# Trees repeat to many digits on any machine, which networks in single precision do not.
STACK = """
type = "stack"
candidates.shallow = {type = "trees", leaves = 2, rounds = 40}
candidates.deep = {type = "trees", rounds = 40}
"""
STUDIES = {
    "plain": "-t t -y y --model stack.toml",
    "arms": "-t arm -y y --model r-learner --set folds=2 --cost low=0.2,high=0.5",
    "yes-no": "-t t -y event --model trees --lower-is-better",
    "weights": "-t t -y y --model dr-learner --set folds=2 --weight w",
    "clusters": "-t by_site -y y --model stack.toml --cluster site",
    "known-propensity": "-t t -y y --model trees --propensity chance --by region",
    "budget": "-t t -y y --model stack.toml --budget 0.3",
    "one-split": "-t t -y y --model x-learner --set folds=1",
    "strata": "-t t -y y --model trees --strata site --population treated",
    "lost": "-t arm -y gaps --model trees",
    "event": "-t t -y years --event seen --horizon 2 --model trees",
    "event-lost": "-t t -y some_years --event seen --horizon 2 --measure survival --model trees",
    "instrument": "-t taken -y y --instrument t --model trees",
    "instrument-lost": "-t taken -y gaps --instrument t --strata site --model trees",
    "dose": "-t dose -y y --dose --model trees",
    "dose-lost": "-t dose -y gaps --dose --cluster site --model trees",
    "auto": "-t t -y y",
    "auto-event": "-t t -y years --event seen --horizon 2",
    "auto-instrument": "-t taken -y y --instrument t",
    "auto-dose": "-t dose -y y --dose",
}
# These keys stay, but their words may change.
WORDING = (
    ".fit.verdict",
    ".fit.measure.name",
    ".fit.measure.mean",
    ".fit.premises",
    ".fit.command",
)


def table(rows=600):
    rng = np.random.default_rng(0)
    a, b, noise = rng.standard_normal((3, rows)).round(3)
    site, chance = rng.integers(40, size=rows), expit(0.6 * a).round(3)
    t, arm = rng.binomial(1, chance), rng.choice(["control", "low", "high"], rows)
    y = a + t * (1 + b) + (arm == "high") * b + site % 2 + noise
    clock, lost = np.random.default_rng(1), a + b > 1.5
    death, left = clock.exponential(np.exp(1 + t / 2)), clock.uniform(0, 6, rows)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "region": rng.choice(["north", "south", "east"], rows),
            "t": t,
            "arm": arm,
            "site": site,
            "by_site": site % 2,
            "chance": chance,
            "w": rng.uniform(0.5, 2, rows).round(2),
            "y": y.round(3),
            "event": np.where(y > 1, "yes", "no"),
            "gaps": np.where(lost & (noise > 0), np.nan, y.round(3)),
            "years": np.minimum(death, left).round(2),
            "some_years": np.where(lost, np.nan, np.minimum(death, left).round(2)),
            "seen": (death <= left) * 1,
            "taken": t * (b > -0.7),
            "dose": (a + t + site % 3 + noise).round(2),
        }
    )


def run(line):
    with contextlib.redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as stop:
        main(shlex.split(line))
    assert not stop.value.code
    return out.getvalue()


def answers(name, folder):
    with contextlib.chdir(folder):
        table().to_csv("data.csv", index=False)
        table()[:12][["a", "b", "region"]].to_csv("new.csv", index=False)
        Path("stack.toml").write_text(STACK)
        flags = STUDIES[name] + " --higher-is-better" * ("-is-better" not in STUDIES[name])
        fit = json.loads(run(f"fit data.csv -x a,b,region {flags} -o m.ite --json"))
        run("predict m.ite new.csv -o out.csv")
        return {"fit": fit, "predict": json.loads(pd.read_csv("out.csv").to_json(orient="columns"))}


def differences(now, then, where=""):
    """Later releases may add keys, but keep every old one."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(now.get(key, "(absent)"), value, f"{where}.{key}")
    elif (where.startswith(WORDING) and now != "(absent)") or (
        where == ".fit.warnings" and sorted(now) == sorted(then)
    ):
        return
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for index, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, f"{where}[{index}]")
    elif now != (pytest.approx(then, abs=1e-6, rel=1e-6) if isinstance(then, float) else then):
        yield f"{where}: {then!r:.200} became {now!r:.200}"


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_its_recorded_answers(name, tmp_path):
    if name.startswith("auto") and not os.environ.get("ITE_RECORDED_HERE"):
        pytest.skip("networks repeat to these digits only on the machine that recorded them")
    recorded = json.loads((HERE / f"{name}.json").read_text())

    assert list(differences(answers(name, tmp_path), recorded)) == []


def readable(data, depth=0):
    """JSON with a line for each figure or table."""
    if not isinstance(data, dict) or depth > 3 or not data:
        return json.dumps(data)
    pad = "\n" + " " * (depth + 1)
    lines = (f"{pad}{json.dumps(key)}: {readable(item, depth + 1)}" for key, item in data.items())
    return f"{{{','.join(lines)}{pad[:-1]}}}"


if __name__ == "__main__":
    for study in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            (HERE / f"{study}.json").write_text(readable(answers(study, scratch)) + "\n")
