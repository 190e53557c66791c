"""What the treatment does, and whether it does the same to all."""

from collections.abc import Iterator, Sequence

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.results import Arm, NumberNeeded
from ite.core.report.blocks import Statement
from ite.core.report.phrases import Units, listing, p_text, ratio_text
from ite.core.report.words import names
from ite.core.sampling import ALPHA, Estimate

_ARMS_TOLD = 3
_DRIVERS_TOLD = 3


def scope(summary: Findings) -> str:
    rows = f"{summary.rows:,}{' weighted' * summary.weighted} {summary.noun}"
    if summary.monitoring and summary.monitoring.picked is not None:
        rows += " that the launch picked"
    if summary.clusters is not None:
        rows += f" in {summary.clusters:,} clusters"
    lost = summary.lost
    remarks = [f"{summary.copies:,} of them copies"] * bool(summary.copies)
    remarks += [f"{lost:,} more with no outcome"] * bool(lost)
    if summary.rows_dropped > lost:
        remarks.append(f"{summary.rows_dropped - lost:,} more dropped")
    if remarks:
        rows += f" ({', '.join(remarks)})"
    if not summary.labels.features:
        return f"{rows}; no covariates."
    basis = {
        "out_of_fold": "judged out of fold",
        "new_rows": "judged on rows that it never saw",
        "in_sample": "trained on one split",
    }[summary.basis]
    return f"{rows}; model {summary.model}, {basis}."


def answers(summary: Findings) -> list[Statement]:
    """One for each treatment; or, where they are many, one for all that leads with the best."""
    arms = summary.arms
    if len(arms) <= _ARMS_TOLD:
        return [_answer(summary, label) for label in arms]
    directed, sign = summary.goal.higher_is_better is not None, summary.goal.sign
    sizes = {label: sign * arm.ate if directed else abs(arm.ate) for label, arm in arms.items()}
    best = _answer(summary, max(sizes, key=sizes.__getitem__))
    clear = sum(bool(arm.average and arm.average.excludes_zero) for arm in arms.values())
    tally = (
        f"It looks the {'best' if directed else 'strongest'} of {len(arms)} treatments, which "
        f"flatters it. Of those, {clear} "
        f"{'has' if clear == 1 else 'have'} a clear effect."
    )
    return [Statement(best.lead, (*best.details, tally), best.tone, best.tag)]


def scale_sentence(summary: Findings) -> str:
    unit = names.units(summary)
    level = unit.level(summary.control_mean) + unit.suffix * (not summary.measure.mark)
    control = names.choice_name(summary, 0)
    where = f"in the control arm ({control})" if summary.compares_groups else f"with {control}"
    return f"For scale, {summary.measure.mean} is {level} {where}, before any adjustment."


def variation(summary: Findings) -> list[str]:
    """A sentence for each effect that varies, and one for all that are not shown to."""
    tested = {k: arm for k, arm in summary.arms.items() if arm.heterogeneity_p is not None}
    varying = [label for label, arm in tested.items() if arm.varies]
    found = [varies_sentence(summary, label) for label in varying[:_ARMS_TOLD]]
    if more := len(varying[_ARMS_TOLD:]):
        found.append(f"So do the effects of {more} more.")
    flat = [label for label in tested if label not in varying]
    return found + ([flat_sentence(summary, flat)] if flat else [])


def captured(arm: Arm) -> bool:
    """Whether the effect varies, and held-out rows bear out the model's account of how."""
    return arm.varies and arm.ranking is not None and arm.ranking.slope.low > 0


def varies_sentence(summary: Findings, label: str) -> str:
    arm = summary.arms[label]
    proven = [names.column_name(summary, d.column) for d in arm.drivers if d.p < ALPHA]
    if not proven and arm.outcome_trend and arm.outcome_trend.p < ALPHA:
        proven = [arm.outcome_trend.column]
    along = f", with {listing(proven[:_DRIVERS_TOLD])}" if proven else ""
    p = p_text(arm.heterogeneity_p or 0.0)
    found = f"The {names.effect_name(summary, label)} varies between {summary.noun} ({p}){along}."
    if not captured(arm):
        found += " The model's estimates are not shown to capture that, so prefer the subgroups."
    return found


def flat_sentence(summary: Findings, labels: Sequence[str]) -> str:
    arms = [summary.arms[label] for label in labels]
    effect = "effect"
    if len(summary.arms) > 1:
        which = listing([names.arm_name(summary, label) for label in labels], "or")
        others = "any other treatment" if len(labels) < len(summary.arms) else "any treatment"
        effect = f"effect of {which if len(labels) < _ARMS_TOLD else others}"
    p = p_text(min(arm.heterogeneity_p or 0.0 for arm in arms))
    found = (
        f"There is no evidence that the {effect} varies between {summary.noun} ({p}): use the "
        "average rather than each row's estimate."
    )
    if size := max(arm.detectable_variation or 0.0 for arm in arms):
        found += f" A spread (standard deviation) under {_about(summary, size)} could be missed."
    return found


def needed_text(needed: NumberNeeded) -> str:
    """Its 95% interval, which runs through "no effect" where the difference could be zero."""
    if needed.high is not None:
        return f"{ratio_text(needed.low)} to {ratio_text(needed.high)}"
    found = f"{ratio_text(needed.low)} or more"
    if needed.opposite is None:
        return found
    return (
        f"{found}; or one {'fewer' if needed.more else 'more'} per {ratio_text(needed.opposite)}+"
    )


def _answer(summary: Findings, label: str) -> Statement:
    arm, outcome = summary.arms[label], summary.measure.name
    subject, control = names.arm_name(summary, label), names.arm_name(summary, summary.control)
    if population := summary.premises.population:
        subject = f"{population}, {subject}"
    subject = names.opening(summary, subject)
    if (average := arm.average) is None:
        unit = names.units(summary)
        return Statement(
            f"{subject} is predicted to change {outcome} by {unit.change(arm.ate)}{unit.suffix}",
            (f"That is the model's opinion, compared with {control}, and has no interval.",),
        )
    unit = names.rounded(summary, average)
    if not average.excludes_zero:
        details = [
            f"Compared with {control}, the estimate is {unit.change(arm.ate)}{unit.suffix} on "
            f"average (95% interval {unit.span(average)})."
        ]
        if arm.detectable:
            details.append(
                f"The study could have detected {_about(summary, arm.detectable)} with 80% power, "
                "so a smaller effect may have been missed."
            )
        return Statement(f"{subject} has no clear effect on {outcome}", tuple(details))
    near, far = sorted((abs(average.low), abs(average.high)))
    details = [f"That is the average ({unit.between(near, far)}), compared with {control}."]
    found = Statement(f"{subject} {_change(unit, average)}", (*details, *_risks(summary, arm)))
    if summary.goal.higher_is_better is None:
        return found
    good = summary.goal.sign * arm.ate > 0
    tag = f"{'A benefit' if good else 'A harm'}, if {summary.goal.way} is better"
    return attrs.evolve(found, tone="good" if good else "bad", tag=tag)


def _change(unit: Units, average: Estimate) -> str:
    size, measure = f"{unit.amount(abs(average.value))}{unit.suffix}", unit.measure
    if average.value > 0 and measure.unit and not measure.mark:
        return f"adds {size} to {measure.name}"
    return f"{'raises' if average.value > 0 else 'lowers'} {measure.name} by {size}"


def _risks(summary: Findings, arm: Arm) -> Iterator[str]:
    if arm.risks is None:
        return
    chance = "chance" if summary.measure.chance_of == "event" else "risk of the event"
    decimals = max(names.rounded(summary, arm.average).decimals if arm.average else 1, 1)
    before, after = (f"{e.value:.{decimals}%}" for e in (arm.risks.control, arm.risks.treated))
    found = f"The {chance} goes from {before} to {after}"
    if ratio := arm.risk_ratio:
        found += f", a risk ratio of {ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f})"
    if needed := arm.nnt:
        found += (
            f": one {'more' if needed.more else 'fewer'} event for every "
            f"{ratio_text(needed.value)} treated ({needed_text(needed)})"
        )
    yield f"{found}."
    yield from filter(None, [risk_caveat(summary)])


def risk_caveat(summary: Findings) -> str:
    """One less survival is no risk where other events compete."""
    return (
        "Those are risks only if no other event, such as another cause of death, can come first."
        * (summary.measure.chance_of == "no event")
    )


def _about(summary: Findings, size: float) -> str:
    unit = Units.resolving(size, summary.measure)
    return f"about {unit.amount(size)}{unit.suffix}"
