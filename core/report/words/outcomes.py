"""The further outcomes, and whether the guardrails hold."""

from collections.abc import Iterator, Sequence

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.goal import Guardrail
from ite.core.inference.findings.results import Harm
from ite.core.report.phrases import Units, listing, p_text
from ite.core.report.words import names
from ite.core.sampling import ALPHA, Estimate

_CLAIMS_TOLD = 4
_VERBS = {"holds": "holds", "fails": "fails", "unclear": "is unclear"}


def further(summary: Findings) -> list[str]:
    """The clear effects on outcomes after the first, and then the outcomes with none."""
    found, quiet = [], []
    for name, each in list(summary.outcomes.items())[1:]:
        clear = {label: e for label, e in each.arms.items() if e.p_value < ALPHA}
        quiet += [names.column_name(summary, name)] * (not clear)
        for label, effect in clear.items():
            unit, subject = units(summary, name, effect.average), names.arm_name(summary, label)
            found.append(
                f"{names.opening(summary, subject)} {'raises' if effect.ate > 0 else 'lowers'} "
                f"{each.measure.name} by {unit.amount(abs(effect.ate))}{unit.suffix} "
                f"({p_text(effect.p_value)})."
            )
    if len(found) > _CLAIMS_TOLD:
        found[_CLAIMS_TOLD:] = [f"The table has {len(found) - _CLAIMS_TOLD} more clear effects."]
    if quiet:
        which = listing(quiet, "or") if len(quiet) <= _CLAIMS_TOLD else f"{len(quiet)} outcomes"
        found.append(f"No effect is shown on {which}, allowing for the number of outcomes.")
    return found


def guardrails(summary: Findings) -> Iterator[str]:
    if (launch := summary.monitoring) and launch.picked is not None:
        yield from harms(summary, launch.harms, "the launch")
        return
    for rail in summary.goal.guardrails:
        for label, effect in summary.outcomes[rail.outcome].arms.items():
            harm = Harm(effect.average, rail.status(effect.average))
            yield _sentence(summary, rail, harm, f"{names.arm_name(summary, label)} for all")


def harms(summary: Findings, found: Sequence[Harm], policy: str) -> Iterator[str]:
    for rail, harm in zip(summary.goal.guardrails, found, strict=False):
        yield _sentence(summary, rail, harm, policy, f" over all {summary.noun}")


def limit_text(summary: Findings, rail: Guardrail) -> str:
    measure = summary.outcomes[rail.outcome].measure
    size = f"{rail.limit * measure.scale:+g}" if rail.limit else "0"
    return f"at {'most' if rail.at_most else 'least'} {size} {measure.short_unit}".rstrip()


def units(summary: Findings, outcome: str, found: Estimate) -> Units:
    measure = summary.outcomes[outcome].measure
    return names.rounded(attrs.evolve(summary, measure=measure), found)


def _sentence(summary: Findings, rail: Guardrail, harm: Harm, who: str, among: str = "") -> str:
    unit, name = units(summary, rail.outcome, harm.effect), names.column_name(summary, rail.outcome)
    return (
        f"With {who}, the guardrail on {name} {_VERBS[harm.status]}: the effect{among} is "
        f"{unit.change(harm.effect.value)}{unit.suffix} (95% interval {unit.span(harm.effect)}), "
        f"and must be {limit_text(summary, rail)}."
    )
