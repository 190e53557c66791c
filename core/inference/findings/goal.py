"""What the user wants of a recommendation."""

import math
from typing import Literal

import attrs

from ite.core.errors import IteError
from ite.core.sampling import Estimate

Status = Literal["holds", "fails", "unclear"]

HOW_TO_DIRECT = (
    "Give --higher-is-better or --lower-is-better to report, predict or evaluate (in Python, "
    "set_params(higher_is_better=)). It needs no new fit."
)


@attrs.frozen
class Guardrail:
    """The effect on an `outcome` must be `at_most` the `limit`, or else at least that."""

    outcome: str
    limit: float
    at_most: bool

    @property
    def sign(self) -> int:
        """That of a harm."""
        return 1 if self.at_most else -1

    def status(self, effect: Estimate) -> Status:
        """A test of non-inferiority by the 95% interval, so at 2.5% on one side."""
        harm, limit = effect.times(self.sign), self.sign * self.limit
        return "holds" if harm.high <= limit else "fails" if harm.low > limit else "unclear"


@attrs.frozen
class Goal:
    """What a recommendation should achieve. With no direction, none is made.

    `costs` has one entry for each arm, the control first, in the outcome's units (for a yes/no
    outcome, 0.01 is one percentage point). `budget` is the largest share of rows to treat.
    A `cost_column` gives each row's cost instead, and the budget is then a share of what treating
    all would cost. For the rows that were analysed, that is `full_cost`.
    """

    higher_is_better: bool | None = None
    costs: tuple[float, ...] | None = None
    budget: float | None = None
    cost_column: str | None = None
    full_cost: float | None = attrs.field(default=None, eq=False)
    guardrails: tuple[Guardrail, ...] = ()

    def __attrs_post_init__(self) -> None:
        if self.budget is not None and not 0 <= self.budget <= 1:
            raise IteError(
                f"The budget is the largest share of rows to treat, from 0 to 1, but got "
                f"{self.budget!r}. For a fifth of the rows, give 0.2."
            )
        if self.costs is not None and not all(map(math.isfinite, self.costs)):
            raise IteError(f"Costs must be finite, in the outcome's units, but got {self.costs}.")

    @property
    def sign(self) -> int:
        """With no direction, rankings put the largest effect first."""
        return -1 if self.higher_is_better is False else 1

    @property
    def way(self) -> str:
        return {None: "", True: "higher", False: "lower"}[self.higher_is_better]

    @property
    def has_costs(self) -> bool:
        return any(self.costs or ()) or self.cost_column is not None

    @property
    def unit_cost(self) -> float:
        """That of the first contrast, which for an amount is one more unit."""
        return self.costs[1] - self.costs[0] if self.costs else 0.0

    def require_direction(self) -> None:
        if self.higher_is_better is None:
            raise IteError(f"Whom to treat depends on which way is better. {HOW_TO_DIRECT}")

    def check(self, arms: tuple[str, ...]) -> None:
        """Raise unless this goal suits a study with these arms."""
        if self.costs is not None and len(self.costs) != len(arms):
            raise IteError(
                f"Got {len(self.costs)} costs for {len(arms)} arms. Give one for each of "
                f"{', '.join(arms)}, in that order."
            )
