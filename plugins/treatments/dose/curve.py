"""The mean outcome if every row had the same dose, with a band.

It is the model's curve, averaged over the rows, plus the residuals of the rows that had a dose
near that one, weighted to look like all rows (after Kennedy, Ma, McHugh and Small 2017).
"""

import math
from collections.abc import Callable

import attrs
import numpy as np

from ite.core.question.diagnostics import Trace
from ite.core.sampling import Sampling, anonymous
from ite.core.study import Floats, Ints
from ite.plugins.treatments.dose.propensity import DoseNuisances

_PLACES = 21
_SHOWN = (0.05, 0.95)
_FEW_DOSES = 12
# Set by judgement. `benchmarks/questions.py` measures the coverage of the band that they give.
_NEAR_ROWS = 40
_HEAVIEST = 25.0
_BINS = 400
_MIXED_ROWS = 2_000


def curve_places(dose: Floats) -> Floats:
    """Round doses over the central 90% of those given; or each of a few distinct ones."""
    from matplotlib.ticker import MaxNLocator

    values, counts = np.unique(dose, return_counts=True)
    if len(values) <= _FEW_DOSES and np.count_nonzero(counts >= 10) > 1:
        return np.asarray(values[counts >= 10])
    low, high = np.quantile(dose, _SHOWN)
    low, high = (low, high) if low < high else np.quantile(dose, (0.005, 0.995))
    low, high = (low, high) if low < high else (values[0], values[-1])
    span = float(high - low)
    low, high = anonymous(low, dose, span, math.ceil), anonymous(high, dose, span, math.floor)
    ticks = np.array([float(f"{t:.12g}") for t in MaxNLocator(_PLACES + 4).tick_values(low, high)])
    margin = (high - low) / 100
    return np.array([low, *ticks[(ticks > low + margin) & (ticks < high - margin)], high])


def balancing_weights(nuisances: DoseNuisances) -> tuple[Floats, float]:
    """(n,) a dose's density among all rows over that among rows like its own; and a share.

    The share is of rows that had next to no chance of the dose at one end of the curve.
    """
    from scipy.ndimage import gaussian_filter1d

    centre, scaled = nuisances.dose - nuisances.departure, nuisances.departure / nuisances.spread
    reach = min(float(np.abs(scaled).max()), 8.0) + 1
    grid = np.linspace(-reach, reach, _BINS + 1)
    counts = np.histogram(scaled, grid, weights=nuisances.study.row_weights)[0]
    law = gaussian_filter1d(counts, len(scaled) ** -0.2 / (grid[1] - grid[0])) + 1e-9

    def density(dose: Floats, rows: slice) -> Floats:
        spread = nuisances.spread[rows]
        middles = (grid[1:] + grid[:-1]) / 2
        return np.asarray(np.interp((dose - centre[rows]) / spread, middles, law) / spread)

    sample, doses = slice(None, None, len(scaled) // _MIXED_ROWS + 1), np.linspace(0, 1, _BINS // 2)
    overall = np.average(density(doses[:, None], sample), 1, nuisances.study.row_weights[sample])
    ratio = np.interp(nuisances.dose, doses, overall) / density(nuisances.dose, slice(None))
    shown = np.quantile(nuisances.dose, _SHOWN)
    rare = [density(end, sample) * _HEAVIEST < np.interp(end, doses, overall) for end in shown]
    return np.minimum(ratio, _HEAVIEST), float(np.mean(rare, axis=1).max())


def trace(
    nuisances: DoseNuisances,
    doses: Floats,
    residual: Floats,
    weights: Floats,
    modelled: Callable[[float], tuple[float, float]],
    sampling: Sampling,
) -> Trace:
    """`residual`, (n,), is out of fold. `modelled` gives the model's mean and its error."""
    points, counts, (values, errors) = [], [], np.array([*map(modelled, doses)]).T
    errors = np.hypot(errors, _roughness(doses, values))
    for dose, value, error in zip(doses, values.tolist(), errors.tolist(), strict=True):
        rows, kernel = _near(nuisances, dose)
        counts.append(int(np.count_nonzero(kernel >= np.exp(-0.5) - 1e-9)))
        near, kernel = sampling.take(rows), kernel * weights[rows]
        left = near.ratio(kernel * residual[rows], kernel)
        points.append(attrs.evolve(left, value=value + left.value).with_error(error).estimate)
    return Trace(name="all rows", points=tuple(points), rows=tuple(counts))


def _roughness(doses: Floats, values: Floats) -> Floats:
    """How far a curve jumps about near each dose. Smoothed residuals cannot correct that."""
    if len(doses) <= _FEW_DOSES:
        return np.zeros(len(doses))
    along = (doses[1:-1] - doses[:-2]) / (doses[2:] - doses[:-2])
    kinks = values[1:-1] - (1 - along) * values[:-2] - along * values[2:]
    return np.sqrt(np.convolve(np.pad(kinks**2, 2, mode="edge"), np.ones(3) / 3, "valid"))


def _near(nuisances: DoseNuisances, dose: float) -> tuple[Ints, Floats]:
    """The rows near a dose, and their kernel weights."""
    gaps, count = np.abs(nuisances.dose - dose), min(_NEAR_ROWS, len(nuisances.dose) - 1)
    # Narrower than would best fit the curve, so that its bias stays within the band.
    width = max(0.8 * nuisances.dose.std() * len(gaps) ** -0.2, np.partition(gaps, count)[count])
    rows = np.flatnonzero(gaps < 3 * width)
    return rows, np.exp(-((gaps[rows] / width) ** 2) / 2)
