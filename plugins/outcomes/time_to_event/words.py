"""What an effect on a time to an event is called."""

import re

import attrs

from ite.core.question.words import Labels, Measure
from ite.plugins.outcomes.time_to_event.head import MeasureBy
from ite.plugins.outcomes.yes_no import YesNo

_DEATH = re.compile(
    r"(all.cause |overall )?(death|died|dead|deceased|mortality)( from any cause)?", re.I
)
_COUNTS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905


def measure_of(
    by: MeasureBy, start: float, horizon: float, event: str, labels: Labels, *, competing: bool
) -> Measure:
    """`event` is what the codebook, or a cause's label, calls it; or else empty."""
    unit = labels.outcome_unit
    until = (
        f"in the first {horizon:.6g} {unit}" if unit else f"up to {labels.outcome} = {horizon:.6g}"
    )
    if start:
        until = (
            f"from {f'{labels.outcome} = ' * (not unit)}{start:.6g} to {horizon:.6g} {unit}".strip()
        )
    count = _COUNTS[int(horizon)] if horizon in range(len(_COUNTS)) else f"{horizon:,.6g}"
    span = f"{count}-{unit.removesuffix('s')}" * bool(unit and event and not start)
    death, chance = bool(_DEATH.fullmatch(event)), YesNo().measure(labels)
    alone = "" if competing or death else ", if no other cause can come first"
    if by == "survival":
        name = f"the chance of no {event or 'event'} {until}"
        name = f"{span} survival" if span and death else name
        return attrs.evolve(chance, name=name, mean=name, chance_of="no event")
    if by == "risk":
        name = (
            f"the {span} risk of {event}" if span else f"the risk of {event or 'the event'} {until}"
        )
        return attrs.evolve(chance, name=name + alone, mean=name + alone, chance_of="event")
    if by == "time-lost":
        name = f"the time lost to {event or 'the event'} {until}"
    else:
        time = "survival time" if death else "event-free time" if unit else "time with no event"
        name = f"the {time} {until}"
    return Measure(name=name, mean=name.replace("the", "the mean", 1), low=0, high=horizon - start)
