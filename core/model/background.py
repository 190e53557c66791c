"""A few made-up rows that stand for the training table, and hold none of its rows."""

from collections.abc import Sequence

import numpy as np

from ite.core import limits
from ite.core.study import Floats
from ite.core.tables import Schema
from ite.core.tables.covariates import Levels, Numbers
from ite.core.tables.profiles import Profile

ROWS = 16
_SAMPLED, _SHUFFLES = 20_000, 64


def blocks(schema: Schema, profiles: Sequence[Profile]) -> dict[str, list[int]]:
    """The model's inputs that each covariate sets: its features, and its levels' profile."""
    found, start, width = {}, 0, len(schema.arms) - 1
    for covariate in schema.covariates:
        found[covariate.name] = list(range(start, start := start + len(covariate.features)))
    for profile in profiles:
        found.get(profile.name, []).extend(range(start, start := start + width))
    return found


def typical_row(schema: Schema, profiles: Sequence[Profile]) -> Floats:
    """(1, inputs): each number's median and each category's commonest level."""
    row, start = np.zeros((1, len(schema.features)), dtype=np.float32), 0
    for covariate in schema.covariates:
        width = len(covariate.features)
        if isinstance(covariate, Numbers):
            row[0, start] = (covariate.fill - covariate.offset) / covariate.unit
        elif isinstance(covariate, Levels) and width == 1:
            row[0, start] = covariate.usual
        elif isinstance(covariate, Levels):
            row[0, start + covariate.usual] = 1
        start += width
    shares = [[share for profile in profiles for share in profile.usual[1:]]]
    return np.hstack([row, shares], dtype=np.float32)


def background_of(schema: Schema, profiles: Sequence[Profile], x: Floats, weight: Floats) -> Floats:
    """(at most ROWS, inputs), from the training rows' (n, features) x and (n,) weights.

    Each column alone has the table's spread: the means of equal slices of a number, or levels in
    their proportions. Columns are shuffled apart, so a row describes nobody.
    """
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(x))[:_SAMPLED])
    count = int(np.clip(len(rows) // limits.MIN_LEVEL_ROWS, 1, ROWS))
    made = np.repeat(typical_row(schema, profiles), count, axis=0)
    start, orders = 0, np.zeros((1, count))
    for covariate in schema.covariates:
        own = slice(start, start := start + len(covariate.features))
        # Slices of an encoded column part by its first few features, and not by one alone.
        keys = x[rows, own].T[::-1] > 0 if covariate.kind == "encoded" else x[rows, own].T
        order = rows[np.lexsort(keys)]
        values, mass = x[order, own], weight[order]
        edges = _edges(mass, count)
        if isinstance(covariate, Levels):
            slices = values[(edges[:-1] + edges[1:]) // 2]
        else:
            slices = np.add.reduceat(mass[:, None] * values, edges[:-1])
            slices /= np.add.reduceat(mass, edges[:-1])[:, None]
        # The shuffle least like those before it, so that no two columns move together by chance.
        tried = rng.permuted(np.tile(np.arange(count), (_SHUFFLES, 1)), axis=1)
        shuffle = tried[((tried @ orders.T) ** 2).sum(axis=1).argmin()]
        made[:, own] = slices[shuffle]
        orders = np.vstack([orders[-ROWS:], shuffle - shuffle.mean()])
    return made


def _edges(weight: Floats, count: int) -> np.ndarray:
    """(count + 1,) bounds of slices of about equal weight, none too few to hide a row."""
    edges = np.searchsorted(np.cumsum(weight), np.linspace(0, weight.sum(), count + 1), "right")
    least = limits.MIN_LEVEL_ROWS * np.arange(count + 1)
    spare = np.maximum.accumulate(np.clip(edges - least, 0, len(weight) - least[-1]))
    return np.concatenate([[0], (spare + least)[1:-1], [len(weight)]])
