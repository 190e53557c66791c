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
from ite.core.inference.findings.results import Cutoff, Harm, PolicyValue, Toll
from ite.core.inference.methods import policy
from ite.core.learner import Fitted, predict
from ite.core.question.scores import Scores, Terms
from ite.core.sampling import TINY, Estimate, critical_value
from ite.core.study import Floats, Ints

# Shares of the unguarded policy's predicted harm to try, down to none.
_KEPT = (*(0.93**step for step in range(1, 120)), 0.0)
# A policy is chosen with its margin this much wider, so that other rows too show that it holds.
# Chosen on `benchmarks/experiments.py`.
_SAFETY = 1.25
# Even a harmless row adds to the doubt about a policy's harm, so it is charged this much.
_LEAST_HARM = 0.02
_HALVINGS, _PAST_ROUNDING, _PROHIBITIVE = 20, 1.001, 1e6
_WIDTH = 2 * critical_value(np.inf)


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
    """`prices` has each fold's, chosen by the other folds; none if the guardrails hold anyway."""

    goal: Goal
    guards: Sequence[Guard]
    scales: tuple[float, ...]
    prices: dict[int, float]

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
                demand = _Demand(net[rows], load[rows], load[rows], weight[rows])
                price[rows] = demand.price(kept * (demand.total(0.0) or 1.0))
            tolled = attrs.evolve(scores, toll=price[:, None] * load)
            return price, _chances(scores, *policy.choose_out_of_fold(tolled, goal))

        def most(rows: np.ndarray) -> float:
            among = [attrs.evolve(guard, scores=guard.scores.take(rows)) for guard in own]

            def holds(kept: float) -> bool:
                return all(guard.clears(tried(kept)[1][rows], _SAFETY) for guard in among)

            return _KEPT[bisect_left(_KEPT, True, hi=len(_KEPT) - 1, key=holds)]

        if all(guard.clears(tried(1.0)[1], 1.0) for guard in own):
            return cls(goal=goal, guards=guards, scales=scales, prices={})
        firsts = {int(folds[rows[0]]): rows[0] for rows in members}
        prices = {
            fold: float(tried(most(np.flatnonzero(folds != fold)))[0][first])
            for fold, first in firsts.items()
        }
        return cls(goal=goal, guards=guards, scales=scales, prices=prices)

    def held_out(self, scores: Scores) -> Scores:
        assert scores.folds is not None
        found = charged(scores, self.goal, self.guards, Toll(1.0, self.scales))
        price = np.array([self.prices.get(fold, 0.0) for fold in range(scores.folds.max() + 1)])
        return attrs.evolve(found, toll=found.toll * price[scores.folds, None])

    def final(self, scores: Scores, outcomes: Floats, terms: Terms) -> tuple[Toll, Terms]:
        """For the model that predicts these `outcomes` on the rows of `scores`.

        It treats no more rows than the folds do, and by its own predictions does no more harm.
        The second alone would flatter it, since it chooses by those predictions.
        """
        load, weight = loads(self.goal, self.scales, self._harms(scores)), scores.sampling.weight
        net, price = policy.net_benefits(outcomes, self.goal, Terms(cost=terms.cost)), 0.0
        if any(self.prices.values()):
            held, uncapped = self.held_out(scores), attrs.evolve(self.goal, budget=None)
            theirs = _chances(scores, *policy.choose_out_of_fold(held, uncapped))
            price = max(
                _Demand(net, load, counted, weight).price(weight @ (theirs * counted).sum(axis=1))
                for counted in (np.ones_like(load), load)
            )
        return Toll(price, self.scales), attrs.evolve(terms, toll=price * load)

    def for_final(
        self, value: PolicyValue, held: Scores, outcomes: Floats, cutoff: Cutoff, terms: Terms
    ) -> PolicyValue:
        """The value of the folds' choices on `held`, with intervals that hold for the final model.

        Its predicted harms are less noisy than any fold's, so it picks other rows, and may gain
        more or less. No row is held out of it, so each interval is stretched by the predicted
        difference. `benchmarks/experiments.py` measures their coverage.
        """
        goal, average = self.goal, held.sampling.average
        change = _chances(held, *policy.choose(outcomes, goal, cutoff, terms))
        change -= _chances(held, *policy.choose_out_of_fold(held, goal))
        take_up = np.ones(len(held)) if terms.take_up is None else terms.take_up

        def stretched(found: Estimate, effects: Floats, among: float = 1.0) -> Estimate:
            shift = average(take_up * (change * effects).sum(axis=1)) / among
            low, high = found.low + min(shift, 0), found.high + max(shift, 0)
            return Estimate(found.value, found.se + abs(shift) / _WIDTH, low, high)

        net = policy.net_benefits(outcomes, goal, Terms(cost=terms.cost))[:, 1:]
        harms = [
            stretched(harm.effect, predicted, average(take_up))
            for harm, predicted in zip(value.harms, self._harms(held), strict=True)
        ]
        return attrs.evolve(
            value,
            outcome=stretched(value.outcome, _effects(outcomes)),
            gain=stretched(value.gain, net),
            advantage=value.advantage and stretched(value.advantage, net),
            harms=tuple(Harm(h, g.rail.status(h)) for h, g in zip(harms, self.guards, strict=True)),
        )

    def _harms(self, scores: Scores) -> list[Floats]:
        """(n, k) effects on each guarded outcome, by its final model."""
        return [_effects(predict(g.model, g.like(scores).scores.x)) for g in self.guards]


def _effects(outcomes: Floats) -> Floats:
    return outcomes[:, 1:].astype(np.float64) - outcomes[:, :1]


def _chances(scores: Scores, arms: Ints, chance: Floats) -> Floats:
    """(n, k) chances of each treatment, from what `policy.choose` gives."""
    return np.asarray((arms[:, None] == np.arange(1, scores.arms)) * chance[:, None])


@attrs.frozen(eq=False)
class _Demand:
    """What n rows choose at each price. net (n, arms); load, and what is `counted`, (n, k)."""

    net: Floats
    load: Floats
    counted: Floats
    weight: Floats

    def price(self, allowed: float) -> float:
        """The least at which no more is counted than that. Rows that tie drop out together."""
        if allowed <= 0:
            return _PROHIBITIVE * float(np.abs(self.net).max() or 1.0)
        if self.total(0.0) <= allowed:
            return 0.0
        high = float((self.net[:, 1:] / self.load).max())
        low = high * 1e-9
        for _ in range(_HALVINGS):
            middle = (low * high) ** 0.5
            low, high = (low, middle) if self.total(middle) <= allowed else (middle, high)
        return high * _PAST_ROUNDING

    def total(self, price: float) -> float:
        left = self.net[:, 1:] - price * self.load
        best = np.arange(len(left)), left.argmax(axis=1)
        return float(self.weight @ (self.counted[best] * (left[best] > 0)))
