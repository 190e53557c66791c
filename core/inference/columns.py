"""Encoded features, put back into the user's columns and cut into groups with readable names."""

from collections.abc import Sequence
from itertools import pairwise

import attrs
import numpy as np

from ite.core.sampling import MIN_CELL
from ite.core.study import OTHER, Feature, Floats, Ints

MAX_GROUPS = 12
_ROWS_FOR_CUTS = 100_000


@attrs.frozen(eq=False)
class Grouping:
    """codes (n,) index `labels`."""

    codes: Ints
    labels: tuple[str, ...]


def by_column(features: Sequence[Feature]) -> dict[str, list[int]]:
    """The features that encode each column."""
    columns: dict[str, list[int]] = {}
    for index, feature in enumerate(features):
        columns.setdefault(feature.column, []).append(index)
    return columns


def encoded_columns(features: Sequence[Feature]) -> dict[str, list[int]]:
    """Each column that an encoder read, with those of its features that mean nothing alone."""
    return {
        column: [index for index in indices if features[index].kind == "encoded"]
        for column, indices in by_column(features).items()
        if features[indices[0]].kind == "encoded"
    }


def cut_points(values: Floats, bins: int) -> Floats:
    """Rising round numbers that cut (n,) values into at most `bins` groups, as `value <= cut`."""
    if len(values) > _ROWS_FOR_CUTS:
        values = values[np.random.default_rng(0).integers(len(values), size=_ROWS_FOR_CUTS)]
    ordered = np.sort(values)
    distinct = ordered[np.r_[True, ordered[1:] > ordered[:-1]]]
    if len(distinct) <= bins:
        return distinct[:-1]
    cuts = ordered[np.arange(1, bins) * (len(ordered) - 1) // bins].astype(np.float64)
    spread = (cuts[-1] - cuts[0]) or float(ordered[-1]) - float(ordered[0])
    cuts = np.unique(np.round(cuts, 1 - int(np.floor(np.log10(spread)))).astype(values.dtype))
    return np.asarray(cuts[(cuts >= ordered[0]) & (cuts < ordered[-1])])


def group(
    x: Floats,
    features: Sequence[Feature],
    indices: Sequence[int],
    bins: int,
    at: Sequence[float] = (),
) -> Grouping:
    """Group rows by one column: by level, or into `bins` ranges. Empty cells are a group.

    `at` has rising cut points, to use in place of `bins`.
    """
    codes = np.zeros(len(x), dtype=np.int16)
    first = features[indices[0]]
    labels = ["present" if first.kind == "encoded" else first.other or "any other"]
    for index in indices:
        if features[index].kind in ("number", "date"):
            values = np.ascontiguousarray(x[:, index])
            cuts = np.array(at, dtype=values.dtype) if at else cut_points(values, bins)
            codes = np.searchsorted(cuts, values).astype(np.int16)
            if at and features[index].kind == "date":  # A day runs to its end.
                codes = np.searchsorted(cuts, np.floor(values)).astype(np.int16)
            labels = _range_labels(features[index], values, cuts, as_ranges=bool(at))
    flags = [index for index in indices if features[index].kind in ("level", "missing")]
    pools = len(flags) > MAX_GROUPS
    flags = [index for index in flags if not (pools and features[index].level == OTHER)]
    sizes = {index: np.count_nonzero(x[:, index]) for index in flags}
    largest = sorted(flags, key=lambda index: -sizes[index])[: max(MAX_GROUPS, bins)]
    for index in sorted(largest):
        if sizes[index] >= MIN_CELL or at:
            codes[x[:, index] > 0.5] = len(labels)
            labels.append(features[index].level or "missing")
    return Grouping(codes, tuple(labels))


def _range_labels(feature: Feature, values: Floats, cuts: Floats, *, as_ranges: bool) -> list[str]:
    if not len(cuts):
        return ["present"]
    names = [feature.text(float(cut)) for cut in cuts]
    top = values.max()
    if not as_ranges and np.isin(values, [*cuts, top]).all():
        return [*names, feature.text(float(top))]
    inner = [f"over {low} to {high}" for low, high in pairwise(names)]
    return [f"up to {names[0]}", *inner, f"over {names[-1]}"]
