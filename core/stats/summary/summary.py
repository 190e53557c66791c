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
        summary = codec.decode(data, cls)
        if problem := summary._inconsistency():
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

    def _inconsistency(self) -> str | None:
        count, policy = len(self.labels.arms), self.policy
        if count < 2 or sorted(self.arms) != sorted(self.labels.arms[1:]):
            return "its results do not match its arms"
        if self.goal.costs is not None and len(self.goal.costs) != count:
            return "its costs do not match its arms"
        named = [rule.arm for rule in policy.tree] + [value.arm or 0 for value in policy.values]
        if any(not 0 <= arm < count for arm in named):
            return "a policy names an arm that does not exist"
        if any(len(value.shares) != count for value in policy.values):
            return "a policy's shares do not match its arms"
        used = [condition.feature for rule in policy.tree for condition in rule.conditions]
        if any(not 0 <= feature < len(self.labels.features) for feature in used):
            return "the policy tree names a covariate that does not exist"
        for arm in self.arms.values():
            if (r := arm.ranking) and (
                len(r.shares) != len(r.toc) or len(r.quantiles) != len(r.predicted)
            ):
                return "a curve is incomplete"
            if not (
                arm.effects.shares and arm.overlap.treated.shares and arm.overlap.control.shares
            ):
                return "a histogram is empty"
            if arm.row_error is not None and arm.row_error.freedom < 1:
                return "an interval has no degrees of freedom"
        return None
