"""The rows from the table to the analysis."""

from collections.abc import Sequence

from ite.core.inference.findings.findings import Facts
from ite.core.inference.findings.results import Arm, Flow
from ite.core.question.diagnostics import Loss


def flow(facts: Facts, arms: Sequence[Arm], losses: tuple[Loss, ...]) -> Flow | None:
    if (intake := facts.intake) is None:
        return None
    admitted = intake.units or intake.people or intake.read - intake.no_treatment - intake.unusable
    complete = facts.rows - facts.copies
    lost = sum(each.lost for each in losses) if losses else admitted - facts.rows
    if facts.compares_groups and not (losses or lost):
        treated = [arm.rows for arm in arms]
        counts = zip(facts.labels.arms, [complete - sum(treated), *treated], strict=True)
        losses = tuple(Loss(label, rows, 0) for label, rows in counts)
    enrolled = complete + lost
    return Flow(
        intake=intake, copies=admitted - enrolled, enrolled=enrolled, lost=lost, arms=losses
    )
