"""Each covariate's share of a row's effect: Shapley values, which ask a model only to predict."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ite.core.errors import IteError, warn
from ite.core.learner import predict
from ite.core.model.background import blocks, typical_row
from ite.core.model.model import Model, finite
from ite.core.rows import CHUNK_ROWS
from ite.core.run import Progress
from ite.core.study import Floats, Ints

AVERAGE = "average"
_CELLS_AT_ONCE = 32_000_000

Effects = Callable[[Floats], Floats]
"""From (n, inputs) rows to (n, k) effects."""


def explain(
    model: Model,
    x: Floats,
    arms: Sequence[int],
    baseline: int = 0,
    amounts: Sequence[Any] = (),
    progress: Progress | None = None,
) -> dict[str, Floats]:
    """(n, arms) parts of each effect against `baseline`: the average, then each covariate's.

    With two `amounts`, those are the arms.
    """
    if not model.schema.covariates:
        raise IteError("This model has no covariates, so every row's effect is the average.")
    if any(np.size(each) != 1 for each in amounts):
        raise IteError("An explanation is for two amounts that all rows share. Give two numbers.")
    if (background := model.background) is None:
        warn(
            "This model file does not record how its covariates were spread, so 'average' is the "
            "effect for a row of medians and commonest levels. Fit it again to change that."
        )
        background = typical_row(model.schema, model.profiles)
    if model.flat:
        warn(
            "The study showed no evidence that the effect varies, so these shares describe the "
            "model, and may be noise."
        )
    fitted, ends = model.at(x, amounts)
    ends = ends[:1, x.shape[1] :]

    def effects(rows: Floats) -> Floats:
        if amounts:
            rows = np.hstack([rows, np.repeat(ends, len(rows), axis=0)])
        outcomes = finite(predict(fitted, rows)).astype(np.float64)
        return outcomes[:, list(arms)] - outcomes[:, [baseline]]

    columns = blocks(model.schema, model.profiles)
    names = [f"{name} (column)" if name.casefold() == AVERAGE else name for name in columns]
    parts: Floats = np.zeros((0, len(names) + 1, len(arms)))
    if len(x):
        distinct, codes = np.unique(x, axis=0, return_inverse=True)
        parts = shapley(effects, distinct, background, [*columns.values()], progress)[codes.ravel()]
    return dict(zip([AVERAGE, *names], parts.transpose(1, 0, 2), strict=True))


def shapley(
    effects: Effects,
    x: Floats,
    background: Floats,
    groups: list[list[int]],
    progress: Progress | None = None,
) -> Floats:
    """(n, 1 + groups, k): the background's mean effect, then each group of inputs' share.

    A walk turns a background row into the row of x one group at a time, and credits each with the
    change. So shares add up exactly. Each order is also walked backwards, which makes them exact
    Shapley values unless three or more groups interact.
    """
    x = x.astype(np.result_type(x, background), copy=False)
    starts, rng = effects(background), np.random.default_rng(0)
    orders = [rng.permutation(len(groups)) for _ in background]
    parts = np.zeros((len(x), 1 + len(groups), starts.shape[1]))
    size = max(min(CHUNK_ROWS, _CELLS_AT_ONCE // x.shape[1]) // len(groups), 1)
    room = np.empty(min(size, len(x)) * len(groups) * x.shape[1], x.dtype)
    for first in range(0, len(x), size):
        rows, shares = x[first : first + size], parts[first : first + size, 1:]
        ends = effects(rows)
        if progress is not None:
            progress("Explaining rows", first, len(x))
        for origin, start, order in zip(background, starts, orders, strict=True):
            differs = rows != origin
            changes = np.array([differs[:, inputs].any(axis=1) for inputs in groups])
            for walk in (order, order[::-1]):
                blend = partial(_blends, rows, origin, [groups[step] for step in walk], room)
                heights = _walk(effects, blend, changes[walk], start, ends)
                shares[:, walk] += np.diff(heights, axis=1)
    parts /= 2 * len(background)
    parts[:, 0] = starts.mean(axis=0)
    return parts


def _walk(
    effects: Effects,
    blend: Callable[[Ints, Ints], Floats],
    changes: NDArray[np.bool_],
    start: Floats,
    ends: Floats,
) -> Floats:
    """(n, steps + 1, k) effects, from `start` to `ends`. `changes` is (steps, n)."""
    made = np.pad(changes.cumsum(axis=0), ((1, 0), (0, 0)))  # How many changes so far.
    # A step that changes no input needs no prediction, and nor does a row's last.
    steps, rows = np.nonzero(changes & (made[1:] < made[-1]))
    heights = np.repeat(ends[:, None], len(made), axis=1)
    heights[:, 0] = start
    if len(steps):
        heights[rows, made[steps + 1, rows]] = effects(blend(steps, rows))
    return np.take_along_axis(heights, made.T[..., None], axis=1)


def _blends(
    x: Floats, origin: Floats, walk: list[list[int]], room: Floats, steps: Ints, rows: Ints
) -> Floats:
    """(m, inputs): `origin` on its way to those (m,) `rows` of x, after the sorted (m,) `steps`.

    This grows with the square of the width. So each cell is written once, into the same `room`,
    and by column, which is how trees and terms read.
    """
    columns = room[: len(origin) * len(steps)].reshape(len(origin), -1)
    # Inputs of no covariate, such as the strata's shares, never change.
    still = np.setdiff1d(np.arange(len(origin)), np.concatenate(walk))
    columns[still] = origin[still, None]
    for inputs, cut in zip(walk, np.searchsorted(steps, range(len(walk))), strict=True):
        for place in inputs:
            columns[place, :cut] = origin[place]
            # NumPy's default mode would write to a copy first.
            x[:, place].take(rows[cut:], out=columns[place, cut:], mode="clip")
    return columns.T
