"""New rows in other units, or from far outside the data."""

from collections.abc import Iterator

import attrs

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Note, Stop, Withhold
from ite.core.sampling import MIN_CELL
from ite.core.tables.rows.support import Oddity, Tally

# A few wild rows are mistakes in those rows. More, and the column itself is in doubt.
_FEW, _MOST = 0.2, 0.5
_NEAR_UNIT, _OTHER_UNIT = 1.6, 3.5


@attrs.frozen(kw_only=True)
class OtherUnits(Check):
    """Stops: a column of new rows is in other units, or other labels. Notes a few far rows."""

    def on_new_rows(self, tally: Tally) -> Iterator[Stop | Note]:
        """One ending for each column: a stop if there is any, and otherwise the first."""
        found: dict[str, Stop | Note] = {}
        for odd, count in tally.notable():
            ending = _ending(odd, count, tally.rows)
            if isinstance(found.setdefault(odd.name, ending), Note) and isinstance(ending, Stop):
                found[odd.name] = ending
        yield from found.values()

    def before(self, case: Case) -> Iterator[Stop]:
        if case.sketch is None or not (then := case.sketch.outcome_size):
            return
        now = case.question.outcome.size(case.study.complete)
        if not now:
            return
        ratio, level = now / then, case.sketch.outcome_level
        # An outcome that stays far from 0, such as a weight, shows a nearer unit by its level too.
        moved = case.study.y[case.seen].mean() / level if level > 2 * then else 1.0
        both = min(ratio, moved) > _NEAR_UNIT or max(ratio, moved) < 1 / _NEAR_UNIT
        if both or not 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
            yield Stop(
                f"The outcome {case.labels.outcome!r} is about {ratio:.2g} times as large "
                "here as in training.",
                "Write it in the units of training.",
            )


def _ending(odd: Oddity, count: int, rows: int) -> Stop | Note:
    name, share, example = odd.name, count / rows, f"One is {odd.example!r}."
    where, several = f"in {count:,} of {rows:,} rows", count >= MIN_CELL // 2
    if odd.kind == "later":
        return Note(
            f"Column {name!r} lies outside the period of training {where}. They are read as at its "
            "edge, which assumes that the effect has not changed since."
        )
    if odd.kind == "new":
        text = f"Column {name!r} has levels that the model does not know {where}."
        if several and share > _MOST:
            return Stop(text, f"{example} Write them as the training table did.")
        return Note(f"{text} They are read as {odd.stand_in}.", example)
    if odd.kind == "empty":
        return Stop(f"Column {name!r} is empty {where}.", "Fill it in, or fit without it.")
    if several and (
        share > (_FEW if odd.kind == "wild" else _MOST) or odd.kind in ("coded", "tail")
    ):
        return Stop(
            f"Column {name!r} is unlike what the model was trained on {where}.",
            f"{example} Write it in the units of training, and empty any code with --missing.",
        )
    if odd.kind == "wild":
        return Withhold(
            f"Column {name!r} is far outside the training data {where}, so their effects cannot "
            "be known.",
            f"{example} `ite predict` leaves them empty; in Python their intervals have no end.",
        )
    return Note(f"Column {name!r} is a little beyond its range in training {where}.", example)
