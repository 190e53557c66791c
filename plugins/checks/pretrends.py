"""Units that were already moving apart before the treatment."""

from collections.abc import Iterator

import attrs

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.question.scores import Scores
from ite.core.report.phrases import number_text, p_text
from ite.core.sampling import TINY

# Ordinary panels are then stopped in under 2% of studies, in `benchmarks/panels.py`.
_CLEAR = 0.01


@attrs.frozen(kw_only=True)
class Pretrends(Check):
    """Stops: before they adopted, the treated units clearly moved unlike the others."""

    def after(self, case: Case, scores: Scores) -> Iterator[Stop]:
        for found in scores.by_contrast:
            if found.pretrend_p is not None and found.pretrend_p < _CLEAR:
                earlier = (point for point in found.event_study if point.period < 0)
                worst = max(
                    earlier, key=lambda point: abs(point.effect.value) / (point.effect.se + TINY)
                )
                yield Stop(
                    f"Trends are not parallel ({p_text(found.pretrend_p)}): {-worst.period} "
                    f"periods before adoption, the gap in {case.labels.outcome!r} to the untreated "
                    f"differed by {number_text(worst.effect.value)} from that just before it.",
                    "Add to -x what explains the trends, or keep to more similar units. If units "
                    "reacted early, mark them as treated from then.",
                )
