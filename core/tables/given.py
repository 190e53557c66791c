"""A table with the columns that have a role, and which of its rows make a study."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, Self

import attrs
import pandas as pd

from ite.core.errors import IteError
from ite.core.tables import roles
from ite.core.tables.frames import as_column, as_frame

COMMON_ROLES = ("weight", "cluster", "propensity")
"""Those that any question may be given. An outcome or a design may ask for more."""


@attrs.frozen(kw_only=True)
class Role:
    """Where training found a role: in a `column`, as one `value`, or in an array with no name.

    `arm` is set where each arm has a propensity of its own.
    """

    role: str
    column: str | None = None
    value: float | None = None
    arm: str | None = None


@attrs.frozen(kw_only=True, eq=False)
class Given:
    """`treatment`, `outcome` and `columns`, by role, hold the kept rows; `roles` is as it came."""

    frame: pd.DataFrame
    named: bool
    treatment: pd.Series
    outcome: pd.Series
    columns: dict[str, pd.Series]
    roles: dict[str, Any]
    kept: Any
    """A mask over `frame`, or a slice of all of it, which copies nothing."""

    @classmethod
    def of(cls, X: Any, y: Any, treatment: Any, others: Mapping[str, Any]) -> Self:
        frame, named = as_frame(X)
        if not len(frame):
            raise IteError("The table has no rows. Check that no filter removed them all.")
        outcome = as_column(y, "outcome", frame)
        treatment = as_column(treatment, "treatment", frame)
        others = {role: values for role, values in others.items() if values is not None}
        columns = {k: as_column(v, k, frame) for k, v in others.items() if k != "propensity"}
        mask = roles.present(treatment) & roles.present(outcome)
        if not mask.any():
            raise IteError(
                f"No row has both a treatment ({treatment.name!r}) and an outcome "
                f"({outcome.name!r}). Check that these are the right columns."
            )
        if (weight := columns.get("weight")) is not None:
            mask[mask] = roles.weights(weight[mask]) > 0
            if not mask.any():
                raise IteError(f"The weight {weight.name!r} is zero in all rows. Give some weight.")
        kept: Any = slice(None) if mask.all() else mask
        return cls(
            frame=frame,
            named=named,
            treatment=treatment.iloc[kept],
            outcome=outcome.iloc[kept],
            columns={role: column.iloc[kept] for role, column in columns.items()},
            roles=others,
            kept=kept,
        )

    @property
    def dropped(self) -> int:
        return len(self.frame) - len(self.outcome)

    def remembered(self) -> Iterator[Role]:
        for role, given in self.roles.items():
            for arm, values in given.items() if isinstance(given, Mapping) else [(None, given)]:
                name = getattr(values, "name", None)
                yield Role(
                    role=role,
                    column=name.strip() if isinstance(name, str) else None,
                    value=float(values) if isinstance(values, Real | str) else None,
                    arm=None if arm is None else str(arm),
                )
