"""Panels: coverage, errors beside grf's, agreement with DoubleML, and time and memory.

    python -m benchmarks.panels coverage [--studies 50] [--model auto]
    python -m benchmarks.panels errors [--studies 5]
    python -m benchmarks.panels doubleml --table mpdta.csv
    python -m benchmarks.panels large

Each result is kept as it arrives, so a run can be resumed. Seeds below 200 are for tuning.
"""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import ite
from benchmarks.support.measure import kept, measure, print_header, print_row
from benchmarks.support.peers import grf
from ite.plugins.identifications.parallel_trends.cells import Cells

# Units, periods, and how strongly an error follows the one before.
SHAPES = {
    "states": (30, 12, 0.8),
    "two-periods": (1000, 2, 0.0),
    "staggered": (600, 8, 0.3),
    "gaps": (500, 10, 1.0),
    "sampled": (60, 6, 0.5),
}
COLUMNS = [f"x{place}" for place in range(5)]


def panel(name: str, seed: int, shape: tuple[int, int, float] | None = None) -> pd.DataFrame:
    """With each row's true `effect`, and the `mean` effect of treated periods at its covariates.

    states: cohorts of one or two.   two-periods: uptake and trends bend with the covariates.
    staggered: effects grow, and the covariates' part swings with time.   gaps: a fifth of the rows
    are missing, and the outcome is a random walk.   sampled: 15 new people in each group and
    period.
    """
    rng, (units, periods, memory) = (
        np.random.default_rng([seed, *name.encode()]),
        shape or SHAPES[name],
    )
    x, time = rng.standard_normal((5, units, 1)), np.arange(periods)
    x[4] = x[4] > 0
    odds, trend, effect = 0.5 * x[0], 0.05 * x[0] * time, 1 + 0.3 * x[1]
    growth = np.ones(periods)
    if name == "two-periods":
        odds, trend = np.sin(1.5 * x[0]) + 0.6 * x[4] - 0.5, (np.abs(x[0]) + x[1] * x[4]) * time
        effect = 2 * expit(2 * x[1]) + 0.8 * (x[2] > 0.5)
    elif name == "staggered":
        odds, trend = 0.6 * x[0] - 0.4 * x[3], x[0] * np.sin(time) + 0.2 * np.tanh(x[3]) * time
        effect, growth = 1 + 0.5 * x[0] - 0.6 * x[4] * x[2], 0.7 + 0.15 * time
    elif name == "gaps":
        odds, trend = 0.8 * (x[2] > 0) - 0.2, 0.3 * (x[2] > 0) * time
        effect = 1.5 * (x[0] > 0) + np.cos(x[1]) - 0.5
    adopts = rng.random((units, 1)) < expit(odds)
    start = np.where(adopts, rng.integers(1, periods, size=(units, 1)), periods)
    had, since = time >= start, np.maximum(time - start, 0)
    noise = rng.standard_t(6, (units, periods)) * 0.6 * (1 + 0.3 * x[4])
    y = 2 * rng.standard_normal((units, 1)) + adopts + x[1] + np.cos(time) + trend
    y += lfilter([1], [1, -memory], noise) + had * effect * growth[since]
    mean = effect * growth[since][had].mean()
    columns = {"y": y, "t": had * 1, "effect": effect * growth[since], "mean": mean, "time": time}
    columns |= {"unit": np.arange(units)[:, None], **dict(zip(COLUMNS, x, strict=True))}
    frame = pd.DataFrame({k: np.broadcast_to(v, y.shape).ravel() for k, v in columns.items()})
    if name == "sampled":
        frame = frame.loc[frame.index.repeat(15)].reset_index(drop=True)
        age = rng.standard_normal(len(frame)) + 0.3 * frame["t"]
        return frame.assign(x3=age, y=frame["y"] + age + 2 * rng.standard_normal(len(frame)))
    return frame[rng.random(len(frame)) > 0.2 * (name == "gaps")]


def fit(frame: pd.DataFrame, model: str, seed: int, columns: list[str] = COLUMNS) -> ite.Estimator:
    fitted = ite.Estimator(model, random_state=seed, n_jobs=1, accept="parallel-trends")
    roles = {"treatment": frame["t"], "unit": frame["unit"], "time": frame["time"]}
    return fitted.fit(frame[columns], frame["y"], **roles)


def covered(name: str, model: str, seed: int) -> dict[str, Any]:
    many = (
        panel(name, 0, (40_000, *SHAPES[name][1:]))
        if name != "sampled"
        else panel("states", 0, (40_000, 6, 0))
    )
    truth, frame = many.query("t == 1")["effect"].mean(), panel(name, seed)
    try:
        fitted = fit(frame, model, seed)
    except ite.IteError as stop:
        return {"refused": True, "why": str(stop)}
    (arm,), new = (
        fitted.summary().arms.values(),
        many.query("t == 1").sample(200, random_state=seed),
    )
    low, high = fitted.set_params(accept="units").effect_interval(
        new[COLUMNS].assign(x3=new["x3"] * (name != "sampled"))
    )
    return {
        "refused": False,
        "average": bool(arm.ate_low <= truth <= arm.ate_high),
        "units": float(np.mean((low <= new["mean"]) & (new["mean"] <= high))),
        "stopped": any(each.name == "parallel-trends" for each in fitted.summary().checks),
        "varies": arm.varies,
        "pretrend_p": arm.pretrend_p,
        "bias": (arm.ate - truth) / arm.ate_se,
    }


def coverage(given: argparse.Namespace) -> None:
    keys = ["average", "units", "stopped", "refused"]
    print_header("Simulation", "Studies", "Average covered", "Units covered", "Stopped", "Refused")
    every = {}
    for name in given.names:
        folder = given.folder / "coverage" / given.model / name
        runs = (kept(folder / f"{s}.json", covered, name, given.model, s) for s in given.seeds)
        every[name] = pd.DataFrame(runs)[keys].astype(float)
    for name, runs in (every | {"**All**": pd.concat(every.values())}).items():
        print_row(name, len(runs), *(f"{share:.1%}" for share in runs.mean()))


def first_differences(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each unit's mean outcome from adoption on, less that just before, net of the period's mean.

    A unit that never adopts borrows the date of one that does.
    """
    usual = frame.query("t == 0").groupby("time")["y"].mean()
    never = frame.groupby("unit")["t"].transform("max") == 0
    usual = frame[never].groupby("time")["y"].mean().reindex(usual.index)
    wide = frame.assign(y=frame["y"] - frame["time"].map(usual)).pivot_table("y", "unit", "time")
    start = frame.query("t == 1").groupby("unit")["time"].min().reindex(wide.index)
    found = frame.groupby("unit")[COLUMNS].first().assign(t=start.notna() * 1)
    start = start.fillna(pd.Series(rng.choice(start.dropna(), len(start)), start.index))
    after = wide.columns.to_numpy() >= start.to_numpy()[:, None]
    before = wide.mask(after).ffill(axis=1).iloc[:, -1]
    return found.assign(y=wide.where(after).mean(axis=1) - before).dropna()


def error(name: str, method: str, seed: int) -> float:
    frame = panel(name, seed)
    new = panel(name, seed + 10_000).query("t == 1").drop_duplicates("unit")
    if method == "grf":
        found = grf(
            "arms", first_differences(frame, np.random.default_rng(seed)), new[COLUMNS], seed
        )
    else:
        found = fit(frame, method, seed).set_params(accept="units").effect(new[COLUMNS])
    return ite.metrics.pehe(found, new["mean"])


def errors(given: argparse.Namespace) -> None:
    print_header("Simulation", given.model, "grf", "Ratio")
    ratios = []
    for name in (name for name in given.names if name != "sampled"):
        ours, theirs = (
            np.mean(
                [
                    kept(given.folder / m / f"{name}-{s}.json", error, name, m, s)
                    for s in given.seeds
                ]
            )
            for m in (given.model, "grf")
        )
        ratios.append(ours / theirs)
        print_row(name, f"{ours:.3f}", f"{theirs:.3f}", f"{ratios[-1]:.2f}")
    print_row("**Geometric mean**", "", "", f"**{np.exp(np.log(ratios).mean()):.2f}**")


def doubleml(given: argparse.Namespace) -> None:
    """The cohort of 2007 in its first year, with DoubleML given our own predictions."""
    from doubleml import DoubleMLDID, DoubleMLDIDData
    from doubleml.utils import DMLDummyClassifier, DMLDummyRegressor

    frame = pd.read_csv(given.table).rename(columns={"county": "unit", "year": "time"})
    frame = frame.rename(columns={"raised": "t", "lemp": "y"})
    print_header("Study", "Library", "Estimate", "Standard error")
    (arm,) = fit(frame, given.model, 0, ["lpop"]).summary().arms.values()
    print_row("All years", "ite", f"{arm.ate:.6f}", f"{arm.ate_se:.6f}")
    frame = frame[~frame["unit"].isin(frame.query("time == 2006 and t == 1")["unit"])]
    with mock.patch.object(Cells, "of", side_effect=Cells.of) as spy:
        (arm,) = fit(frame.query("time >= 2006"), given.model, 0, ["lpop"]).summary().arms.values()
    study, residual, _, chances = spy.call_args.args
    change = np.diff(study.extra["outcomes"])[:, 0]
    data = DoubleMLDIDData.from_arrays(study.x.astype(float), change, study.t)
    trend = (change - np.diff(residual)[:, 0])[:, None]
    peer = DoubleMLDID(data, DMLDummyRegressor(), DMLDummyClassifier())
    peer.fit(external_predictions={"d": {"ml_g0": trend, "ml_g1": trend, "ml_m": chances[:, 1:]}})
    print_row("2006 to 2007", "ite", f"{arm.ate:.6f}", f"{arm.ate_se:.6f}")
    print_row("2006 to 2007", "DoubleML", f"{peer.coef[0]:.6f}", f"{peer.se[0]:.6f}")


def large(given: argparse.Namespace) -> None:
    """Arms are as many rows of the same covariates, with a coin for the treatment."""
    print_header("Question", "Seconds", "Peak GB", "Average", "Truth")
    frame = panel("staggered", 1, (100_000, 20, 0.3))
    arms = panel("staggered", 1, (1_000_000, 2, 0.3)).sample(frac=1, random_state=0)
    rng = np.random.default_rng(0)
    arms[COLUMNS[:4]] += rng.standard_normal((len(arms), 4))
    arms["t"] = rng.integers(2, size=len(arms))
    arms["y"] = arms["x0"] + arms["t"] * arms["effect"] + rng.standard_normal(len(arms))
    for name, table, roles in (("panel", frame, ["unit", "time"]), ("arms", arms, [])):
        with tempfile.TemporaryDirectory() as folder:
            table[["y", "t", *roles, *COLUMNS]].to_parquet(
                path := Path(folder) / "table.parquet", index=False
            )
            flags = ["-t", "t", "-y", "y", "-x", "all", *(w for r in roles for w in (f"--{r}", r))]
            cost = measure([sys.executable, "-m", "ite", "fit", path, *flags, "--json"])
        (arm,), truth = (
            json.loads(cost.output)["arms"].values(),
            table.query("t == 1")["effect"].mean(),
        )
        found = f"{arm['ate']:.3f} ({arm['ate_low']:.3f} to {arm['ate_high']:.3f})"
        print_row(name, f"{cost.seconds:.0f}", f"{cost.gigabytes:.2f}", found, f"{truth:.3f}")


def main() -> None:
    jobs = {"coverage": coverage, "errors": errors, "doubleml": doubleml, "large": large}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--names", type=lambda text: text.split(","), default=list(SHAPES))
    parser.add_argument("--studies", type=int, default=50, help="of each simulation")
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--table", type=Path)
    parser.add_argument("--folder", type=Path, default=Path("results/panels"))
    given = parser.parse_args()
    given.seeds = range(given.first_seed, given.first_seed + given.studies)
    warnings.simplefilter("ignore", ite.IteWarning)
    jobs[given.job](given)


if __name__ == "__main__":
    main()
