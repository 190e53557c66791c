"""Coverage with competing risks and with late entry.

    python -m benchmarks.follow_up [--studies 50] [--model auto] [--names causes,rare]

Each result is kept as it arrives, so a run can be resumed. Seeds below 200 are for tuning.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

import ite
from benchmarks.support.covering import COLUMNS, judged, print_runs
from benchmarks.support.measure import kept, print_header

HORIZON, ROWS = 3.0, 1000
MEASURES = {
    "causes": "risk",
    "kills-early": "time-lost",
    "visits": "risk",
    "rare": "risk",
    "late-entry": "mean-time",
    "late-causes": "risk",
}


def events(name: str, x: Any, t: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """The time and the cause, from 1, had nobody been censored."""
    shapes, rates = (
        (1.0, 1.0),
        [-1.6 + 0.5 * x[0] - t * (0.4 + 0.3 * x[1]), -2 + 0.6 * x[2] + 0 * t],
    )
    if name == "kills-early":
        shapes, rates = (
            (1.6, 0.6),
            [-1.8 + 0.4 * abs(x[0]) + 0 * t, -2.2 + t * (0.5 + 0.6 * (x[1] > 0))],
        )
    elif name == "visits":
        rates = [
            -1.5 + 0.8 * (x[0] > 0) - t * (x[3] > 0),
            -2.5 + 0.3 * x[1] * x[2] + 0 * t,
            -2.5 + 0.3 * t + 0 * x[0],
        ]
        shapes = (1.0, 1.3, 0.8)
    elif name == "rare":
        rates = [-3.3 + 0.5 * x[0] - 0.4 * t, -1.3 + 0.3 * x[:3].sum(axis=0) + 0 * t]
    elif name == "late-entry":
        shapes, rates = (1.3,), rates[:1]
    clocks = rng.exponential(size=(len(rates), x.shape[1])) / np.exp(rates)
    times = clocks ** (1 / np.array(shapes))[:, None]
    time = np.ceil(4 * times.min(axis=0)) / 4 if name == "visits" else times.min(axis=0)
    return time, times.argmin(axis=0) + 1


def effects(name: str, x: Any) -> Any:
    """One draw of each row's effect, with the same clocks in both arms."""
    sides = []
    for t in (0, 1):
        time, cause = events(name, x, t, np.random.default_rng(0))
        had = (time <= HORIZON) & (cause == 1)
        lost = had * (HORIZON - time)
        sides.append({"risk": had * 1.0, "time-lost": lost, "mean-time": -lost}[MEASURES[name]])
    return sides[1] - sides[0]


def covered(name: str, model: str, seed: int) -> dict[str, Any]:
    rng, late = np.random.default_rng([seed, *name.encode()]), name.startswith("late")
    x, new = rng.standard_normal((5, ROWS * (1 + late))), rng.standard_normal((5, 100))
    t = rng.binomial(
        1, expit(np.sin(1.5 * x[0]) if name == "kills-early" else 0.6 * x[0] - 0.4 * x[2])
    )
    time, cause = events(name, x, t, rng)
    entry = late * (rng.uniform(-0.6, 1.2 + t + 0.6 * np.tanh(x[0]))).clip(0)
    end = entry + np.minimum(rng.exponential(np.exp(1.9 - 0.4 * x[0] - 0.4 * t)), 5)
    end = np.ceil(4 * end) / 4 if name == "visits" else end
    rows = time > entry
    roles = {"treatment": t, "event": cause * (time <= end)} | ({"entry": entry} if late else {})
    asked = {"cause": None if name == "late-entry" else 1, "measure": MEASURES[name]}
    fitted = ite.Estimator(model, horizon=HORIZON, random_state=seed, n_jobs=1, **asked)
    try:
        fitted.fit(x.T[rows], np.minimum(time, end)[rows], **{k: v[rows] for k, v in roles.items()})
    except ite.IteError as stop:
        return {"stopped": True, "why": str(stop)}
    truth = effects(name, np.random.default_rng(1).standard_normal((5, 1_000_000))).mean()
    each = effects(name, np.tile(new, 8000)).reshape(8000, -1).mean(axis=0)
    return judged(fitted, truth, new.T, each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--names", type=lambda text: text.split(","), default=list(MEASURES))
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--folder", type=Path, default=Path("results/follow-up"))
    given = parser.parse_args()
    warnings.simplefilter("ignore", ite.IteWarning)
    print_header(*COLUMNS)
    for name in given.names:
        folder, seeds = (
            given.folder / given.model / name,
            range(given.first_seed, given.first_seed + given.studies),
        )
        runs = [kept(folder / f"{seed}.json", covered, name, given.model, seed) for seed in seeds]
        print_runs(name, runs)


if __name__ == "__main__":
    main()
