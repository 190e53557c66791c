"""Rows that were copied, told from rows that agree by chance."""

from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Mend
from ite.core.limits import MIN_ROWS_PER_ARM
from ite.core.study import Floats, Ints, Mask, Study
from ite.core.tables.rows.hashing import Hashes, combined, mixed

# Rows are called copies only where chance explains less than this share of their agreement.
_BY_CHANCE = 0.1
_FEWEST_ORIGINALS = 5


@attrs.frozen(kw_only=True)
class Copies(Check):
    """Mends: copied rows count once, and rows that differ only in who they are form clusters."""

    def before(self, case: Case) -> Iterator[Mend]:
        study, seen = case.study, case.seen * 1
        if "frequency" in case.table.columns:
            return
        whole = sum(_columns(study, seen), start=np.zeros(len(study), dtype=np.uint64))
        alike = pd.factorize(whole)[0]
        if alike.max() + 1 == len(study) or not (twin := _copied(study, seen, whole, alike)).any():
            return
        others = (column.codes for column in case.columns() if not column.covariate)
        kinds = pd.factorize(whole + combined(others, len(study), len(study.features) + 99))[0]
        repeated = twin & pd.Series(kinds).duplicated().to_numpy()
        if repeated.any() and np.bincount(study.t, seen * ~repeated).min() >= MIN_ROWS_PER_ARM:
            case = case.with_study(_once_each(study, kinds, twin, repeated))
            alike, twin = alike[~repeated], twin[~repeated]
            yield Mend(
                f"{repeated.sum():,} rows are exact copies of others, far more than chance "
                "explains, so each is counted once.",
                case,
            )
        clusters = pd.factorize(np.where(twin, alike, -1 - np.arange(len(alike))))[0]
        if study.cluster is None and (merged := len(clusters) - clusters.max() - 1):
            yield Mend(
                f"{merged:,} rows repeat others in every column that is used, but not in the rest. "
                "All count, and those that agree are taken for a cluster.",
                case.with_study(attrs.evolve(case.study, cluster=clusters)),
            )


def _once_each(study: Study, kinds: Ints, copied: Mask, repeated: Mask) -> Study:
    """Copies are simply dropped. But if some may have escaped, dropping the others would tilt the
    table; and a given propensity describes it as it is. Then a row weighs as much as its copies.
    """
    escaped = np.mean(~copied[pd.Series(kinds).duplicated().to_numpy()]) >= _BY_CHANCE / 2
    if study.propensity is not None or escaped:
        weight = np.where(copied, np.bincount(kinds, study.row_weights)[kinds], study.row_weights)
        study = attrs.evolve(study, weight=weight)
    return study.take(~repeated)


def _columns(study: Study, seen: Ints) -> Iterator[Hashes]:
    """(n,) hashes for each of the user's columns, however many features encode it."""
    places: dict[str, list[int]] = {}
    for place, feature in enumerate(study.features):
        places.setdefault(feature.column, []).append(place)
    for name, own in places.items():
        if name not in study.levels:
            yield combined((study.x[:, place] for place in own), len(study), own[0])
    others = (study.t, study.cluster, study.strata, *study.levels.values(), *study.extra.values())
    outcome = np.where(seen, study.y, np.inf)
    for salt, values in enumerate((outcome, *others), start=len(study.features)):
        if values is not None and values.dtype.kind != "U":
            yield combined(values.reshape(len(study), -1).T, len(study), salt)


def _copied(study: Study, seen: Ints, whole: Hashes, kinds: Ints) -> np.ndarray:
    """(n,) true for the copies and their originals.

    Where rows agree by chance, others agree in all columns but one, and the number of those near
    misses says how many full matches to expect. Rows are taken from the rarest on, for as long as
    their matches far outnumber that.
    """
    size, rows = np.bincount(kinds)[kinds], len(kinds)

    def sharing(hashes: Hashes) -> Ints:
        """(n,) how many rows share these hashes, beside a row's own twins."""
        codes = pd.factorize(hashes)[0]
        return np.asarray(np.bincount(codes)[codes] - size)

    rarity = sum((np.log(sharing(each) + 0.5) for each in _columns(study, seen)), np.zeros(rows))
    order = np.lexsort((kinds, rarity))
    expected = np.cumsum(_next_door(study, seen, whole, size)[order])
    near = np.zeros(rows, dtype=bool)
    for column in _columns(study, seen):
        same, misses = sharing(column), sharing(whole - column)
        # Where values are often shared, one that is not was merely lucky.
        odds = (same + np.average(same > 0, weights=1 / size)) / np.maximum(rows - size - same, 1)
        expected = np.maximum(expected, np.cumsum((misses * odds)[order]))
        near |= misses > 0
    matches = np.cumsum(size[order] - 1)
    ends = np.append(np.diff(kinds[order]) != 0, True)
    sure = np.flatnonzero(ends & (expected + 0.5 < _BY_CHANCE * matches))
    copied = np.zeros(rows, dtype=bool)
    copied[order[: sure[-1] + 1 if sure.size else 0]] = True
    copied &= size > 1
    # A few heaps, such as all who reached a ceiling, are no sign of copying.
    return copied if len(np.unique(kinds[copied])) >= _FEWEST_ORIGINALS else copied & ~near


def _next_door(study: Study, seen: Ints, whole: Hashes, size: Ints) -> Floats:
    """(n,) how many rows agree but for having the next outcome up or down, if it is rounded.

    Where the covariates pin the outcome down, this foresees matches that its overall spread hides.
    """
    outcome, salt = np.where(seen, study.y, np.inf), len(study.features)
    values, ranks, counts = np.unique(outcome, return_inverse=True, return_counts=True)
    tally, rest = pd.Series(whole).value_counts(), whole - mixed(outcome, salt)
    found = np.zeros(len(whole))
    for step in (-2, -1, 1, 2):
        inside = (ranks + step >= 0) & (ranks + step < len(values))
        others = rest[inside] + mixed(values[ranks[inside] + step], salt)
        found[inside] += tally.reindex(others, fill_value=0).to_numpy() / 4
    return np.asarray(found * np.average(counts[ranks] > size, weights=1 / size))
