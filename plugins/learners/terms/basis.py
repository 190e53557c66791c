"""The terms that a model is a sum of: products of simple shapes, each of one covariate."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ite.core.study import Floats

EVERY_ARM = -1

# Each is a function of a scaled covariate less its knot. Model files name them: add, never alter.
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "line": lambda u: u,
    "square": lambda u: u * u,
    "cube": lambda u: u * u * u,
    "log": lambda u: np.log(np.maximum(u, 1e-6)),
    "above": lambda u: (u > 0).astype(u.dtype),
    "below": lambda u: (u <= 0).astype(u.dtype),
    "rise": lambda u: np.maximum(u, 0),
    "fall": lambda u: np.minimum(u, 0),
    "bend": lambda u: np.tanh(1.3 * u),
}


class Factor(NamedTuple):
    feature: int
    shape: str
    knot: float


class Term(NamedTuple):
    """The product of `factors`, which are sorted, in one arm or in `EVERY_ARM`."""

    arm: int
    factors: tuple[Factor, ...]


def factor_values(z: Floats, factor: Factor) -> Floats:
    """(n,) from scaled covariates `z`, (d, n)."""
    return SHAPES[factor.shape](z[factor.feature] - factor.knot)


def products(z: Floats, terms: Sequence[Term], known: dict[Factor, Floats]) -> Floats:
    """(terms, n) values, whatever the arm, from `z`, (d, n). `known` caches the factors."""
    values = np.ones((len(terms), z.shape[1]), dtype=z.dtype)
    for row, term in zip(values, terms, strict=True):
        for factor in term.factors:
            if factor not in known:
                known[factor] = factor_values(z, factor)
            row *= known[factor]
    return values
