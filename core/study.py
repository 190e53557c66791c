"""The numbers that every learner and statistic works on."""

from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


@attrs.frozen(kw_only=True)
class Feature:
    """What one column of `Study.x` means in the user's table.

    number: the column's own value, in its own units.   date: days since 1970-01-01.
    level: 1 where the column equals `level`.           missing: 1 where the column is empty.
    """

    column: str
    kind: Literal["number", "date", "level", "missing"] = "number"
    level: str | None = None

    @property
    def name(self) -> str:
        if self.kind == "level":
            return f"{self.column} = {self.level}"
        return f"{self.column} is missing" if self.kind == "missing" else self.column


@attrs.frozen(kw_only=True, eq=False)
class Study:
    """Covariates, treatment and outcome as finite arrays, unscaled.

    Shapes: x (n, d) float32; t (n,) in 0..arms-1, with 0 the control; y (n,) float64, 0 or 1 if
    `binary`; weight (n,), not negative; cluster (n,) integer codes; propensity (n, arms), known or
    out of fold. With `arms == 1` a study is a plain regression, as in a second stage.
    """

    x: Floats
    t: Ints
    y: Floats
    arms: int = 2
    binary: bool = False
    weight: Floats | None = None
    cluster: Ints | None = None
    propensity: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def row_weights(self) -> Floats:
        """(n,) weights with mean 1."""
        return np.ones(len(self)) if self.weight is None else self.weight / self.weight.mean()

    def take(self, rows: NDArray[Any]) -> Self:
        """The study on some of its rows, given as indices or as a mask."""
        fields = attrs.asdict(self, recurse=False).items()
        return attrs.evolve(self, **{k: v[rows] for k, v in fields if isinstance(v, np.ndarray)})
