"""How an effect changes along a covariate, by the outcomes and not by the model."""

from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from ite.core.inference.acting.queue import Queue
from ite.core.inference.columns import MAX_GROUPS, by_column, group
from ite.core.inference.findings.actions import Along, Station
from ite.core.question.scores import Scores
from ite.core.sampling import MIN_CELL
from ite.core.study import Feature, Floats

_STOPS = 15
_FEW_VALUES = 5
# Half of `MIN_CELL`, so that neither side shows one row.
_MIN_PER_SIDE = 5

Window = tuple[str, float | None, Floats]
"""A label, a place, and how much each of n rows belongs there."""


def effects_along(
    scores: Scores, arm: int, features: Sequence[Feature], columns: Iterable[str]
) -> tuple[Along, ...]:
    """For each column: a moving average of the effect along a number, or its mean at each level."""
    indices, found = by_column(features), []
    bare = attrs.evolve(scores, x=scores.x[:, :0], folds=None)
    for column in dict.fromkeys(columns):
        windows = _windows(bare, scores.x, features, indices[column])
        stops = tuple(filter(None, (_stop(bare, arm, window) for window in windows)))
        found += [Along(column, stops)] if len(stops) > 1 else []
    return tuple(found)


def _windows(
    scores: Scores, x: Floats, features: Sequence[Feature], indices: Sequence[int]
) -> Iterator[Window]:
    feature, values = features[indices[0]], x[:, indices[0]].astype(np.float64)
    if feature.kind not in ("number", "date") or len(np.unique(values)) <= _FEW_VALUES:
        grouping = group(x, features, indices, MAX_GROUPS)
        for code, label in enumerate(grouping.labels):
            yield label, None, (grouping.codes == code) * 1.0
        return
    known = np.flatnonzero(~x[:, indices[1:]].any(axis=1))
    queue = Queue.of(scores.take(known), -values[known])
    middle, last = (queue.front + queue.back) / 2, -np.inf
    # As a share of the rows. It narrows faster than the best fit would ask, to keep the bias small.
    reach = float(np.clip(1.8 * len(known) ** (-1 / 3), 0.07, 0.35))
    for centre in np.linspace(0, 1, _STOPS):
        belongs = np.zeros(len(values))
        belongs[known] = np.maximum(1 - np.abs(middle - centre) / reach, 0)
        if not (belongs * scores.sampling.weight).any():
            continue
        # At the window's own mean, a straight line is followed without bias, even at the ends.
        place = float(np.average(values, weights=belongs * scores.sampling.weight))
        place = round(place, 3 - int(np.floor(np.log10(values.std()))))
        if place > last:
            last = place
            yield feature.text(place), place, belongs


def _stop(scores: Scores, arm: int, window: Window) -> Station | None:
    label, place, belongs = window
    near = scores.take(rows := np.flatnonzero(belongs))
    sampling = attrs.evolve(near.sampling, weight=near.sampling.weight * belongs[rows])
    near = attrs.evolve(near, sampling=sampling)
    for side in (near.informing(arm, arm), near.informing(arm, 0)):
        if side.sum() < _MIN_PER_SIDE or np.count_nonzero(sampling.totals(side * 1.0)) < 2:
            return None
    effect, size = near.average(arm).estimate, near.size(arm)
    if len(near) < MIN_CELL or not np.isfinite(effect.se):
        return None
    predicted = sampling.ratio(size * near.effects(arm), size).value
    return Station(label=label, place=place, rows=len(near), effect=effect, predicted=predicted)
