"""Exports beside the models that they stand for: how well they agree, and how fast they score.

python -m benchmarks.export agreement [--tables first|choosing|reporting] [--effort normal]
python -m benchmarks.export speed [--rows 10000000] [--effort normal]
"""

import argparse
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

import ite
from benchmarks.studies.real import GROUPS, draw
from benchmarks.support.measure import measure, print_header, print_row

_ROUNDS, _CALLS = 7, 30
_IN_DUCKDB = """
import sys, duckdb
query, rows, out = sys.argv[1:]
duck = duckdb.connect(config={"threads": 1})
duck.execute("SET enable_progress_bar = false")
duck.read_parquet(rows).create_view("data")
duck.sql(open(query, encoding="utf-8").read()).to_parquet(out)
"""


def agreement(group: str, effort: str, folder: Path) -> None:
    """What the export prints; and the same, from its graph, on rows that it was never given."""
    print_header("Table", "Trees", "Gain kept, as printed", "On other rows", "Same choice there")
    for name in GROUPS[group]:
        study, path = draw(name, 0), folder / f"{name}.onnx"
        model = ite.Estimator(effort=effort, higher_is_better=True)
        model.fit(study.x, study.y, treatment=study.t)
        model.set_params(cost=float(np.quantile(model.effect(study.x), 0.6)))
        try:
            printed = model.export(study.x, path)
        except ite.IteError as error:
            print_row(name, f"Stopped: {error}", "", "", "")
            continue
        assert printed is not None
        session = _session(path)
        effects, chosen = (each.ravel() for each in session.run(None, _feed(session, study.new)))
        known = np.isfinite(effects)
        own, effects = model.effect(study.new[known]), effects[known]
        best, picked = (own[np.argsort(-each)[: len(own) // 5]].mean() for each in (own, effects))
        same = np.mean(chosen[known] == model.recommend(study.new[known]))
        shares = (f"{share:.1%}" for share in (printed.top_gain, picked / best, same))
        print_row(name, printed.trees, *shares)


def customers(rows: int, seed: int) -> pd.DataFrame:
    """Twelve raw columns, with text, a date and gaps."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"x{i}": rng.standard_normal(rows).round(3) for i in range(8)})
    return table.assign(
        income=np.where(rng.random(rows) < 0.2, np.nan, rng.uniform(0, 9, rows).round(2)),
        plan=pd.Categorical.from_codes(rng.integers(3, size=rows), ["free", "plus", "pro"]),
        region=pd.Categorical.from_codes(rng.integers(12, size=rows), [*"abcdefghijkl"]),
        joined=pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D"),
    )


def speed(rows: int, effort: str, folder: Path) -> None:
    rng, X = np.random.default_rng(1), customers(5000, 0)
    t, late = rng.integers(2, size=len(X)), X["joined"] > "2020-03-01"
    effect = np.sin(X["x0"]) + X["x1"] * (X["plan"] == "pro") + late + X["income"].isna()
    y = X["x2"] + np.abs(X["x3"]) + t * effect + rng.standard_normal(len(X))
    model = ite.Estimator(effort=effort, higher_is_better=True, cost=1).fit(X, y, treatment=t)
    saved, graph, query = (folder / f"model.{ending}" for ending in ("ite", "onnx", "sql"))
    model.save(saved)
    model.export(X, graph)
    print(model.export(X, query))

    session, row = _session(graph), X[:1]
    feed = _feed(session, row)
    calls = [lambda: model.effect(row), lambda: session.run(None, feed)]
    ours, theirs = np.median([[*map(_each_call, calls)] for _ in range(_ROUNDS)], axis=0)
    print_header("Scoring", "`ite`", "The export", "Times as fast")
    print_row(
        "One row, ONNX", f"{ours * 1e3:.1f} ms", f"{theirs * 1e3:.3f} ms", f"{ours / theirs:.0f}"
    )

    customers(rows, 2).to_parquet(data := folder / "data.parquet")
    outputs = [folder / f"{name}.parquet" for name in ("ite", "duckdb")]
    commands = (
        ["-m", "ite", "predict", saved, data, "-o", outputs[0]],
        ["-c", _IN_DUCKDB, query, data, outputs[1]],
    )
    ours, theirs = (measure([sys.executable, *command]).cpu_seconds for command in commands)
    print_row(f"{rows:,} rows, DuckDB", f"{ours:.0f} s", f"{theirs:.0f} s", f"{ours / theirs:.1f}")
    first, second = (pd.read_parquet(path, columns=["recommended"]) for path in outputs)
    print(f"\nThey recommend the same in {np.mean(first == second):.1%} of those rows.")


def _session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def _feed(session: Any, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        each.name: rows[[each.name]].astype(str).to_numpy(object)
        if each.type == "tensor(string)"
        else rows[[each.name]].to_numpy(float)
        for each in session.get_inputs()
    }


def _each_call(call: Callable[[], object]) -> float:
    start = time.process_time()
    for _ in range(_CALLS):
        call()
    return (time.process_time() - start) / _CALLS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("agreement", "speed"))
    parser.add_argument("--tables", choices=GROUPS, default="reporting")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--effort", default="normal")
    given = parser.parse_args()
    warnings.simplefilter("ignore", ite.IteWarning)
    with tempfile.TemporaryDirectory() as scratch:
        if given.part == "speed":
            speed(given.rows, given.effort, Path(scratch))
        else:
            agreement(given.tables, given.effort, Path(scratch))
