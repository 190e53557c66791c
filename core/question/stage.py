"""What the stages of a question have in common: further columns, and a say in the learner."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Self

import attrs

from ite.core.learner import Fitted, Learner
from ite.core.question.words import Labels
from ite.core.study import Floats, Mask, Study

if TYPE_CHECKING:
    from pandas import Series


@attrs.frozen(kw_only=True)
class Stage:
    """`roles` names further columns that it needs, which arrive in `Study.extra`.

    A user who gives those columns, and names no part, gets this one.

    `spellings` has other roles that may be given in place of one of those, and `optional` those
    that it can do without.

    `unseen` is above 1 where scores are so noisy that much variation in the effect escapes their
    tests. Rows' intervals allow for that many times as much of it.
    """

    roles: ClassVar[tuple[str, ...]] = ()
    spellings: ClassVar[Mapping[str, str]] = {}
    optional: ClassVar[tuple[str, ...]] = ()
    unseen: ClassVar[float] = 1.0

    def settled(self, columns: Mapping[str, "Series"], positive: object) -> Self:
        """This part with what it must remember of its training columns, in its fields."""
        return self

    def read_role(self, role: str, column: "Series") -> Floats | None:
        """(n,) finite numbers for one of its `roles`; None reads the cells as plain numbers."""
        return None

    def describe_role(self, role: str, values: Floats) -> tuple[str, str]:
        """A role's kind and some details, for the table of how columns were read."""
        return "number", f"{values.min():.6g} to {values.max():.6g}"

    def check_gaps(self, columns: Mapping[str, "Series"], treated: Mask, measured: Mask) -> None:
        """Warn or raise if the table's rows with no treatment, or no outcome, could mislead.

        `columns` are its roles' in every row, and the masks say which rows have each.
        """

    def check_rows(self, study: Study, labels: Labels) -> None:
        """Raise an `IteError` if these rows cannot answer the question. It runs before training."""

    def adapt(self, learner: Learner) -> Learner:
        """The learner as it should train on this question. Doing so twice changes nothing more."""
        return learner

    def columns(self, model: Fitted, x: Floats) -> dict[str, Floats]:
        """Further (n,) columns for `ite predict`."""
        return {}
