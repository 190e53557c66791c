"""An outcome that is read as one kind, and looks like another."""

from collections.abc import Iterator

import attrs

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.registry import registry
from ite.core.tables.cells.column import rows_of


@attrs.frozen(kw_only=True)
class OutcomeKind(Check):
    """Stops: the outcome looks like another kind, such as a follow-up time with no event named."""

    def before(self, case: Case) -> Iterator[Stop]:
        seen, column = case.seen, rows_of(case.table.outcome, case.table.seen)
        for kind in registry().entries("outcome"):
            others = (each.cells if seen.all() else each.cells[seen] for each in case.columns())
            another = case.training and not isinstance(case.question.outcome, kind.value)
            if another and (doubt := kind.value.suspects(column, others)):
                yield Stop(str(doubt), getattr(doubt, "advice", ""))
