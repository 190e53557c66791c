"""The best single dose, read from the average curve."""

from collections.abc import Sequence

import attrs

from ite.core.question.counsel import Counsel
from ite.core.question.diagnostics import Diagnostics
from ite.core.question.words import Labels, Measure
from ite.core.report.phrases import Units, number_text

_SCOPE = (
    "Policies give a row one more unit or not, and are valued at its slope. The best dose that "
    "ite predict gives each row is the model's opinion, and is not valued here."
)


def best_for_all(
    found: Diagnostics, labels: Labels, measure: Measure, sign: int, cost: float
) -> Counsel | None:
    """The dose of most worth after costs. Its rivals are those whose bands reach its own."""
    if (curve := found.response_curve) is None or found.control_mean is None:
        return None
    doses, points = curve.places, curve.traces[0].points
    worths = [sign * point.value - cost * dose for dose, point in zip(doses, points, strict=True)]
    margins = [(point.high - point.low) / 2 for point in points]
    top = worths.index(max(worths))
    floor = worths[top] - margins[top]
    rivals = [d for d, w, m in zip(doses, worths, margins, strict=True) if w + m >= floor]
    best = f"none {_span(doses)} is shown to beat another"
    if len(rivals) < len(doses):
        near = f"; others {_span(rivals)} may do as well" * (len(rivals) > 1)
        best = f"the best {_span(doses)} is {number_text(doses[top])}{near}"
    counsel = Counsel(
        more=f"Raise {labels.treatment} a little",
        less=f"Lower {labels.treatment} a little",
        scope=_SCOPE,
        best=f"as one dose for all, {best}",
    )
    # It is advised only if the data rule out half of the range at least.
    if 2 * (rivals[-1] - rivals[0]) > doses[-1] - doses[0]:
        return counsel
    outcome = points[top]
    unit = Units.resolving(outcome.high - outcome.low, measure)
    after = unit.suffix * (not measure.mark)
    then, now = (unit.level(value) + after for value in (outcome.value, found.control_mean))
    name = labels.treatment + f" ({labels.treatment_unit})" * bool(labels.treatment_unit)
    return attrs.evolve(
        counsel,
        choice=f"Set {name} near {number_text(doses[top])}",
        gain=f"{then}, in place of {now}",
        worth=f"If all had that dose, {measure.mean} would be {then} "
        f"({unit.between(outcome.low, outcome.high)}), before any cost. It is {now} now. The best "
        "point of a curve tends to flatter.",
    )


def _span(doses: Sequence[float]) -> str:
    return f"from {number_text(doses[0])} to {number_text(doses[-1])}"
