"""The papers' figures, drawn from a benchmark's runs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from ite.cli.show.results import swept
from ite.core.bench.runner import RunResult
from ite.core.bench.scoring import THRESHOLDS
from ite.core.bench.table import Row, by_contest
from ite.core.files import replacing

_STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_PANELS_IN_A_ROW = 4

Portraits = dict[str, dict[str, Any]]


def write_figures(rows: Sequence[Row], outcomes: Sequence[RunResult], folder: Path) -> None:
    """Draw every figure that these runs allow."""
    with matplotlib.rc_context(_STYLE):
        for name, figure in _figures(rows, outcomes):
            with replacing(folder / f"{name}.png") as draft:
                figure.savefig(draft, dpi=110)


def _figures(rows: Sequence[Row], outcomes: Sequence[RunResult]) -> Iterator[tuple[str, Figure]]:
    options = swept(rows)
    options += dict.fromkeys(key for row in rows for key in row["settings"])
    if len(options) == 1 and any(row["pehe_out"] is not None for row in rows):
        yield f"error-against-{options[0]}", _error_against(rows, options[0])
    # In a sweep, the other figures show its first setting.
    firsts: dict[str, list[RunResult]] = {}
    for group in by_contest(outcomes):
        firsts.setdefault(group[0].contest.model.name, group)
    groups = list(firsts.values())
    portraits = {
        g[0].contest.model.name: g[0].record["portrait"]
        for g in groups
        if "portrait" in g[0].record
    }
    if portraits:
        yield "effects", _effects(portraits)
        yield "arms", _arms(portraits)
    if with_head := {k: p for k, p in portraits.items() if "propensity" in p}:
        yield "propensities", _propensities(with_head)
    if any(outcome.record.get("risk_curve") for group in groups for outcome in group):
        yield "policy-risk", _policy_risk(groups)


def _panels(count: int, width: float = 3.4, height: float = 3.0) -> tuple[Figure, list[Any]]:
    across = min(count, _PANELS_IN_A_ROW)
    down = -(-count // across)
    figure = Figure((max(width * across, 5), height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, i + 1) for i in range(count)]


def _error_against(rows: Sequence[Row], option: str) -> Figure:
    figure, panels = _panels(2, 4.8, 3.8)
    for axes, side in zip(panels, ("in", "out"), strict=True):
        for model in dict.fromkeys(row["model"] for row in rows):
            own = [row for row in rows if row["model"] == model and row["runs"]]
            if option in rows[0]["options"]:
                own.sort(key=lambda row: row["options"][option])
                x = [row["options"][option] for row in own]
            elif own and option in own[0]["settings"]:
                # Evenly spaced, since a model's options may be words or span decades.
                x = [str(row["settings"][option]) for row in own]
            else:
                for row in own:
                    axes.axhline(row[f"pehe_{side}"], color="grey", linestyle="--", label=model)
                continue
            mean = np.array([row[f"pehe_{side}"] for row in own])
            sd = np.array([(row[f"pehe_{side}_se"] or 0) * row["runs"] ** 0.5 for row in own])
            axes.plot(x, mean, marker="o", label=model)
            axes.fill_between(x, mean - sd, mean + sd, alpha=0.15)
            if option in rows[0]["options"]:
                axes.set_xticks(x)
        axes.set(xlabel=option, ylabel=f"root-PEHE {'in' if side == 'in' else 'out of'} sample")
    panels[1].legend()
    figure.suptitle(f"{rows[0]['dataset']}: mean error, and one standard deviation over runs")
    return figure


def _effects(portraits: Portraits) -> Figure:
    figure, panels = _panels(len(portraits))
    everything = [v for p in portraits.values() for v in (*p["effect"], *p.get("true_effect", ()))]
    bins = np.histogram_bin_edges(everything, 40)
    for axes, (model, portrait) in zip(panels, portraits.items(), strict=True):
        axes.hist(portrait["effect"], bins, alpha=0.7, label="estimated")
        if np.ptp(truth := portrait.get("true_effect", [0])) > 0:
            axes.hist(truth, bins, histtype="step", color="black", label="true")
        elif "true_effect" in portrait:
            axes.axvline(truth[0], color="black", label="true")
        axes.set(title=model, xlabel="effect", ylabel="rows")
    panels[0].legend()
    return figure


def _arms(portraits: Portraits) -> Figure:
    first = next(iter(portraits.values()))
    spaces = {"covariates": first["covariates"]}
    spaces |= {f"{k}: features": p["features"] for k, p in portraits.items() if "features" in p}
    figure, panels = _panels(len(spaces), 3.2, 3.3)
    arms = np.array(first["arm"])
    for axes, (title, points) in zip(panels, spaces.items(), strict=True):
        for arm in np.unique(arms):
            label = f"arm {arm}" if arm else "control"
            axes.scatter(*np.array(points)[arms == arm].T, s=7, alpha=0.7, label=label)
        axes.set(title=title, xticks=[], yticks=[])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("The arms in two dimensions (t-SNE)")
    return figure


def _propensities(portraits: Portraits) -> Figure:
    figure, (axes,) = _panels(1, 6, 3.8)
    grid = np.linspace(0, 1, 201)
    for model, portrait in portraits.items():
        # A head that reversal has flattened may have no spread at all.
        values = portrait["propensity"] + np.linspace(-1e-3, 1e-3, len(portrait["propensity"]))
        axes.plot(grid, gaussian_kde(values)(grid), label=model)
    axes.set(xlabel="chance of treatment, by the propensity head", ylabel="density")
    axes.legend()
    return figure


def _policy_risk(groups: list[list[RunResult]]) -> Figure:
    figure, (axes,) = _panels(1, 6, 3.8)
    for group in groups:
        curves = [curve for outcome in group if (curve := outcome.record.get("risk_curve"))]
        if curves:
            mean = np.ma.masked_invalid(np.array(curves, dtype=float)).mean(axis=0)
            axes.plot(THRESHOLDS, mean, label=group[0].contest.model.name)
            scores = [outcome.record["scores"] for outcome in group if "scores" in outcome.record]
    for policy, style in (("treat_all", "--"), ("treat_none", ":")):
        risk = np.mean([run[f"{policy}_out"] for run in scores])
        axes.axhline(risk, color="grey", linestyle=style, label=policy.replace("_", " "))
    axes.set(xlabel="treat when the effect exceeds", ylabel="mean policy risk, out of sample")
    axes.legend()
    return figure
