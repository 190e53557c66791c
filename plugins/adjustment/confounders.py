"""Hidden confounding, measured against the covariates that confound most.

A covariate's strength is what the outcome and the treatment's weights would lose without it.
Fitting again without each would be slow, so one additive regression finds each column's own part.
"""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy import sparse, special

from ite.core.inference.columns import by_column
from ite.core.nuisance.propensity import CLIP
from ite.core.question.diagnostics import Confounder, Sensitivity
from ite.core.sampling import TINY, Estimate
from ite.core.study import Feature, Floats, Ints

_ROWS, _CELLS = 20_000, 2_000_000
_MOST_TERMS, _ROWS_PER_TERM = 200, 5
_KEPT = 5
_NEGLIGIBLE = 0.001
_NEARLY_SURE = CLIP / 10  # A rare arm is clipped lower than others.
_FAR = 4.0  # standard deviations
# Averaging a logistic curve over noise of variance v divides its slope by sqrt(1 + this * v).
_FLATTENING = 0.346


@attrs.frozen(kw_only=True, eq=False)
class OwnParts:
    """What each of c `columns` alone accounts for, on m of the study's `rows`.

    weight (m,): sums to 1.   treatment (m, c): each column's part of what drives the treatment.
    outcome (c,): the variance of its part of the outcome, beyond chance.
    """

    columns: list[str]
    rows: Ints
    weight: Floats
    treatment: Floats
    outcome: Floats

    @classmethod
    def of(
        cls,
        x: Floats,
        features: Sequence[Feature],
        *,
        rows: Ints,
        weight: Floats,
        y: Floats,
        received: Floats,
        drive: Floats,
        groupings: Sequence[Ints],
    ) -> Self:
        """Only `rows` are read of x, (n, d), and of the others, (n,).

        `received` is the treatment, and `drive` what it follows: its log odds, or a dose itself.
        What `groupings` account for is nobody's part.
        """
        size = int(np.clip(_CELLS // max(len(features), 1), _ROWS // 10, _ROWS))
        if len(rows) > size:
            rows = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
        weight = weight[rows] / weight[rows].sum()
        root, codes = weight[:, None] ** 0.5, [each[rows] for each in groupings]
        targets = _centred(np.column_stack([drive[rows], y[rows], received[rows]]), weight, codes)
        blocks = _strongest(x[rows], features, targets[:, :2] * weight[:, None])
        terms = _centred(np.hstack([*blocks.values(), targets[:, :0]]), weight, codes)
        ends = np.cumsum([0, *(block.shape[1] for block in blocks.values())])
        places = [slice(*ends[i : i + 2]) for i in range(len(blocks))]
        treatment = terms @ _own_slopes(terms * root, targets[:, 0] * root[:, 0], places)[0]
        beside = targets[:, 2:] / (targets[:, 2].std() or 1)
        terms = np.hstack([terms, beside]) * root
        slopes, left = _own_slopes(terms, targets[:, 1] * root[:, 0], places)
        by_chance = np.diff(ends) * left / max(1 / (weight @ weight) - terms.shape[1], 1)
        outcome = np.maximum(((terms @ slopes) ** 2).sum(axis=0) - by_chance, 0)
        return cls(
            columns=[*blocks], rows=rows, weight=weight, treatment=treatment, outcome=outcome
        )

    def gain_in_weights(self, log_odds: Floats, population: str) -> Floats:
        """(c,) by what share each column raises the mean square of the inverse weights."""
        whole = log_odds[self.rows, None]
        without = (whole - self.treatment) / np.sqrt(1 + _FLATTENING * self.treatment_variance)

        def mean_square(logits: Floats) -> Floats:
            chance = special.expit(logits).clip(_NEARLY_SURE, 1 - _NEARLY_SURE)
            spread = chance * (1 - chance)
            tilt = {"treated": chance, "overlap": spread}.get(population, np.ones_like(whole))
            return np.asarray(self.weight @ (tilt**2 / spread) / (self.weight @ tilt) ** 2)

        return np.maximum(mean_square(whole) / mean_square(without) - 1, 0)

    @property
    def treatment_variance(self) -> Floats:
        return np.asarray(self.weight @ self.treatment**2)

    def confounders(
        self, gain: Floats, average: Estimate, noise: float, reach: float
    ) -> tuple[Confounder, ...]:
        """The strongest. `noise` is the outcome's variance left; `reach` as in `robustness`.

        The bias is at most sqrt(reach * share of the noise * gain), by Chernozhukov et al.
        """
        nearest, found = min(max(average.low, 0.0), average.high), []
        shares = (self.outcome / max(noise, TINY)).tolist()
        for column, more, share in zip(self.columns, gain.tolist(), shares, strict=True):
            if min(more, share) < _NEGLIGIBLE or not (most := (reach * more) ** 0.5):
                continue
            # Past all of the noise, only its hold on the treatment can grow.
            erase, doubt = (
                max(abs(shift) / most / share**0.5, (shift / most) ** 2)
                for shift in (average.value, nearest)
            )
            found.append(
                Confounder(
                    column=column,
                    treatment=more / (1 + more),
                    outcome=min(share, 1.0),
                    bias=most * min(share, 1.0) ** 0.5,
                    to_erase=erase,
                    to_doubt=doubt,
                )
            )
        return tuple(sorted(found, key=lambda each: -each.bias)[:_KEPT])


def _strongest(x: Floats, features: Sequence[Feature], targets: Floats) -> dict[str, Floats]:
    """(m, terms) for as many columns as can be afforded, by their links with (m, 2) targets."""
    blocks, links = {}, {}
    for column, indices in by_column(features).items():
        block = _standard(x[:, indices].astype(np.float64))
        if features[indices[0]].kind in ("number", "date") and len(np.unique(block[:, 0])) > 2:
            line = block[:, :1] = block[:, :1].clip(-_FAR, _FAR)
            block = np.hstack([block, _standard(line**2)])
        blocks[column], links[column] = block, ((block.T @ targets) ** 2).sum(axis=0).prod()
    room, chosen = min(_MOST_TERMS, len(x) // _ROWS_PER_TERM), {}
    for column in sorted(links, key=lambda name: -links[name]):
        if blocks[column].shape[1] <= room:
            chosen[column], room = blocks[column], room - blocks[column].shape[1]
    return chosen


def _standard(values: Floats) -> Floats:
    values = values - values[0]  # A constant is then exactly zero.
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + TINY))


def _centred(values: Floats, weight: Floats, groupings: Sequence[Ints]) -> Floats:
    """(m, j) values less their means in each grouping in turn."""
    values = values - weight @ values
    for codes in groupings:
        members = sparse.csr_array((weight, (codes, np.arange(len(codes)))))
        values -= (members @ values / (members.sum(axis=1)[:, None] + TINY))[codes]
    return values


def _own_slopes(terms: Floats, target: Floats, places: Sequence[slice]) -> tuple[Floats, float]:
    """(terms, c) how the slopes change when each block is left out; and the squared error."""
    inverse = np.linalg.inv(terms.T @ terms + 1e-6 * np.eye(terms.shape[1]))
    slopes, changes = inverse @ (target @ terms), np.empty((terms.shape[1], len(places)))
    for index, own in enumerate(places):
        changes[:, index] = inverse[:, own] @ np.linalg.solve(inverse[own, own], slopes[own])
    return changes, float(((target - terms @ slopes) ** 2).sum())


def robustness(average: Estimate, reach: float) -> Sensitivity:
    """`reach` is the outcome's noise times the mean square of the weights on it."""

    def needed(shift: float) -> float:
        return 2 / (1 + (1 + 4 * reach / shift**2) ** 0.5) if shift**2 > 0 else 0.0

    nearest = min(abs(average.low), abs(average.high)) if average.excludes_zero else 0.0
    return Sensitivity(estimate=needed(average.value), interval=needed(nearest))
