"""From a table's rows to the units that are compared."""

from abc import ABC, abstractmethod

from ite.core.tables.table import Table


class Reshape(ABC):
    """A stage of a question derives from this too if its units are not the table's rows.

    A panel's are not: each unit has a row for each period.
    """

    __slots__ = ()

    @abstractmethod
    def reshape(self, table: Table) -> Table:
        """A row for each unit, made with `Table.of`. Its index has a row of `table` for each."""
