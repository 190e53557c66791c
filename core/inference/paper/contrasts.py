"""Each comparison of two arms, on the scales that a paper quotes."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import attrs
import numpy as np

from ite.core.inference.findings.findings import Facts
from ite.core.inference.findings.results import Arm, Pair
from ite.core.inference.paper import e_values, risks
from ite.core.question.scores import Scores


def restated(found: Arm, scores: Scores, arm: int, facts: Facts) -> Arm:
    """The arm with its p-value, lift, risks and E-value. `scores` are those of its average."""
    if (effect := found.average) is None:
        return found
    lift = risks.lift(scores, arm, effect, facts.measure)
    found = attrs.evolve(found, p_value=scores.p_value(arm), lift=lift)
    if not facts.compares_groups:
        return found
    measure, confoundable = facts.measure, found.sensitivity and not facts.known_propensity
    if measure.chance_of is None:
        e_value = e_values.of_difference(scores, arm, effect) if confoundable else None
        return attrs.evolve(found, e_value=e_value)
    difference = risks.risk_difference(effect, measure)
    sides = risks.adjusted_risks(scores, arm, measure)
    ratio = risks.risk_ratio(sides.treated, sides.control, difference) if sides else None
    return attrs.evolve(
        found,
        risks=sides,
        risk_ratio=ratio,
        nnt=risks.number_needed(difference),
        e_value=e_values.of_risk_ratio(ratio) if ratio and confoundable else None,
    )


def pairs(scores: Scores, arms: Mapping[str, Arm], facts: Facts) -> Iterator[Pair]:
    """Each treatment against each earlier one, where all averages are for the same rows."""
    if not (scores.denominator == scores.denominator[:, :1]).all():
        return
    labels, size, unit = list(arms), scores.denominator[:, 0], np.eye(len(arms))
    for earlier, later in combinations(range(len(arms)), 2):
        mix = unit[later] - unit[earlier]
        found = scores.sampling.ratio(scores.numerator @ mix, size)
        effect = scores.supported(found, mix / scores.sampling.average(size)).estimate
        pair = Pair(arm=labels[later], against=labels[earlier], effect=effect)
        if (top := arms[pair.arm].risks) and (bottom := arms[pair.against].risks):
            difference = risks.risk_difference(effect, facts.measure)
            ratio = risks.risk_ratio(top.treated, bottom.treated, difference)
            pair = attrs.evolve(pair, risk_ratio=ratio, nnt=risks.number_needed(difference))
        yield pair


def omissions(arms: Mapping[str, Arm], paired: bool) -> Iterator[str]:
    """A sentence for each figure that a reader would look for in vain."""
    for label, arm in arms.items():
        if arm.risks and not arm.risk_ratio:
            yield (
                f"No risk ratio is given for {label!r}: the risk without it could be zero, so the "
                "ratio has no upper limit."
            )
    if len(arms) > 1 and not paired:
        yield (
            "The treatments are not compared with each other, since their averages are for "
            "different rows. To compare two, make one of them the control."
        )
