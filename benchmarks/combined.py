"""Coverage of questions that combine stages: an instrument or a dose with an event, and both.

    python -m benchmarks.combined [--studies 50] [--rows 1500] [--model terms]

Each result is kept as it arrives, so a run can be resumed.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import ite
from benchmarks.support.covering import COLUMNS, judged, print_runs
from benchmarks.support.measure import kept, print_header

HORIZON = 3.0
Rng = np.random.Generator
# A simulation gives its columns, and each row's change in the outcome and in the treatment.
Drawn = tuple[dict[str, Any], Any, Any]


def followed(x: Any, time: Any, taken: Any, rng: Rng) -> dict[str, Any]:
    end = np.minimum(rng.exponential(np.exp(1.8 - 0.4 * x[0] - 0.4 * taken)), 5)
    return {"y": np.minimum(time, end), "event": (time <= end) * 1}


def adherence(x: Any, rng: Rng, *, crossover: bool) -> Drawn:
    """A trial in which the frail stop their drug; with `crossover`, robust controls obtain it."""
    frail, clock = rng.standard_normal(x.shape[1]), rng.exponential(size=x.shape[1])
    offer = rng.binomial(1, expit(0.6 * x[1] * crossover))
    taken = [frail < (-1 + 0.3 * x[0] if crossover else -np.inf), frail < 0.7 + 0.4 * x[2]]
    change = -0.9 * (x[1] > 0) if crossover else -0.5 - 0.3 * x[1]
    times = [3 * (clock / np.exp(0.5 * x[0] + 0.6 * frail + t * change)) ** 0.8 for t in taken]
    t = np.choose(offer, taken) * 1
    columns = {"t": t, "instrument": offer, **followed(x, np.choose(offer, times), t, rng)}
    return columns, np.diff(np.minimum(times, HORIZON), axis=0)[0], taken[1] * 1.0 - taken[0]


def schooling(x: Any, rng: Rng, *, bent: bool) -> Drawn:
    """Years of school follow a hidden ability. If `bent`, a law lifts the least schooled only."""
    able, own, noise = rng.standard_normal((3, x.shape[1]))
    offer = rng.binomial(1, expit(0.5 * x[0]))
    years = np.round(11 + 0.8 * x[0] + 1.2 * able + own)
    both = [years, np.maximum(years, 12) if bent else years + rng.poisson(1 + (x[2] > 0))]
    slope = 0.5 + 0.4 * (x[3] > 0) if bent else 0.5 + 0.2 * x[1]
    pay = [np.sin(x[0]) + slope * (d - 11) - 0.04 * bent * (d - 11) ** 2 for d in both]
    y = np.choose(offer, pay) + 0.8 * able + 0.7 * noise
    columns = {"t": np.choose(offer, both), "instrument": offer, "y": y}
    return columns, pay[1] - pay[0], both[1] - both[0]


def dosed_event(x: Any, rng: Rng) -> Drawn:
    """The slope of the mean time is that of a line through the doses that a row might have had."""
    spread, clock = rng.standard_normal(x.shape[1]), rng.exponential(size=x.shape[1])
    dose = 5 + 0.7 * x[0] + spread
    rate = np.exp(0.5 * x[0] - (0.25 + 0.1 * x[1]) * (dose - 5)) / 3
    columns = {"t": dose, **followed(x, clock / rate, (dose - 5) / 3, rng)}
    # By Stein's lemma, with normal doses that slope is the mean derivative.
    mean = [-np.expm1(-HORIZON * r) / r for r in (rate, rate * np.exp(-2.5e-4 - 1e-4 * x[1]))]
    return columns, (mean[1] - mean[0]) * 1e3, np.ones(len(dose))


SIMULATIONS: dict[str, Callable[[Any, Rng], Drawn]] = {
    "non-adherence": partial(adherence, crossover=False),
    "crossover": partial(adherence, crossover=True),
    "schooling": partial(schooling, bent=False),
    "leaving-age": partial(schooling, bent=True),
    "dose-and-event": dosed_event,
}


def covered(name: str, rows: int, model: str, seed: int) -> dict[str, Any]:
    draw, rng = SIMULATIONS[name], np.random.default_rng([seed, *name.encode()])
    x, new = rng.standard_normal((5, rows)), rng.standard_normal((5, 100))
    _, gain, moved = draw(rng.standard_normal((5, 400_000)), rng)
    truth = gain.mean() / moved.mean()
    _, gain, moved = draw(np.tile(new, 4000), rng)
    each = gain.reshape(4000, -1).mean(axis=0) / moved.reshape(4000, -1).mean(axis=0)
    frame = pd.DataFrame(draw(x, rng)[0])
    y, t = frame.pop("y"), frame.pop("t")
    horizon = HORIZON if "event" in frame else None
    fitted = ite.Estimator(model, dose=t.nunique() > 2, horizon=horizon, random_state=seed)
    try:
        fitted.fit(x.T, y, treatment=t, **frame)
    except ite.IteError as stop:
        return {"stopped": True, "why": str(stop)}
    return judged(fitted, truth, new.T, each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--model", default="terms")
    parser.add_argument("--folder", type=Path, default=Path("results/combined"))
    given = parser.parse_args()
    warnings.simplefilter("ignore", ite.IteWarning)
    print_header(*COLUMNS)
    for name in SIMULATIONS:
        folder, how = given.folder / given.model / name, (name, given.rows, given.model)
        runs = [kept(folder / f"{seed}.json", covered, *how, seed) for seed in range(given.studies)]
        print_runs(name, runs)


if __name__ == "__main__":
    main()
