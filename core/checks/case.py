"""What a check reads: the table with all its columns, and the study that was made of it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ite.core.errors import IteError, gathering_warnings
from ite.core.question.question import Question
from ite.core.question.words import Labels
from ite.core.study import Floats, Ints, Mask, Study
from ite.core.tables import cells
from ite.core.tables.cells.notes import Notes
from ite.core.tables.covariates import Choice
from ite.core.tables.rows.sketch import Sketch
from ite.core.tables.schema import Schema
from ite.core.tables.table import Table

# Text that is neither numbers nor dates shows it in its first few cells.
_TRIED_CELLS = 50


@attrs.frozen(kw_only=True, eq=False)
class TableColumn:
    """A column with no role, on the n rows of the study. It need not be a `covariate`."""

    name: str
    cells: pd.Series
    covariate: bool

    @property
    def codes(self) -> Ints:
        """(n,) from 0, equal for equal cells; -1 where empty."""
        try:
            codes, labels = pd.factorize(self.cells)
        except (TypeError, NotImplementedError):  # Nested values.
            return np.full(len(self.cells), -1)
        if self.cells.dtype.kind == "O" and (blank := labels.isin(["", "NA"])).any():
            codes = np.append(np.where(blank, -1, (~blank).cumsum() - 1), -1)[codes]
        return np.asarray(codes)

    @property
    def numbers(self) -> Floats | None:
        """(n,) with NaN where empty; None unless every cell is a number."""
        return self._read(cells.numbers)

    @property
    def days(self) -> Floats | None:
        """(n,) days since 1970, likewise."""
        if cells.has_number_type(self.cells):
            return None
        return self._read(lambda column: cells.days(column)[0])

    @property
    def values(self) -> Floats | None:
        """The numbers, or else the days."""
        return self.days if (numbers := self.numbers) is None else numbers

    def _read(self, read: Callable[[pd.Series], Floats]) -> Floats | None:
        with gathering_warnings(quiet=True):
            try:
                if len(self.cells) > 100 * _TRIED_CELLS and self.cells.dtype.kind == "O":
                    first = cells.Cells.of(self.cells[:_TRIED_CELLS])
                    if not first.matching(".*[0-9].*").all():
                        return None
                return read(self.cells)
            except IteError:
                return None


@attrs.frozen(kw_only=True, eq=False)
class Case:
    """`study` has every enrolled row, and its `y` is the outcome as it was read.

    `training` is false for the rows of `evaluate`, and `sketch` then describes the training rows.
    `read` makes the case of another table. With `refit`, `evaluate` trains again, since the model
    has seen these rows. `further` has a case for each outcome after the first.
    """

    table: Table
    schema: Schema
    study: Study
    read: Callable[[Table], "Case"]
    choices: Mapping[str, Choice] = attrs.field(factory=dict)
    training: bool = True
    sketch: Sketch | None = None
    refit: bool = False
    further: tuple["Case", ...] = ()

    @property
    def labels(self) -> Labels:
        return self.schema.labels

    @property
    def question(self) -> Question:
        return self.schema.question

    @property
    def seen(self) -> Mask:
        """(n,) whether each row has an outcome."""
        return self.study.observed

    @property
    def assigned(self) -> NDArray[Any]:
        """(n,) each row's arm or amount; or its offer, if that is what must be random."""
        question = self.question
        found = question.identification.assigned(self.study, question.treatment)
        return question.treatment.received(self.study) if found is None else found

    @property
    def adjusts(self) -> bool:
        """Whether the answer rests on comparing rows that are alike in the covariates."""
        return (
            self.question.identification.assigned(self.study, self.question.treatment) is not None
        )

    def columns(self) -> Iterator[TableColumn]:
        """Those that have no role, whether or not they are covariates."""
        table, used = self.table, {covariate.name for covariate in self.schema.covariates}
        taken = {table.treatment.name, table.outcome.name, *(r.column for r in table.remembered())}
        for frame in (table.frame, table.unused, table.further):
            for name in frame:
                if name not in taken:
                    cells = frame[name].iloc[self._rows]
                    yield TableColumn(name=name, cells=cells, covariate=name in used)

    def value_labels(self, name: str) -> Mapping[Any, str]:
        """What the file or the codebook calls the codes of a column."""
        return Notes.of(self.table.outcome).value_labels.get(name, {})

    def with_study(self, study: Study) -> Self:
        return attrs.evolve(self, study=study)

    def with_role(self, role: str, cells: pd.Series) -> "Case":
        """Read afresh, with these (n,) cells in a role. It undoes earlier changes to the study."""
        whole = pd.Series(None, range(len(self.table.frame)), object, name=cells.name)
        whole.iloc[self._rows] = cells.to_numpy()
        return self.read(self.table.with_role(role, whole.set_axis(self.table.frame.index)))

    @property
    def _rows(self) -> Any:
        """A slice, where it will do, copies nothing."""
        whole = isinstance(self.table.kept, slice) and len(self.study) == len(self.table.frame)
        return slice(None) if whole else self.study.rows
