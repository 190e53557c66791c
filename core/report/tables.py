"""A summary in tables of text, shared by the terminal, notebooks and the report."""

import attrs

from ite.core.question.sampling import ALPHA, Estimate
from ite.core.report import wording
from ite.core.report.phrases import condition_text, share_text
from ite.core.stats.findings.findings import Findings


@attrs.frozen
class Table:
    """The first column holds names, and the others figures."""

    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def average_table(summary: Findings) -> Table:
    unit = wording.units(summary)
    rows: list[tuple[str, ...]] = []
    enrolled = {each.arm: each.enrolled for each in summary.losses}
    for label, arm in summary.arms.items():
        span = "none" if arm.average is None else unit.span(arm.average)
        rows.append((wording.arm_name(summary, label), unit.change(arm.ate), span))
        if arm.att is not None:
            name = f"  on the {enrolled.get(label, arm.rows):,} who had it"
            rows.append((name, unit.change(arm.att.value), unit.span(arm.att)))
        if arm.unadjusted is not None:
            rows.append(("  raw difference, unadjusted", unit.change(arm.unadjusted), ""))
        if (lost := arm.attrition) is not None:
            complete, bounds = (
                lost.complete_case,
                f"{unit.change(lost.low)} to {unit.change(lost.high)}",
            )
            rows.append(("  complete cases only", unit.change(complete.value), unit.span(complete)))
            rows.append(("  bounds, if lost outcomes were extreme", "", bounds))
    against = f"Against {wording.arm_name(summary, summary.control)}"
    return Table((against, unit.heading("Effect"), "95% interval"), rows)


def loss_table(summary: Findings) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            wording.arm_name(summary, each.arm),
            _count(each.enrolled),
            _count(each.lost),
            share_text(each.lost / each.enrolled),
        )
        for each in summary.losses
    ]
    return Table(("Missing outcomes", "Enrolled", "Lost", "Share"), rows)


def subgroup_table(summary: Findings, label: str) -> Table:
    unit = wording.units(summary)
    rows: list[tuple[str, ...]] = []
    for found in summary.arms[label].subgroups:
        rows.append((found.column, "", "", "", "", ""))
        rows += [
            (
                f"  {g.label}",
                *map(_count, (g.rows, g.treated, g.controls)),
                unit.change(g.effect.value),
                unit.span(g.effect),
            )
            for g in found.groups
        ]
    name = wording.arm_name(summary, label)
    return Table(
        (name, "Rows", "Treated", "Controls", unit.heading("Effect"), "95% interval"), rows
    )


def ranking_table(summary: Findings, label: str) -> Table:
    unit, ranking = wording.units(summary), summary.arms[label].ranking
    rows: list[tuple[str, ...]] = []
    if ranking is not None:
        rows.append(("calibration slope (0 is noise, 1 is exact)", *_plain(ranking.slope)))
        areas = (("RATE (0 is a random order)", ranking.autoc), ("Qini (likewise)", ranking.qini))
        rows += [(name, unit.change(area.value), unit.span(area)) for name, area in areas]
    name = f"Ranking for {wording.arm_name(summary, label)}"
    return Table((name, "Estimate", "95% interval"), rows)


def driver_table(summary: Findings, label: str) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            d.column,
            d.pattern if d.p < ALPHA else "no clear link",
            "< 0.001" if d.p < 0.001 else f"{d.p:.3f}",
        )
        for d in summary.arms[label].drivers
    ]
    return Table(("Covariate", "The effect", "Adjusted p"), rows)


def policy_table(summary: Findings) -> Table:
    unit = wording.units(summary)
    rows: list[tuple[str, ...]] = [
        (
            wording.policy_name(summary, value),
            share_text(max(1 - round(value.shares[0], 9), 0.0)),
            unit.level(value.outcome.value),
            unit.change(value.gain.value),
            "" if value.kind == "none" else unit.span(value.gain),
        )
        for value in summary.policy.values
    ]
    gain = unit.heading("Net gain")
    return Table(("Policy", "Treated", "Mean outcome", gain, "95% interval"), rows)


def rule_table(summary: Findings) -> Table:
    labels = summary.labels
    rows: list[tuple[str, ...]] = [
        (
            " and ".join(condition_text(c, labels.features) for c in rule.conditions) or "everyone",
            share_text(rule.share),
            wording.arm_name(summary, labels.arms[rule.arm])
            + f" to a random {share_text(rule.chance)}" * (rule.chance < 1),
        )
        for rule in summary.policy.tree
    ]
    return Table(("The simple rule", "Rows", "Give"), rows)


def candidate_table(summary: Findings) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            c.name,
            "" if c.error is None else f"{c.error:.4g}",
            f"{c.weight:.0%}",
            "" if c.effect_weight is None else f"{c.effect_weight:.0%}",
        )
        for c in summary.candidates
    ]
    return Table(("Candidate", "Held-out error", "Share in outcomes", "Share in effects"), rows)


def _count(rows: int | None) -> str:
    return "" if rows is None else f"{rows:,}"


def _plain(estimate: Estimate) -> tuple[str, str]:
    return f"{estimate.value:z.2f}", f"{estimate.low:z.2f} to {estimate.high:z.2f}"
