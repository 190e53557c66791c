"""Empty treatments and outcomes that may stand for something."""

import shlex
from collections.abc import Iterator

import attrs
import numpy as np

from ite.core import limits
from ite.core.checks.case import Case
from ite.core.checks.check import Check, Note, Stop
from ite.core.tables.cells.labels import fold
from ite.plugins.outcomes.amount import is_skewed

_NOTABLE, _MOST = 0.25, 0.5
_SURE_GAPS = ("", ".", "NA")


@attrs.frozen(kw_only=True)
class EmptyCells(Check):
    """Stops: empty cells may mean zero, the value above them, or an arm. Notes many of them."""

    def before(self, case: Case) -> Iterator[Stop | Note]:
        table, y = case.table, case.study.y[case.seen]
        treated, measured, name = table.treated, table.measured, table.treatment.name
        if (untreated := int((~treated & measured).sum())) >= limits.MIN_ROWS_PER_ARM:
            spelled = {gap for gap in table.gaps if gap not in _SURE_GAPS}
            stated = set(map(fold, (code.rpartition("=")[2] for code in case.question.missing)))
            for gap in sorted(gap for gap in spelled if fold(gap) not in stated)[:1]:
                yield Stop(
                    f"In column {name!r}, {gap!r} could be a gap or the name of an arm.",
                    f"If it is a gap, pass --missing {shlex.quote(gap)}. Otherwise rename it.",
                )
            # Merged cells in a sheet give a value in the first row of each block, and in no other.
            if (
                untreated > _MOST * len(treated)
                and treated[0]
                and not (treated[1:] & treated[:-1]).any()
            ):
                yield Stop(
                    f"Column {name!r} is empty below each of its values, in {untreated:,} rows.",
                    "If those cells stand for the value above them, fill them in.",
                )
        lost = np.mean(~measured[treated])
        if lost > _MOST and y.min() > 0 and "event" not in case.study.extra and is_skewed(y):
            yield Stop(
                f"The outcome {table.outcome.name!r} is empty in {lost:.0%} of rows, and never 0.",
                "If an empty cell means none, as in nothing spent, write 0 there.",
            )
        elif (share := 1 - (treated & measured).mean()) > _NOTABLE:
            counts = {"a treatment": (~treated).sum(), "an outcome": (~measured).sum()}
            lacking = " and ".join(f"{n:,} lack {role}" for role, n in counts.items() if n)
            yield Note(
                f"{share:.0%} of the table's {len(treated):,} rows are incomplete: {lacking}."
            )
