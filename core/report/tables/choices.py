"""Tables of whom to treat: policies, the simple rule, budgets and rival scores."""

from ite.core.inference.findings.findings import Findings
from ite.core.report.blocks import Grid, Row
from ite.core.report.phrases import share_text
from ite.core.report.tables.effects import INTERVAL, effect_row
from ite.core.report.words import names
from ite.core.report.words.decision import rival_name


def policies(summary: Findings) -> Grid:
    unit, rows = names.units(summary), []
    for value in summary.policies:
        more = share_text(max(1 - round(value.shares[0], 9), 0.0)), unit.level(value.outcome.value)
        name = names.policy_name(summary, value)
        if value.kind == "none":
            rows.append(Row((name, unit.change(0), "", *more), 0.0))
        else:
            rows.append(effect_row(unit, name, value.gain, *more))
    chosen = summary.premises.sides[0] if summary.premises.choices else "Treated"
    note = (
        f"A gain is how much better the average row does than with {names.choice_name(summary, 0)} "
        "for all, after costs, on held-out rows."
    )
    return Grid(("Policy", unit.heading("Net gain"), INTERVAL, chosen, "Mean outcome"), rows, note)


def rules(summary: Findings) -> Grid:
    rows = [
        Row(
            (
                names.conditions_text(summary, rule.conditions),
                share_text(rule.share),
                names.choice_name(summary, rule.arm)
                + f" to a random {share_text(rule.chance)}" * (rule.chance < 1),
            )
        )
        for rule in summary.tree
    ]
    note = "The rule asks two questions at most."
    if summary.basis == "out_of_fold":
        note += " Its gain is that of rules found the same way without the rows that judge them."
    return Grid(("The simple rule", "Rows", "Give"), rows, note, words=True)


def budgets(summary: Findings) -> Grid:
    """Up to the budget that the list no longer fills."""
    unit, rows, last = names.units(summary), [], None
    for point in summary.budgets.points if summary.budgets else ():
        if point.treated != last:
            more = share_text(point.treated), unit.change(point.random)
            rows.append(effect_row(unit, share_text(point.budget), point.gain, *more))
        last = point.treated
    return Grid(("Budget", unit.heading("Net gain"), INTERVAL, "Treated", "By lot"), rows)


def rivals(summary: Findings) -> Grid:
    unit, rows = names.units(summary), []
    for column, rival in summary.scores.items():
        found = {
            "Qini": rival.qini,
            "Qini, less the model's": rival.versus_model,
            "RATE": rival.autoc,
            "gain under the budget": rival.gain,
            "that gain, less the model's": rival.gain_versus_model,
        }
        rows.append(Row((f"By {rival_name(summary, column)}",)))
        rows += [effect_row(unit, f"  {name}", value) for name, value in found.items() if value]
    note = "Qini and RATE are 0 for a random order. A difference below 0 favours the model."
    return Grid(("Other ways to rank the rows", unit.heading("Estimate"), INTERVAL), rows, note)
