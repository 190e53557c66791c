"""Telling whether a table holds the training rows, from sums that identify none of them."""

from typing import Self

import attrs
import numpy as np
import pandas as pd

from ite.core.study import Study
from ite.core.tables.rows.hashing import Hashes, combined

_ROWS_IN_A_SUM = 20
_MOST_SUMS = 2048
_CLEAR = 3.5  # standard errors
_NOTABLE = 0.1


@attrs.frozen(kw_only=True)
class Sketch:
    """`digest` knows the whole table, in any order. `sums` know a large part of it.

    Each row adds +1 or -1, by its hash, to one of the sums, which holds twenty rows or more. Two
    tables' sums go together as far as they share rows, but one row is lost in the noise.
    `outcome_size` and `outcome_level` are rough figures that show an outcome in other units.
    """

    rows: int
    digest: str
    sums: tuple[int, ...]
    outcome_size: float | None = None
    outcome_level: float = 0.0

    @classmethod
    def of(cls, study: Study, outcome_size: float | None) -> Self:
        hashes = _hashes(study)
        # Where rows agree by chance, new rows agree with them too.
        distinct = len(pd.unique(hashes)) > 0.9 * len(hashes)
        count = min(len(hashes) // _ROWS_IN_A_SUM, _MOST_SUMS) * distinct
        return cls(
            outcome_size=outcome_size,
            outcome_level=float(f"{study.y[study.observed].mean():.2g}"),
            rows=len(hashes),
            digest=_digest(pd.unique(hashes) if distinct else hashes),
            sums=tuple(_sums(hashes, count).tolist()),
        )

    def shared(self, study: Study) -> float:
        """About what share of the study's rows were trained on; 0 unless that is clear."""
        hashes = _hashes(study)
        if self.digest in (_digest(hashes), _digest(pd.unique(hashes))):
            return 1.0
        # A value that repeats here agrees with training rows by chance, many times over.
        hashes = hashes[~pd.Series(hashes).duplicated(keep=False).to_numpy()]
        ours, theirs = np.array(self.sums, dtype=float), _sums(hashes, len(self.sums))
        common, error = ours @ theirs, np.sqrt(ours @ ours * len(hashes) / max(len(ours), 1))
        share = min(common, self.rows) / max(len(hashes), 1)
        return float(min(share, 1.0)) if common > _CLEAR * error and share > _NOTABLE else 0.0


def _hashes(study: Study) -> Hashes:
    study = study.complete
    # An encoder's last digits may differ with the machine, and with the rows beside a row.
    x = (
        np.rint(values) + 0.0 if feature.kind == "encoded" else values
        for feature, values in zip(study.features, study.x.T, strict=False)
    )
    with np.errstate(over="ignore"):
        columns = (*x, study.t, study.y.astype(np.float32))
    return combined(columns, len(study))


def _digest(hashes: Hashes) -> str:
    return f"{int(hashes.sum()):016x}"


def _sums(hashes: Hashes, count: int) -> np.ndarray:
    if not count:
        return np.zeros(0, dtype=np.int64)
    places = ((hashes >> np.uint64(16)) % np.uint64(count)).astype(np.intp)
    return np.bincount(places, np.where(hashes >> np.uint64(63), 1, -1), count).astype(np.int64)
