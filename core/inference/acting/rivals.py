"""Whether some other column orders new rows better than the model does."""

from collections.abc import Mapping

import attrs
import numpy as np
from scipy import special

from ite.core.inference.acting.budgets import Offers
from ite.core.inference.acting.queue import Claims, Queue
from ite.core.inference.findings.actions import Rival
from ite.core.inference.findings.goal import Goal
from ite.core.question.scores import Scores
from ite.core.sampling import Estimate
from ite.core.study import Floats


def judge_rivals(scores: Scores, goal: Goal, columns: Mapping[str, Floats]) -> dict[str, Rival]:
    """`columns` have a value for each row of the study, and the highest is treated first.

    Among several arms a row gets the model's choice either way, so only the order is compared.
    """
    offers, sampling = Offers.of(scores, goal), scores.sampling
    each = np.arange(len(scores)), offers.claims.arm - 1
    size = np.column_stack([scores.size(arm) for arm in range(1, scores.arms)])[each]
    counted = scores.denominator[each]
    excess = offers.gain - counted * sampling.average(offers.gain) / sampling.average(counted)
    excess /= sampling.average(size)

    def area(emphasis: Floats) -> Estimate:
        centre = sampling.average(emphasis * size) / sampling.average(size)
        return sampling.mean(excess * (emphasis - centre)).estimate

    # The areas are of effects, so the model's order here leaves out who would take up an offer.
    claims = Claims.of(scores.predicted, goal, attrs.evolve(scores.terms, take_up=None))
    own, found = _middle(Queue.of(scores, claims.benefit)), {}
    for name, values in columns.items():
        queue = Queue.of(scores, values[scores.source])
        found[name] = Rival(
            qini=area(-_middle(queue)),
            autoc=area(-_mean_log(queue)),
            versus_model=area(own - _middle(queue)),
        )
        if goal.budget is not None:
            chance = Queue.of(scores, values[scores.source], by_cost=True).within(goal.budget)
            found[name] = attrs.evolve(
                found[name],
                gain=offers.worth(chance),
                gain_versus_model=offers.worth(chance - offers.listed(goal.budget)),
            )
    return found


def _middle(queue: Queue) -> Floats:
    return (queue.front + queue.back) / 2


def _mean_log(queue: Queue) -> Floats:
    """(n,) the mean logarithm of the places that a row and its ties take up."""
    front, back = queue.front, np.maximum(queue.back, queue.front + 1e-12)
    return np.asarray(
        (special.xlogy(back, back) - special.xlogy(front, front)) / (back - front) - 1
    )
