"""An effect restated: as a lift; and on a chance, as risks, their ratio and a number to treat."""

import attrs
import numpy as np

from ite.core.inference.findings.results import NumberNeeded, Risks
from ite.core.question.scores import Scores
from ite.core.question.words import Measure
from ite.core.sampling import Estimate, critical_value
from ite.core.study import Floats

_Z = critical_value(np.inf)
# A smaller risk or difference is rounding, and its inverse would mean nothing.
_NIL = 1e-12


def adjusted_risks(scores: Scores, arm: int, measure: Measure) -> Risks | None:
    if (levels := _levels(scores, arm, chance=True)) is None:
        return None
    if measure.chance_of == "no event":
        levels = [Estimate(1 - e.value, e.se, 1 - e.high, 1 - e.low) for e in levels]
    return Risks(*map(_as_chance, levels))


def lift(scores: Scores, arm: int, effect: Estimate, measure: Measure) -> Estimate | None:
    """The effect over the control's mean, by Fieller's interval; None unless both are positive."""
    if not scores.ratio_scale:
        return None
    if (levels := _levels(scores, arm, chance=measure.chance_of is not None)) is None:
        return None
    treated, control = levels if measure.chance_of is None else map(_as_chance, levels)
    if treated.low <= 0 and (measure.low is None or measure.low < 0 or treated.value < 0):
        return None
    if (ratio := risk_ratio(treated, control, effect)) is None:
        return None
    return Estimate(ratio.value - 1, ratio.se, ratio.low - 1, ratio.high - 1)


def risk_difference(effect: Estimate, measure: Measure) -> Estimate:
    if measure.chance_of == "event":
        return effect
    return effect.times(-1)


def risk_ratio(top: Estimate, bottom: Estimate, difference: Estimate) -> Estimate | None:
    """The ratios r for which `top - r * bottom` could be zero; None if they have no upper end.

    That margin is built from the two risks' own (Donner and Zou 2012), and their correlation is the
    one that gives the margin of the `difference`. So 1 lies inside when 0 lies inside that.
    """
    inverse = _least_ratio(bottom, top, difference.high - difference.value)
    if inverse <= _NIL:
        return None
    value = top.value / bottom.value
    low = min(_least_ratio(top, bottom, difference.value - difference.low), value)
    high = max(1 / inverse, value)
    return Estimate(value, (high - low) / (2 * _Z), low, high)


def number_needed(difference: Estimate) -> NumberNeeded | None:
    """The inverse of a risk difference and of its limits (Altman 1998); None if it is zero."""
    if (size := abs(difference.value)) <= _NIL:
        return None
    more = difference.value > 0
    near, far = (difference.low, difference.high) if more else (-difference.high, -difference.low)
    return NumberNeeded(
        value=1 / min(size, 1),
        se=difference.se / size**2,
        low=1 / min(far, 1),
        high=1 / min(near, 1) if near > _NIL else None,
        opposite=1 / min(-near, 1) if near < -_NIL else None,
        more=more,
    )


def _levels(scores: Scores, arm: int, *, chance: bool) -> list[Estimate] | None:
    """The mean with the treatment, and without; None if the design does not say the second."""
    if scores.untreated is not None:
        untreated = scores.untreated[:, arm - 1]
    elif (scores.denominator[:, arm - 1] == 1).all():
        untreated = scores.baseline
    else:
        return None
    sides = (untreated + scores.numerator[:, arm - 1], 1), (untreated, -1)
    levels = [_level(scores, arm, values, sign, chance) for values, sign in sides]
    return levels if all(np.isfinite(level.se) for level in levels) else None


def _level(scores: Scores, arm: int, values: Floats, sign: int, chance: bool) -> Estimate:
    """The mean of (n,) scores for one side: the treated if `sign` is 1, and the control if -1."""
    sampling, size, thin = scores.sampling, scores.denominator[:, arm - 1], scores.thin
    if scores.expected is not None:
        return sampling.anderson_rubin(values, size).estimate
    found = sampling.ratio(values, size)
    if thin is None:
        return found.estimate
    own = slice(arm - 1, arm)
    thin = attrs.evolve(
        thin,
        riesz=np.maximum(sign * thin.riesz[:, own], 0),
        due=thin.due[:, own],
        unknown=None if thin.unknown is None else thin.unknown[:, own],
    )
    below, above = thin.beyond(np.array([1 / sampling.average(size)]), sampling, found.freedom)
    level = attrs.evolve(found, beyond=(below, above)).estimate
    if not chance:
        return level
    # A few events show that a risk is not zero, though a normal margin would reach there.
    if above and not below and 0 < level.value < 0.5:
        return attrs.evolve(level, low=_short_of_zero(level.value, level.low))
    if below and not above and 0.5 < level.value < 1:
        return attrs.evolve(level, high=1 - _short_of_zero(1 - level.value, 1 - level.high))
    return level


def _short_of_zero(value: float, low: float) -> float:
    """The lower limit, with its margin taken on the log scale."""
    return float(value * np.exp(low / value - 1))


def _as_chance(level: Estimate) -> Estimate:
    """Corrected predictions can stray past 0 or 1. The inner margin moves with the estimate."""
    shift = float(np.clip(level.value, 0, 1)) - level.value
    value, low, high = np.clip(np.add([level.value, level.low, level.high], shift), 0, 1).tolist()
    return Estimate(value, level.se, low, high)


def _least_ratio(top: Estimate, bottom: Estimate, margin: float) -> float:
    """The lower limit of `top / bottom`, where `margin` lies below their difference."""
    down, up = top.value - top.low, bottom.high - bottom.value
    covariance = min((down**2 + up**2 - margin**2) / 2, down * up)
    # The smaller root of (top - r bottom)^2 = down^2 + r^2 up^2 - 2 r covariance.
    a, b, c = bottom.value**2 - up**2, top.value * bottom.value - covariance, top.value**2 - down**2
    if top.low <= _NIL or (divisor := b + max(b**2 - a * c, 0) ** 0.5) <= 0:
        return 0.0
    return float(c / divisor)
