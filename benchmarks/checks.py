"""How often the checks stop an ordinary study, what they do to its interval, and what they cost.

    python -m benchmarks.checks real|simulated|cost [--studies 20] [--beside FOLDER]

Each result is kept as it arrives, so a run can be resumed. `real` and `simulated` use public names
only: run them under another release with `--folder`, and give that folder to `--beside`.
"""

import argparse
import json
import os
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import ite
from benchmarks.studies import designs, families, field, real
from benchmarks.support.measure import kept, print_header, print_row

# Covariates, the outcome, the arguments of `fit`, and those of `Estimator`.
Ordinary = tuple[Any, Any, dict[str, Any], dict[str, Any]]


def published(name: str) -> Ordinary:
    file, t, y, x, roles, options = PUBLISHED[name]
    table = pd.read_csv(Path(os.environ["ITE_DATA_DIR"], file))
    named = [t, y, *roles.values()]
    X = table.drop(columns=named + x[1:].split()) if x[0] == "-" else table[x.split()]
    roles = {role: table[column] for role, column in roles.items()}
    return X, table[y], roles | {"treatment": table[t]}, options


_NHEFS = "sex race age education smokeintensity smokeyrs exercise active wt71"
_STAR = "gender ethnicity birth lunchk schoolk"
_LATER = "-death t3d30 dschdte dthdte lstctdte ptid sadmdte"
_SHOPPER = "recency history_segment history mens womens zip_code newbie channel"
# A minus takes all the other columns.
# fmt: off
PUBLISHED = {
    "nhefs": ("nhefs.csv", "qsmk", "wt82_71", _NHEFS, {}, {}),
    "nhefs-dose": ("nhefs_dose.csv", "smkintensity82_71", "wt82_71", _NHEFS, {}, {"dose": True}),
    "hillstrom": ("hillstrom.csv", "segment", "visit", _SHOPPER, {}, {}),
    "hillstrom-spend": ("hillstrom.csv", "segment", "spend", _SHOPPER, {}, {}),
    "rhc": ("rhc.csv", "swang1", "dth30", _LATER, {}, {}),
    "star": ("star.csv", "stark", "readk", _STAR, {"strata": "schoolidk"}, {"control": "regular"}),
    "pbc": ("pbc.csv", "penicillamine", "years", "-", {"event": "died"}, {"horizon": 10}),
    "k401": ("k401.csv", "p401k", "nettfa", "-", {"instrument": "e401k"}, {}),
    "ihdp": ("ihdp_1.csv", "treatment", "outcome", "-", {}, {}),
}
# fmt: on


def real_shape(name: str, seed: int = 0) -> Ordinary:
    study = real.draw(name, seed)
    return study.x, study.y, {"treatment": study.t}, {}


def clean(name: str, seed: int) -> Ordinary:
    found = field.CLEAN[name](np.random.default_rng([zlib.crc32(name.encode()), seed]))
    return found.X, found.y, found.roles | {"treatment": found.t}, found.options


def _of_study(study: ite.Study, **options: Any) -> Ordinary:
    extra = dict(study.extra)
    roles = {"treatment": extra.pop("treatment", study.t), "cluster": study.cluster}
    return study.x, study.y, roles | extra, options


def question(name: str, family: str, seed: int) -> Ordinary:
    study = (
        ite.lookup("dataset", f"{name}-sim")(family=family, rows=800).load(seed, None).train.study
    )
    return _of_study(study, **{"survival": {"horizon": 3}, "dose": {"dose": True}}.get(name, {}))


def simulations() -> Iterator[tuple[str, str, Callable[[int], Ordinary]]]:
    for name in field.CLEAN:
        yield "Clean designs", name, partial(clean, name)
    for name in designs.DESIGNS:
        yield (
            "Four designs",
            name,
            lambda seed, name=name: _of_study(designs.draw(name, seed).study),
        )
    for name in families.FAMILIES:
        yield (
            "The gauntlet",
            name,
            lambda seed, name=name: _of_study(families.draw(name, seed).study),
        )
    for name, kinds in {
        "survival": ("hazards", "crossing", "visits", "heavy"),
        "instrument": ("lottery", "nudge", "steps", "waves"),
        "dose": ("straight", "saturating", "peaked", "uneven"),
    }.items():
        for family in kinds:
            yield "Other questions", f"{name}-{family}", partial(question, name, family)


def analysed(make: Callable[[], Ordinary], model: str) -> dict[str, Any]:
    X, y, roles, options = make()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ite.IteWarning)
            found = ite.Estimator(model, n_jobs=1, **options).fit(X, y, **roles).summary().to_dict()
    except ite.IteError as error:
        return {"stop": str(error)}
    widths = [arm["ate_high"] - arm["ate_low"] for arm in found["arms"].values()]
    return {"width": float(np.mean(widths)), "mended": [c["name"] for c in found.get("checks", [])]}


def tabulate(groups: dict[str, dict[str, Callable[[], Ordinary]]], given: Any) -> None:
    print_header("Studies", "Tried", "Stopped", "Mended", "Width, as a ratio", "The widest")
    for title, studies in groups.items():
        runs, ratios = [], {}
        for name, make in studies.items():
            runs.append(
                kept(given.folder / given.model / f"{name}.json", analysed, make, given.model)
            )
            if "stop" in runs[-1]:
                print(f"{name}: {runs[-1]['stop']}")
            elif given.beside and (other := given.beside / given.model / f"{name}.json").exists():
                ratios[name] = runs[-1]["width"] / json.loads(other.read_text())["width"]
        counts = sum("stop" in run for run in runs), sum(bool(run.get("mended")) for run in runs)
        widest = max(ratios, key=ratios.__getitem__, default=None)
        widths = (
            [f"{np.mean([*ratios.values()]):.3f}", f"{ratios[widest]:.3f}, {widest}"]
            if widest
            else []
        )
        print_row(title, len(runs), *counts, *widths)


def cost(rows: int) -> None:
    """The checks' own seconds, within one fit of a table with rounded and unused columns."""
    from ite.core.checks import running

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(50, 10, (rows, 20))).add_prefix("x")
    X.iloc[:, :10] = X.iloc[:, :10].round()
    X["region"] = rng.choice(["north", "south", "east"], rows)
    t = rng.binomial(1, 1 / (1 + np.exp(5 - X["x0"] / 10)))
    y, spent = X["x0"] / 10 + t * X["x1"] / 50 + rng.normal(size=rows), []

    def timed() -> Iterator[Any]:
        start = time.perf_counter()
        yield from checks()
        spent.append(time.perf_counter() - start)

    ite.Estimator("terms").fit(X[:500], y[:500], treatment=t[:500])  # Imports are paid for here.
    checks, start = running._checks, time.perf_counter()
    with mock.patch.object(running, "_checks", timed):
        ite.Estimator().fit(X, y, treatment=t)
    whole = time.perf_counter() - start
    print_row(
        f"{rows:,}", f"{whole:.1f}", f"{sum(spent):.2f}", f"{sum(spent) / (whole - sum(spent)):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=["real", "simulated", "cost"])
    parser.add_argument("--model", default="auto")
    parser.add_argument("--studies", type=int, default=20)
    parser.add_argument("--folder", type=Path, default=Path("results/checks"))
    parser.add_argument("--beside", type=Path, help="the folder of another release's run")
    given = parser.parse_args()
    groups: dict[str, dict[str, Callable[[], Ordinary]]] = {}
    if given.part == "cost":
        print_header("Rows", "Fit, in seconds", "Checks", "Added")
        for rows in (2_000, 1_000_000):
            cost(rows)
        return
    if given.part == "real":
        groups["Real tables"] = {name: partial(real_shape, name) for name in real.TABLES}
        groups["Published studies"] = {name: partial(published, name) for name in PUBLISHED}
    for title, name, draw in simulations() if given.part == "simulated" else ():
        for seed in range(2000, 2000 + given.studies):
            groups.setdefault(title, {})[f"{name}-{seed}"] = partial(draw, seed)
    tabulate(groups, given)


if __name__ == "__main__":
    main()
