"""A time to an event, an instrument and a dose: errors beside grf's, coverage, time and memory.

    python -m benchmarks.questions errors [--seeds 3]
    python -m benchmarks.questions coverage [--studies 50] [--rows 800]
    python -m benchmarks.questions time
    python -m benchmarks.questions large [--rows 250000]
    python -m benchmarks.questions doubleml --table k401.csv

Each result is kept as it arrives, so a run can be resumed. Seeds below 200 are for tuning.
"""

import argparse
import json
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import ite
from benchmarks.support.measure import kept, measure, print_header, print_row
from benchmarks.support.peers import grf
from ite.plugins.identifications.instrument.late import LATE

FAMILIES = {
    "survival": ("hazards", "crossing", "visits", "heavy"),
    "instrument": ("lottery", "nudge", "steps", "waves", "weak"),
    "dose": ("straight", "saturating", "peaked", "uneven"),
}
OPTIONS: dict[str, dict[str, Any]] = {"survival": {"horizon": 3}, "dose": {"dose": True}}
FLAGS = {
    "survival": ["--event", "event", "--horizon", "3"],
    "instrument": ["--instrument", "instrument"],
    "dose": ["--dose"],
}
HARD = ("heavy", "weak")


def simulation(question: str, family: str, rows: int) -> Any:
    return ite.lookup("dataset", f"{question}-sim")(family=family, rows=rows)


def table(study: ite.Study) -> pd.DataFrame:
    columns = {"y": study.y, "t": study.t, **study.extra}
    columns["t"] = columns.pop("treatment", study.t)
    return pd.DataFrame(study.x).add_prefix("x").assign(**columns)


def fit(question: str, frame: pd.DataFrame, seed: int) -> ite.Estimator:
    roles = {role: frame[role] for role in ("event", "instrument") if role in frame}
    model = ite.Estimator(random_state=seed, n_jobs=1, **OPTIONS.get(question, {}))
    return model.fit(frame.filter(like="x"), frame["y"], treatment=frame["t"], **roles)


def error(question: str, family: str, seed: int, method: str) -> float:
    data = simulation(question, family, 2000).load(seed, None)
    train, test = table(data.train.study), table(data.test.study).filter(like="x")
    if method == "auto":
        return ite.metrics.pehe(fit(question, train, seed).effect(test), data.test.effect[:, 0])
    return ite.metrics.pehe(grf(question, train, test, seed), data.test.effect[:, 0])


def errors(given: argparse.Namespace) -> None:
    print_header("Simulation", "auto", "grf", "Ratio")
    for question in given.questions:
        ratios = []
        for family in (family for family in FAMILIES[question] if family != "weak"):
            means = [
                np.mean(
                    [
                        kept(
                            given.folder / name / f"{family}-{seed}.json",
                            error,
                            question,
                            family,
                            seed,
                            name,
                        )
                        for seed in range(given.first_seed, given.first_seed + given.seeds)
                    ]
                )
                for name in ("auto", "grf")
            ]
            ratios.append(means[0] / means[1])
            print_row(
                f"{question}, `{family}`", *(f"{mean:.3f}" for mean in means), f"{ratios[-1]:.2f}"
            )
        print_row(
            f"**{question}, geometric mean**", "", "", f"**{np.exp(np.log(ratios).mean()):.2f}**"
        )


def covered(question: str, family: str, rows: int, seed: int) -> dict[str, Any]:
    data = simulation(question, family, rows).load(seed, None)
    many = simulation(question, family, 100_000).load(0, None).test
    source, x = simulation(question, family, rows), many.study.x.T.astype(float)
    weights = source.compliance(x) if question == "instrument" else None
    truth = np.average(many.effect[:, 0], weights=weights)
    try:
        model = fit(question, table(data.train.study), seed)
    except ite.IteError as refusal:
        if "cannot be known" not in str(refusal):
            raise
        gap = re.search(r"below (\S+) or above (\S+)\. ", str(refusal))
        return {"refused": True, "average": not (gap and float(gap[1]) < truth < float(gap[2]))}
    (arm,), effect = model.summary().arms.values(), data.test.effect[:200, 0]
    low, high = model.effect_interval(data.test.study.x[:200])
    record = {
        "refused": False,
        "average": bool(arm.ate_low <= truth <= arm.ate_high),
        "rows": float(np.mean((low <= effect) & (effect <= high))),
        "error": arm.ate - truth,
        "se": arm.ate_se,
        "warnings": model.summary().warnings,
    }
    if question == "dose":
        curve = model.dose_response()
        means = np.array([source.curve(x, dose).mean() for dose in curve["dose"]])
        record["curve"] = float(np.mean((curve["low"] <= means) & (means <= curve["high"])))
    return record


def coverage(given: argparse.Namespace) -> None:
    titles = {"Average covered": "average", "Rows covered": "rows", "Curve covered": "curve"}
    print_header("Simulation", "Studies", *titles, "Refused")

    def show(name: str, runs: list[dict[str, Any]]) -> None:
        shares = ([run[key] for run in runs if key in run] for key in (*titles.values(), "refused"))
        print_row(name, len(runs), *(f"{np.mean(each):.1%}" if each else "" for each in shares))

    for question in given.questions:
        every = []
        for family in FAMILIES[question]:
            count = given.studies * (given.hard if family in HARD else 1)
            runs = [
                kept(
                    given.folder / f"coverage-{given.rows}" / f"{family}-{seed}.json",
                    covered,
                    question,
                    family,
                    given.rows,
                    seed,
                )
                for seed in range(given.first_seed, given.first_seed + count)
            ]
            show(f"{question}, `{family}`", runs)
            every += runs
        show(f"**{question}, all**", every)


def timing(given: argparse.Namespace) -> None:
    """Arms are the same table with the event left out, the offer as the arm, or the dose halved."""
    print_header("Question", "Seconds", "As arms", "Ratio")
    for question in given.questions:
        frame = table(simulation(question, FAMILIES[question][1], 2000).load(1, None).train.study)
        plain = frame.filter(like="x").assign(y=frame["y"], t=frame.get("instrument", frame["t"]))
        if question == "dose":
            plain["t"] = frame["t"] > frame["t"].median()
        seconds = np.empty((3, 2))
        for repeat, side in np.ndindex(seconds.shape):
            start = time.perf_counter()
            fit(*((question, frame), ("arms", plain))[side], repeat)
            seconds[repeat, side] = time.perf_counter() - start
        own, arms = np.median(seconds, axis=0)
        print_row(question, f"{own:.1f}", f"{arms:.1f}", f"{own / arms:.1f}")


def large(given: argparse.Namespace) -> None:
    print_header("Question", "Seconds", "Peak GB", "Average", "Truth")
    for question in given.questions:
        source = simulation(question, FAMILIES[question][1], given.rows)
        train = source.load(1, None).train
        weights = source.compliance(train.study.x.T) if question == "instrument" else None
        with tempfile.TemporaryDirectory() as folder:
            table(train.study).to_parquet(path := Path(folder) / "table.parquet")
            command = [sys.executable, "-m", "ite", "fit", path, "-t", "t", "-y", "y", "--json"]
            cost = measure([*command, *FLAGS[question], "-o", Path(folder) / "model.ite"])
        (arm,) = json.loads(cost.output)["arms"].values()
        found = f"{arm['ate']:.3f} ({arm['ate_low']:.3f} to {arm['ate_high']:.3f})"
        truth = np.average(train.effect[:, 0], weights=weights)
        print_row(question, f"{cost.seconds:.0f}", f"{cost.gigabytes:.2f}", found, f"{truth:.3f}")


def doubleml(given: argparse.Namespace) -> None:
    """The 401(k) study, with DoubleML's interactive model given `auto`'s own predictions."""
    from doubleml import DoubleMLData, DoubleMLIIVM
    from doubleml.utils import DMLDummyClassifier, DMLDummyRegressor

    frame, known = pd.read_csv(given.table), ["inc", "age", "marr", "fsize", "male"]
    with mock.patch.object(LATE, "scores", autospec=True, side_effect=LATE.scores) as spy:
        model = ite.Estimator().fit(
            frame[known], frame["nettfa"], treatment=frame["p401k"], instrument=frame["e401k"]
        )
    found, (arm,) = spy.call_args.args[0], model.summary().arms.values()
    offer, riesz = found.offer, found.offer.thin.riesz[:, 0]
    columns = {f"ml_g{side}": offer.predicted[:, side] for side in (0, 1)}
    columns |= {f"ml_r{side}": found.chances[:, side] for side in (0, 1)}
    columns["ml_m"] = 1 - offer.arm + 1 / riesz
    data = DoubleMLData(frame, "nettfa", "p401k", known, "e401k")
    peer = DoubleMLIIVM(data, DMLDummyRegressor(), DMLDummyClassifier(), DMLDummyClassifier())
    peer.fit(external_predictions={"p401k": {k: v[:, None] for k, v in columns.items()}})
    print_header("Library", "Estimate", "Low", "High")
    print_row("ite", *(f"{value:.6f}" for value in (arm.ate, arm.ate_low, arm.ate_high)))
    print_row("DoubleML", *(f"{value:.6f}" for value in (peer.coef[0], *peer.robust_confset()[0])))


def main() -> None:
    jobs = {
        "errors": errors,
        "coverage": coverage,
        "time": timing,
        "large": large,
        "doubleml": doubleml,
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--questions", type=lambda text: text.split(","), default=list(FAMILIES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--studies", type=int, default=50, help="of each simulation")
    parser.add_argument("--hard", type=int, default=1, help="times as many of heavy and weak")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--table", type=Path)
    parser.add_argument("--folder", type=Path, default=Path("results/questions"))
    given = parser.parse_args()
    given.rows = given.rows or (250_000 if given.job == "large" else 800)
    warnings.simplefilter("ignore", ite.IteWarning)
    jobs[given.job](given)


if __name__ == "__main__":
    main()
