"""All that a reader needs before any evidence."""

from typing import Self

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.report.blocks import Statement
from ite.core.report.words import answer, decision, trust


@attrs.frozen(kw_only=True)
class Verdict:
    """With no direction, or after a single split, there is no `decision` or `worth`."""

    answers: list[Statement]
    variation: list[str]
    decision: Statement | None
    worth: Statement | None
    trust: Statement

    @classmethod
    def of(cls, summary: Findings) -> Self:
        return cls(
            answers=answer.answers(summary),
            variation=answer.variation(summary),
            decision=decision.decision(summary),
            worth=decision.worth(summary),
            trust=trust.trust(summary),
        )

    @property
    def text(self) -> str:
        """One paragraph. Leads that only answer their heading's question are reworded or go."""
        found = [sentence for each in self.answers for sentence in each.sentences] + self.variation
        found += self.decision.sentences if self.decision else ()
        found += self.worth.details if self.worth else ()
        return " ".join([*found, "Can it be trusted?", *self.trust.sentences])
