"""From a table's rows to the units that are compared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ite.core.question.question import Question
from ite.core.tables.table import Table


class Reshape(ABC):
    """A stage of a question derives from this too if its units are not the table's rows.

    A panel's are not: each unit has a row for each period.
    """

    __slots__ = ()

    @abstractmethod
    def reshape(self, table: Table, question: Question, covariates: Sequence[str]) -> Table:
        """What `table.units` makes of it. Say which rows are left out, in a warning that mends."""
