"""The report's plots. Each takes a summary, draws on `ax` or a new figure, and returns the axes.

`arm` is the label of a treatment arm, and may be left out when there is only one.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ite.core.errors import IteError, unknown
from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.results import Ranking
from ite.core.question.diagnostics import Curve
from ite.core.report.drawing.canvas import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    Line,
    bars,
    forest,
    legend,
    name_rows,
    prepare,
)
from ite.core.report.phrases import listing, p_text
from ite.core.report.tables.effects import height_name, side_counts, trace_name
from ite.core.report.words import names
from ite.core.sampling import ALPHA, Estimate
from ite.core.study import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def average(summary: Findings, *, ax: "Axes | None" = None) -> "Axes":
    """Each arm's average effect with its interval, beside the raw difference between arms."""
    lines = []
    for label, found in summary.arms.items():
        lines.append(Line(names.arm_name(summary, label)))
        lines.append(Line(summary.premises.population or "on everyone", found.average or found.ate))
        if found.att is not None:
            lines.append(Line("on those who had it", found.att))
        alike = (each for each in found.related if not (each.share or each.points or each.plain))
        lines += [Line(each.name, each.estimate) for each in alike]
        if found.unadjusted is not None:
            lines.append(Line("raw difference", found.unadjusted, GREY))
    ax = prepare(ax, x=_effect_title(summary))
    forest(ax, lines, _scale(summary))
    return ax


def curve(summary: Findings, number: int = 0, *, ax: "Axes | None" = None) -> "Axes":
    """One of the question's curves, such as the outcome over time, with a 95% band."""
    if number not in range(len(summary.curves)):
        titles = listing([f"{place} ({each.title})" for place, each in enumerate(summary.curves)])
        raise IteError(f"This summary has no such curve. Its question gives {titles or 'none'}.")
    found = summary.curves[number]
    scale, mark = (100, "%") if found.chance else (_scale(summary), summary.measure.mark)
    across = names.column_name(summary, found.along, unit=True)
    ax = prepare(ax, x=across, y=height_name(summary, found) + f" ({mark})" * bool(mark))
    keys = []
    for index, trace in enumerate(found.traces):
        colour = PALETTE[(index + (len(found.traces) == 1)) % len(PALETTE)]
        line = _band(ax, found.places, scale * _limits(trace.points), colour)
        line.set_linestyle(("-", "--", ":", "-.")[index // len(PALETTE) % 4])
        keys.append((line, trace_name(summary, trace)))
        if found.effects:
            line.set(marker="o", markersize=4)
            ax.axhline(0, color=GREY, linewidth=1)
        elif not found.doses:
            _counts_below(ax, found, index, colour)
    if len(keys) > 1:
        legend(ax, keys)
    return ax


def _counts_below(ax: "Axes", found: Curve, index: int, colour: str) -> None:
    """One trace's line of numbers at risk, under the axis."""
    ax.set_xticks([found.places[mark] for mark in found.marks])
    cells = [
        (found.places[m], f"{found.traces[index].rows[m]:,}", index + 1, colour)
        for m in found.marks
    ]
    for place, text, line, ink in cells + [(found.places[0], found.counted, 0, INK)] * (index == 0):
        where: dict[str, Any] = {
            "xycoords": ("data", "axes fraction"),
            "textcoords": "offset points",
        }
        ax.annotate(
            text, (place, 0), (0, -42 - 12 * line), ha="center", color=ink, fontsize=9, **where
        )


def effects(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """A histogram of the rows' predicted effects."""
    found, scale = summary.arms[_label(summary, arm)], _scale(summary)
    ax = prepare(ax, x=_effect_title(summary), y="Rows (%)")
    if len(found.effects.shares) > 1:
        marks = bars(ax, found.effects, scale=scale, color=BLUE)
    else:
        marks = ax.vlines(scale * found.effects.low, 0, 100, color=BLUE, linewidth=12)
        ax.update_datalim([(0, 0), (2 * scale * found.effects.low, 0)])
    mean = ax.axvline(scale * found.ate, color=ORANGE, linewidth=2)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.autoscale_view()
    ax.set_ylim(bottom=0)
    legend(ax, [(marks, "predicted"), (mean, "average")])
    return ax


def quantiles(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """The observed effect in groups of held-out rows, from the lowest prediction to the highest."""
    ranking, scale = _ranking(summary, arm), _scale(summary)
    ax = prepare(ax, x=_effect_title(summary))
    lines = [Line(group.label, group.effect) for group in ranking.quantiles]
    _beside_predictions(ax, lines, ranking.predicted, scale)
    return ax


def rate(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """How much more than average the top-ranked rows benefit. The area beneath is the RATE."""
    shares, excess = _curve(summary, arm)
    ax = prepare(ax, x="Rows treated, best first (%)", y=f"Extra benefit{_points(summary)}")
    _draw_curve(ax, shares, excess, np.zeros(len(shares)))
    return ax


def qini(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """The gain from treating the top-ranked rows. The band is for its gap from a random order."""
    shares, excess = _curve(summary, arm)
    shares, excess = np.r_[0, shares], np.column_stack([np.zeros(3), shares * excess])
    benefit = summary.goal.sign * summary.arms[_label(summary, arm)].ate
    at_random = shares * _scale(summary) * benefit
    ax = prepare(ax, x="Rows treated, best first (%)", y=f"Gain per row{_points(summary)}")
    _draw_curve(ax, shares, at_random + excess, at_random)
    return ax


def drivers(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """The evidence that the effect varies with each of the likeliest covariates."""
    _require_held_out(summary)
    found = summary.arms[_label(summary, arm)].drivers
    ax = prepare(ax, x="Strength of evidence (z)")
    name_rows(ax, [names.column_name(summary, driver.column) for driver in found])
    keys = []
    for proven, colour, name in (
        (True, BLUE, "beyond chance"),
        (False, "#b9c1ca", "within chance"),
    ):
        if rows := [i for i, driver in enumerate(found) if (driver.p < ALPHA) == proven]:
            keys.append((ax.barh(rows, [found[i].z for i in rows], 0.6, color=colour), name))
    if keys:
        legend(ax, keys)
    return ax


def subgroups(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """A forest plot of the subgroups, with their counts and each column's test of interaction."""
    _require_held_out(summary)
    found, scale = summary.arms[_label(summary, arm)], _scale(summary)
    lines = []
    for split in found.subgroups:
        test = "" if split.interaction_p is None else f"interaction {p_text(split.interaction_p)}"
        lines.append(Line(names.column_name(summary, split.column, unit=True), aside=test))
        for group in split.groups:
            name = names.group_name(summary, split.column, group.label)
            lines.append(
                Line(name, group.effect, aside=" v ".join(filter(None, side_counts(group))))
            )
    ax = prepare(ax, x=_effect_title(summary))
    mean = ax.axvline(scale * found.ate, color=ORANGE, linewidth=2)
    forest(ax, lines, scale, " v ".join(summary.premises.sides))
    legend(ax, [(mean, "average")])
    return ax


def along(
    summary: Findings, column: str, arm: object = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The observed effect along a covariate, with a 95% band, beside the model's prediction."""
    _require_held_out(summary)
    traced = {each.column: each.stops for each in summary.arms[_label(summary, arm)].along}
    if column not in traced:
        raise IteError(
            f"The effect was not traced along {column!r}, but only along "
            f"{listing([*map(repr, traced)]) or 'no column'}. Name it with --by when you fit (in "
            "Python, subgroups=)."
        )
    stops, scale = traced[column], _scale(summary)
    predicted = [stop.predicted for stop in stops]
    if stops[0].place is None:
        ax = prepare(ax, x=_effect_title(summary))
        lines = [Line(names.group_name(summary, column, s.label), s.effect) for s in stops]
        _beside_predictions(ax, lines, predicted, scale)
        return ax
    ax = prepare(ax, x=names.column_name(summary, column, unit=True), y=f"Effect{_points(summary)}")
    places = np.array([stop.place for stop in stops])
    observed = _band(ax, places, scale * _limits([stop.effect for stop in stops]))
    (model,) = ax.plot(places, scale * np.array(predicted), "--", color=ORANGE)
    ax.axhline(0, color=INK, linewidth=0.8)
    feature = next(each for each in summary.labels.features if each.column == column)
    if feature.kind == "date":
        ax.locator_params(axis="x", nbins=3)
        ax.xaxis.set_major_formatter(lambda value, _: feature.text(value))
    legend(ax, [(observed, "observed"), (model, "predicted")])
    return ax


def budgets(summary: Findings, *, ax: "Axes | None" = None) -> "Axes":
    """What the model's list gains at each budget, with a 95% band, beside as many drawn by lot."""
    _require_held_out(summary)
    summary.goal.require_direction()
    if (found := summary.budgets) is None:
        raise IteError(
            "This summary has no gain against budget. That needs covariates and separate arms; and "
            "a model saved by an earlier release must be fitted or evaluated again."
        )
    spent = "the cost of treating all" if summary.goal.cost_column else "rows"
    ax = prepare(ax, x=f"Budget (% of {spent})", y=f"Net gain per row{_points(summary)}")
    scale, shares = _scale(summary), 100 * np.array([0, *(each.budget for each in found.points)])
    gains = _limits([Estimate(0, 0, 0, 0), *(each.gain for each in found.points)])
    model = _band(ax, shares, scale * gains)
    by_lot = scale * np.array([0, *(each.random for each in found.points)])
    keys = [
        (model, "the model's list"),
        (ax.plot(shares, by_lot, "--", color=INK, lw=1)[0], "by lot"),
    ]
    if found.best.gain.low > 0:
        keys.append((ax.axvline(100 * found.best.budget, color=ORANGE, linewidth=2), "best budget"))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_xlim(0, 101)
    legend(ax, keys)
    return ax


def policies(summary: Findings, *, ax: "Axes | None" = None) -> "Axes":
    """Each policy's gain over treating nobody, less its costs, with its interval."""
    _require_held_out(summary)
    summary.goal.require_direction()
    lines = [
        Line(names.policy_name(summary, v), v.gain, GREY if v.advantage is None else BLUE)
        for v in summary.policies
    ]
    ax = prepare(ax, x=f"Net gain per row{_points(summary)}")
    forest(ax, lines, _scale(summary))
    return ax


def overlap(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """The chance of the arm rather than the control, among the rows of each."""
    label = _label(summary, arm)
    found = summary.arms[label].overlap
    name = names.choice_name(summary, summary.labels.arms.index(label))
    if found is None:
        raise IteError("This design has no propensity, so there is no overlap to plot.")
    ax = prepare(ax, x=f"Chance of {name} (%)", y="Rows of each arm (%)")
    treated = bars(ax, found.treated, scale=100, color=BLUE)
    control = bars(ax, found.control, scale=100, up=-1, color=ORANGE)
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.set_xlim(0, 100)
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    legend(ax, [(treated, name), (control, names.choice_name(summary, 0))])
    return ax


def balance(summary: Findings, arm: object = None, *, ax: "Axes | None" = None) -> "Axes":
    """The widest gaps in covariates between arm and control, before and after weighting."""
    gaps = summary.arms[_label(summary, arm)].balance
    ax = prepare(ax, x="Gap (standard deviations)")
    name_rows(ax, [names.feature_name(summary, gap.feature) for gap in gaps])
    heights = np.arange(len(gaps))
    before, after = np.abs([gap.before for gap in gaps]), np.abs([gap.after for gap in gaps])
    ax.axvspan(0, 0.1, color=FAINT, alpha=0.7, linewidth=0)
    ax.hlines(heights, before, after, color=GREY, linewidth=0.8)
    (raw,) = ax.plot(before, heights, "o", color=ORANGE, markerfacecolor="white")
    (weighted,) = ax.plot(after, heights, "o", color=BLUE)
    legend(ax, [(raw, "before"), (weighted, "after weighting")])
    return ax


def _label(summary: Findings, arm: object) -> str:
    if arm is None and len(summary.arms) > 1:
        raise IteError(f"Say which arm to plot, with arm=. The arms: {', '.join(summary.arms)}.")
    label = next(iter(summary.arms)) if arm is None else str(arm)
    if label not in summary.arms:
        raise unknown("treatment arm", label, summary.arms)
    return label


def _require_held_out(summary: Findings) -> None:
    if summary.basis == "in_sample":
        raise IteError(
            "This plot needs out-of-fold predictions, and the model was trained on one split. "
            "Fit it again with --set folds=5."
        )


def _ranking(summary: Findings, arm: object) -> Ranking:
    _require_held_out(summary)
    ranking = summary.arms[_label(summary, arm)].ranking
    if ranking is None:
        raise IteError(
            "The model predicts the same effect for every row, so there is no ranking to plot. "
            "Plot the average, or the subgroups."
        )
    return ranking


def _curve(summary: Findings, arm: object) -> tuple[Floats, Floats]:
    """(p,) shares of rows, and (3, p) their benefit beyond the average with its two limits."""
    ranking = _ranking(summary, arm)
    return np.array(ranking.shares), _scale(summary) * _limits(ranking.toc)


def _limits(points: Sequence[Estimate]) -> Floats:
    """(3, p): the values, their lower limits and their upper ones."""
    return np.array([(point.value, point.low, point.high) for point in points]).reshape(-1, 3).T


def _band(ax: "Axes", places: Any, limits: Floats, colour: str = BLUE) -> Any:
    ax.fill_between(places, limits[1], limits[2], color=colour, alpha=0.16, linewidth=0)
    return ax.plot(places, limits[0], color=colour, linewidth=2)[0]


def _beside_predictions(
    ax: "Axes", lines: Sequence[Line], predicted: Sequence[float], scale: float
) -> None:
    forest(ax, lines, scale)
    (model,) = ax.plot(scale * np.array(predicted), np.arange(len(lines)) + 0.2, "^", color=ORANGE)
    (observed,) = ax.plot([], [], "o-", color=BLUE)
    legend(ax, [(observed, "observed"), (model, "predicted")])


def _draw_curve(ax: "Axes", shares: Floats, curve: Floats, at_random: Floats) -> None:
    model = _band(ax, 100 * shares, curve)
    (chance,) = ax.plot(100 * shares, at_random, "--", color=INK, linewidth=1)
    ax.set_xlim(0, 100)
    legend(ax, [(model, "the model's order"), (chance, "random order")])


def _scale(summary: Findings) -> float:
    return names.units(summary).scale


def _points(summary: Findings) -> str:
    return names.units(summary).heading("")


def _effect_title(summary: Findings) -> str:
    return f"Effect on {names.column_name(summary, summary.labels.outcome)}{_points(summary)}"
