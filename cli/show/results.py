"""A benchmark's results as text, Markdown, LaTeX and CSV."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ite.core.bench.runner import Outcome
from ite.core.bench.table import Row, describe
from ite.core.files import write_text
from ite.core.tables import write_table

Grid = list[list[str]]
"""A header, then rows."""

_TITLES = {
    "pehe_in": "PEHE in",
    "pehe_out": "PEHE out",
    "eps_ite_out": "eps_ITE out",
    "eps_ate_out": "eps_ATE out",
    "policy_risk_in": "Risk in",
    "policy_risk_out": "Risk out",
    "treat_all_out": "Treat all",
    "treat_none_out": "Treat none",
    "eps_att_out": "eps_ATT out",
}
_ONLY_IF_PUBLISHED = ("eps_ite_out", "eps_ate_out")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def main_grid(rows: Sequence[Row]) -> Grid:
    """Means with standard errors in brackets. A column that says nothing is left out."""
    columns = {"Model": [_name(row, rows) for row in rows]}
    columns["Preset"] = [row["preset"] or "" for row in rows]
    columns["Runs"] = [str(row["runs"]) for row in rows]
    columns["Failed"] = [str(row["failed"] or "") for row in rows]
    for metric, title in _TITLES.items():
        published = [_figure(row["published"].get(metric)) for row in rows]
        if metric not in _ONLY_IF_PUBLISHED or any(published):
            columns[title] = [_with_error(row, metric) for row in rows]
            columns[f"Published {metric}"] = published
        if metric == "pehe_out":
            columns["Median out"] = [_figure(row["pehe_out_median"]) for row in rows]
    columns["Seconds"] = [_figure(row["seconds"], ".1f") for row in rows]
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    header = ["Paper" if title.startswith("Published") else title for title in shown]
    return [header, *map(list, zip(*shown.values(), strict=True))]


def paired_grid(rows: Sequence[Row]) -> Grid:
    grid = [["Paired difference", "Metric", "Runs", "Mean", "95% interval", "Better"]]
    for row in rows:
        if pair := row["paired"]:
            low, high = pair["low"], pair["high"]
            better = "not shown"
            if low is not None and (low > 0 or high < 0):
                better = pair["base"] if low > 0 else row["model"]
            grid.append(
                [
                    f"{_name(row, rows)} less {pair['base']}",
                    _TITLES[pair["metric"]],
                    str(pair["runs"]),
                    f"{pair['difference']:+.3f}",
                    "" if low is None else f"{low:+.3f} to {high:+.3f}",
                    better,
                ]
            )
    return grid


def grids(rows: Sequence[Row]) -> list[Grid]:
    return [grid for grid in (main_grid(rows), paired_grid(rows)) if len(grid) > 1]


def as_markdown(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\|<>*`\[\]&]|\b_|_\b", r"\\\g<0>", cell) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = "|---|" + "--:|" * (len(grid[0]) - 1) + "\n"
    return line(grid[0]) + rule + "".join(map(line, grid[1:]))


def as_latex(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        escaped = (
            re.sub(r"[\\~^&%$#_{}]", lambda m: _LATEX.get(m[0], "\\" + m[0]), c) for c in cells
        )
        return " & ".join(escaped) + " \\\\\n"

    return (
        f"\\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}\n\\hline\n{line(grid[0])}\\hline\n"
        f"{''.join(map(line, grid[1:]))}\\hline\n\\end{{tabular}}\n"
    )


def write_results(rows: Sequence[Row], outcomes: Sequence[Outcome], folder: Path) -> None:
    write_text(folder / "results.json", json.dumps(rows, indent=2, allow_nan=False) + "\n")
    write_text(folder / "results.md", "\n".join(map(as_markdown, grids(rows))))
    write_text(folder / "results.tex", "\n".join(map(as_latex, grids(rows))))
    means = [{k: v for k, v in row.items() if k != "errors" and v is not None} for row in rows]
    write_table(pd.json_normalize(means, sep="_"), folder / "results.csv")
    runs = [
        describe(o.contest)
        | {"run": o.number, "error": o.record.get("error", "")}
        | o.record.get("scores", {})
        for o in outcomes
    ]
    write_table(pd.json_normalize(runs, sep="_"), folder / "runs.csv")


def swept(rows: Sequence[Row]) -> list[str]:
    """The data set's options that differ between the rows."""
    first = rows[0]["options"]
    return [key for key in first if any(row["options"][key] != first[key] for row in rows)]


def _name(row: Row, rows: Sequence[Row]) -> str:
    return ", ".join([row["model"], *(f"{k}={row['options'][k]}" for k in swept(rows))])


def _with_error(row: Row, metric: str) -> str:
    se, runs = row.get(f"{metric}_se"), row.get(f"{metric}_runs")
    return (
        _figure(row.get(metric))
        + (f" ({se:.3f})" if se is not None else "")
        + (f" of {runs}" if runs else "")
    )


def _figure(value: float | None, form: str = ".3f") -> str:
    return "" if value is None else format(value, form)
