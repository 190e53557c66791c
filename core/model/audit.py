"""The rows' own scores, for whoever wants to check the averages or take them further."""

from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.errors import IteError, warn
from ite.core.files import PathLike
from ite.core.question.scores import Scores
from ite.core.study import Floats, Ints
from ite.core.tables import ReadOptions, Schema, extend_table


@attrs.frozen(kw_only=True, eq=False)
class Audit:
    """`places` has the table's row for each row of the study, and `index` names the table's."""

    scores: Scores
    schema: Schema
    places: Ints
    index: pd.Index

    @classmethod
    def of(cls, case: Case, scores: Scores) -> Self:
        table, places = case.table, case.study.rows
        assert places is not None
        places = places if table.origin is None else table.origin[places]
        index = (table.source or table).frame.index
        return cls(scores=scores, schema=case.schema, places=places, index=index)

    def frame(self) -> pd.DataFrame:
        """A row for each of the table's, which is empty if it was not scored.

        A row that stands for several people has their mean score, and the first one's fold.
        """
        scores, count = self.scores.averaged or self.scores, len(self.index)
        places, weight = self.places[scores.source], scores.sampling.weight
        mass = np.bincount(places, weight, count)
        mass[mass == 0] = np.nan
        folds = pd.array(np.full(count, np.nan), dtype="Int64")
        if scores.folds is not None:
            scored, first = np.unique(places, return_index=True)
            folds[scored] = scores.folds[first]
        columns: dict[str, Any] = {"fold": folds}
        for name, values in self._columns().items():
            columns[name] = np.bincount(places, weight * values, count) / mass
        if np.nanmax(mass) > np.nanmin(mass) * (1 + 1e-9):
            columns["score_weight"] = mass / np.nanmean(mass)
        return pd.DataFrame(columns, index=self.index)

    def write(
        self, source: PathLike, target: PathLike, options: ReadOptions, like: Schema | None = None
    ) -> None:
        """Copy the file that was scored, with the columns of `frame` added."""
        frame = self.frame()

        def compute(chunk: pd.DataFrame) -> dict[str, Any]:
            if not chunk.index.isin(frame.index).all():
                raise IteError(f"{source} has changed since it was read. Run the command again.")
            taken, added = {str(name).casefold() for name in chunk.columns}, {}
            for name, column in frame.loc[chunk.index].items():
                free = name
                while free.casefold() in taken:
                    free = f"ite_{free}"
                if free != name:
                    warn(f"The table has its own {name!r}, so the added one is named {free!r}.")
                added[free] = column
            return added

        extend_table(source, target, options, compute, like)

    def _columns(self) -> dict[str, Floats]:
        scores, names = self.scores.averaged or self.scores, self.schema.arm_names
        suffixes = [f"_{name}" if len(names) > 2 else "" for name in names]
        columns = {}
        if (chances := self.scores.propensity) is not None:
            # With two arms the treatment's chance overwrites the control's, which it implies.
            columns = {f"propensity{end}": chances[:, arm] for arm, end in enumerate(suffixes)}
        for arm, suffix in enumerate(suffixes[1:], start=1):
            top, bottom = scores.numerator[:, arm - 1], scores.denominator[:, arm - 1]
            size = scores.sampling.average(bottom)
            average = scores.sampling.average(top) / size
            columns[f"effect{suffix}"] = scores.effects(arm)
            # A ratio's influence values, so that both their mean and its error are the average's.
            columns[f"score{suffix}"] = average + (top - average * bottom) / size
        return columns
