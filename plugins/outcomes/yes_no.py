"""An outcome that happened or did not."""

from typing import TYPE_CHECKING, ClassVar, Literal

import attrs
import numpy as np

from ite.core import limits
from ite.core.errors import IteError, warn
from ite.core.question.outcome import Outcome
from ite.core.question.thin_data import Side, wilson
from ite.core.question.words import Labels, Measure
from ite.core.sampling import effective_rows
from ite.core.study import Floats, Label, Study
from ite.core.tables import cells as read
from ite.core.tables.cells import Cells, label_key
from ite.core.tables.cells.notes import codes_of, label_of
from ite.core.tables.roles import position, positions

if TYPE_CHECKING:
    from pandas import Series

_NO_AND_YES = [("0", "1"), ("no", "yes"), ("n", "y"), ("negative", "positive")]
_FEW_EVENTS = 10


@attrs.frozen(kw_only=True)
class YesNo(Outcome):
    """Yes or no. Effects are differences in the chance of a yes."""

    link: ClassVar[Literal["identity", "logit"]] = "logit"

    @classmethod
    def recognises(cls, column: "Series", positive: object) -> bool:
        """Whatever no other kind can read is taken for labels, of which one is the yes."""
        return True

    def labels(self, column: "Series", positive: object) -> tuple[Label, ...]:
        """The yes is last."""
        name, cells = column.name, Cells.of(column)
        positive, codes = label_of(column, positive), codes_of(column)
        if positive is None and len(cells.values) > 2 and cells.like_numbers.mean() > 0.5:
            read.numbers(column)  # Raises, naming the cell that is not one.
        if len(cells.values) > limits.MAX_KEPT_LEVELS:
            raise IteError(
                f"The outcome {name!r} has {len(cells.values):,} different values, so it is not a "
                "yes or no. It must be that, or plain numbers without --positive."
            )
        labels, _ = cells.merged(as_codes=False)
        listed = ", ".join(map(repr, labels[:10])) + ", ..." * (len(labels) > 10)
        if len(labels) == 1:
            raise IteError(
                f"The outcome {name!r} is {listed} in every row, so no treatment changes it. Check "
                "that it is the outcome and that no filter removed its other values."
            )
        if positive is None:
            if tuple(map(label_key, labels)) in _NO_AND_YES:
                return tuple(labels)
            if {codes.get(str(label)) for label in labels} != {0, 1}:
                raise IteError(
                    f"Which value of the outcome {name!r} counts as yes: {listed}? Effects are "
                    "changes in its probability. Name it with --positive (in Python, positive=)"
                    f"{', or use its codes with --outcome-type number' if codes else ''}."
                )
            positive = label_of(column, 1)
        yes = labels.pop(position(positive, tuple(labels), f"value of the outcome {name!r}:"))
        if len(labels) > 1:
            warn(
                f"In the outcome {name!r}, all but {yes!r} count as no.",
                f"It has {listed}.",
                mended="reading",
            )
        return (*labels, yes)

    def read(self, column: "Series", labels: tuple[Label, ...]) -> Floats:
        return np.where(positions(column, labels, "outcome") == len(labels) - 1, 1.0, 0.0)

    def describe(self, y: Floats, labels: tuple[Label, ...]) -> tuple[str, str]:
        return "yes/no", f"yes is {labels[-1]}, in {y.mean():.1%} of rows"

    def measure(self, labels: Labels) -> Measure:
        level = "" if labels.positive in (None, "1", "True") else f" = {labels.positive}"
        chance = f"the chance of {labels.outcome}{level}"
        return Measure(
            name=chance,
            mean=chance,
            scale=100.0,
            mark="%",
            unit="percentage points",
            short_unit="points",
            low=0.0,
            high=1.0,
            chance_of="event",
        )

    def margins(self, side: Side) -> tuple[float, float] | None:
        """Wilson's limits, where the rarer outcome is too rare to show its own variance."""
        chance, rows = float(np.clip(side.weight @ side.y, 0, 1)), effective_rows(side.weight)
        below, above = map(float, wilson(chance, rows))
        return (below, above) if below or above else None

    def cautions(self, study: Study, labels: Labels) -> tuple[str, ...]:
        sizes, events = np.bincount(study.t), np.bincount(study.t, study.y)
        return tuple(
            f"Arm {label!r} has fewer than {_FEW_EVENTS} rows with the rarer outcome, so the "
            "intervals are rough."
            for label, size, yes in zip(labels.arms, sizes, events, strict=True)
            if min(yes, size - yes) < _FEW_EVENTS
        )
