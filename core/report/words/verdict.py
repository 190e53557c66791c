"""All that a reader needs before any evidence."""

from typing import Self

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.report.blocks import Statement
from ite.core.report.words import answer, decision, monitoring, outcomes, trust


@attrs.frozen(kw_only=True)
class Verdict:
    """With no direction, or after a single split, there is no `decision` or `worth`."""

    still_holds: Statement | None
    answers: list[Statement]
    further: list[str]
    guardrails: list[str]
    variation: list[str]
    decision: Statement | None
    worth: Statement | None
    trust: Statement

    @classmethod
    def of(cls, summary: Findings) -> Self:
        return cls(
            still_holds=monitoring.still_holds(summary),
            answers=answer.answers(summary),
            further=outcomes.further(summary),
            guardrails=[*outcomes.guardrails(summary)],
            variation=answer.variation(summary),
            decision=decision.decision(summary),
            worth=decision.worth(summary),
            trust=trust.trust(summary),
        )

    @property
    def text(self) -> str:
        """One paragraph. Leads that only answer their heading's question are reworded or go."""
        first = filter(None, (self.still_holds, *self.answers))
        found = [sentence for each in first for sentence in each.sentences]
        found += [*self.variation, *self.further, *self.guardrails]
        found += self.decision.sentences if self.decision else ()
        found += self.worth.details if self.worth else ()
        return " ".join([*found, "Can it be trusted?", *self.trust.sentences])
