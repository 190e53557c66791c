"""Whether a model still holds on new rows."""

from collections.abc import Iterator

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.readouts import Change, Monitoring
from ite.core.report.blocks import Statement
from ite.core.report.phrases import share_text
from ite.core.report.words import names, outcomes

_DRIFTS_TOLD = 5
_LEADS = {
    "holds": ("The model still holds", "good"),
    "changed": ("These rows differ from what the fit found", "bad"),
    "unclear": ("These rows cannot show whether the model still holds", "doubt"),
}


def still_holds(summary: Findings) -> Statement | None:
    if (found := summary.monitoring) is None:
        return None
    lead, tone = _LEADS[found.status]
    return Statement(lead, (*_changes(summary, found), *_drifts(summary, found)), tone)


def _changes(summary: Findings, found: Monitoring) -> Iterator[str]:
    launched = found.picked is not None
    among = f" on the {share_text(found.picked or 0)} that were picked" * launched
    for label, change in found.effects.items():
        then = "that the model predicted" if launched else "in the fit"
        yield _beside(summary, f"The {names.effect_name(summary, label)}{among}", change, then)
    if found.gain is not None:
        yield _beside(summary, f"The policy's gain over all {summary.noun}", found.gain, "promised")
    if not launched:
        yield from outcomes.harms(summary, found.harms, "the model's choice")


def _beside(summary: Findings, subject: str, change: Change, then: str) -> str:
    unit = names.rounded(summary, change.now)
    side = "above" if change.now.value > change.then.value else "below"
    return (
        f"{subject} is {unit.change(change.now.value)}{unit.suffix} (95% interval "
        f"{unit.span(change.now)}), {f'clearly {side}' if change.differ else 'against'} the "
        f"{unit.change(change.then.value)} {then}."
    )


def _drifts(summary: Findings, found: Monitoring) -> Iterator[str]:
    if found.drifted is None:
        yield "This model file cannot show whether columns have drifted."
    elif found.drifted:
        told = [
            f"{names.conditions_text(summary, [each.condition])} in {share_text(each.now)} of "
            f"{summary.noun}, from {share_text(each.then)}"
            for each in found.drifted[:_DRIFTS_TOLD]
        ]
        told += [f"and {more} more" for more in [len(found.drifted) - _DRIFTS_TOLD] if more > 0]
        yield f"Columns have drifted: {'; '.join(told)}."
    elif summary.labels.features:
        yield "No column has drifted."
