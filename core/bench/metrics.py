"""Scores for estimated effects. Arguments are (n,) arrays; treatments are 0 or 1."""

import numpy as np
from numpy.typing import ArrayLike

from ite.core.errors import IteError, warn
from ite.core.study import Floats

_MOST_NEIGHBOURS = 20_000


def pehe(effect: ArrayLike, true_effect: ArrayLike) -> float:
    """The root of the mean squared error of the effects."""
    estimate, truth = _columns(effect, true_effect)
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))


def eps_ate(effect: ArrayLike, true_effect: ArrayLike) -> float:
    """The absolute error of the average effect."""
    estimate, truth = _columns(effect, true_effect)
    return float(abs(estimate.mean() - truth.mean()))


def eps_ite(
    outcomes: ArrayLike, true_effect: ArrayLike, *, y: ArrayLike, treatment: ArrayLike
) -> float:
    """PEHE when each row's own outcome stands in for its prediction. `outcomes` is (n, 2)."""
    both = np.asarray(outcomes, dtype=float)
    if both.ndim != 2 or both.shape[1] != 2:
        raise IteError(f"outcomes must have one column for each of two arms, but is {both.shape}.")
    control, treated, seen, t = _columns(*both.T, y, treatment)
    return pehe(np.where(_treated(t), seen - control, treated - seen), true_effect)


def eps_att(effect: ArrayLike, *, y: ArrayLike, treatment: ArrayLike) -> float:
    """On randomised rows: the treated's mean effect against the difference of the arms' means."""
    estimate, seen, t = _columns(effect, y, treatment)
    treated = _treated(t, both=True)
    return float(abs(seen[treated].mean() - seen[~treated].mean() - estimate[treated].mean()))


def policy_risk(
    effect: ArrayLike, *, y: ArrayLike, treatment: ArrayLike, threshold: float = 0.0
) -> float:
    """On randomised rows: 1 less the mean outcome when effects above `threshold` are treated.

    It is NaN, with a warning, if the policy gives an arm to rows of which none received it.
    """
    risk = float(policy_risk_curve(effect, y=y, treatment=treatment, thresholds=[threshold])[0])
    if np.isnan(risk):
        warn("The policy risk is unknown: the policy gives an arm to rows that all had the other.")
    return risk


def policy_risk_curve(
    effect: ArrayLike, *, y: ArrayLike, treatment: ArrayLike, thresholds: ArrayLike
) -> Floats:
    """`policy_risk` at each threshold: treating all at -inf, and none at +inf."""
    estimate, seen, t = _columns(effect, y, treatment)
    order = np.argsort(estimate)
    treated, seen = _treated(t)[order], seen[order]
    spared = np.searchsorted(estimate[order], np.asarray(thresholds, dtype=float), side="right")

    def below(values: ArrayLike) -> Floats:
        return np.concatenate([[0.0], np.cumsum(values)])

    rows, total = below(treated), below(treated * seen)
    with np.errstate(invalid="ignore", divide="ignore"):
        if_treated = (total[-1] - total[spared]) / (rows[-1] - rows[spared])
        if_spared = below(~treated * seen)[spared] / below(~treated)[spared]
    share = spared / len(seen)
    value = np.where(share < 1, (1 - share) * if_treated, 0) + np.where(share, share * if_spared, 0)
    return np.asarray(1 - value)


def nearest_neighbour_pehe(
    effect: ArrayLike, X: ArrayLike, *, y: ArrayLike, treatment: ArrayLike
) -> float:
    """PEHE against the outcome of each row's nearest neighbour in the other arm. `X` is (n, d).

    Past 20,000 rows in an arm, that many evenly spaced ones are used.
    """
    from sklearn.metrics import pairwise_distances_argmin

    estimate, seen, t = _columns(effect, y, treatment)
    treated, x = _treated(t, both=True), np.asarray(X, dtype=float).reshape(len(t), -1)
    arms = [np.flatnonzero(treated), np.flatnonzero(~treated)]
    ones, zeros = (rows[:: (len(rows) - 1) // _MOST_NEIGHBOURS + 1] for rows in arms)
    gaps = [
        seen[ones] - seen[zeros[pairwise_distances_argmin(x[ones], x[zeros])]],
        seen[ones[pairwise_distances_argmin(x[zeros], x[ones])]] - seen[zeros],
    ]
    return pehe(estimate[np.concatenate([ones, zeros])], np.concatenate(gaps))


def _columns(*values: ArrayLike) -> list[Floats]:
    """Flat arrays of one length: (n,) less (n, 1) would silently broadcast."""
    arrays = [np.asarray(value, dtype=float) for value in values]
    arrays = [a[:, 0] if a.ndim == 2 and a.shape[1] == 1 else a for a in arrays]
    if len({a.shape for a in arrays}) > 1 or not arrays[0].size:
        shapes = ", ".join(str(a.shape) for a in arrays)
        raise IteError(
            f"A metric needs one value for each row in every argument, but got {shapes}."
        )
    return arrays


def _treated(t: Floats, *, both: bool = False) -> np.ndarray:
    if not np.isin(t, (0, 1)).all() or (both and t.min() == t.max()):
        raise IteError(f"This metric needs treatments 0 and 1, but got {np.unique(t)[:10]}.")
    return np.asarray(t == 1)
