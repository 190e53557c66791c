"""What makes a right answer wide."""

from collections.abc import Iterator

import attrs
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Note
from ite.core.question.scores import Scores
from ite.core.report.words.trust import BALANCED
from ite.core.tables.reshape import Reshape

_FEW_CLUSTERS, _FEW_ROWS = 10, 30


@attrs.frozen(kw_only=True)
class Precision(Check):
    """Notes: few clusters, rows or events, or anything else in the outcome that makes an interval
    wide.
    """

    def after(self, case: Case, scores: Scores) -> Iterator[Note]:
        study, question, labels = case.study, case.question, case.labels
        labels = case.question.sides(labels)
        # An identification that makes the units has seen all their rows, and gives these itself.
        made = isinstance(question.identification, Reshape)
        for text in () if made else question.outcome.cautions(study.complete, labels):
            yield Note(str(text), getattr(text, "advice", ""))
        if study.cluster is not None and (count := len(pd.unique(study.cluster))) < _FEW_CLUSTERS:
            yield Note(f"There are only {count} clusters, so the intervals are wide and rough.")


@attrs.frozen(kw_only=True)
class ThinArms(Check):
    """Notes: weighting leaves an arm few effective rows, or unlike the control."""

    def after(self, case: Case, scores: Scores) -> Iterator[Note]:
        arms = case.labels.arms if scores.expected is None else ("no offer", "offer")
        for label, found in zip(arms[1:], scores.by_contrast, strict=False):
            if (overlap := found.overlap) is None:
                continue
            sizes = {arms[0]: overlap.effective_control, label: overlap.effective_treated}
            for side, size in sizes.items():
                if size < _FEW_ROWS and scores.averaged is None:
                    yield Note(
                        f"After weighting, arm {side!r} has an effective size of only {size:.0f}, "
                        "so the intervals are rough."
                    )
            worst = max(found.balance, key=lambda gap: abs(gap.after), default=None)
            if worst is not None and abs(worst.after) > max(BALANCED, overlap.tolerated_gap):
                yield Note(
                    f"After weighting, arm {label!r} and the control still differ in "
                    f"{worst.feature!r} by {abs(worst.after):.2f} standard deviations, which the "
                    "outcome model adjusts for."
                )
