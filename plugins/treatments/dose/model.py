"""Each row's curve over the doses, and its slope."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from ite.core import limits, saved
from ite.core.learner import Fitted, Learner, State, restore
from ite.core.rows import chunks, in_chunks
from ite.core.study import Floats
from ite.plugins.adjustment.regressions import Regression
from ite.plugins.treatments.dose.propensity import MASSES, GeneralisedPropensity

_TRIED = 11

Curves = Callable[[Floats], Floats]
"""For n rows: from (n,) doses to (..., n) outcomes."""


def curves_of(outcomes: Callable[[Floats], Floats], edges: Floats, x: Floats) -> Curves:
    """`outcomes` reads x with the dose last, and has an arm for each interval between `edges`."""

    def curves(dose: Floats) -> Floats:
        found = outcomes(np.hstack([x, dose[:, None]], dtype=np.float32))
        return found[..., np.arange(len(x)), np.searchsorted(edges, dose)]

    return curves


def level_and_slope(
    curves: Curves, mean: Floats, spread: Floats, nodes: Floats
) -> tuple[Floats, Floats]:
    """(..., n) each: the line that best fits a row's curve over the doses it might have had."""
    doses = (mean + nodes[:, None] * spread).clip(0, 1)
    gaps = doses - MASSES @ doses
    heights = np.stack([curves(dose) for dose in doses], axis=-2)
    level = MASSES @ heights
    slope = MASSES @ (gaps * (heights - level[..., None, :])) / np.maximum(MASSES @ gaps**2, 1e-12)
    return level + slope * (mean - MASSES @ doses), slope


@attrs.frozen(kw_only=True, eq=False)
class DoseModel(Fitted):
    """Its two arms are 0 and the slope, for one unit of the user's: `span` of them make 1.

        slope(x) = trust * (the surface's slope - centre) + correction(x)

    With no `correction`, it is the surface's own. A row's curve is the surface, turned about its
    usual dose until it has that slope. `band` has the average curve's places, then its errors.
    """

    surface: Fitted
    edges: Floats
    usual: GeneralisedPropensity
    span: float
    binary: bool
    trust: float = 1.0
    centre: float = 0.0
    correction: Regression | None = None
    band: Floats = attrs.field(factory=lambda: np.zeros((2, 0)))

    @property
    def learnt(self) -> Fitted:
        return self.surface

    def outcomes(self, x: Floats) -> Floats:
        return np.asarray(self.members(x).mean(axis=0))

    def members(self, x: Floats) -> Floats:
        slope = self._slopes(x, *self.usual(x))[1] / self.span
        return np.stack([np.zeros_like(slope), slope], axis=-1)

    def curves(self, x: Floats) -> Curves:
        """From (n,) doses to each member's (members, n) outcomes for these rows."""
        mean, spread = self.usual(x)
        surface = curves_of(self.surface.members, self.edges, x)
        turn = 0.0 if self.correction is None else -np.subtract(*self._slopes(x, mean, spread))

        def curve(dose: Floats) -> Floats:
            found = surface(dose) + turn * (dose - mean)
            return found.clip(0, 1) if self.binary else found

        return curve

    def plausible(self, x: Floats) -> Floats:
        """(2, n) limits of the doses that 95% of rows like these had."""
        mean, spread = self.usual(x)
        return np.asarray(mean + self.usual.plausible[:, None] * spread).clip(0, 1)

    def best(self, x: Floats, sign: int, cost: float) -> Floats:
        """(n,) plausible doses of the most worth. `cost` is for the whole range."""
        found = []
        for rows in chunks(x):
            curve, (low, high) = self.curves(rows), self.plausible(rows)
            doses = np.linspace(low, high, _TRIED)
            worth = np.array([sign * curve(dose).mean(axis=0) - cost * dose for dose in doses])
            top, each = worth.argmax(axis=0), np.arange(len(rows))
            inner = top.clip(1, _TRIED - 2)
            before, at, after = (worth[inner + step, each] for step in (-1, 0, 1))
            # The peak of the parabola through the best dose and its neighbours.
            shift = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-300)
            place = (top + shift * (top == inner)) / (_TRIED - 1)
            found.append(np.clip(low + (high - low) * place, low, high))
        return np.concatenate(found)

    def state(self) -> State:
        return attrs.asdict(self, recurse=False) | {
            "surface": self.surface.state(),
            "usual": self.usual.state(),
            "correction": self.correction and self.correction.state(),
        }

    @classmethod
    def restore(cls, learner: Learner, state: Any) -> Self:
        edges = saved.array(state["edges"], None)
        saved.whole(len(edges), 0, limits.MAX_ARMS)
        return cls(
            surface=restore(learner, state["surface"]),
            edges=edges,
            usual=GeneralisedPropensity.restore(state["usual"]),
            band=saved.array(np.asarray(state["band"]), 2, None),
            binary=saved.flag(state["binary"]),
            correction=state["correction"] and Regression.restore(state["correction"]),
            **{name: saved.number(state[name]) for name in ("span", "trust", "centre")},
        )

    def _slopes(self, x: Floats, mean: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """(members, n): the surface's, and the model's."""
        surface = curves_of(self.surface.members, self.edges, x)
        own = level_and_slope(surface, mean, spread, self.usual.nodes)[1]
        if self.correction is None:
            return own, own
        added = self.correction.model.members(x)[..., 0]
        added = added if len(added) == len(own) else added.mean(axis=0)
        return own, self.trust * (own - self.centre) + added


@attrs.frozen(eq=False)
class AtDoses(Fitted):
    """A model whose x ends with `count` doses for each row, which are its arms."""

    model: DoseModel
    count: int

    def outcomes(self, x: Floats) -> Floats:
        return np.asarray(in_chunks(lambda rows: self.members(rows).mean(axis=0), x))

    def members(self, x: Floats) -> Floats:
        curve = self.model.curves(x[:, : -self.count].astype(np.float32))
        return np.stack([curve(dose) for dose in x[:, -self.count :].T], axis=-1)
