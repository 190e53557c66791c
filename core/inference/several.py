"""Several outcomes of one study, with tests that allow for their number."""

from collections.abc import Mapping

import attrs
import numpy as np

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.goal import Status
from ite.core.inference.findings.readouts import Effect, Readout
from ite.core.inference.methods import variation
from ite.core.inference.methods.drivers import find_drivers
from ite.core.inference.paper.risks import lift
from ite.core.question.scores import Scores
from ite.core.question.words import Labels, Measure
from ite.core.sampling import ALPHA, holm

# The first outcome spends all of ALPHA. Unless it shows an effect, the others share a fifth as
# much again, so that where nothing works the chance of any claim stays under 6%.
_AFTER_A_NULL = 5
_WORST_FIRST: tuple[Status, ...] = ("fails", "unclear", "holds")


def readout(scores: Scores, labels: Labels, measure: Measure, seed: int) -> Readout:
    """One outcome's, as if it stood alone."""
    averaged, arms, varies = scores.averaged or scores, {}, None
    if labels.features:
        judged = scores.for_judging(seed)
        slopes = [variation.blp_test(judged, arm) for arm in range(1, scores.arms)]
        drivers = find_drivers(scores.for_searching(seed), labels.features)
        varies = variation.p_values(slopes, variation.outcome_trends(judged), drivers)
    for arm, label in enumerate(labels.arms[1:], start=1):
        average, p = averaged.average(arm).estimate, averaged.p_value(arm)
        arms[label] = Effect(
            ate=average.value,
            ate_low=average.low,
            ate_high=average.high,
            ate_se=average.se,
            p_value=p,
            p_alone=p,
            lift=lift(averaged, arm, average, measure),
            heterogeneity_p=varies[arm - 1][0] if varies else None,
        )
    return Readout(arms=arms, measure=measure)


def with_outcomes(found: Findings, further: Mapping[str, Readout]) -> Findings:
    """With every outcome's readout, by Holm's method within each arm, and each guardrail's test."""
    if not further and not found.goal.guardrails:
        return found
    first, others = {}, {name: dict(each.arms) for name, each in further.items()}
    for label, arm in found.arms.items():
        shared = {
            name: getattr(arm, name) for name in attrs.fields_dict(Effect) if name != "p_alone"
        }
        first[label] = Effect(**shared, p_alone=shared["p_value"])
        effects = [arms[label] for arms in others.values()]
        factor = 1 if first[label].p_value < ALPHA else _AFTER_A_NULL
        tests = holm(factor * np.array([effect.p_alone for effect in effects])).tolist()
        spreads = holm(np.array([effect.heterogeneity_p or 0.0 for effect in effects])).tolist()
        for arms, effect, p, spread in zip(others.values(), effects, tests, spreads, strict=True):
            varies = None if effect.heterogeneity_p is None else spread
            arms[label] = attrs.evolve(effect, p_value=p, heterogeneity_p=varies)
    outcomes = {found.labels.outcome: Readout(arms=first, measure=found.measure)}
    outcomes |= {name: attrs.evolve(further[name], arms=arms) for name, arms in others.items()}
    statuses = {
        name: {
            label: worst([rail.status(effect.average) for rail in rails])
            for label, effect in each.arms.items()
        }
        for name, each in outcomes.items()
        if (rails := [rail for rail in found.goal.guardrails if rail.outcome == name])
    }
    return attrs.evolve(found, outcomes=outcomes, guardrails=statuses)


def worst(statuses: list[Status]) -> Status:
    return min(statuses, key=_WORST_FIRST.index)
