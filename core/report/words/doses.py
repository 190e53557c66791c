"""The best single dose, read from the average curve."""

from typing import Self

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.report.blocks import Statement
from ite.core.report.phrases import Units, number_text
from ite.core.sampling import Estimate


@attrs.frozen
class Doses:
    """Of the `places` on the curve: the `best` after costs, and the `rivals` that may do as well.

    `outcome` is the mean outcome if all had the best.
    """

    places: tuple[float, ...]
    best: float
    rivals: list[float]
    outcome: Estimate

    @classmethod
    def of(cls, summary: Findings) -> Self | None:
        if (curve := summary.response_curve) is None:
            return None
        goal, places, points = summary.goal, curve.places, curve.traces[0].points
        cost = goal.unit_cost
        worths = [goal.sign * p.value - cost * dose for dose, p in zip(places, points, strict=True)]
        margins = [(point.high - point.low) / 2 for point in points]
        best = worths.index(max(worths))
        floor = worths[best] - margins[best]
        rivals = [d for d, w, m in zip(places, worths, margins, strict=True) if w + m >= floor]
        return cls(places, places[best], rivals, points[best])

    @property
    def sharp(self) -> bool:
        """Whether the data rule out half of the range at least."""
        return 2 * (self.rivals[-1] - self.rivals[0]) <= self.places[-1] - self.places[0]

    @property
    def text(self) -> str:
        span = _span(self.places)
        if len(self.rivals) == len(self.places):
            return f"as one dose for all, none {span} is shown to beat another"
        near = f"; others {_span(self.rivals)} may do as well" * (len(self.rivals) > 1)
        return f"as one dose for all, the best {span} is {number_text(self.best)}{near}"

    def worth(self, summary: Findings) -> Statement:
        found, measure = self.outcome, summary.measure
        unit = Units.resolving(found.high - found.low, measure)
        after = unit.suffix * (not measure.mark)
        then, now = (unit.level(value) + after for value in (found.value, summary.control_mean))
        return Statement(
            f"{then}, in place of {now}",
            (
                f"If all had that dose, {measure.mean} would be {then} "
                f"({unit.between(found.low, found.high)}), before any cost. It is {now} now. The "
                "best point of a curve tends to flatter.",
            ),
        )


def _span(doses: tuple[float, ...] | list[float]) -> str:
    return f"from {number_text(doses[0])} to {number_text(doses[-1])}"
