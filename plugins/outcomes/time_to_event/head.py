"""Giving a network the head for the time to an event. Importing this does not import torch."""

from typing import Literal, get_args

import attrs

from ite.core.errors import IteError
from ite.core.learner import Learner

MeasureBy = Literal["mean-time", "survival", "risk", "time-lost"]
MEASURES = get_args(MeasureBy)


def with_hazard_heads(
    learner: Learner, horizon: float, measure_by: MeasureBy, *, late: bool
) -> Learner:
    """A network's plain heads become hazards. Any other head fits the pseudo-outcomes.

    So do all heads for a risk, or with `late` entry, of which a hazard head knows nothing.
    """
    from ite.core.network.parts import Head
    from ite.core.network.trainer.spec import Spec
    from ite.plugins.parts.hazard import Hazard
    from ite.plugins.parts.heads import PerArm

    if not isinstance(learner, Spec):
        return learner

    def swapped(head: Head) -> Head:
        if late or measure_by not in ("mean-time", "survival"):
            if isinstance(head, Hazard):
                raise IteError("The head 'hazard' takes no risk, cause or entry. Use 'per-arm'.")
            return head
        if type(head) is PerArm:
            head = Hazard(**attrs.asdict(head, recurse=False))
        if isinstance(head, Hazard):
            return attrs.evolve(head, horizon=horizon, measure_by=measure_by)
        return head

    return attrs.evolve(learner, heads={k: swapped(head) for k, head in learner.heads.items()})
