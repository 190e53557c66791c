"""Effects by subgroup, and whether they differ."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from scipy import special

from ite.core.inference.columns import Grouping, by_column, group
from ite.core.inference.findings.findings import Facts
from ite.core.inference.findings.results import Group, Subgroups
from ite.core.inference.methods.averages import compared_groups
from ite.core.inference.paper.splits import Breakdown
from ite.core.question.scores import Scores
from ite.core.sampling import MIN_CELL, TINY, effective_rows
from ite.core.study import Floats

# By judgement: a smaller group would show little but noise.
_ROWS_PER_SUBGROUP = 100


def by_subgroup(
    scores: Scores, facts: Facts, splits: Sequence[Breakdown], *, planned: bool
) -> tuple[list[tuple[Subgroups, ...]], list[str]]:
    """Each treatment's subgroups, and a sentence for each split that has a group left out."""
    features, left_out = facts.labels.features, {}
    indices, bins = by_column(features), int(np.clip(len(scores) // _ROWS_PER_SUBGROUP, 2, 4))
    found: list[list[Subgroups]] = [[] for _ in range(1, scores.arms)]
    for split in splits:
        grouping = group(scores.x, features, indices[split.column], bins, split.cuts)
        for arm, kept in enumerate(found, start=1):
            groups, p = _compare(scores, arm, grouping, counted=facts.binary)
            if not groups:
                continue
            kept.append(Subgroups(split.column, groups, p, planned, split.cuts))
            if absent := list(_absent(grouping, groups, split)):
                lack = "had one of the arms" if scores.expected is None else "inform it"
                left_out[split] = (
                    f"By {split.column!r}, no effect is shown for {', '.join(map(repr, absent))}: "
                    f"too few rows there {lack}."
                )
    return [tuple(kept) for kept in found], list(left_out.values())


def _absent(grouping: Grouping, shown: Sequence[Group], split: Breakdown) -> Iterator[str]:
    """The groups that a reader would miss: the large ones, and the ranges that were asked for."""
    sizes = np.bincount(grouping.codes, minlength=len(grouping.labels))
    ranges = len(split.cuts) + bool(split.cuts)
    for code, (label, size) in enumerate(zip(grouping.labels, sizes, strict=True)):
        if (size >= MIN_CELL or code < ranges) and all(g.label != label for g in shown):
            yield label


def _compare(
    scores: Scores, arm: int, grouping: Grouping, *, counted: bool
) -> tuple[tuple[Group, ...], float | None]:
    groups, freedoms, errors, cluster = [], [], [], scores.sampling.cluster
    for found, own, average in compared_groups(scores, arm, grouping):
        groups.append(attrs.evolve(found, events=_events(own, arm)) if counted else found)
        freedoms.append(average.freedom)
        if cluster is not None:
            left = own.numerator[:, arm - 1] - average.value * own.denominator[:, arm - 1]
            totals = own.sampling.errors(left)
            errors.append(np.pad(totals, (0, cluster.max() + 1 - len(totals))))
    values, ses = np.array([(g.effect.value, g.effect.se) for g in groups]).reshape(-1, 2).T
    if len(groups) < 2 or ses.min() <= scores.rounding / 1e4:
        return tuple(groups), None
    if cluster is None:
        return tuple(groups), _interaction(values, ses, np.array(freedoms), np.eye(len(groups)))
    # Groups that share a cluster err together.
    scaled = np.array([each / max(float(np.linalg.norm(each)), TINY) for each in errors])
    units = effective_rows(scores.sampling.totals(scores.sampling.weight * scores.size(arm)))
    return tuple(groups), _interaction(values, ses, np.array(freedoms), scaled @ scaled.T, units)


def _events(own: Scores, arm: int) -> tuple[int, int] | None:
    sides = own.informing(arm, arm), own.informing(arm, 0)
    if own.thin is None or min(side.sum() for side in sides) < MIN_CELL:
        return None
    return int(own.thin.y[sides[0]].sum()), int(own.thin.y[sides[1]].sum())


def _interaction(
    values: Floats, ses: Floats, freedoms: Floats, correlation: Floats, units: float = np.inf
) -> float | None:
    """Wald's test that g `values` are equal. Shapes: `correlation` (g, g), and the others (g,).

    The errors are estimates, which Welch's F allows for. A correlation from a few `units` is one
    too, which Hotelling's allows for. The larger p-value is given; None if the units are too few.
    """
    count = len(values)
    if units < count + 1:
        return None
    differences = np.diff(np.eye(count), axis=0) / ses.max()
    gaps = differences @ values
    covariance = (differences * ses) @ correlation @ (differences * ses).T
    ratio = float(gaps @ np.linalg.pinv(covariance, hermitian=True) @ gaps) / (count - 1)
    precision = (ses.min() / ses) ** 2
    doubt = float(((1 - precision / precision.sum()) ** 2 / freedoms).sum()) / (count**2 - 1)
    p = special.fdtrc(count - 1, 1 / (3 * doubt), ratio / (1 + 2 * (count - 2) * doubt))
    if np.isfinite(units):
        spare = units - count + 1
        p = max(p, special.fdtrc(count - 1, spare, ratio * spare / (units - 1)))
    return float(p)
