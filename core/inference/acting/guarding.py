"""Keeping a policy within its guardrails, by charging each row for its predicted harms.

The price is the least at which held-out rows show that every guardrail holds. Rows that gain least
for their harm drop out first, as in the Lagrangian of the constrained problem.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from typing import Self

import attrs
import numpy as np

from ite.core.inference.findings.goal import Goal, Guardrail
from ite.core.inference.findings.results import Harm, Toll
from ite.core.inference.methods import policy
from ite.core.learner import Fitted, predict
from ite.core.question.scores import Scores, Terms
from ite.core.sampling import TINY, Estimate
from ite.core.study import Floats

# Shares of the unguarded policy's predicted harm to try, down to none.
_KEPT = (*(0.93**step for step in range(1, 120)), 0.0)
# A policy is chosen with its margin this much wider, so that other rows too show that it holds.
# Chosen on `benchmarks/experiments.py`.
_SAFETY = 1.25
# Even a harmless row adds to the doubt about a policy's harm, so it is charged this much.
_LEAST_HARM = 0.02
_HALVINGS, _PAST_ROUNDING, _PROHIBITIVE = 20, 1.001, 1e6


@attrs.frozen(eq=False)
class Guard:
    """A guardrail, with its outcome's model and its scores for every row of the study."""

    rail: Guardrail
    scores: Scores
    model: Fitted

    def like(self, sample: Scores) -> Self:
        """On the rows of a sample of the first outcome's scores, with its weights."""
        if len(sample) == len(self.scores):
            return self
        own = self.scores.take(sample.source)
        sampling = attrs.evolve(own.sampling, weight=sample.sampling.weight)
        return attrs.evolve(self, scores=attrs.evolve(own, sampling=sampling))

    def effect(self, chances: Floats) -> Estimate:
        """That of a policy with these (n, k) chances, or (k,) for all, over all rows.

        With an instrument, that is over all compliers.
        """
        scores, sampling = self.scores, self.scores.sampling
        if chances.ndim == 1:
            arm = int(chances.argmax())
            return (scores.averaged or scores).average(arm + 1).estimate.times(float(chances[arm]))
        by_lot = scores.numerator @ (sampling.weight @ chances / sampling.weight.sum())
        found = scores.of_choices((chances * scores.numerator).sum(axis=1), by_lot, chances)
        return found.estimate.times(1 / max(sampling.average(scores.denominator[:, 0]), TINY))

    def clears(self, chances: Floats, safety: float) -> bool:
        harm = self.effect(chances).times(self.rail.sign)
        return harm.value + safety * (harm.high - harm.value) <= self.rail.sign * self.rail.limit


def harms_of(guards: Sequence[Guard], scores: Scores) -> policy.Harms:
    aligned = [guard.like(scores) for guard in guards]

    def harms(chances: Floats) -> tuple[Harm, ...]:
        effects = ((guard.rail, guard.effect(chances)) for guard in aligned)
        return tuple(Harm(effect, rail.status(effect)) for rail, effect in effects)

    return harms


def loads(goal: Goal, scales: Sequence[float], effects: Sequence[Floats]) -> Floats:
    """(n, k) predicted harms, added up. `effects` has (n, k) for each guardrail."""
    harms = (
        rail.sign * each / scale
        for rail, scale, each in zip(goal.guardrails, scales, effects, strict=True)
    )
    return np.asarray(sum(np.maximum(harm, _LEAST_HARM) for harm in harms))


def charged(scores: Scores, goal: Goal, guards: Sequence[Guard], toll: Toll) -> Scores:
    """New rows' scores, with a saved toll."""
    predicted = [_effects(guard.like(scores).scores.predicted) for guard in guards]
    return attrs.evolve(scores, toll=toll.price * loads(goal, toll.scales, predicted))


@attrs.frozen(kw_only=True, eq=False)
class Pricing:
    """`prices` has each fold's, chosen by the other folds.

    The final model keeps as much of its unguarded choice, `kept`, as they do in all.
    """

    goal: Goal
    guards: Sequence[Guard]
    scales: tuple[float, ...]
    prices: dict[int, float]
    kept: float

    @classmethod
    def of(cls, scores: Scores, goal: Goal, guards: Sequence[Guard]) -> Self:
        assert scores.folds is not None
        own, folds, weight = [g.like(scores) for g in guards], scores.folds, scores.sampling.weight
        scales = tuple(abs(g.rail.limit) + g.scores.average(1).estimate.se or 1.0 for g in guards)
        load = loads(goal, scales, [_effects(guard.scores.predicted) for guard in own])
        net, members = (
            policy.net_benefits(scores.predicted, goal, Terms(cost=scores.cost)),
            scores.fold_rows(),
        )

        @cache
        def tried(kept: float) -> tuple[Floats, Floats]:
            """(n,) prices at which each fold keeps that much, and the (n, k) chances then."""
            price = np.empty(len(scores))
            for rows in members:
                price[rows] = _Demand(net[rows], load[rows], load[rows], weight[rows]).price(kept)
            tolled = attrs.evolve(scores, toll=price[:, None] * load)
            arms, chance = policy.choose_out_of_fold(tolled, goal)
            return price, (arms[:, None] == np.arange(1, scores.arms)) * chance[:, None]

        def most(rows: np.ndarray) -> float:
            among = [attrs.evolve(guard, scores=guard.scores.take(rows)) for guard in own]

            def holds(kept: float) -> bool:
                return all(guard.clears(tried(kept)[1][rows], _SAFETY) for guard in among)

            return _KEPT[bisect_left(_KEPT, True, hi=len(_KEPT) - 1, key=holds)]

        if all(guard.clears(tried(1.0)[1], 1.0) for guard in own):
            return cls(goal=goal, guards=guards, scales=scales, prices={}, kept=1.0)
        firsts = {int(folds[rows[0]]): rows[0] for rows in members}
        prices = {
            fold: float(tried(most(np.flatnonzero(folds != fold)))[0][first])
            for fold, first in firsts.items()
        }
        price = np.array([prices.get(fold, 0.0) for fold in range(folds.max() + 1)])[folds]
        kept = _Demand(net, load, _counted(load), weight).share(price[:, None])
        return cls(goal=goal, guards=guards, scales=scales, prices=prices, kept=kept)

    def held_out(self, scores: Scores) -> Scores:
        assert scores.folds is not None
        found = charged(scores, self.goal, self.guards, Toll(1.0, self.scales))
        price = np.array([self.prices.get(fold, 0.0) for fold in range(scores.folds.max() + 1)])
        return attrs.evolve(found, toll=found.toll * price[scores.folds, None])

    def final(self, scores: Scores, outcomes: Floats, terms: Terms) -> tuple[Toll, Terms]:
        """For the model that predicts these `outcomes` on the rows of `scores`."""
        predicted = [_effects(predict(g.model, g.like(scores).scores.x)) for g in self.guards]
        load = loads(self.goal, self.scales, predicted)
        net = policy.net_benefits(outcomes, self.goal, Terms(cost=terms.cost))
        price = _Demand(net, load, _counted(load), scores.sampling.weight).price(self.kept)
        return Toll(price, self.scales), attrs.evolve(terms, toll=price * load)


def _effects(outcomes: Floats) -> Floats:
    return outcomes[:, 1:].astype(np.float64) - outcomes[:, :1]


def _counted(load: Floats) -> Floats:
    """What the final model matches: the rows treated, since the folds' predicted harms are noisier
    than its own. Among several treatments only the load shows a change to a safer one.
    """
    return np.ones_like(load) if load.shape[1] == 1 else load


@attrs.frozen(eq=False)
class _Demand:
    """What n rows choose at each price. net (n, arms); load, and what is `counted`, (n, k)."""

    net: Floats
    load: Floats
    counted: Floats
    weight: Floats

    def share(self, price: Floats | float) -> float:
        """Of what is counted with no price."""
        return self._total(price) / (self._total(0.0) or 1.0)

    def price(self, kept: float) -> float:
        """The least at which the share is no more than `kept`. Rows that tie drop out together."""
        if kept >= 1:
            return 0.0
        if kept <= 0:
            return _PROHIBITIVE * float(np.abs(self.net).max() or 1.0)
        allowed, high = kept * self._total(0.0), float((self.net[:, 1:] / self.load).max())
        low = high * 1e-9
        for _ in range(_HALVINGS * (high > 0)):
            middle = (low * high) ** 0.5
            low, high = (low, middle) if self._total(middle) <= allowed else (middle, high)
        return max(high, 0.0) * _PAST_ROUNDING

    def _total(self, price: Floats | float) -> float:
        left = self.net[:, 1:] - price * self.load
        best = np.arange(len(left)), left.argmax(axis=1)
        return float(self.weight @ (self.counted[best] * (left[best] > 0)))
