"""Rows that were copied, told from rows that agree by chance."""

import re
from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import warn
from ite.core.limits import MIN_ROWS_PER_ARM
from ite.core.study import Floats, Ints, Study
from ite.core.tables.rows.hashing import Hashes, combined, mixed

# Rows are called copies only where chance explains less than this share of their agreement.
_BY_CHANCE = 0.1
_FEWEST_ORIGINALS = 5
_NAMES_A_UNIT = re.compile(
    r"(^|[\W_])(id|uuid|guid|mrn|seqn)$|^id[\W_]|^(patient|subject|participant|person|respondent"
    r"|customer|user|pupil|student|household|pt|pat|subj|usubj|hh)[\W_]?(id|no|nr|num|number|code)?$"
)
_FEWEST_UNITS = 20


def without_copies(study: Study, seen: Ints) -> tuple[Study, Ints]:
    """The study with each copied row once, and those rows' places. `seen` is 0 with no outcome.

    Copies are simply dropped. But if some may have escaped, dropping the others would tilt the
    table; and a given propensity describes it as it is. Then a row weighs as much as its copies.
    """
    everyone = np.arange(len(study))
    whole = sum(_columns(study, seen), start=np.zeros(len(study), dtype=np.uint64))
    kinds = pd.factorize(whole)[0]
    if kinds.max() + 1 == len(study):
        return study, everyone
    copied = _copied(study, seen, whole, kinds)
    first = ~pd.Series(kinds).duplicated().to_numpy()
    kept = np.flatnonzero(first | ~copied)
    left = np.bincount(study.t[kept], seen[kept], study.arms)
    if len(kept) == len(study) or left.min() < MIN_ROWS_PER_ARM:
        return study, everyone
    warn(
        f"{len(study) - len(kept):,} rows are exact copies of {np.count_nonzero(first & copied):,} "
        "others, far more than chance explains, so each is counted once. If they are different "
        "people, pass --frequency with a column of ones."
    )
    if study.propensity is None and np.mean(copied[~first]) > 1 - _BY_CHANCE / 2:
        return study.take(kept), kept
    weight = np.where(copied, np.bincount(kinds, study.row_weights)[kinds], study.row_weights)
    return attrs.evolve(study, weight=weight).take(kept), kept


def warn_of_repeated_units(frame: pd.DataFrame, rows: Ints) -> None:
    """`frame` has columns with no role, and `rows` are those of a study that has no clusters."""
    for name in frame.columns:
        if not _NAMES_A_UNIT.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()):
            continue
        sizes = frame[name].iloc[rows].dropna().astype(str).value_counts()
        sizes = sizes[sizes.index != ""]
        if len(sizes) >= _FEWEST_UNITS and sizes[sizes > 1].sum() > 0.05 * sizes.sum():
            warn(
                f"Column {name!r} looks like an identifier, but its {len(sizes):,} values repeat "
                f"over {sizes.sum():,} rows. If rows that share one are related, the intervals "
                f"are too narrow: pass --cluster {name}."
            )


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
        if values is not None:
            yield mixed(values, salt)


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
