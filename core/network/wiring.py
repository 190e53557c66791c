"""Which parts a network has, how they are wired, and its training options."""

import re
from collections.abc import Iterable
from typing import Any, get_args

import attrs

from ite.core.errors import IteError, unknown
from ite.core.network.inputs import INPUT_STAGE, InputStage, Plain
from ite.core.network.parts import (
    Balancer,
    Head,
    Part,
    Regularizer,
    Representation,
    TreatmentHead,
    Weighting,
)
from ite.core.network.phases import WATCHES, Phase, Stage, stages_of
from ite.core.network.scaling import OutcomeScale
from ite.core.network.training import Training
from ite.core.options import option
from ite.core.registry import registry


def _as_tuple(parts: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(parts)


@attrs.frozen(kw_only=True)
class Wiring:
    """What a `Spec` says, without the means to train it. Parts and the trainer read this."""

    representations: dict[str, Representation]
    heads: dict[str, Head]
    balancers: tuple[Balancer, ...] = attrs.field(default=(), converter=_as_tuple)
    regularizers: tuple[Regularizer, ...] = attrs.field(default=(), converter=_as_tuple)
    weightings: tuple[Weighting, ...] = attrs.field(default=(), converter=_as_tuple)
    phases: dict[str, Phase] = attrs.field(factory=dict)
    alpha: float | None = option(None, high=1, search=(0.1, 0.99), per_member=True)
    training: Training = attrs.field(factory=Training)

    @property
    def outcome_head(self) -> str:
        """The name of the head that gives the predictions."""
        return next(k for k, head in self.heads.items() if not isinstance(head, TreatmentHead))

    @property
    def outcome_scale(self) -> OutcomeScale:
        """The most that every head allows to be done to the outcome."""
        allowed = (head.outcome_scale for head in self.heads.values())
        return min(allowed, key=get_args(OutcomeScale).index)

    @property
    def input_stage(self) -> InputStage:
        return Plain() if self._arms_apart else self.training.chosen_input_stage

    @property
    def starts_constant(self) -> bool:
        allowed = self.heads[self.outcome_head].can_depart and not self._arms_apart
        return self.training.constant_start and allowed

    @property
    def _arms_apart(self) -> bool:
        """Arms that stop one by one can share no weights."""
        return "each-arm" in (self.training.monitor, *(p.monitor for p in self.phases.values()))

    @property
    def attached(self) -> dict[str, Regularizer | Weighting | Balancer]:
        """The parts that serve training only, by the name of their type: "mmd", then "mmd-2"."""
        parts: dict[str, Regularizer | Weighting | Balancer] = {}
        listed: tuple[Any, ...] = (*self.regularizers, *self.weightings, *self.balancers)
        for part in listed:
            entry = registry().find(type(part))
            stem = entry.name if entry else type(part).__name__
            taken = {*self.representations, *self.heads, *parts}
            names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
            parts[next(name for name in names if name not in taken)] = part
        return parts

    @property
    def parts(self) -> dict[str, Part]:
        """Every part, by the name that phases and the history know it by."""
        return {**self.representations, **self.heads, **self.attached}

    @property
    def stages(self) -> list[Stage]:
        """The parts' own phases, and then the spec's; of two with one name, the spec's."""
        brought = (part.own_phases(name).items() for name, part in self.parts.items())
        own = self.phases or {"main": Phase()}
        return stages_of({k: v for phases in brought for k, v in phases if k not in own} | own)

    @property
    def effect_stage(self) -> Stage | None:
        """The last stage again, on the effect's own loss, if it fits the outcome and can stop."""
        last, training = self.stages[-1], self.training
        fits_outcome = any(last.sign(name, self.outcome_head) > 0 for name in last.phases)
        if self._arms_apart or not (training.effect_stage and training.validation and fits_outcome):
            return None
        return Stage(last.number + 1, last.phases, effect=True)

    def reads(self, head: Head, arm: int | None = None) -> tuple[str, ...]:
        """The representations that `head` reads for every arm, then its own for `arm` if given."""
        shared = head.reads or tuple(k for k in self.representations if k not in head.arm_reads)
        if arm is None or not head.arm_reads:
            return shared
        return (*shared, head.arm_reads[min(arm, len(head.arm_reads) - 1)])

    def targets(self, balancer: Balancer) -> tuple[str, ...]:
        """The representations that `balancer` acts on."""
        return balancer.on or tuple(self.representations)

    def check(self) -> None:
        self._check_parts()
        self._check_wires()
        for part in self._unnamed():
            part.check(self)
        # The built-in models are checked on import, before there is a registry to ask for names.
        if not self._trains_plainly():
            for stage in self.stages:
                self._check_stage(stage)
            self._check_learning()

    def _unnamed(self) -> tuple[Part, ...]:
        parts = *self.representations.values(), *self.heads.values()
        return (*parts, *self.balancers, *self.regularizers, *self.weightings)

    def _trains_plainly(self) -> bool:
        training = self.training
        names = training.input_stage, training.optimiser, training.schedule, training.sampler
        usual = names == ("curves", "adamw", "constant", "shuffled")
        phased = self.phases or any(part.own_phases("part") for part in self._unnamed())
        return usual and training.monitor in WATCHES and not phased

    def _check_parts(self) -> None:
        for kind, parts in (
            (Representation, self.representations.values()),
            (Head, self.heads.values()),
            (Balancer, self.balancers),
            (Regularizer, self.regularizers),
            (Weighting, self.weightings),
            (Phase, self.phases.values()),
        ):
            for part in parts:
                if not isinstance(part, kind):
                    raise IteError(f"{part!r} is not a {kind.__name__}, but stands among them.")
        for name in (*self.representations, *self.heads):
            if not re.fullmatch(r"[\w-]{1,64}", name):
                raise IteError(f"The name {name!r} must be up to 64 letters, digits, _ or -.")
            if name in self.representations and name in self.heads:
                raise IteError(f"{name!r} names both a representation and a head. Rename one.")
        for name, head in self.heads.items():
            if head.outcome_scale not in (scales := get_args(OutcomeScale)):
                raise IteError(
                    f"Head {name!r}: {unknown('outcome_scale', head.outcome_scale, scales)}"
                )
        if not self.representations:
            raise IteError("The spec has no representation. Add one; 'identity' changes nothing.")
        if all(isinstance(head, TreatmentHead) for head in self.heads.values()):
            raise IteError("The spec has no head for the outcome. Add one, such as 'per-arm'.")

    def _check_wires(self) -> None:
        names = list(self.representations)
        wires = [
            (f"Representation {name!r} comes after", part.after, names[:position])
            for position, (name, part) in enumerate(self.representations.items())
            if part.after is not None
        ]
        for name, head in self.heads.items():
            if isinstance(head, TreatmentHead) and head.arm_reads:
                raise IteError(f"Head {name!r} predicts the arm, so it cannot have arm_reads.")
            sources = *self.reads(head), *head.arm_reads
            wires += [(f"Head {name!r} reads", source, names) for source in sources]
        read = {source for _, source, _ in wires}
        for balancer in self.balancers:
            wires += [(f"{type(balancer).__name__} is on", name, names) for name in balancer.on]
        for wire, source, known in wires:
            if source not in known:
                raise IteError(f"{wire} {source!r}. {unknown('representation', source, known)}")
        for weighting in self.weightings:
            for name in weighting.on:
                if name not in (known := [*self.heads, *names]):
                    raise IteError(
                        f"{type(weighting).__name__} is on {name!r}. "
                        f"{unknown('head or representation', name, known)}"
                    )
        if unread := [name for name in names if name not in read]:
            raise IteError(
                f"No head reads the representation {unread[0]!r}. Add it to a head's `reads`, "
                "or remove it."
            )

    def _check_stage(self, stage: Stage) -> None:
        parts = [*self.parts, INPUT_STAGE]
        losses = [name for name in parts if name not in self.representations]
        for name, phase in stage.phases.items():
            try:
                training = phase.training(self.training)
                training.chosen_optimiser, training.chosen_schedule  # noqa: B018
                training.chosen_input_stage, training.chosen_sampler  # noqa: B018
                for given, known in ((phase.moves, parts), (phase.lowers, losses)):
                    for piece in given:
                        if (part := piece.removeprefix("-").partition(".")[0]) not in known:
                            raise unknown("part", part, known)
            except IteError as error:
                raise (
                    IteError(f"In the phase {name!r}: {error}") if self.phases else error
                ) from None
        for field in ("epochs", "monitor"):
            if len({getattr(phase, field) for phase in stage.phases.values()} - {None}) > 1:
                raise IteError(
                    f"The phases of stage {stage.number} take turns, but differ in their {field}. "
                    "Give it in one of them, or put them in stages of their own."
                )
        monitor = stage.training(self.training, self.outcome_head).monitor
        if monitor.partition(".")[0] not in (known := [*WATCHES, *losses]):
            raise unknown("monitor", monitor, dict.fromkeys(known))

    def _check_learning(self) -> None:
        """A head that never moves would predict from its first, random weights."""
        head = self.outcome_head
        for stage in self.stages:
            for name, phase in stage.phases.items():
                if stage.moves(name, head) or any(m.startswith(f"{head}.") for m in phase.moves):
                    return
        raise IteError(f"No phase moves the head {head!r}, which predicts. Add it to a `moves`.")
