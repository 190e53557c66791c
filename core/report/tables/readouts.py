"""Tables of several outcomes, and of what each policy does to the guardrails."""

from ite.core.inference.findings.findings import Findings
from ite.core.report.blocks import Grid, Row
from ite.core.report.phrases import p_cell
from ite.core.report.tables.effects import INTERVAL, lift_cells
from ite.core.report.words import names
from ite.core.report.words.outcomes import limit_text, units


def outcomes(summary: Findings) -> Grid:
    rows, guarded = [], bool(summary.guardrails)
    lifted = any(effect.lift for each in summary.outcomes.values() for effect in each.arms.values())
    for label in summary.arms if len(summary.outcomes) > 1 else ():
        rows += [Row((names.arm_name(summary, label),))] * (len(summary.arms) > 1)
        for name, each in summary.outcomes.items():
            effect, status = each.arms[label], summary.guardrails.get(name, {}).get(label, "")
            unit = units(summary, name, effect.average)
            cells = (
                "  " * (len(summary.arms) > 1) + unit.heading(names.column_name(summary, name)),
                unit.change(effect.ate),
                unit.span(effect.average),
                *(lift_cells(effect.lift) if effect.lift else ("", "") * lifted),
                p_cell(effect.p_value),
            )
            rows.append(Row((*cells, *[status] * guarded)))
    against = f"Against {names.arm_name(summary, summary.control)}"
    lifts = ("Lift", INTERVAL) * lifted
    header = (against, "Effect", INTERVAL, *lifts, "p", *["Guardrail"] * guarded)
    note = "The first outcome is primary. The others' p-values allow for their number."
    return Grid(header, rows, f"{note} Each interval stands alone.")


def harms(summary: Findings) -> Grid:
    rows = []
    for place, rail in enumerate(summary.goal.guardrails):
        rows.append(
            Row((f"{names.column_name(summary, rail.outcome)}: {limit_text(summary, rail)}",))
        )
        for value in (value for value in summary.policies if value.harms):
            harm, name = value.harms[place], f"  {names.policy_name(summary, value)}"
            unit = units(summary, rail.outcome, harm.effect)
            rows.append(
                Row((name, unit.change(harm.effect.value), unit.span(harm.effect), harm.status))
            )
    note = (
        f"Each effect is over all {summary.noun}, treated or not, and is judged on held-out ones."
    )
    return Grid(("Guardrail and policy", "Effect", INTERVAL, "Test"), rows, note)
