"""Whether to trust the answer: the checks, and what no check can show."""

from collections.abc import Iterator

from ite.core.inference.findings.findings import Findings
from ite.core.question.diagnostics import Confounder
from ite.core.question.words import Assumption
from ite.core.report.blocks import Statement
from ite.core.report.phrases import ratio_text, share_text
from ite.core.report.words import names

BALANCED = 0.1
"""The usual limit on a gap between arms, in standard deviations."""

_FAR_STRONGER = 20
_ONE_SPLIT = (
    "This model was trained on one split, so the average is the mean of its own predictions. "
    "Intervals, the test of variation and policy values need out-of-fold predictions, from a fit "
    "with several folds."
)


def trust(summary: Findings) -> Statement:
    if summary.basis == "in_sample":
        return Statement("Not yet", (_ONE_SPLIT,), "doubt")
    details = [summary.premises.sentence]
    label, weakest = min(_strongest(summary), key=lambda f: f[1].to_doubt, default=("", None))
    if weakest is not None:
        details.append(_against_known(summary, label, weakest))
    condition = summary.premises.condition
    if overruled := [each for each in summary.checks if each.ending == "accepted"]:
        lead = f"Only if it was right to overrule the check{'s' * (len(overruled) > 1)}"
        return Statement(lead, (*(each.text for each in overruled), *details), "doubt")
    if count := len(summary.warnings):
        details.append(f"Read the {'warning' if count == 1 else f'{count} warnings'} too.")
    elif summary.notes or any(arm.overlap for arm in summary.arms.values()):
        details.append(f"The checks on {summary.premises.checked} raised no warning.")
    if weakest is not None and weakest.to_doubt <= 1:
        return Statement("With care: hidden bias could explain it", tuple(details), "doubt")
    lead = f"Only if {condition}" if condition else "Yes, as a randomised trial"
    return Statement(lead, tuple(details), "doubt" * bool(count))


def overlap_sentence(summary: Findings) -> str:
    if not any(arm.overlap for arm in summary.arms.values()):
        return ""
    if summary.known_propensity:
        return "The chances of treatment were given, as in a trial, and none was clipped."
    clipped, slim = summary.share_clipped, max(summary.share_slim, summary.share_clipped)
    if not slim:
        return "Every row had a real chance of every arm: no propensity was clipped."
    if not clipped:
        return f"{share_text(slim)} of rows had only a slim chance of some arm; none was clipped."
    return (
        f"{share_text(slim)} of rows had only a slim chance of some arm; the propensities of "
        f"{share_text(clipped)} were clipped."
    )


def balance_sentence(summary: Findings) -> str:
    """It judges a gap by the same limit as the warning does, so the two cannot disagree."""
    arms = summary.arms.values()
    gaps = [(gap, arm.overlap) for arm in arms for gap in arm.balance]
    if not gaps:
        checked = any(arm.overlap for arm in arms) and bool(summary.labels.features)
        return "No covariate varies enough to compare between the arms." * checked
    beyond = [g for g, overlap in gaps if not overlap or abs(g.after) > overlap.tolerated_gap]
    beyond = [gap for gap in beyond if abs(gap.after) > BALANCED]
    worst = max(beyond or [gap for gap, _ in gaps], key=lambda gap: abs(gap.after))
    before, after = max(abs(gap.before) for gap, _ in gaps), abs(worst.after)
    if beyond:
        return (
            f"Weighting does not balance the arms: they still differ by {after:.2f} standard "
            f"deviations in {names.feature_name(summary, worst.feature)}."
        )
    found = (
        f"The largest gap between arms in a covariate is {before:.2f} standard deviations before "
        f"weighting and {after:.2f} after"
    )
    if after > BALANCED:
        found += ": over the usual limit of 0.10, but chance could leave it in so few rows."
    else:
        found += ", within the usual limit of 0.10."
    return found + " That does not answer any warning." * bool(summary.warnings)


def confounding(summary: Findings, label: str) -> list[str]:
    """How strong a hidden confounder would have to be, on each scale that there is."""
    arm, effect = summary.arms[label], names.effect_name(summary, label)
    if arm.sensitivity is None or summary.known_propensity:
        return []
    if not arm.sensitivity.interval:
        return [f"The interval of the {effect} holds zero even with no hidden confounder."]
    found = [
        f"To erase the {effect}, a hidden confounder must explain "
        f"{share_text(arm.sensitivity.estimate)} of the remaining variation in both treatment and "
        f"outcome; {share_text(arm.sensitivity.interval)} would bring its interval to zero."
    ]
    if e := arm.e_value:
        found.append(
            f"The {'approximate ' * e.approximate}E-value is {e.estimate:.2f}, and "
            f"{e.interval:.2f} for the interval: the risk ratio that such a confounder would need "
            "with both."
        )
    return found


def assumptions(summary: Findings) -> Iterator[Assumption]:
    yield from summary.premises.assumptions
    if summary.clusters is None:
        yield Assumption(
            f"{summary.noun.capitalize()} are independent,",
            "and one row's treatment does not affect another's outcome. Rows that share a school, "
            "clinic or household must be analysed as clusters.",
        )
    else:
        yield Assumption(
            "Clusters are independent,", "and treatment in one does not affect outcomes in another."
        )
    if summary.losses:
        yield Assumption(
            "The covariates explain who was lost.",
            "Given them and the arm, a missing outcome is like those that were seen.",
        )
    if summary.rows_dropped > summary.lost:
        yield Assumption(
            "Dropping rows biased nothing.", "The results describe the rows that were kept."
        )
    yield Assumption(
        "A row's effect is an average",
        "over all who share its covariates. What would have happened to that one individual "
        "cannot be known.",
    )


def _strongest(summary: Findings) -> Iterator[tuple[str, Confounder]]:
    """For each clear effect that could be confounded, the covariate that confounds it most."""
    for label, arm in summary.arms.items():
        clear = arm.average is not None and arm.average.excludes_zero
        if clear and arm.confounders and not summary.known_propensity:
            yield label, min(arm.confounders, key=lambda each: each.to_doubt)


def _against_known(summary: Findings, label: str, known: Confounder) -> str:
    name = f"{names.column_name(summary, known.column)}, the strongest known one"
    effect = names.effect_name(summary, label)
    if known.to_doubt <= 1:
        harm = f"erase the {effect}" if known.to_erase <= 1 else f"leave the {effect} in doubt"
        return f"A hidden confounder as strong as {name}, could {harm}."
    times = (
        ratio_text(known.to_erase) if known.to_erase < _FAR_STRONGER else f"over {_FAR_STRONGER}"
    )
    return f"To erase the {effect}, a hidden confounder must be {times} times as strong as {name}."
