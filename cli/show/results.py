"""A benchmark's results as grids of text."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ite.core.bench.table import Row, direction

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


def title(metric: str) -> str:
    return _TITLES.get(metric) or " ".join(metric.rsplit("_", 1))


def shown_metrics(rows: Sequence[Row], asked: Sequence[str]) -> list[str]:
    """The columns that say something. `asked` has the names that were given to `--metric`."""
    usual = [
        metric
        for metric in _TITLES
        if metric not in _ONLY_IF_PUBLISHED or any(metric in row["published"] for row in rows)
    ]
    wanted = dict.fromkeys([*usual, *(f"{n}_{side}" for n in asked for side in ("in", "out"))])
    return [metric for metric in wanted if any(row.get(metric) is not None for row in rows)]


def main_grid(rows: Sequence[Row], asked: Sequence[str] = ()) -> Grid:
    """Means with standard errors in brackets. A column that says nothing is left out."""
    columns = {"Model": [row_name(row, rows) for row in rows]}
    columns["Preset"] = [row["preset"] or "" for row in rows]
    columns["Trials"] = [str(row["trials"] or "") for row in rows]
    columns["Runs"] = [str(row["runs"]) for row in rows]
    columns["Failed"] = [str(row["failed"] or "") for row in rows]
    columns["Partly failed"] = [str(len(row["faults"]) or "") for row in rows]
    for metric in shown_metrics(rows, asked):
        columns[title(metric)] = [_with_error(row, metric) for row in rows]
        columns[f"Published {metric}"] = [_figure(row["published"].get(metric)) for row in rows]
        if metric == "pehe_out":
            columns["Median out"] = [_figure(row["pehe_out_median"]) for row in rows]
    columns["Seconds"] = [_figure(row["seconds"], ".1f") for row in rows]
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    header = ["Paper" if name.startswith("Published") else name for name in shown]
    return [header, *map(list, zip(*shown.values(), strict=True))]


def paired_grid(rows: Sequence[Row]) -> Grid:
    grid = [["Paired difference", "Metric", "Runs", "Mean", "95% interval", "Better"]]
    for row in rows:
        if pair := row["paired"]:
            low, high = pair["low"], pair["high"]
            better = "not shown" if direction(pair["metric"]) else ""
            if better and low is not None and (low > 0 or high < 0):
                ahead = direction(pair["metric"]) * low > 0
                better = _with(row["model"], row["settings"]) if ahead else base_name(pair)
            grid.append(
                [
                    f"{row_name(row, rows)} less {base_name(pair)}",
                    title(pair["metric"]),
                    str(pair["runs"]),
                    f"{pair['difference']:+.3f}",
                    "" if low is None else f"{low:+.3f} to {high:+.3f}",
                    better,
                ]
            )
    return grid


def training_grid(rows: Sequence[Row]) -> Grid:
    listed = [[row_name(row, rows), _with("", row["training"]).strip(", ")] for row in rows]
    return [["Model", "Options that differ"], *(line for line in listed if line[1])]


def grids(rows: Sequence[Row], asked: Sequence[str] = ()) -> list[Grid]:
    every = main_grid(rows, asked), paired_grid(rows), training_grid(rows)
    return [grid for grid in every if len(grid) > 1]


def as_markdown(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\|<>*`\[\]&]|\b_|_\b", r"\\\g<0>", cell) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = "|---|" + "--:|" * (len(grid[0]) - 1) + "\n"
    return line(grid[0]) + rule + "".join(map(line, grid[1:]))


def swept(rows: Sequence[Row]) -> list[str]:
    """The data set's options that differ between the rows."""
    first = rows[0]["options"]
    return [key for key in first if any(row["options"][key] != first[key] for row in rows)]


def row_name(row: Row, rows: Sequence[Row]) -> str:
    return _with(row["model"], {key: row["options"][key] for key in swept(rows)} | row["settings"])


def base_name(pair: Row) -> str:
    return _with(pair["base"], pair["base_settings"])


def _with(model: str, settings: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return (
            json.dumps(value, separators=(",", ":"))
            if isinstance(value, list | dict)
            else str(value)
        )

    return ", ".join([model, *(f"{key}={text(value)}" for key, value in settings.items())])


def _with_error(row: Row, metric: str) -> str:
    se, runs = row.get(f"{metric}_se"), row.get(f"{metric}_runs")
    return (
        _figure(row.get(metric))
        + (f" ({se:.3f})" if se is not None else "")
        + (f" of {runs}" if runs else "")
    )


def _figure(value: float | None, form: str = ".3f") -> str:
    return "" if value is None else format(value, form)
