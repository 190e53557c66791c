"""What makes a right answer wide."""

from collections.abc import Iterator

import attrs
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Note

_FEW_CLUSTERS = 10


@attrs.frozen(kw_only=True)
class Precision(Check):
    """Notes: few clusters, rows or events, and whatever else the question's own parts remark on."""

    def after(self, case: Case) -> Iterator[Note]:
        assert case.evidence is not None
        study, question, labels = case.study, case.schema.question, case.labels
        # Where arms are not groups of rows, a study's are the two sides of its scores.
        if (premises := question.premises(labels, known_propensity=False)).names:
            labels = attrs.evolve(labels, arms=premises.sides[::-1])
        complete = study if study.seen is None else study.take(study.seen)
        for text in (*question.outcome.cautions(complete, labels), *case.evidence.cautions):
            yield Note(str(text), getattr(text, "advice", ""))
        if study.cluster is not None and (count := len(pd.unique(study.cluster))) < _FEW_CLUSTERS:
            yield Note(f"There are only {count} clusters, so the intervals are wide and rough.")
