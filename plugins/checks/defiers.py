"""An offer that pushes some rows the opposite way."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.inference.columns import by_column, group
from ite.core.question.scores import Scores
from ite.core.report.phrases import listing
from ite.core.sampling import MIN_CELL

_CHANCE, _NAMED = 1e-3, 3


@attrs.frozen(kw_only=True)
class Defiers(Check):
    """Stops: an instrument clearly lowers uptake in some group, and raises it in the rest."""

    def after(self, case: Case, scores: Scores) -> Iterator[Stop]:
        if scores.expected is None:
            return
        scores, features, tests = scores.for_searching(0), case.labels.features, []
        for column, indices in by_column(features).items():
            grouping = group(scores.x, features, indices, 4)
            for code, label in enumerate(grouping.labels):
                if len(rows := np.flatnonzero(grouping.codes == code)) >= 3 * MIN_CELL:
                    inside = scores.sampling.take(rows).mean(-scores.denominator[rows, 0])
                    tests.append((inside.p_positive, f"{column} {label}"))
        if backwards := [name for p, name in sorted(tests) if p * len(tests) < _CHANCE][:_NAMED]:
            yield Stop(
                f"The offer lowers uptake for {listing([*map(repr, backwards)])}, and raises it "
                "elsewhere. The estimate would be no group's effect.",
                "Study those rows apart.",
            )
