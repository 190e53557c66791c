"""Repeated cross-sections: groups of which other people are seen in each period.

People who are alike are followed as one unit of their group, a pseudo-panel (Deaton 1985), so that
effects can vary with their own covariates.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ite.core.checks.case import TableColumn
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.question.question import Question
from ite.core.report.phrases import listing
from ite.core.sampling import TINY
from ite.core.study import Floats, Ints
from ite.core.tables.cells import place
from ite.core.tables.covariates import Levels, Numbers, choose
from ite.core.tables.identifiers import constant_within
from ite.plugins.identifications.parallel_trends.rows import Rows

# People in a unit's period, on average. At 10, uneven counts add about a tenth to the variance.
_CELL, _SMALLEST_CELL = 10, 2
_BANDS, _BATCH = (3, 8), 5
# How many rows' worth of the slopes of all periods each period starts with.
_POOLED = 50


def sampled_afresh(rows: Rows) -> bool:
    counts, (unit, time) = rows.sums(None), (rows.table.columns[k] for k in ("unit", "time"))
    if (repeated := counts > 1).any() and repeated.sum() < np.count_nonzero(counts) / 2:
        twice = np.zeros(len(unit), dtype=bool)
        twice[rows.places] = repeated[rows.unit, rows.period]
        raise IteError(
            f"Some {unit.name!r} have two rows for one {time.name!r}, as in {place(unit, twice)}. "
            "Keep one of each, or name a column that tells the units apart."
        )
    return bool(repeated.any())


def composition(rows: Rows, y: Floats, covariates: Sequence[str], question: Question) -> Floats:
    """(m,) what people's own covariates add in each period, by regressions in untreated cells."""
    if question.encoders:
        raise IteError(
            "With several rows for each unit in a period, a panel takes no encoder. Leave "
            f"{min(question.encoders)!r} out, or give it as columns of numbers or labels."
        )
    blocks = [np.zeros((len(y), 0), dtype=np.float32)]
    with gathering_warnings(quiet=True):
        for name, column in rows.columns(covariates):
            labelled = name in question.categorical
            covariate = choose(column, categorical=labelled, keep=False).covariate
            if isinstance(covariate, Numbers | Levels):
                blocks.append(np.zeros((len(y), len(covariate.features)), dtype=np.float32))
                covariate.encode(column, blocks[-1])
    x = np.hstack(blocks).astype(np.float64)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), TINY)
    within = np.array([z - rows.means(z)[rows.unit, rows.period] for z in (y, *x.T)])
    within *= np.sqrt(rows.weight / rows.weight.mean()) * rows.untreated

    def slopes(values: Floats, start: Floats, ridge: float) -> Floats:
        sums = values[1:] @ values.T + ridge * np.column_stack([start, np.eye(len(start))])
        return np.linalg.solve(sums[:, 1:], sums[:, 0])

    # One row's worth of ridge keeps a column that is constant within groups at a slope of 0.
    pooled, found = slopes(within, np.zeros(x.shape[1]), 1), np.zeros(len(y))
    for own in pd.Series(y).groupby(rows.period).indices.values():
        found[own] = x[own] @ slopes(within[:, own], pooled, _POOLED)
    return found


def kinds(rows: Rows, covariates: Sequence[str], question: Question) -> tuple[Rows, dict[str, Any]]:
    """Groups divided by people's own covariates, in turn, while enough people stay in each cell.

    Also (m,) new cells for those columns. A band of numbers has its mean. A column that does not
    divide the groups describes no unit, and is emptied.
    """
    columns, cell = dict(rows.columns(covariates)), rows.cell
    read = {k: TableColumn(name=k, cells=cells, covariate=True) for k, cells in columns.items()}
    own = {name: each for name, each in read.items() if not constant_within(cell, each.codes)}
    cells: dict[str, Any] = {}
    dividing, least = [], _SMALLEST_CELL if len(own) == len(columns) else _CELL
    for done, (name, column) in enumerate(own.items()):
        values = None if name in question.categorical else column.numbers
        room = (_cell_size(rows) / _CELL) ** (1 / (len(own) - done))
        bands, kind = int(np.clip(room, *_BANDS)), column.codes + 1
        if values is not None and kind.max() > max(bands, 4):
            cuts = np.nanquantile(values, np.arange(1, bands) / bands)
            kind = np.where(np.isnan(values), bands, np.searchsorted(cuts, values))
            digits = 2 - int(np.floor(np.log10(np.nanstd(values) + TINY)))
            cells[name] = pd.Series(values).groupby(kind).transform("mean").round(digits).to_numpy()
        if _cell_size(finer := rows.split(kind)) >= least:
            rows, least = finer, _CELL
            dividing.append(repr(name))
        elif not question.columns:  # A fitted model may need the column, and takes one person's.
            cells[name] = np.full(len(kind), np.nan)
    _explain(rows, dividing, [name for name in map(repr, own) if name not in dividing])
    return rows, cells


def batches(rows: Rows) -> Ints:
    """(m,) random, equal parts of each unit, whose scatter shows the error of its people's mean."""
    counts = rows.sums(None)
    parts = np.maximum(counts.min(axis=1, where=counts > 0, initial=len(rows.unit)) // _BATCH, 1)
    shuffled = pd.Series(rows.cell).sample(frac=1, random_state=0)
    turn = shuffled.groupby(shuffled).cumcount().sort_index().to_numpy()
    return np.asarray(turn % parts.astype(np.intp)[rows.unit])


def _cell_size(rows: Rows) -> float:
    return len(rows.unit) / len(pd.unique(rows.cell))


def _explain(rows: Rows, dividing: list[str], others: list[str]) -> None:
    told = [
        f"Each {rows.table.columns['unit'].name!r} has several rows in a period, so their means "
        "are compared, allowing for who was sampled."
    ]
    if dividing:
        told.append(f"A unit is those of a group who are alike in {listing(dividing)}.")
    if others:
        told.append(
            f"There are too few to tell effects apart by {listing(others)} too. "
            "Covariates are tried in the order given."
        )
    warn(" ".join(told), mended="panel")
