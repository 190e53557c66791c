"""Reasons to doubt a result: poor overlap, imbalance and hidden confounding."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from ite.core.inference.columns import encoded_columns
from ite.core.nuisance.propensity import CLIP
from ite.core.question.diagnostics import Balance, Confounder, Overlap, Sensitivity, histogram
from ite.core.question.scores import Scores
from ite.core.question.treatment import Population
from ite.core.sampling import TINY, effective_rows
from ite.core.study import Feature, Floats, Ints
from ite.plugins.adjustment.confounders import OwnParts, robustness
from ite.plugins.treatments.arms.aipw import AIPW
from ite.plugins.treatments.arms.baseline import common_features, standardised

_BALANCE_KEPT = 12


def overlap(table: AIPW, arm: int) -> Overlap:
    chance, weight = table.assigned.against_control(arm), table.sampling.weight
    treated, control = table.study.t == arm, table.study.t == 0
    counted = weight * table.compared[:, arm - 1]
    return Overlap(
        treated=histogram(chance[treated], weight[treated], (0.0, 1.0)),
        control=histogram(chance[control], weight[control], (0.0, 1.0)),
        effective_treated=effective_rows(counted * table.inverse(arm)),
        effective_control=effective_rows(counted * table.inverse(0)),
    )


def balance(
    table: AIPW, riesz: Floats, arm: int, features: Sequence[Feature], groupings: Sequence[str]
) -> tuple[Balance, ...]:
    """The least balanced features, before or after weighting by `riesz`, (n,).

    Each of the columns in `groupings` is also judged over all its levels at once, and an encoded
    column over all its features.
    """
    x = table.study.x[:, : len(features)]
    before, after, variances = [], [], []
    for side in (arm, 0):
        rows = (table.study.t == side) & table.seen
        # Shifted, so that a constant column has a variance of exactly zero.
        values, weight = x[rows].astype(np.float64) - x[0], table.sampling.weight[rows]
        before.append(np.average(values, 0, weight))
        after.append(np.average(values, 0, weight * (abs(riesz[rows]) + TINY)))
        variances.append(np.average((values - before[-1]) ** 2, 0, weight))
    differences = np.stack([before[0] - before[1], after[0] - after[1]])
    raw, weighted = standardised(differences, (variances[0] + variances[1]) / 2)
    usable = common_features(x, features)
    worst_after = usable[np.argsort(-np.abs(weighted[usable]))][: _BALANCE_KEPT // 3]
    worst_before = usable[np.argsort(-np.abs(raw[usable]))]
    kept = list(dict.fromkeys([*worst_after, *worst_before]))[:_BALANCE_KEPT]
    gaps = [Balance(features[i].name, float(raw[i]), float(weighted[i])) for i in kept]
    sides = [(table.study.t == side) * table.seen * table.sampling.weight for side in (arm, 0)]
    weighed = [side * (abs(riesz) + TINY) for side in sides]
    for name, own in encoded_columns(features).items():
        gaps.append(Balance(name, _widest_gap(x[:, own], *sides), _widest_gap(x[:, own], *weighed)))
    for name in groupings:
        codes = table.study.levels[name]
        gaps.append(Balance(f"{name}, all levels", _gap(codes, *sides), _gap(codes, *weighed)))
    return tuple(sorted(gaps, key=lambda gap: -abs(gap.before)))


def _gap(codes: Ints, first: Floats, second: Floats) -> float:
    """How far two weightings differ over all levels, in standard deviations, beyond chance."""
    first, second = first / first.sum(), second / second.sum()
    shares = np.bincount(codes, first + second) / 2 + TINY
    noise = np.bincount(codes, first**2 + second**2) / shares
    distance = (np.bincount(codes, first - second) ** 2 / shares).sum()
    return _beyond_chance(distance, noise)


def _widest_gap(x: Floats, first: Floats, second: Floats) -> float:
    """Likewise for (n, k) features: the Mahalanobis distance between the two weighted means."""
    first, second = first / first.sum(), second / second.sum()
    shares = (first + second) / 2
    x = x - shares @ x
    variances, axes = np.linalg.eigh((x.T * shares) @ x)
    varies = variances > 1e-9 * variances.max()
    z = x @ axes[:, varies] / np.sqrt(variances[varies])
    return _beyond_chance(np.sum(((first - second) @ z) ** 2), (first**2 + second**2) @ z**2)


def _beyond_chance(squared: float, noise: Floats) -> float:
    """A distance, less three errors of what terms with these variances add to its square."""
    return float(max(squared - noise.sum() - 3 * np.sqrt(2 * noise @ noise), 0.0) ** 0.5)


def hidden_confounding(
    table: AIPW,
    scores: Scores,
    arm: int,
    population: Population,
    features: Sequence[Feature],
    groupings: Sequence[Ints],
) -> tuple[Sensitivity, tuple[Confounder, ...]]:
    """Robustness values from the bound of Chernozhukov et al., and the strongest `features`.

    A confounder that explains a share r of what is left in both the outcome and the treatment
    weights moves the average by at most sqrt(noise * leverage) * r / sqrt(1 - r).
    """
    assert scores.thin is not None
    sampling, chances, average = table.sampling, table.reached.chances, scores.average(arm).estimate
    noise = sampling.average(table.residual**2) / sampling.average(table.seen)
    size = max(sampling.average(scores.denominator[:, arm - 1]), 1e-9)
    plain = sampling.average(scores.thin.riesz[:, arm - 1] ** 2) / size**2
    debiased = 2 * sampling.average(1 / chances[:, arm] + 1 / chances[:, 0]) - plain
    everyone = population == "all" and table.compared.all()
    reach = noise * (debiased if everyone and debiased > 0 else plain)
    if not features:
        return robustness(average, reach), ()
    log_odds = special.logit(table.assigned.against_control(arm, CLIP / 10))
    parts = OwnParts.of(
        table.study.x,
        features,
        rows=np.flatnonzero(scores.treatment_residual[:, arm - 1]),
        weight=sampling.weight,
        y=table.study.y,
        received=table.study.t == arm,
        drive=log_odds,
        groupings=groupings,
    )
    gain = parts.gain_in_weights(log_odds, population)
    return robustness(average, reach), parts.confounders(gain, average, noise, reach)
