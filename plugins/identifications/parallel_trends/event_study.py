"""The effect by time since adoption and by cohort, and what earlier periods say of the trends."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from ite.core import limits
from ite.core.question.diagnostics import Curve, EventTime, Related, Trace
from ite.core.report.phrases import p_text
from ite.core.sampling import ALPHA, TINY, Estimate, Sampling, critical_value
from ite.core.study import Floats, Mask, Study
from ite.plugins.identifications.parallel_trends.cells import Cells

_DRAWS = 20_000
_MOST_COHORTS = 6


def event_study(cells: Cells, sampling: Sampling) -> tuple[tuple[EventTime, ...], float | None]:
    """Each period's effect, and the p-value of those before adoption.

    Those before and those after each have a band that holds for all at once (Montiel Olea and
    Plagborg-Moller 2019). The test is whether the first band holds zero, so the two always agree.
    """
    reach, counts = cells.event_top.shape[1] // 2, np.count_nonzero(cells.event_bottom, axis=0)
    enough = _enough(cells.event_bottom, sampling)
    found, p = [], None
    for side in (
        enough & (np.arange(len(enough)) < reach),
        enough & (np.arange(len(enough)) >= reach),
    ):
        if not len(places := np.flatnonzero(side)):
            continue
        each = [sampling.ratio(cells.event_top[:, i], cells.event_bottom[:, i]) for i in places]
        errors = [
            sampling.errors(cells.event_top[:, i] - one.value * cells.event_bottom[:, i])
            for i, one in zip(places, each, strict=True)
        ]
        largest = _largest(np.array(errors))
        alpha = 2 * float(special.ndtr(-np.quantile(largest, 1 - ALPHA)))
        for place, one in zip(places.tolist(), each, strict=True):
            margin = critical_value(one.freedom, min(alpha, ALPHA)) * one.se
            effect = Estimate(one.value, one.se, one.value - margin, one.value + margin)
            found.append(EventTime(period=place - reach, units=int(counts[place]), effect=effect))
        if places[0] < reach:
            # Rounding leaves a difference where the outcomes are exactly parallel.
            floor = 1e-9 * float(abs(cells.level).max()) + TINY
            least = min(special.stdtr(e.freedom, -abs(e.value) / (e.se + floor)) for e in each)
            beyond = float(np.mean(largest >= -special.ndtri(least)))
            p = float(np.clip(beyond, 2 * least, min(2 * least * len(each), 1)))
    return tuple(found), p


def as_curve(points: Sequence[EventTime], pretrend_p: float | None) -> Curve:
    every = {
        -1: EventTime(period=-1, units=max(p.units for p in points), effect=Estimate(0, 0, 0, 0))
    }
    every = dict(sorted((every | {point.period: point for point in points}).items()))
    test = "Two periods allow no test of that."
    if pretrend_p is not None:
        test = f"The test of that gives {p_text(pretrend_p)}, though passing it proves little."
    effects, counts = zip(*((p.effect, p.units) for p in every.values()), strict=True)
    return Curve(
        title="The effect by time since adoption",
        along="Periods since adoption",
        mean="Effect",
        counted="Treated units",
        places=tuple(map(float, every)),
        marks=tuple(range(len(every))),
        traces=(Trace(name="Effect", points=effects, rows=counts),),
        note="Each is measured from the last period before adoption. The band holds for all "
        f"earlier periods at once, and for all later ones. Earlier effects should be zero. {test}",
        effects=True,
    )


def by_cohort(cells: Cells, study: Study, sampling: Sampling) -> Iterator[Related]:
    """Neighbouring cohorts are joined until each has enough units to be shown."""
    starts = np.flatnonzero(counts := np.count_nonzero(cells.bottom, axis=0))
    size = max(limits.MIN_LEVEL_ROWS, counts.sum() / _MOST_COHORTS * (len(starts) > _MOST_COHORTS))
    groups: list[list[int]] = [[]]
    for start in starts.tolist():
        if counts[groups[-1]].sum() >= size and counts[start:].sum() >= limits.MIN_LEVEL_ROWS:
            groups.append([])
        groups[-1].append(start)
    for group in groups * (len(groups) > 1):
        top, bottom = (each[:, group].sum(axis=1) for each in (cells.top, cells.bottom))
        ends = (study.extra["cohort"][cells.bottom[:, i].argmax()] for i in (group[0], group[-1]))
        if _enough(bottom[:, None], sampling)[0]:
            name = (
                f"in the {counts[group].sum():,} that began in {' to '.join(dict.fromkeys(ends))}"
            )
            yield Related(name=name, estimate=sampling.ratio(top, bottom).estimate)


def _enough(bottom: Floats, sampling: Sampling) -> Mask:
    """(k,) whether a column has so many treated units that none shows, in two clusters or more."""
    clusters = np.array([np.count_nonzero(sampling.totals(column)) for column in bottom.T])
    return np.asarray((np.count_nonzero(bottom, axis=0) >= limits.MIN_LEVEL_ROWS) & (clusters > 1))


def _largest(errors: Floats) -> Floats:
    """Draws of the largest of k normal errors that are correlated as these (k, units) are."""
    errors = errors / (np.linalg.norm(errors, axis=1, keepdims=True) + TINY)
    values, vectors = np.linalg.eigh(errors @ errors.T)
    draws = np.random.default_rng(0).standard_normal((_DRAWS, len(values)))
    return np.asarray(abs(draws * values.clip(0) ** 0.5 @ vectors.T).max(axis=1))
