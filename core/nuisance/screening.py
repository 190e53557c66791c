"""Whether a grouping is worth comparing within, judged by a quick linear model."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.nuisance.classifier import NEARLY_ZERO
from ite.core.nuisance.groups import Groups, group_part
from ite.core.rows import chunks
from ite.core.study import Floats, Study

_FITTED_CELLS = 4_000_000
# With less of the treatment's variation inside the groups, they were assigned whole.
_LEAST_WITHIN, _FEW_CHANGES = 0.25, 0.1
# In standard errors, chosen on `benchmarks/field.py`. Missing a confounder costs more than
# adjusting for a harmless column.
_EACH, _TOGETHER, _CLEAR = 1.2, 3.3, 2.3
_TINY = 1e-300


@attrs.frozen(eq=False)
class Residuals:
    """What lines in the covariates leave: of the (n, arms - 1) treatments, and of the outcome.

    `outcome`, (n,), is also rid of the average effects, as these rows show them.
    """

    treatment: Floats
    outcome: Floats

    @classmethod
    def of(cls, study: Study, columns: list[int], assigned: NDArray[Any]) -> Self:
        """Only these columns of x are read. `assigned`, (n,), has arms or amounts."""
        y = (study.y - study.y.mean()) / (study.y.std() or 1)
        left = np.column_stack([as_columns(assigned), y])
        left -= np.average(left, axis=0, weights=study.row_weights)
        step = len(study) * len(columns) // _FITTED_CELLS + 1
        x, root = (
            study.x[::step, columns].astype(np.float64),
            study.row_weights[::step, None] ** 0.5,
        )
        centre, spread = np.average(x, axis=0, weights=root[:, 0] ** 2), x.std(axis=0) + 1e-30
        z = (x - centre) / spread * root
        ridge = (1 + len(columns)) * np.eye(len(columns))
        slopes = np.linalg.solve(z.T @ z + ridge, z.T @ (left[::step] * root))
        for rows in chunks(len(study)):
            left[rows] -= np.clip((study.x[rows, columns] - centre) / spread, -9, 9) @ slopes
        treatment, outcome = left[:, :-1], left[:, -1] * study.y.std()
        return cls(treatment, outcome - treatment @ _slopes(treatment, outcome, study.row_weights))

    def offsets(self, groups: Groups) -> Floats:
        """(groups,) what each adds to the outcome, pooled towards nothing as its size warrants."""
        within = self._within(groups)
        outcome = self.outcome - self.treatment @ _slopes(within, self.outcome, groups.weight)
        sizes, share = np.bincount(groups.codes), Spread.of(outcome, groups).share
        return groups.means(outcome) * sizes * share / np.maximum(1 + (sizes - 1) * share, _TINY)

    def confound(self, groups: Groups) -> bool:
        """Whether the groups differ in both treatment and outcome, or clearly bias a comparison."""
        outcome, within = Spread.of(self.outcome, groups), self._within(groups)
        for treatment, inside in zip(self.treatment.T, within.T, strict=True):
            scores = outcome.z, Spread.of(treatment, groups).z
            if min(scores) > _EACH and sum(scores) > _TOGETHER:
                return True
            # Hausman's test: is the slope within the groups that between them?
            share = groups.sums(inside**2).sum() / max(groups.sums(treatment**2).sum(), _TINY)
            gaps = groups.sums((inside - share * treatment) * self.outcome)
            if abs(gaps.sum()) > _CLEAR * np.sqrt(gaps @ gaps):
                return True
        return False

    def cost(self, groups: Groups, assigned: NDArray[Any]) -> float:
        """The variance of a comparison within the groups, over that of one which ignores them."""
        noise = 1 - min(Spread.of(self.outcome, groups).share, 0.99)
        if assigned.dtype.kind == "f":
            return noise * float(self.treatment.var() / max(self._within(groups).var(), _TINY))
        arms = int(assigned.max()) + 1
        shares = np.array([groups.means(assigned == arm) for arm in range(arms)])
        mass, costs = groups.sums() / groups.sums().sum(), []
        for arm in range(1, arms):
            pair = shares[[0, arm]]
            both = (pair > 0).all(axis=0)
            inside = (1 / pair[:, both]).sum(axis=0) @ mass[both] / max(mass[both].sum(), 1e-9) ** 2
            costs.append(inside / (1 / (pair @ mass)).sum() if both.any() else np.inf)
        return float(max(costs) * noise)

    def _within(self, groups: Groups) -> Floats:
        return np.column_stack([each - group_part(each, [groups]) for each in self.treatment.T])


def as_columns(assigned: NDArray[Any]) -> Floats:
    """(n, k): an amount itself, or an indicator of each arm but the control."""
    column = assigned[:, None]
    return column if column.dtype.kind == "f" else (column == np.arange(1, column.max() + 1)) * 1.0


def assigned_whole(groups: Groups, assigned: NDArray[Any]) -> bool:
    """Whether treatment all but follows the groups, so that nothing is learnt within them."""
    if assigned.dtype.kind == "f":
        # However small an amount's changes are, only they are free of what sets a group's level.
        gaps = np.abs(assigned - groups.means(assigned)[groups.codes])
        return bool(np.mean(gaps > NEARLY_ZERO * np.ptp(assigned)) < _FEW_CHANGES)
    arms = ((assigned == arm) * 1.0 for arm in range(assigned.max() + 1))
    return any(1 - Spread.of(arm, groups).share < _LEAST_WITHIN for arm in arms)


@attrs.frozen
class Spread:
    """The share of a variance that lies between groups, and its score against none."""

    share: float
    z: float

    @classmethod
    def of(cls, values: Floats, groups: Groups) -> "Spread":
        weight = groups.weight
        values = values - np.average(values, weights=weight)
        variance = max(float(np.average(values**2, weights=weight)), _TINY)
        values = values / np.sqrt(variance)
        # Sums over the pairs of different rows in a group.
        products = groups.sums(values) ** 2 - groups.sums(weight * values**2)
        squares = groups.sums(weight * values**2) ** 2 - groups.sums(weight**3 * values**4)
        inside = values - groups.means(values)[groups.codes]
        spare = (groups.sums() - groups.sums(weight) / np.maximum(groups.sums(), _TINY)).sum()
        share = 1 - float(weight @ inside**2) / spare if spare > 1e-9 else 0.0
        return cls(max(share, 0.0), float(products.sum() / np.sqrt(max(2 * squares.sum(), 1e-9))))


def _slopes(columns: Floats, target: Floats, weight: Floats) -> Floats:
    weighted = columns.T * weight
    return np.asarray(np.linalg.lstsq(weighted @ columns, weighted @ target)[0])
