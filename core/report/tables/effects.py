"""Tables of effects: on average, between arms, over time and in groups."""

import attrs

from ite.core.inference.findings.actions import Along
from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.results import Group, NumberNeeded, Pair, Subgroups
from ite.core.question.diagnostics import Curve, Trace
from ite.core.report.blocks import Grid, Row
from ite.core.report.phrases import PLAIN, Units, p_cell, p_text, ratio_text
from ite.core.report.words import names
from ite.core.report.words.answer import needed_text, risk_caveat
from ite.core.sampling import ALPHA, Estimate

INTERVAL = "95% interval"


def effect_row(unit: Units, name: str, effect: Estimate, *more: str) -> Row:
    return Row((name, unit.change(effect.value), unit.span(effect), *more), effect)


def share_cells(estimate: Estimate) -> tuple[str, str]:
    ends = (estimate.value, estimate.low, estimate.high)
    value, low, high = (f"{min(max(end, 0), 1):.1%}" for end in ends)
    return value, f"{low} to {high}"


def lift_cells(lift: Estimate) -> tuple[str, str]:
    unit = Units.resolving(min(5 * (lift.high - lift.low), 0.09), attrs.evolve(PLAIN, scale=100))
    value, low, high = (f"{unit.change(end)}%" for end in (lift.value, lift.low, lift.high))
    return value, f"{low} to {high}"


def averages(summary: Findings, *, brief: bool = False) -> Grid:
    """`brief` leaves out the other ways to take the same average."""
    unit, rows = names.units(summary), []
    enrolled = {each.arm: each.enrolled for each in summary.losses}
    for label, arm in summary.arms.items():
        name = names.arm_name(summary, label)
        if arm.average is None:
            rows.append(Row((name, unit.change(arm.ate), "none"), arm.ate))
        else:
            rows.append(effect_row(unit, name, arm.average))
        if arm.lift is not None:
            rows.append(Row(("  lift", *lift_cells(arm.lift))))
        if arm.p_value is not None:
            rows.append(Row(("  p-value", p_cell(arm.p_value), "")))
        if arm.att is not None and not brief:
            name = f"  on the {enrolled.get(label, arm.rows):,} who had it"
            rows.append(effect_row(unit, name, arm.att))
        if (ratio := arm.hazard_ratio) is not None:
            rows.append(_ratio_row("  hazard ratio", ratio))
        for each in arm.related:
            name, found = f"  {each.name}", each.estimate
            if each.share:
                rows.append(Row((name, *share_cells(found))))
            elif each.points:
                value, low, high = (f"{100 * v:+.1f}" for v in (found.value, found.low, found.high))
                rows.append(Row((f"{name}, in points", value, f"{low} to {high}")))
            elif each.plain:
                rows.append(
                    Row(effect_row(Units.resolving(2 * found.se, PLAIN), name, found).cells)
                )
            else:
                rows.append(effect_row(unit, name, found))
        if (raw := arm.unadjusted) is not None and not (brief and len(summary.arms) > 1):
            rows.append(Row(("  raw difference, unadjusted", unit.change(raw), ""), raw))
        if (lost := arm.attrition) is not None and not brief:
            bounds = f"{unit.change(lost.low)} to {unit.change(lost.high)}"
            rows.append(effect_row(unit, "  complete cases only", lost.complete_case))
            rows.append(Row(("  bounds, if lost outcomes were extreme", "", bounds)))
    against = f"Against {names.arm_name(summary, summary.control)}"
    return Grid((against, unit.heading("Effect"), INTERVAL), rows)


def risks(summary: Findings) -> Grid:
    rows = []
    for label, arm in summary.arms.items():
        lines = _ratio_rows(arm.risk_ratio, arm.nnt)
        if arm.risks is not None:
            sides = {label: arm.risks.treated, summary.control: arm.risks.control}
            lines[:0] = [
                Row((f"risk with {names.arm_name(summary, side)}", *share_cells(risk)))
                for side, risk in sides.items()
            ]
        rows += _under(summary, names.arm_name(summary, label), lines)
    for pair in summary.pairs:
        rows += _under(summary, _pair_name(summary, pair), _ratio_rows(pair.risk_ratio, pair.nnt))
    return Grid(("Adjusted risks", "Estimate", INTERVAL), rows, risk_caveat(summary))


def pairs(summary: Findings) -> Grid:
    unit = names.units(summary)
    rows = [effect_row(unit, _pair_name(summary, pair), pair.effect) for pair in summary.pairs]
    return Grid(("One treatment against another", unit.heading("Effect"), INTERVAL), rows)


def curve(summary: Findings, found: Curve) -> Grid:
    errors = [point.se for trace in found.traces for point in trace.points]
    unit, several = Units.resolving(2 * max(errors), summary.measure), len(found.traces) > 1
    rows = []
    for trace in found.traces:
        rows += [Row((trace_name(summary, trace),))] * several
        for mark in found.marks:
            point = trace.points[mark]
            cells = unit.level(point.value), f"{unit.level(point.low)} to {unit.level(point.high)}"
            cells = (unit.change(point.value), unit.span(point)) if found.effects else cells
            place = f"{'  ' * several}{found.places[mark]:,.6g}"
            shown = share_cells(point) if found.chance else cells
            rows.append(Row((place, f"{trace.rows[mark]:,}", *shown)))
    along = names.column_name(summary, found.along, unit=True)
    return Grid((along, found.counted, height_name(summary, found), INTERVAL), rows)


def trace_name(summary: Findings, trace: Trace) -> str:
    is_arm = trace.name in summary.labels.arms
    return names.arm_name(summary, trace.name) if is_arm else trace.name


def height_name(summary: Findings, found: Curve) -> str:
    """A curve over amounts shows the outcome's own mean, which a codebook may have renamed."""
    if not found.doses:
        return found.mean
    mean, measure = summary.measure.mean.removeprefix("the "), summary.measure
    unit = f" ({measure.short_unit})" * bool(measure.short_unit and not measure.mark)
    return mean[:1].upper() + mean[1:] + unit


def subgroups(summary: Findings, label: str) -> Grid:
    unit, arm, rows = names.units(summary), summary.arms[label], []
    for found in arm.subgroups:
        rows.append(Row((split_name(summary, found),)))
        for group in found.groups:
            name = f"  {names.group_name(summary, found.column, group.label)}"
            rows.append(effect_row(unit, name, group.effect, *side_counts(group)))
    note = "Each interval stands alone: of twenty, expect one to miss by chance."
    if not all(found.planned for found in arm.subgroups):
        note += " These columns were picked from the data, which flatters their tests."
    if any(group.events for found in arm.subgroups for group in found.groups):
        note += " Counts are events/rows."
    name = "By subgroup" + f": {names.arm_name(summary, label)}" * (len(summary.arms) > 1)
    header = (name, unit.heading("Effect"), INTERVAL, *summary.premises.sides)
    return Grid(header, rows, note, average=arm.ate)


def split_name(summary: Findings, found: Subgroups) -> str:
    test = "" if found.interaction_p is None else f", interaction {p_text(found.interaction_p)}"
    return names.column_name(summary, found.column, unit=True) + test


def side_counts(group: Group) -> tuple[str, str]:
    """The rows on each side, after their events if those were counted."""
    if group.treated is None or group.controls is None:
        return "", ""
    first, second = (f"{count:,}/" for count in group.events) if group.events else ("", "")
    return f"{first}{group.treated:,}", f"{second}{group.controls:,}"


def along(summary: Findings, label: str, found: Along) -> Grid:
    unit = names.units(summary)
    rows = [
        effect_row(
            unit,
            names.group_name(summary, found.column, stop.label),
            stop.effect,
            unit.change(stop.predicted),
            f"{stop.rows:,}",
        )
        for stop in found.stops
    ]
    name = names.column_name(summary, found.column, unit=True)
    header = (name, unit.heading("Effect"), INTERVAL, "Predicted", "Rows near it")
    return Grid(header, rows, average=summary.arms[label].ate)


def quantiles(summary: Findings, label: str) -> Grid:
    unit, arm = names.units(summary), summary.arms[label]
    found = zip(arm.ranking.quantiles, arm.ranking.predicted, strict=True) if arm.ranking else ()
    return Grid(
        ("Rows, by predicted effect", unit.heading("Observed"), INTERVAL, "Predicted"),
        [effect_row(unit, group.label, group.effect, unit.change(mean)) for group, mean in found],
        "Each row was predicted by a model that never saw it. Real variation makes a staircase.",
        average=arm.ate,
    )


def ranking(summary: Findings, label: str) -> Grid:
    unit, found, rows = names.units(summary), summary.arms[label].ranking, []
    if found is not None:
        slope = found.slope
        cells = f"{slope.value:z.2f}", f"{slope.low:z.2f} to {slope.high:z.2f}"
        rows.append(Row(("calibration slope (0 is noise, 1 is exact)", *cells)))
        areas = (("RATE (0 is a random order)", found.autoc), ("Qini (likewise)", found.qini))
        rows += [Row(effect_row(unit, name, area).cells) for name, area in areas]
    return Grid(("The model's ranking", "Estimate", INTERVAL), rows)


def drivers(summary: Findings, label: str) -> Grid:
    arm = summary.arms[label]
    rows = [
        Row(
            (
                names.column_name(summary, d.column),
                names.pattern_text(summary, d.column, d.pattern)
                if d.p < ALPHA
                else "no clear link",
                p_cell(d.p),
            )
        )
        for d in (*arm.drivers, arm.outcome_trend)
        if d
    ]
    note = "Each covariate alone, allowing for the number tried. A link is not a cause."
    return Grid(("Covariate", "The effect", "Adjusted p"), rows, note, words=True)


def _pair_name(summary: Findings, pair: Pair) -> str:
    return f"{names.arm_name(summary, pair.arm)} against {names.arm_name(summary, pair.against)}"


def _ratio_row(name: str, ratio: Estimate) -> Row:
    return Row((name, f"{ratio.value:.2f}", f"{ratio.low:.2f} to {ratio.high:.2f}"))


def _ratio_rows(ratio: Estimate | None, needed: NumberNeeded | None) -> list[Row]:
    rows = [] if ratio is None else [_ratio_row("risk ratio", ratio)]
    if needed is not None:
        name = f"number needed to treat, for one {'more' if needed.more else 'fewer'} event"
        rows.append(Row((name, ratio_text(needed.value), needed_text(needed))))
    return rows


def _under(summary: Findings, heading: str, rows: list[Row]) -> list[Row]:
    if not rows or len(summary.arms) == 1:
        return rows
    return [Row((heading,)), *(Row((f"  {row.cells[0]}", *row.cells[1:])) for row in rows)]
