"""Simulated A/B tests: lifts, guardrails, false claims, and the time that several outcomes take.

python -m benchmarks.experiments readout|policies [--runs 200] [--first-seed 0]
python -m benchmarks.experiments time --runs 2
"""

import argparse
import sys
import tempfile
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import ite
from benchmarks.support.measure import measure, print_header, print_row

KINDS = ("number", "yes/no", "rare yes/no", "amount")
LIFT = 0.1
# A fair coin sets this check off once in a thousand studies.
FAIR = ["sample-ratio"]


def outcome(kind: str, lift: Any, risk: Any, rng: np.random.Generator) -> tuple[Any, float]:
    """Values whose mean is raised by the share `lift`, and that mean without it.

    `risk` is symmetric about 0, and so leaves the mean alone.
    """
    level, rows = (1 + lift) * 2 * expit(risk), len(risk)
    if kind == "number":
        return 10 * level + 3 * rng.standard_normal(rows), 10.0
    if kind == "amount":
        return (rng.random(rows) < 0.1 * level) * rng.lognormal(3, 1, rows), 0.1 * np.exp(3.5)
    mean = 0.2 if kind == "yes/no" else 0.02
    return (rng.random(rows) < mean * level) * 1, mean


def draw(seed: int, rows: int) -> tuple[np.random.Generator, pd.DataFrame, Any]:
    rng = np.random.default_rng([seed, rows])
    X = pd.DataFrame(rng.standard_normal((rows, 4)), columns=[*"abcd"])
    return rng, X, rng.integers(2, size=rows)


def readout(seeds: range) -> None:
    print_header("Outcome", "Covariates", "Lift covered", "Guardrail passed at its margin")
    for kind in KINDS:
        for adjusted in (False, True):
            covered, passed = [], []
            for seed in seeds:
                rng, X, t = draw(seed, 4000)
                y, mean = outcome(kind, LIFT * t, X["a"], rng)
                model = ite.Estimator(_few_trees(), at_most={"y": LIFT * mean}, accept=FAIR)
                model.fit(
                    X if adjusted else None, pd.Series(y, name="y"), treatment=t, propensity=0.5
                )
                lift = model.summary().arms["1"].lift
                covered.append(lift is not None and lift.low <= LIFT <= lift.high)
                passed.append(model.summary().guardrails["y"]["1"] == "holds")
            print_row(kind, "yes" if adjusted else "no", *_shares(covered, passed))
    print_header("Ten outcomes", "Any false claim")
    for name, real in (("All null", 0), ("Null, after a primary with an effect", 1)):
        claims = []
        for seed in seeds:
            rng, X, t = draw(seed, 4000)
            lifts = [0.2 * t] * real + [0] * 10
            y = {f"y{i}": outcome(KINDS[i % 4], e, X["a"], rng)[0] for i, e in enumerate(lifts)}
            found = ite.Estimator().fit(None, pd.DataFrame(y), treatment=t).summary().outcomes
            claims.append(any(e.arms["1"].p_value < 0.05 for e in [*found.values()][real:]))
        print_row(name, *_shares(claims))


def policies(seeds: range) -> None:
    """Treating all would break the guardrail, or just meet it."""
    # Each has its harm, the limit on that, and the noise in the gain and in the harm.
    harms = {
        "A third are harmed": (lambda X: 0.9 * (X["b"] > 0.43), 0.1, 1, 1),
        "Harm grows with the gain": (lambda X: 0.6 * expit(2 * X["a"]), 0.15, 1, 1),
        "The same, with a precise gain": (lambda X: 0.6 * expit(2 * X["a"]), 0.15, 0.3, 1),
        "The same, with a precise harm": (lambda X: 0.6 * expit(2 * X["a"]), 0.15, 1, 0.1),
        "All are harmed alike": (lambda X: 0.3 + 0 * X["a"], 0.15, 1, 1),
        "All are harmed, at the margin": (lambda X: 0.15 + 0 * X["a"], 0.15, 1, 1),
    }
    print_header(
        "Study",
        "Chosen",
        "Truly breaks it",
        "Harm covered",
        "Gain covered",
        "Share of the best gain",
    )
    new = draw(10**6, 20_000)[1]
    for name, (harm, limit, *spreads) in harms.items():
        gain, found = 1 + new["a"] / 2, []
        order = np.argsort(-(gain / (harm(new) + 1e-9)).to_numpy())
        best = (gain.clip(0)[order] * (np.cumsum(harm(new)[order]) <= limit * len(new))).mean()
        for seed in seeds:
            rng, X, t = draw(seed, 4000)
            noise = rng.standard_normal((2, len(t))) * np.c_[spreads]
            y = {"gain": X["c"] + t * (1 + X["a"] / 2) + noise[0], "harm": t * harm(X) + noise[1]}
            model = ite.Estimator(
                _few_trees(), higher_is_better=True, at_most={"harm": limit}, accept=FAIR
            )
            model.fit(X, pd.DataFrame(y), treatment=t, propensity=0.5)
            value = next(each for each in model.summary().policies if each.kind == "model")
            treated, judged = model.recommend(new), value.harms[0].effect
            done, gained = np.mean(treated * harm(new)), np.mean(treated * gain)
            covered = judged.low <= done <= judged.high, value.gain.low <= gained <= value.gain.high
            found.append((value.allowed, done > limit, *covered, gained / best))
        print_row(name, *_shares(*zip(*found, strict=True)))


def times(seeds: range) -> None:
    """CPU seconds: the median of interleaved runs."""
    print_header("Rows", "Covariates", "Through", "One outcome (s)", "Three (s)", "Ratio")
    for rows, covariates in ((64_000, "none"), (2000, "a,b,c,d"), (10_000, "a,b,c,d")):
        rng, X, t = draw(0, rows)
        y = pd.DataFrame({f"y{i}": outcome(KINDS[i], LIFT * t, X["a"], rng)[0] for i in (0, 1, 3)})
        for name, timed in (("Python", _in_python), ("the command", _by_command)):
            runs = [[timed(X, y.iloc[:, :n], t, covariates) for n in (1, 3)] for _ in seeds]
            one, three = np.median(runs, axis=0)
            cells = f"{one:.1f}", f"{three:.1f}", f"{three / one:.1f}"
            print_row(f"{rows:,}", covariates, name, *cells)


def _in_python(X: pd.DataFrame, y: pd.DataFrame, t: Any, covariates: str) -> float:
    # So that no import is timed.
    ite.Estimator(_few_trees()).fit(X[:200], y.iloc[:200, 0], treatment=t[:200])
    start = time.process_time()
    ite.Estimator(higher_is_better=True).fit(None if covariates == "none" else X, y, treatment=t)
    return time.process_time() - start


def _by_command(X: pd.DataFrame, y: pd.DataFrame, t: Any, covariates: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        X.join(y).assign(t=t).round(3).to_csv(path := f"{folder}/trial.csv", index=False)
        line = ["fit", path, "-t", "t", "-y", ",".join(y), "-x", covariates, "--higher-is-better"]
        return measure([sys.executable, "-m", "ite", *line]).cpu_seconds


def _few_trees() -> ite.Learner:
    return ite.lookup("model", "trees").with_options(rounds=40, learning_rate=0.2)


def _shares(*columns: Any) -> list[str]:
    return [f"{np.mean(column):.1%}" for column in columns]


if __name__ == "__main__":
    parts = {"readout": readout, "policies": policies, "time": times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore", ite.IteWarning)
    parts[given.part](range(given.first_seed, given.first_seed + given.runs))
