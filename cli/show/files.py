"""The files that `ite bench -o` writes."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ite.cli.show.latex import as_latex
from ite.cli.show.results import as_markdown, grids
from ite.core.bench.runner import RunResult
from ite.core.bench.table import Row, describe
from ite.core.files import write_text
from ite.core.tables import write_table

FILES = ("results.json", "results.md", "results.tex", "results.csv", "runs.csv")


def write_results(
    rows: Sequence[Row], outcomes: Sequence[RunResult], folder: Path, metrics: Sequence[str] = ()
) -> None:
    write_text(folder / "results.json", json.dumps(rows, indent=2, allow_nan=False) + "\n")
    write_text(folder / "results.md", "\n".join(map(as_markdown, grids(rows, metrics))))
    write_text(folder / "results.tex", as_latex(rows, metrics))
    _write_csv(
        [{k: v for k, v in r.items() if v is not None} for r in rows], folder / "results.csv"
    )
    runs = [
        describe(o.contest)
        | {"run": o.number, "error": o.record.get("error", "")}
        | o.record.get("scores", {})
        | {"tuned": o.record.get("tuned", {})}
        for o in outcomes
    ]
    _write_csv(runs, folder / "runs.csv")


def _write_csv(rows: Sequence[Row], path: Path) -> None:
    plain = [{k: v for k, v in row.items() if k not in ("errors", "faults")} for row in rows]
    frame = pd.json_normalize(plain, sep="_")
    mixed = [name for name in frame if frame[name].dtype == object]
    write_table(frame.astype(dict.fromkeys(mixed, "string")), path)
