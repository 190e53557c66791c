"""The user's own table, with its true effects, as a data set."""

from pathlib import Path
from typing import Self

import attrs
import numpy as np
import pandas as pd

from ite.core.bench.dataset import Dataset, Realisation, Split
from ite.core.checks.case import Case
from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.question.question import Question
from ite.core.study import Floats, Study
from ite.core.tables import roles
from ite.core.tables.learning import relearnt

FOLDS = 5


@attrs.frozen(kw_only=True, eq=False)
class OwnTable(Dataset):
    """Runs 1 to 5 each test on another fifth of the rows, as do 6 to 10 after a new shuffle."""

    name: str
    case: Case
    study: Study
    effect: Floats
    seed: int

    @classmethod
    def of(cls, name: str, case: Case, truth: dict[str | None, pd.Series], seed: int) -> Self:
        """`truth` has a column of the table for each treatment, by its label; or one under None."""
        if case.table.source is not None:
            raise IteError("A benchmark needs one row for each unit, so it takes no --unit.")
        if case.further:
            raise IteError("A benchmark is of one outcome. Name one with -y.")
        study, arms = case.study.complete, case.schema.arms
        places = [1 if arm is None else case.schema.arm_index(arm) for arm in truth]
        if sorted(places) != list(range(1, len(arms))) or (None in truth and len(arms) > 2):
            wanted = ",".join(f"{arm}=COL" for arm in arms[1:])
            raise IteError(f"Give each treatment's effect against {arms[0]!r}: --truth {wanted}.")
        columns = [roles.complete_numbers(c.iloc[study.rows], "truth") for c in truth.values()]
        effect = np.column_stack(columns)[:, np.argsort(places)]
        return cls(name=name, case=case, study=study, effect=effect, seed=seed)

    def load(self, run: int, folder: Path | None) -> Realisation:
        study, table, (shuffle, fold) = self.study, self.case.table, divmod(run - 1, FOLDS)
        assert study.rows is not None
        # The people that one row counts stay together, as a cluster does.
        counted = study.cluster is None and "frequency" in table.columns
        folds = make_folds(
            attrs.evolve(study, cluster=study.rows) if counted else study,
            FOLDS,
            self.seed + shuffle,
        )
        if not (test := folds == fold).any():
            raise IteError(f"A benchmark needs at least {FOLDS} clusters, to test on each in turn.")
        # Not even the encoding learns from the test rows.
        schema = relearnt(self.case.schema, attrs.evolve(table, kept=study.rows[~test]))
        x = schema.encode(table.frame, table.named, study.rows).x
        study = attrs.evolve(study, x=x, features=schema.features)
        return Split(study=study, effect=self.effect).holding_out(test)

    def runs(self) -> int:
        return FOLDS

    def question(self) -> Question:
        return self.case.question
