"""The table of baseline characteristics: each feature by arm, before and after weighting."""

from collections.abc import Sequence

import numpy as np

from ite.core.question.diagnostics import Characteristic, Comparison, Moments
from ite.core.rows import chunks
from ite.core.sampling import MIN_CELL, TINY
from ite.core.study import Feature, Floats, Ints
from ite.plugins.treatments.arms.aipw import AIPW

_MOST_FEATURES = 300
_CHUNK_CELLS = 200_000


def characteristics(
    table: AIPW, riesz: Floats, sample: Floats, features: Sequence[Feature]
) -> list[tuple[Characteristic, ...]]:
    """For each treatment, among all rows with an outcome. `riesz`, (n, k), weights them.

    `sample` is some of x, which shows the features that are common enough to describe.
    """
    sample = sample[:, : len(features)]
    kept = common_features(sample, features)[:_MOST_FEATURES]
    shares = ((sample == 0) | (sample == 1)).all(axis=0)
    origin = np.where(shares, 0, sample[0])[kept].astype(np.float64)
    found = []
    for arm in range(1, table.study.arms):
        sides = [_sums(table, riesz[:, arm - 1], side, kept, origin, features) for side in (arm, 0)]
        rows, mass, first, second, squared = np.stack(sides, axis=1)  # Each (side, stage, feature).
        mean = first / np.maximum(mass, TINY)
        variance = np.maximum(second / np.maximum(mass, TINY) - mean**2, 0)
        gaps = standardised(mean[0] - mean[1], variance[:, 0].mean(axis=0))
        # With equal weights, this divides by n - 1.
        sd = np.sqrt(variance * mass**2 / np.maximum(mass**2 - squared, 1e-9 * mass**2 + TINY))
        lines = []
        for place in np.flatnonzero((rows >= MIN_CELL).all(axis=(0, 1))):
            moments = np.stack([rows, mean + origin, sd], axis=-1)[:, :, place].tolist()
            before, after = (
                Comparison(
                    treated=_moments(*moments[0][stage]),
                    control=_moments(*moments[1][stage]),
                    gap=float(gaps[stage, place]),
                )
                for stage in (0, 1)
            )
            feature, share = features[kept[place]], bool(shares[kept[place]])
            lines.append(Characteristic(feature=feature, share=share, before=before, after=after))
        found.append(tuple(lines))
    return found


def standardised(differences: Floats, variance: Floats) -> Floats:
    """(2, d) differences, before and after weighting, in the (d,) variance's deviations."""
    # A column that separates the arms has no spread within them; the gap is then capped at 10.
    spread: Floats = np.maximum(np.sqrt(variance), np.abs(differences[0]) / 10 + TINY)
    return differences / spread


def common_features(x: Floats, features: Sequence[Feature]) -> Ints:
    """Those columns of x whose means say something alone, and do not describe a few rows."""
    common = np.minimum((x > x.min(axis=0)).sum(axis=0), (x < x.max(axis=0)).sum(axis=0))
    alone = np.array([feature.kind != "encoded" for feature in features], dtype=bool)
    return np.flatnonzero((common >= MIN_CELL) & alone)


def _moments(rows: float, mean: float, sd: float) -> Moments:
    return Moments(round(rows), mean, sd)


def _sums(
    table: AIPW,
    riesz: Floats,
    side: int,
    kept: Ints,
    origin: Floats,
    features: Sequence[Feature],
) -> Floats:
    """(5, 2, features): sums of 1, w, w x, w x^2 and w^2 over a side's cells that are not empty.

    w is a row's weight before weighting, and then after it.
    """
    places = [place for place, index in enumerate(kept) if _has_gaps(features, index)]
    own, sums = np.flatnonzero((table.study.t == side) & table.seen), np.zeros((5, 2, len(kept)))
    for rows in chunks(own, _CHUNK_CELLS // (table.study.x.shape[1] + 1) + 1):
        x = table.study.x[rows]
        values, empty = x[:, kept] - origin, x[:, kept[places] + 1].astype(np.float64)
        values[:, places] *= 1 - empty
        weight = table.sampling.weight[rows] * np.stack([np.ones(len(rows)), np.abs(riesz[rows])])
        for index, each in ((0, (weight > 0) * 1.0), (1, weight), (4, weight**2)):
            sums[index] += each.sum(axis=1, keepdims=True)
            sums[index][:, places] -= each @ empty
        sums[2] += weight @ values
        sums[3] += weight @ values**2
    return sums


def _has_gaps(features: Sequence[Feature], index: int) -> bool:
    """Whether a number has its gaps filled in. The feature that marks them comes next."""
    following = features[index + 1 : index + 2]
    marked = any(each.kind == "missing" and each.other is None for each in following)
    return marked and features[index].kind in ("number", "date")
