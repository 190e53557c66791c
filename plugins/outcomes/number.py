"""An outcome that is measured."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from ite.core.errors import IteError, warn
from ite.core.question.outcome import Outcome
from ite.core.question.words import Labels
from ite.core.study import Floats, Label, Study
from ite.core.tables.cells import Cells, has_number_type, numbers
from ite.plugins.outcomes.outliers import outlier_note, outliers

if TYPE_CHECKING:
    from pandas import Series


@attrs.frozen(kw_only=True)
class Number(Outcome):
    """Any number. Effects are differences in its mean."""

    @classmethod
    def recognises(cls, column: "Series", positive: object) -> bool:
        if not (has_number_type(column) or Cells.of(column).numeric.all()):
            return False
        values = numbers(column)
        varies = values.min() < values.max()
        return bool(positive is None and varies and not ((values == 0) | (values == 1)).all())

    def labels(self, column: "Series", positive: object) -> tuple[Label, ...]:
        name, values = column.name, numbers(column)
        low, high = values.min(), values.max()
        if positive is not None:
            raise IteError(f"The outcome {name!r} is read as a number, so leave --positive out.")
        if max(high, -low) > 1e100:
            raise IteError(f"Column {name!r} has numbers beyond 1e100. Use larger units.")
        if ((values == low) | (values == high)).all():
            warn(
                f"The outcome {name!r} is read as a number, though it is always {low:g} or "
                f"{high:g}.",
                "If it means yes or no, name the yes with --positive.",
                mended="reading",
            )
        return ()

    def read(self, column: "Series", labels: tuple[Label, ...]) -> Floats:
        return np.array(numbers(column))

    def size(self, study: Study) -> float | None:
        """The spread of the middle half of the outcomes that are not zero, to two digits."""
        y = study.y[study.y != 0]
        return float(f"{np.ptp(np.quantile(y, (0.25, 0.75))):.2g}") if len(y) >= 30 else None

    def cautions(self, study: Study, labels: Labels) -> tuple[str, ...]:
        return outlier_note(study.y, outliers(study.y), labels.outcome)
