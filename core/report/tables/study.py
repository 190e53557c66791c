"""Tables that describe the study: its rows, its arms, its confounders and its model."""

from ite.core.inference.findings.findings import Findings
from ite.core.question.diagnostics import Characteristic, Moments
from ite.core.report.blocks import Grid, Row
from ite.core.report.phrases import PLAIN, Units, ratio_text, share_text
from ite.core.report.tables.effects import INTERVAL, share_cells
from ite.core.report.words import names


def flow(summary: Findings) -> Grid:
    if (found := summary.flow) is None:
        return Grid(("Step", "Rows"), [])
    arms, enrolled, lost, intake = found.arms, found.enrolled, found.lost, found.intake
    steps = [
        ("Read from the table", intake.read),
        ("  left out: no treatment", intake.no_treatment or None),
        ("  left out: no weight, or no usable outcome", intake.unusable or None),
        ("People that the rest stand for", intake.people),
        ("Units that they make up, less any that cannot be compared", intake.units),
        ("  left out: copies of other rows", found.copies or None),
    ]
    named = [(f"  {names.arm_name(summary, arm.arm)}", arm) for arm in arms]
    if lost:
        steps += [("Enrolled", enrolled), *((name, arm.enrolled) for name, arm in named)]
        steps += [("Lost: no outcome", lost), *((name, arm.lost) for name, arm in named)]
    if enrolled:
        steps.append(("Analysed, with an outcome", enrolled - lost))
        steps += [(name, arm.enrolled - arm.lost) for name, arm in named]
    rows = [Row((name, f"{count:,}")) for name, count in steps if count is not None]
    return Grid(("Step", "Rows"), rows)


def baseline(summary: Findings, label: str) -> Grid:
    rows = [
        Row((names.feature_name(summary, line.feature), *_described(line)))
        for line in summary.arms[label].baseline
    ]
    treated, control = summary.premises.sides
    arm = names.choice_name(summary, summary.labels.arms.index(label))
    note = (
        f"{treated}: {arm}. {control}: {names.choice_name(summary, 0)}. Figures are means with "
        "standard deviations, or shares. A gap is the difference in standard deviations."
    )
    after = (f"{treated}, weighted", f"{control}, weighted", "Gap left")
    return Grid(("Characteristic", treated, control, "Gap", *after), rows, note)


def confounders(summary: Findings, label: str) -> Grid:
    unit, found = names.units(summary), summary.arms[label].confounders
    rows = [
        Row(
            (
                names.column_name(summary, each.column),
                f"±{unit.amount(each.bias)}",
                f"{ratio_text(each.to_erase)} times",
                f"{ratio_text(each.to_doubt)} times" if each.to_doubt else "none",
            )
        )
        for each in (() if summary.known_propensity else found)
    ]
    header = ("A confounder as strong as", unit.heading("Most bias"), "To erase", "To doubt")
    note = (
        "The last two say how much stronger it must be to bring the estimate to zero, and to "
        "bring the nearer limit of its interval there."
    )
    return Grid(header, rows, note)


def traits(summary: Findings) -> Grid:
    rows = []
    for trait in summary.traits:
        among, unit = trait.among, Units.resolving(2 * trait.among.se, PLAIN)
        cells = [unit.amount(each) for each in (trait.overall, among.value, among.low, among.high)]
        shown = (*cells[:2], " to ".join(cells[2:]))
        if trait.share:
            shown = (share_text(trait.overall), *share_cells(among))
        rows.append(Row((names.feature_name(summary, trait.feature), *shown)))
    return Grid(("Mean", "All rows", summary.premises.population.capitalize(), INTERVAL), rows)


def candidates(summary: Findings) -> Grid:
    rows = [
        Row(
            (
                c.name,
                "" if c.error is None else f"{c.error:.4g}",
                f"{c.weight:.0%}",
                "" if c.effect_weight is None else f"{c.effect_weight:.0%}",
            )
        )
        for c in summary.candidates
    ]
    return Grid(("Candidate", "Held-out error", "Share in outcomes", "Share in effects"), rows)


def _described(line: Characteristic) -> list[str]:
    unit = Units.resolving(max(line.before.treated.sd, line.before.control.sd) / 3, PLAIN)

    def cell(side: Moments) -> str:
        if line.share:
            return f"{side.mean:.1%}"
        if line.feature.kind == "date":
            return f"{line.feature.text(side.mean)} ({side.sd:,.0f} days)"
        return f"{unit.amount(side.mean)} ({unit.amount(side.sd)})"

    stages = (line.before, line.after)
    return [text for s in stages for text in (cell(s.treated), cell(s.control), f"{s.gap:z.2f}")]
