"""Reading a training column with the encoder that the user chose for it."""

from abc import abstractmethod
from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from ite.core import codec
from ite.core.encoder import Encoder, Learnt
from ite.core.errors import IteError
from ite.core.study import Floats
from ite.core.tables.cells import Cells
from ite.core.tables.covariates import Choice, Levels, Numbers, choose
from ite.core.tables.vectors import Vectors


@attrs.frozen(kw_only=True)
class Plain(Encoder):
    """An encoder whose features each have a meaning, so that rules and tables may name them.

    A table is read by `choose`. The other two methods are for encoders that build on this one.
    """

    @abstractmethod
    def choose(self, column: pd.Series) -> Choice: ...

    def learn(self, cells: Sequence[str]) -> Learnt:
        if (choice := self.choose(pd.Series(cells, name="cells"))).covariate is None:
            raise IteError(f"It gives no feature: {choice.note}.")
        return dict(codec.encode(choice.covariate))

    def encode(self, cells: Sequence[str], learnt: Learnt) -> Floats:
        covariate = codec.decode(learnt, Numbers | Levels, "encoder")
        out = np.zeros((len(cells), len(covariate.features)))
        covariate.encode(pd.Series(cells, name="cells"), out)
        return out


def by_encoder(column: pd.Series, encoder: Encoder) -> Choice:
    if isinstance(encoder, Plain):
        return encoder.choose(column)
    cells = Cells.of(column)
    if len(cells.values) < 2:
        return choose(column, categorical=True, keep=True)
    covariate, gaps = Vectors.of(column, encoder), np.count_nonzero(cells.codes < 0)
    notes = [f"{len(covariate.centre):,} features by {covariate.source}"]
    return Choice(covariate, "encoded", ", ".join(notes + [f"{gaps:,} missing"] * bool(gaps)))
