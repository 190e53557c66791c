"""A fitted surface."""

from typing import Any, Self

import attrs
import numpy as np

from ite.core import limits, saved
from ite.core.learner import Fitted, State
from ite.core.study import Floats, Ints
from ite.plugins.learners.surface.basis import MOST_BENDS, Bumps, Curves

# Few enough rows that their shapes stay in the processor's cache.
_CHUNK = 2048


@attrs.frozen(kw_only=True, eq=False)
class Sheet:
    """One fold's function. Shapes: slopes (shapes,) of the curves; heights (m,) of the bumps."""

    level: float
    slopes: Floats
    bumps: Bumps
    heights: Floats

    def __call__(self, values: Floats, places: Floats) -> Floats:
        """(n,) from what `Curves` gives."""
        shapes = self.slopes @ values + self.heights @ self.bumps(places)
        return self.level + shapes.astype(np.float64)

    @classmethod
    def from_state(cls, state: Any, curves: Curves) -> Self:
        rates = saved.array(state["bumps"]["rates"], len(curves.columns))
        centres = saved.array(state["bumps"]["centres"], None, len(rates))
        return cls(
            level=saved.number(state["level"]),
            slopes=saved.array(state["slopes"], len(curves.owners)),
            bumps=Bumps(rates=rates, centres=centres),
            heights=saved.array(state["heights"], len(centres)),
        )


@attrs.frozen(kw_only=True, eq=False)
class FittedSurface(Fitted):
    """The folds' sheets share their curves. They are in units of `scale`, about `centre`."""

    curves: Curves
    sheets: tuple[Sheet, ...]
    centre: float
    scale: float
    arms: int
    binary: bool

    def outcomes(self, x: Floats) -> Floats:
        return np.asarray(self.members(x).mean(axis=0))

    def members(self, x: Floats) -> Floats:
        members = np.empty((len(self.sheets), len(x), self.arms))
        for start in range(0, len(x), _CHUNK):
            rows = slice(start, start + _CHUNK)
            for arm in range(self.arms):
                read = self.curves(after_arm(x[rows], np.full(len(x[rows]), arm), self.arms))
                members[:, rows, arm] = [sheet(*read) for sheet in self.sheets]
        members = self.centre + self.scale * members
        return members.clip(0, 1) if self.binary else members

    def state(self) -> State:
        return attrs.asdict(self) | {"sheets": [attrs.asdict(sheet) for sheet in self.sheets]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        curves = _read_curves(state["curves"])
        saved.whole(len(state["sheets"]), 1, limits.MAX_FOLDS)
        return cls(
            curves=curves,
            sheets=tuple(Sheet.from_state(sheet, curves) for sheet in state["sheets"]),
            centre=saved.number(state["centre"]),
            scale=saved.number(state["scale"]),
            arms=saved.whole(state["arms"], 1, limits.MAX_ARMS),
            binary=saved.flag(state["binary"]),
        )


def after_arm(x: Floats, t: Ints, arms: int) -> Floats:
    """(n, arms - 1 + d): a flag for each treatment, then the covariates."""
    return x if arms == 1 else np.hstack([t[:, None] == np.arange(1, arms), x], dtype=x.dtype)


def _read_curves(state: Any) -> Curves:
    columns, bent = (saved.array(state[key], None, kinds="i") for key in ("columns", "bent"))
    spread = saved.array(state["spread"], len(columns))
    if (columns < 0).any() or (spread <= 0).any() or not np.isin(bent, range(len(columns))).all():
        raise ValueError("the scaling of the covariates is out of range")
    return Curves(
        columns=columns,
        knots=saved.array(state["knots"], len(columns), None),
        centre=saved.array(state["centre"], len(columns)),
        spread=spread,
        bent=bent,
        bends=saved.whole(state["bends"], 0, MOST_BENDS),
    )
