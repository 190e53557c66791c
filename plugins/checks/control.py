"""A control arm that is only a guess."""

from collections.abc import Iterator

import attrs

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.report.phrases import listing
from ite.core.tables.roles import named_control


@attrs.frozen(kw_only=True)
class Control(Check):
    """Stops: the labels do not show for certain which arm is the control."""

    def before(self, case: Case) -> Iterator[Stop]:
        arms, column = case.schema.arms, case.table.treatment
        if (
            not case.training
            or case.question.control is not None
            or case.question.treatment.continuous
        ):
            return
        if (found := named_control(arms, column)) and not found[1]:
            yield Stop(
                f"In column {column.name!r}, {arms[0]!r} could be the control or a treatment. If "
                "it is no control, every effect has the wrong sign.",
                f"Name one of {listing([repr(arm) for arm in arms], 'or')} with --control (in "
                "Python, control=).",
            )
