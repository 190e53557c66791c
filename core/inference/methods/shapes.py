"""Simple ways for an effect to depend on one column, and a score test for each."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from scipy import special

from ite.core.question.scores import Contrast
from ite.core.sampling import MIN_CELL, effective_rows
from ite.core.study import Feature, Floats

RISES, FALLS = "rises with it", "falls with it"


@attrs.frozen(eq=False)
class Pattern:
    """values (n,), and words for an effect that rises with them and for one that falls."""

    values: Floats
    positive: str
    negative: str


@attrs.frozen
class Score:
    """A shape's test. `se` is the error in the standard deviation of effects that it explains."""

    z: float
    p: float
    se: float


def shapes(values: Floats, feature: Feature) -> Iterator[Pattern]:
    """For (n,) values: a trend and a bend in the rank of a number, or a step for a level."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(values) - max(counts[0], counts[-1]) < MIN_CELL:
        return
    rank = ((counts.cumsum() - counts / 2) / len(values) - 0.5)[codes]
    if len(distinct) > 2:
        yield Pattern(rank, RISES, FALLS)
        yield Pattern(rank**2, "higher at both ends", "higher in the middle")
        return
    where = {"level": f"for {feature.level}", "missing": "where missing"}.get(
        feature.kind, f"where it is {feature.text(float(distinct[1]))}"
    )
    yield Pattern(rank, f"higher {where}", f"lower {where}")


def score_test(
    contrast: Contrast, residual: Floats, shape: Floats, inflation: float = 1.0
) -> Score:
    """A two-sided test for an (n,) shape in the (m,) residual, with the variance under no link."""
    sampling = contrast.sampling
    regressor = contrast.centred(shape[contrast.rows])
    terms = sampling.errors(regressor * residual)
    information = sampling.totals(sampling.weight * regressor**2)
    noise, total = inflation * float(np.sqrt(terms @ terms)), float(information.sum())
    # Both arms together may hold just one value of a shape that varies in a third.
    if noise == 0 or total < 1e-12:
        return Score(0.0, 1.0, 0.0)
    z = float(sampling.weight @ (regressor * residual)) / noise
    p = float(2 * special.stdtr(max(effective_rows(information) - 1, 1), -abs(z)))
    return Score(
        z, p, noise / float(np.sqrt(total * (sampling.weight @ contrast.treatment_residual**2)))
    )


def all_shapes(x: Floats, features: Sequence[Feature]) -> Iterator[tuple[int, Pattern]]:
    """Every shape of (n, d) covariates, each with the index of its feature."""
    for index, feature in enumerate(features):
        for shape in shapes(x[:, index], feature):
            yield index, shape
