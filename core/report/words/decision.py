"""What to do, and what doing it is worth."""

from collections.abc import Iterator
from typing import Literal, Self

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.results import PolicyValue
from ite.core.report.blocks import Statement
from ite.core.report.phrases import Units, listing, share_text
from ite.core.report.words import names, outcomes
from ite.core.sampling import Estimate

# A rule that is the blanket policy over again differs from it by no more than this.
_ROUNDING = 1e-9
_MANY_SLIM = 0.25
_LONGEST_RULE = 160


@attrs.frozen
class Decision:
    """Which `policy` the held-out rows support, beside the best `blanket` one within the budget.

    targeted: it beats the blanket.   partly: it beats the control, which the blanket does not.
    blanket: the blanket beats the control.   against: even the best treatment, `policy`, loses.
    open: nothing is shown, and `policy` is the best treatment.
    guarded: `policy` would gain, but is not shown to keep the guardrails. No other kind picks such.
    """

    kind: Literal["targeted", "partly", "blanket", "against", "open", "guarded"]
    policy: PolicyValue
    blanket: PolicyValue

    @classmethod
    def of(cls, summary: Findings) -> Self | None:
        values, budget = summary.policies, summary.goal.budget
        limit = (1.0 if budget is None else budget) + _ROUNDING
        blankets = [v for v in values if v.advantage is None and 1 - v.shares[0] <= limit]
        if not blankets or not (everyone := [v for v in values if v.kind == "all"]):
            return None
        best = max((v for v in blankets if v.allowed), key=lambda value: value.gain.value)
        barred = [v for v in values if not v.allowed and (v in blankets or v.advantage)]
        values = tuple(value for value in values if value.allowed)
        for value in values:
            if value.advantage and value.advantage.low > _ROUNDING * abs(best.gain.value):
                return cls("targeted", value, best)
        if best.gain.low > 0:
            return cls("blanket", best, best)
        for value in values:
            if value.advantage and value.gain.low > 0:
                return cls("partly", value, best)
        if gaining := [value for value in barred if value.gain.low > 0]:
            return cls("guarded", max(gaining, key=lambda value: value.gain.value), best)
        likeliest = max(everyone, key=lambda value: value.gain.value)
        if all(value.gain.high < 0 for value in everyone):
            return cls("against", likeliest, best)
        return cls("open", likeliest if best.kind == "none" else best, best)

    @property
    def by_row(self) -> bool:
        return self.kind in ("targeted", "partly")


def decision(summary: Findings) -> Statement | None:
    if (choice := Decision.of(summary)) is None:
        return None
    lead, reason = _lead(summary, choice), _reason(summary, choice)
    premise = f"If {summary.goal.way} is better" + ", and after costs" * summary.goal.has_costs
    details = [f"{premise}, {reason}.", *_remarks(summary, choice)]
    if counsel := summary.counsel:
        if counsel.choice and not choice.by_row:
            return Statement(counsel.choice, (f"{premise}, {counsel.best}.",))
        details.append(f"{names.opening(summary, counsel.best)}.")
    return Statement(lead, tuple(details))


def worth(summary: Findings) -> Statement | None:
    if (choice := Decision.of(summary)) is None:
        return None
    if (counsel := summary.counsel) and counsel.choice and not choice.by_row:
        return Statement(counsel.gain, (counsel.worth,))
    gain, control = choice.policy.gain, names.choice_name(summary, 0)
    policy, unit = names.policy_name(summary, choice.policy), names.rounded(summary, gain)
    costs = ", after costs" * summary.goal.has_costs
    if choice.kind == "guarded":
        lead = "No gain is shown within the guardrails"
        effect = (
            f"would do better by {_each(unit, gain.value)}{costs} "
            f"({unit.between(gain.low, gain.high)})"
        )
    elif choice.kind == "open":
        lead = "No gain is shown"
        worst, best = (f"{unit.amount(end)}{unit.suffix}" for end in (-gain.low, gain.high))
        effect = f"could do anything from {worst} worse to {best} better{costs}"
    else:
        if loses := choice.kind == "against":
            gain = gain.times(-1)
        lead = _amount(summary, gain) + " without it" * loses
        effect = (
            f"does {'worse' if loses else 'better'} by {_each(unit, gain.value)}{costs} "
            f"({unit.between(gain.low, gain.high)})"
        )
    return Statement(
        lead, (f"Compared with {control}, {policy} {effect}.", *rival_sentences(summary))
    )


def goal_sentence(summary: Findings) -> str:
    goal, unit = summary.goal, names.units(summary)
    parts = [f"{summary.goal.way} is better for {summary.measure.name}"]
    if goal.cost_column is not None:
        parts.append(f"{names.column_name(summary, goal.cost_column)} is what treating costs")
    elif goal.costs is None or not any(goal.costs):
        parts.append("treatment costs nothing")
    else:
        suffix = unit.suffix
        parts += [
            f"{names.arm_name(summary, label)} costs {cost * unit.scale:g}"
            + (suffix.removesuffix("s") if cost * unit.scale == 1 and len(suffix) > 4 else suffix)
            for label, cost in zip(summary.labels.arms, goal.costs, strict=True)
            if cost
        ]
    if goal.budget is not None:
        verb = "spent" if goal.cost_column else "treated"
        parts.append(f"at most {budget_text(summary, goal.budget)} may be {verb}")
    premises = summary.premises
    scope = f" Policies are valued on {premises.valued_on}." * bool(premises.population)
    if summary.counsel:
        scope = f" {summary.counsel.scope}"
    return f"This assumes that {listing(parts)}.{scope}"


def budget_text(summary: Findings, share: float) -> str:
    if (total := summary.goal.full_cost) is None:
        return f"{share_text(share)} of {summary.noun}"
    return f"{share * total:,.6g} ({share_text(share)} of the cost of treating all)"


def budget_sentence(summary: Findings) -> str:
    if (budgets := summary.budgets) is None:
        return ""
    best, unit = budgets.best, names.rounded(summary, budgets.best.gain)
    if best.gain.low <= 0:
        # The best budget's interval allows for being picked, so it can be the wider of the two.
        pays = (choice := Decision.of(summary)) and (choice.by_row or choice.kind == "blanket")
        return "No budget is shown to pay." * (summary.goal.has_costs and not pays)
    found = (
        f"The best budget{' within the guardrails' * bool(summary.guardrails)} is "
        f"{budget_text(summary, best.budget)}, where the model's list gains "
        f"{_each(unit, best.gain.value)} ({unit.between(best.gain.low, best.gain.high)})."
    )
    if budgets.enough < best.budget:
        found += f" One of {share_text(budgets.enough)} is not clearly worse."
    return found


def rival_sentences(summary: Findings) -> Iterator[str]:
    """Each column that was set against the model: under the budget if there is one."""
    for column, rival in summary.scores.items():
        gap = rival.gain_versus_model or rival.versus_model
        unit, name = names.rounded(summary, gap), rival_name(summary, column)
        what = "in Qini" if rival.gain_versus_model is None else "under this budget"
        if not gap.excludes_zero:
            yield (
                f"The data cannot tell the model from ranking by {name}: the model's lead {what} "
                f"is {unit.change(-gap.value)}{unit.suffix} (95% interval "
                f"{unit.change(-gap.high)} to {unit.change(-gap.low)})."
            )
            continue
        order = f"Ranking by {name} beats the model"
        order = order if gap.value > 0 else f"The model beats ranking by {name}"
        span = unit.between(*sorted((abs(gap.low), abs(gap.high))))
        yield f"{order}, by {_each(unit, abs(gap.value))} {what} ({span})."


def rival_name(summary: Findings, column: str) -> str:
    if column.startswith("-") and column not in summary.codebook:
        return f"lowest {names.column_name(summary, column[1:])}"
    return names.column_name(summary, column)


def _lead(summary: Findings, choice: Decision) -> str:
    policy, single = choice.policy, len(summary.arms) == 1
    share = share_text(1 - policy.shares[0])
    arm = names.choice_name(summary, policy.arm or 1)
    picker = "the model" if policy.kind == "model" else "a simple rule"
    if summary.counsel and choice.kind != "open":
        step = summary.counsel.less if choice.kind == "against" else summary.counsel.more
        return step + f" for the {share} that {picker} picks" * choice.by_row
    if choice.by_row:
        if single:
            return f"Choose {arm} for the {share} that {picker} picks"
        return f"Let {picker} choose for each row"
    if choice.kind == "blanket":
        return f"Choose {arm} for {'all' if policy.kind == 'all' else f'{share} of rows'}"
    if choice.kind == "guarded":
        fails = any(harm.status == "fails" for harm in policy.harms)
        what = names.policy_name(summary, policy)
        return f"A guardrail rules out {what}" if fails else "Not yet: a guardrail is unclear"
    if choice.kind == "open":
        return "The data do not decide"
    what = arm if single else "every treatment"
    if summary.goal.has_costs:
        return f"After costs, this outcome argues against {what}"
    return f"This outcome argues against {what}"


def _reason(summary: Findings, choice: Decision) -> str:
    policy, blanket = (names.policy_name(summary, v) for v in (choice.policy, choice.blanket))
    control, share = names.choice_name(summary, 0), share_text(1 - choice.policy.shares[0])
    if choice.kind == "targeted" and (lead := choice.policy.advantage):
        unit = names.rounded(summary, lead)
        return (
            f"{policy} treats {share} of rows and beats {blanket} by {_each(unit, lead.value)} "
            f"({unit.between(lead.low, lead.high)})"
        )
    if choice.kind == "guarded":
        return f"{policy} would gain, but nothing is shown both to gain and to keep the guardrails"
    if choice.kind == "partly":
        return f"{policy} does better than {control} for all, but is not shown to beat {blanket}"
    if not summary.labels.features and choice.kind != "open":
        better = choice.kind == "blanket"
        return f"that does better than {control}" if better else f"{control} does better"
    if choice.kind == "blanket":
        return f"that does better than {control}, and choosing row by row is not shown to beat it"
    if choice.kind == "against":
        return f"{control} does better, and no way of picking rows is shown to reverse that"
    return f"nothing is shown to beat {control} for all"


def _remarks(summary: Findings, choice: Decision) -> Iterator[str]:
    if choice.kind == "blanket" and (rivals := list(_equals(summary, choice.policy.arm or 0))):
        yield f"{names.opening(summary, listing(rivals, 'or'))} may do as well."
    if choice.policy.kind == "random" and choice.kind == "blanket":
        yield "The budget allows no more."
    if choice.by_row and (rule := _rule(summary, choice)):
        yield rule
    if choice.policy.kind != "all":
        yield from outcomes.harms(
            summary, choice.policy.harms, names.policy_name(summary, choice.policy)
        )
    if choice.kind == "against":
        yield "No other outcome is weighed here."
    elif (slim := max(summary.share_slim, summary.share_clipped)) > _MANY_SLIM:
        yield f"That is extrapolated for {share_text(slim)} of rows, which rarely had some arm."


def _equals(summary: Findings, best: int) -> Iterator[str]:
    """The other treatments that the best is not shown to beat, after costs."""
    arms, goal = summary.labels.arms, summary.goal
    costs = dict(zip(arms, goal.costs or [0.0] * len(arms), strict=True))
    for pair in summary.pairs:
        if arms[best] in (pair.arm, pair.against):
            other, side = (pair.against, 1) if pair.arm == arms[best] else (pair.arm, -1)
            least = min(goal.sign * side * end for end in (pair.effect.low, pair.effect.high))
            safe = all(each[other] == "holds" for each in summary.guardrails.values())
            if safe and least <= costs[arms[best]] - costs[other]:
                yield names.arm_name(summary, other)


def _rule(summary: Findings, choice: Decision) -> str:
    """The simple rule in a line, if it is the choice or it too beats the blanket."""
    tree = next((value for value in summary.policies if value.kind == "tree"), None)
    if not (
        tree
        and tree.allowed
        and tree.advantage
        and (tree is choice.policy or tree.advantage.low > 0)
    ):
        return ""
    leaves = [rule for rule in summary.tree if rule.arm and rule.conditions]
    several = len(summary.arms) > 1
    text = "; or ".join(
        f"{names.choice_name(summary, rule.arm)} " * several
        + f"where {names.conditions_text(summary, rule.conditions)}"
        + f", for a random {share_text(rule.chance)}" * (rule.chance < 1)
        for rule in leaves
    )
    if not text or len(text) > _LONGEST_RULE:
        return ""
    start = "The rule:" if tree is choice.policy else "So does a simple rule:"
    return f"{start} choose {'it ' * (not several)}{text}."


def _each(unit: Units, value: float) -> str:
    """A gain for each row. A chance is that already."""
    return f"{unit.amount(value)}{unit.suffix}" + " per row" * (not unit.measure.mark)


def _amount(summary: Findings, gain: Estimate) -> str:
    """A gain in the outcome's own direction, where no cost is mixed into it."""
    measure, unit = summary.measure, names.rounded(summary, gain)
    if summary.goal.has_costs:
        return f"A net gain of {_each(unit, gain.value)}"
    higher = summary.goal.higher_is_better
    if measure.chance_of is None:
        return f"{unit.amount(gain.value)}{unit.suffix} {'more' if higher else 'less'} per row"
    more = higher == (measure.chance_of == "event")
    count = Units.resolving(gain.value, attrs.evolve(measure, scale=1000)).amount(gain.value)
    return f"{count} {'more' if more else 'fewer'} events in 1,000 {summary.noun}"
