"""Whom to treat, and what each way of choosing is worth."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.results import Cutoff, Harm, PolicyValue
from ite.core.question.scores import NO_TERMS, Scores, Terms, rounding
from ite.core.rows import take_rows
from ite.core.sampling import Estimate
from ite.core.study import Floats, Ints

_FREE = 1e-100

Harms = Callable[[Floats], tuple[Harm, ...]]
"""From a policy's (n, k) chances of each treatment to what it does to each guardrail."""


def net_benefits(outcomes: Floats, goal: Goal, terms: Terms = NO_TERMS) -> Floats:
    """(n, arms) outcomes to each arm's benefit over the control, less its extra cost.

    An offer brings that benefit only by the chance of its take-up.
    """
    net = goal.sign * np.asarray(outcomes, dtype=np.float64)
    if goal.costs is not None:
        net -= goal.costs
    net = net - net[:, :1]
    if terms.cost is not None:
        net[:, 1:] -= terms.cost[:, None]
    if terms.toll is not None:
        net[:, 1:] -= terms.toll
    return net if terms.take_up is None else net * terms.take_up[:, None]


def for_each_unit(benefit: Floats, terms: Terms) -> Floats:
    """(n,) benefits over what they take of a budget. A free row leads if it gains at all."""
    return np.asarray(benefit / np.maximum(terms.spend, _FREE))


def net_scores(scores: Scores, goal: Goal) -> Floats:
    """(n, arms) values whose mean in any group is each arm's gain there, after its extra cost."""
    net = np.zeros((len(scores), scores.arms))
    net[:, 1:] = goal.sign * scores.numerator
    if goal.costs is not None:
        net[:, 1:] -= np.subtract(goal.costs[1:], goal.costs[0]) * scores.denominator
    if scores.cost is not None:
        net[:, 1:] -= scores.cost[:, None] * scores.denominator
    return net


def choose(
    outcomes: Floats, goal: Goal, cutoff: Cutoff, terms: Terms = NO_TERMS
) -> tuple[Ints, Floats]:
    """(n,) each row's best arm, and its chance of getting that in place of the control."""
    net = net_benefits(outcomes, goal, terms)
    margin = net.max(axis=1) - cutoff.benefit * terms.spend
    chance = (margin > cutoff.tolerance) * 1.0
    if cutoff.need is not None:
        tied = np.abs(margin) <= cutoff.tolerance
        surplus = -goal.sign * outcomes[:, 0].astype(np.float64) - cutoff.need
        chance[tied & (surplus > 0)] = 1
        if cutoff.chance:
            chance[tied & (np.abs(surplus) <= cutoff.tolerance)] = cutoff.chance
    # A free row that gains nothing ties with any cutoff, but its best arm is the control.
    return (best := net.argmax(axis=1)), chance * (best > 0)


def find_cutoff(outcomes: Floats, weight: Floats, goal: Goal, terms: Terms = NO_TERMS) -> Cutoff:
    """The lowest cutoff that keeps these rows within the budget."""
    benefit = net_benefits(outcomes, goal, terms).max(axis=1)
    weight = weight * terms.spend
    if goal.budget is None or weight[benefit > 0].sum() <= goal.budget * weight.sum():
        return Cutoff()
    allowed = goal.budget * weight.sum()
    level = _first_left_out(for_each_unit(benefit, terms), weight, allowed)
    # A model that finds no variation predicts one benefit for all, up to rounding.
    tolerance, margin = rounding(outcomes), benefit - level * terms.spend
    tied = np.abs(margin) <= tolerance
    allowed -= weight[margin > tolerance].sum()
    needs, weight = -goal.sign * outcomes[tied, 0].astype(np.float64), weight[tied]
    need = _first_left_out(needs, weight, allowed)
    even = np.abs(needs - need) <= tolerance
    allowed -= weight[needs - need > tolerance].sum()
    chance = float(np.clip(allowed / weight[even].sum(), 0, 1)) if even.sum() > 1 else 0.0
    return Cutoff(benefit=level, tolerance=tolerance, need=need, chance=chance)


def choose_out_of_fold(scores: Scores, goal: Goal) -> tuple[Ints, Floats]:
    """`choose` by each fold's own model, each fold keeping to the budget."""
    arms, chance = np.zeros(len(scores), dtype=np.int16), np.zeros(len(scores))
    for rows in scores.fold_rows():
        outcomes = scores.predicted[rows]
        terms = take_rows(scores.terms, rows)
        cutoff = find_cutoff(outcomes, scores.sampling.weight[rows], goal, terms)
        arms[rows], chance[rows] = choose(outcomes, goal, cutoff, terms)
    return arms, chance


def value_policies(
    scores: Scores,
    goal: Goal,
    *,
    model: tuple[Ints, Floats] | None = None,
    tree: tuple[Ints, Floats] | None = None,
    harms: Harms | None = None,
) -> tuple[PolicyValue, ...]:
    """Value what the model and the tree `choose`, beside policies that ignore covariates."""
    sampling, arms = scores.sampling, range(scores.arms)
    net = net_scores(scores, goal)

    def follow(chances: Sequence[NDArray[Any] | float]) -> tuple[Floats, Floats]:
        """(n,) scores for the outcome and for the net gain, given the chance of each arm."""
        outcome, gain = scores.baseline.copy(), np.zeros(len(scores))
        for arm in arms[1:]:
            outcome += chances[arm] * scores.numerator[:, arm - 1]
            gain += chances[arm] * net[:, arm]
        return outcome, gain

    def value(kind: Any, chances: Any, arm: int | None = None, rival: Any = None) -> PolicyValue:
        outcome, gain = follow(chances)
        shares = tuple(sampling.average(c) if np.ndim(c) else float(c) for c in chances)
        again, mix = 0.0, goal.sign * np.stack(chances[1:], axis=-1)
        if rival is not None and scores.folds is not None:
            # Folds choose for each other, which can double the variance that is due to targeting.
            again = sampling.mean(gain - follow(shares)[1]).se

        def judged(values: Floats, mix: Floats) -> Estimate:
            return scores.supported(sampling.mean(values).with_error(again), mix).estimate

        lead = None
        if rival is not None:
            lead = judged(gain - follow(rival)[1], mix - goal.sign * np.array(rival[1:]))
        return PolicyValue(
            kind=kind,
            arm=arm,
            shares=shares,
            outcome=sampling.mean(outcome).with_error(again).estimate,
            gain=judged(gain, mix),
            advantage=lead,
            harms=harms(goal.sign * mix) if harms and kind != "none" else (),
        )

    everyone = np.eye(len(arms))
    values = [value("all" if arm else "none", everyone[arm], arm) for arm in arms]
    share = 1.0 if goal.budget is None else goal.budget
    for best in sorted(arms, key=lambda arm: -values[arm].gain.value):
        blanket = share * everyone[best] + (1 - share) * everyone[0]
        if share < 1 and best:
            values.append(value("random", blanket, best))
        if values[-1 if share < 1 and best else best].allowed:
            break
    for kind, choice in (("model", model), ("tree", tree)):
        if choice is not None:
            chances = [(choice[0] == arm) * choice[1] for arm in arms[1:]]
            values.append(value(kind, [1 - sum(chances), *chances], rival=list(blanket)))
    return tuple(values)


def _first_left_out(priority: Floats, weight: Floats, allowed: float) -> float:
    """The highest priority that no longer fits, when weight is spent from the top down."""
    order = np.argsort(-priority)
    fitting = np.searchsorted(np.cumsum(weight[order]), allowed * (1 + 1e-12), side="right")
    return float(priority[order[min(int(fitting), len(order) - 1)]])
