"""Gain against budget, and the budget that gains most."""

from typing import Self

import attrs
import numpy as np

from ite.core.inference.acting.queue import Claims, Queue
from ite.core.inference.findings.actions import Budgets, Spending
from ite.core.inference.findings.goal import Goal
from ite.core.inference.methods.policy import Harms, net_scores
from ite.core.question.scores import Scores
from ite.core.sampling import ALPHA, MIN_CELL, Estimate, critical_value
from ite.core.study import Floats

_GRID = (0.01, 0.02, *(step / 20 for step in range(1, 21)))
_DRAWS = 4_000
_NOTHING = Spending(budget=0.0, treated=0.0, gain=Estimate(0.0, 0.0, 0.0, 0.0), random=0.0)


@attrs.frozen(kw_only=True, eq=False)
class Offers:
    """Scored rows, each with the treatment that the model would give it.

    chosen (n, k): marks that arm. net (n, k): scores for each arm's gain; gain (n,): for its own.
    """

    scores: Scores
    sign: int
    claims: Claims
    queue: Queue
    chosen: Floats
    net: Floats
    gain: Floats

    @classmethod
    def of(cls, scores: Scores, goal: Goal) -> Self:
        claims = Claims.of(scores.predicted, goal, scores.terms)
        net = net_scores(scores, goal)[:, 1:]
        chosen = np.eye(scores.arms - 1)[claims.arm - 1]
        return cls(
            scores=scores,
            sign=goal.sign,
            claims=claims,
            queue=Queue.of(scores, claims.priority, claims.need, by_cost=True),
            chosen=chosen,
            net=net,
            gain=(chosen * net).sum(axis=1),
        )

    def listed(self, budget: float) -> Floats:
        """(n,) each row's chance of being on the model's list."""
        return self.queue.within(budget) * (self.claims.benefit > 0)

    def worth(self, chance: Floats) -> Estimate:
        """The gain from treating with these (n,) chances, or with a difference of such."""
        sampling, chances = self.scores.sampling, chance[:, None] * self.chosen
        by_lot = self.net @ (sampling.weight @ chances / sampling.weight.sum())
        return self.scores.of_choices(chance * self.gain, by_lot, self.sign * chances).estimate


def budget_curve(scores: Scores, goal: Goal, harms: Harms | None = None) -> Budgets:
    """What the list of `ite predict --budget` gains on these held-out rows, at each budget.

    The best is chosen among those whose `harms` are shown to keep the guardrails.
    """
    offers, sampling = Offers.of(scores, goal), scores.sampling
    blanket = max(sampling.average(column) for column in offers.net.T)
    budgets = {share for share in _GRID if share * len(scores) >= 2 * MIN_CELL} | {goal.budget or 1}
    points: list[Spending] = []
    distinct, errors = [], []
    for budget in map(float, sorted(budgets | {1})):
        chance = offers.listed(budget)
        treated = min(sampling.average(chance), 1.0)
        if points and treated == points[-1].treated:
            points.append(attrs.evolve(points[-1], budget=budget))
            continue
        gain = offers.worth(chance)
        cost = scores.cost
        spent = treated if cost is None else sampling.ratio(chance * cost, cost).value
        points.append(Spending(budget=budget, treated=treated, gain=gain, random=spent * blanket))
        if harms and any(h.status != "holds" for h in harms(chance[:, None] * offers.chosen)):
            continue
        distinct.append(points[-1])
        errors.append(sampling.errors(chance * offers.gain - gain.value))
    best, enough = _best(distinct, np.array(errors)) if distinct else (_NOTHING, 0.0)
    return Budgets(points=tuple(points), best=best, enough=enough)


def _best(points: list[Spending], errors: Floats) -> tuple[Spending, float]:
    """The highest of m points, and the least budget that is about as good. errors: (m, units).

    Curves drawn about the one observed show how far a highest point overshoots, and how wide a
    band must be to hold at every budget at once.
    """
    values, se = np.array([(point.gain.value, point.gain.se) for point in points]).T
    top = int(values.argmax())
    if values[top] <= 0:
        return _NOTHING, 0.0
    products = errors @ errors.T
    scale = np.sqrt(np.maximum(np.diag(products), 1e-300))
    draws = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(points)), products / scale / scale[:, None], _DRAWS, check_valid="ignore"
    )
    noise, gain = draws * se, points[top].gain
    overshoot = float(noise[np.arange(_DRAWS), (values + noise).argmax(axis=1)].mean())
    widest = float(np.quantile(np.abs(draws).max(axis=1), 1 - ALPHA))
    wider = max(widest / critical_value(np.inf), 1.0)
    honest = Estimate(
        gain.value - max(overshoot, 0.0),
        gain.se * wider,
        gain.value - wider * (gain.value - gain.low),
        gain.value + wider * (gain.high - gain.value),
    )
    near = values[top] - values <= critical_value(np.inf) * (noise - noise[:, [top]]).std(axis=0)
    enough = points[int(near.argmax())].budget if gain.low > 0 else 0.0
    return attrs.evolve(points[top], gain=honest), enough
