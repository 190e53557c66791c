"""Which weights move, on which loss terms, and when."""

from collections.abc import Iterable, Mapping

import attrs

from ite.core.network.training import Optimiser, Schedule, Training
from ite.core.options import named, option, secondary

WATCHES = ("outcome", "objective", "each-arm", "last")
"""What `monitor` may be, beside the name of a loss term."""


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@attrs.frozen(kw_only=True)
class Phase:
    """One optimiser, which moves the weights in `moves` to lower the sum of the terms in `lowers`.

    Both hold names of parts, or of pieces of them such as "critic.loss"; a term named with a minus
    sign is raised. Left empty, they mean all that no other phase of the stage names.

    The phases of one `stage` take turns on every batch, each for `repeats` steps, and stages follow
    one another. A phase with no stage is in all of them. The remaining options replace those of
    `Training`; `epochs` and `monitor` do so for the whole stage.
    """

    moves: tuple[str, ...] = attrs.field(default=(), converter=_names)
    lowers: tuple[str, ...] = attrs.field(default=(), converter=_names)
    stage: int | None = option(None, low=1, high=100)
    repeats: int = option(1, low=1, high=100, secondary=True)
    optimiser: str | Optimiser | None = named("optimiser", None, secondary=True)  # noqa: RUF009
    schedule: str | Schedule | None = named("schedule", None, secondary=True)  # noqa: RUF009
    learning_rate: float | None = option(None, low=1e-12, high=1e12, secondary=True)
    weight_decay: float | None = option(None, secondary=True)
    epochs: int | None = option(None, low=1, high=1e6, secondary=True)
    monitor: str | None = secondary(None)

    def training(self, base: Training) -> Training:
        """`base` with this phase's own choices."""
        own = ("optimiser", "schedule", "learning_rate", "weight_decay")
        return attrs.evolve(base, **{k: v for k in own if (v := getattr(self, k)) is not None})


@attrs.frozen
class Stage:
    """Phases that take turns, in order. `number` counts from 1.

    In the `effect` stage, the predicting head's term is the R-loss of its effects.
    """

    number: int
    phases: Mapping[str, Phase]
    effect: bool = False

    def moves(self, phase: str, weight: str) -> bool:
        """Whether the phase moves the weight with a label such as "outcome.arms.0.2.bias"."""
        if own := self.phases[phase].moves:
            return covered(weight, own)
        return not any(covered(weight, other.moves) for other in self.phases.values())

    def sign(self, phase: str, term: str) -> int:
        """1 if the phase lowers the term, -1 if it raises it, and 0 if it leaves it out."""
        if own := self.phases[phase].lowers:
            raised = [name[1:] for name in own if name.startswith("-")]
            return -1 if covered(term, raised) else int(covered(term, own))
        others = [name.removeprefix("-") for p in self.phases.values() for name in p.lowers]
        return int(not covered(term, others))

    def training(self, base: Training, outcome_head: str) -> Training:
        """`base` with this stage's length, and with what it watches."""
        epochs = next((p.epochs for p in self.phases.values() if p.epochs), None)
        monitor = next((p.monitor for p in self.phases.values() if p.monitor), None)
        if monitor is None and not any(self.sign(name, outcome_head) for name in self.phases):
            # The outcome's loss would stand still, and the first epoch would be kept as the best.
            monitor = "last" if base.monitor == "last" else "objective"
        length = {"epochs": epochs, "steps": None} if epochs else {}
        return attrs.evolve(base, monitor=monitor or base.monitor, **length)  # type: ignore[arg-type]


def stages_of(phases: Mapping[str, Phase]) -> list[Stage]:
    numbers = sorted({phase.stage for phase in phases.values() if phase.stage}) or [1]
    return [
        Stage(number, {name: p for name, p in phases.items() if p.stage in (None, number)})
        for number in numbers
    ]


def covered(name: str, by: Iterable[str]) -> bool:
    """Whether `name` is one of `by`, or a piece of one."""
    return any(f"{name}.".startswith(f"{whole}.") for whole in by)
