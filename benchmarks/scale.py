"""Time and peak memory of the commands on large simulated tables, as Markdown.

    python -m benchmarks.scale [auto] [network]
    python -m benchmarks.scale --beside FOLDER

The tables, about 4 GB, are kept in results/scale. `--beside` times this checkout in turn with
another, such as a release.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import ite
from benchmarks.support.measure import Cost, measure, print_header, print_row
from ite.core.files import replacing

_FOLDER = Path("results/scale")
_CHUNK = 100_000
_ROLES = ("-t", "t", "-y", "y", "--device", "cpu")


def auto() -> None:
    small, large = (_fit("auto", rows, 50) for rows in (100_000, 1_000_000))
    print_row("ratio", f"{large.seconds / small.seconds:.1f}", "", "")


def network() -> None:
    rows, columns = 10_000_000, 20
    _fit("tarnet", rows, columns)
    for suffix in (".parquet", ".csv"):
        effects, table = _FOLDER / f"effects{suffix}", _table(rows, columns, suffix)
        cost = _ite("predict", _FOLDER / "tarnet.ite", table, "-o", effects)
        effects.unlink()
        _print(f"predict, {rows:,} rows of {suffix}", cost, "")


def beside(other: Path, models: list[str]) -> None:
    """Whole commands, in processor seconds."""
    print_header("Work", "The other, seconds", "This", "Speed over the other")
    sources = {"other": other.resolve() / "src", "this": Path(ite.__file__).parents[1]}

    def both(work: str, repeats: int, *words: object) -> None:
        def seconds(side: str) -> float:
            own = [str(word).replace("SIDE", side) for word in words]
            return _ite(*own, before=("env", f"PYTHONPATH={sources[side]}")).cpu_seconds

        old, new = np.median([[seconds(side) for side in sources] for _ in range(repeats)], axis=0)
        print_row(work, f"{old:.1f}", f"{new:.1f}", f"{old / new:.2f}")

    columns = ",".join(f"x{index}" for index in range(20))  # Every release takes names.
    for model in models:
        for rows in (3000, 100_000):
            saved, table = _FOLDER / f"SIDE-{model}-{rows}.ite", _table(rows, 20, ".parquet")
            given = (table, *_ROLES, "-x", columns, "--model", model, "-o", saved)
            both(f"fit {model}, {rows:,} x 20", 3 if rows < _CHUNK else 1, "fit", *given)


def _fit(model: str, rows: int, columns: int) -> Cost:
    saved, table = _FOLDER / f"{model}.ite", _table(rows, columns, ".parquet")
    cost = _ite("fit", table, *_ROLES, "-x", "all", "--model", model, "-o", saved)
    new, effect = _simulate(20_000, columns, seed=10**6)
    error = ite.metrics.pehe(ite.Estimator.load(saved).effect(new.to_pandas()), effect)
    _print(f"fit {model}, {rows:,} x {columns}", cost, f"{error:.3f}")
    return cost


def _ite(*words: object, before: tuple[str, ...] = ()) -> Cost:
    return measure([*before, sys.executable, "-m", "ite", *words])


def _print(work: str, cost: Cost, error: str) -> None:
    print_row(work, f"{cost.seconds:.0f}", f"{cost.gigabytes:.2f}", error)


def _simulate(rows: int, columns: int, seed: int) -> tuple[Any, np.ndarray]:
    """A confounded table of doubles, and its true effects, whose standard deviation is 1.2."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((columns, rows)).round(4)
    t = rng.random(rows) < 1 / (1 + np.exp(-0.6 * x[0] - 0.4 * x[3]))
    effect = 1 + x[1] + (x[2] > 0.5) + 0.5 * x[0] * x[4]
    y = x[0] + np.sin(2 * x[3]) + 0.5 * x[5] ** 2 + t * effect + rng.standard_normal(rows)
    cells = {f"x{index}": column for index, column in enumerate(x)}
    return pa.table({"t": t.astype(np.int8), "y": y.round(4), **cells}), effect


def _table(rows: int, columns: int, suffix: str) -> Path:
    path = _FOLDER / f"{rows}x{columns}{suffix}"
    if not path.exists():
        writer = pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
        schema = _simulate(1, columns, 0)[0].schema
        with replacing(path) as draft, writer(str(draft), schema) as file:
            for seed in range(max(rows // _CHUNK, 1)):
                file.write_table(_simulate(min(rows, _CHUNK), columns, seed)[0])
    return path


def main() -> None:
    parts = {"auto": auto, "network": network}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="auto or network; default: both")
    parser.add_argument("--beside", type=Path, help="another checkout, to time in turn with this")
    parser.add_argument("--models", default="auto,snet+", help="to time beside it")
    given = parser.parse_args()
    chosen = given.parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"unknown parts {sorted(unknown)}; choose from {list(parts)}")
    _FOLDER.mkdir(parents=True, exist_ok=True)
    if given.beside:
        beside(given.beside, given.models.split(","))
        return
    print_header("Work", "Seconds", "Peak GB", "PEHE")
    for part in chosen:
        parts[part]()


if __name__ == "__main__":
    main()
