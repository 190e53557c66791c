"""Everything that an analysis found."""

from typing import Any, Literal, Self

import attrs

from ite.core.errors import IteError
from ite.core.learner import Candidate
from ite.core.stats.summary import codec
from ite.core.stats.summary.question import Goal, Labels
from ite.core.stats.summary.results import Arm, Policy


@attrs.frozen(kw_only=True, repr=False)
class Summary:
    """Averages, variation, checks and policies. It holds aggregates only, never a row.

    `basis` says which predictions were judged: those made out of fold, those for new rows, or,
    after a single split, those for the training rows. `arms` has every arm but the control.
    """

    model: str
    rows: int
    rows_dropped: int
    warnings: tuple[str, ...]
    arms: dict[str, Arm]
    basis: Literal["out_of_fold", "new_rows", "in_sample"]
    binary: bool
    weighted: bool
    clusters: int | None
    known_propensity: bool
    share_clipped: float
    control_mean: float
    goal: Goal
    policy: Policy
    candidates: tuple[Candidate, ...]
    command: str
    labels: Labels

    @property
    def control(self) -> str:
        return self.labels.arms[0]

    @property
    def has_intervals(self) -> bool:
        """Whether `effect_interval` can be used."""
        return all(arm.row_error is not None for arm in self.arms.values())

    @property
    def verdict(self) -> str:
        """The conclusion in plain words."""
        from ite.core.stats.summary.wording import verdict

        return " ".join(verdict(self))

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values, which `from_dict` reads back."""
        derived = {"control": self.control, "verdict": self.verdict}
        return {"model": self.model, **derived, **codec.encode(self)}

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """The summary that `to_dict` described. Anything malformed is an `IteError`."""
        from ite.core.stats.summary.consistency import problems

        summary = codec.decode(data, cls)
        if problem := next(problems(summary), None):
            raise IteError(f"The summary is damaged: {problem}. Fit the model again.")
        # JSON does not promise to keep the order of keys.
        arms = {label: summary.arms[label] for label in summary.labels.arms[1:]}
        return attrs.evolve(summary, arms=arms)

    def __repr__(self) -> str:
        from ite.core.stats.summary.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from ite.core.stats.summary.display import as_html

        return as_html(self)
