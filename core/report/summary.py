"""The findings as users get them: printable, and as JSON."""

from typing import TYPE_CHECKING, Any, Self

import attrs

from ite.core import codec
from ite.core.errors import IteError
from ite.core.inference.findings.consistency import problems
from ite.core.inference.findings.findings import Findings
from ite.core.report import display, frames, page
from ite.core.report.words.verdict import Verdict

if TYPE_CHECKING:
    from pandas import DataFrame


@attrs.frozen(kw_only=True, repr=False, slots=False)
class Summary(Findings):
    """Averages, variation, checks and policies. It holds aggregates only, never a row."""

    @classmethod
    def of(cls, findings: Findings) -> Self:
        return cls(**vars(findings))

    @property
    def verdict(self) -> str:
        """The conclusion in plain words."""
        return Verdict.of(self).text

    def text(self, *, full: bool = False) -> str:
        """The verdict and the few numbers behind it; or, if `full`, every table as well."""
        return display.as_text(self, full=full)

    def tables(self) -> "dict[str, DataFrame]":
        """Every table that this summary has, by name, with its numbers unrounded."""
        return frames.tables(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values, which `from_dict` reads back."""
        derived = {"control": self.control, "verdict": self.verdict}
        return {"model": self.model, **derived, **codec.encode(self)}

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """The summary that `to_dict` described. Anything malformed is an `IteError`."""
        summary: Self = codec.decode(data, cls, "summary")
        if problem := next(problems(summary), None):
            raise IteError(f"Its summary is damaged: {problem}. Fit it again.")
        # JSON does not promise to keep the order of keys.
        arms = {label: summary.arms[label] for label in summary.labels.arms[1:]}
        return attrs.evolve(summary, arms=arms)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return page.render_cell(self)
