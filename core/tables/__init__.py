"""From the user's table to a `Study`, and from results back to a table. It needs no torch."""

from ite.core.tables.cells.notes import ReadOptions
from ite.core.tables.files.read import read_table
from ite.core.tables.files.write import extend_table, write_table
from ite.core.tables.frames import find_columns
from ite.core.tables.schema import Schema

__all__ = ["ReadOptions", "Schema", "extend_table", "find_columns", "read_table", "write_table"]
