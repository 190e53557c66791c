"""Which parts a network has, how they are wired, and its training options."""

import re
from collections.abc import Iterable
from typing import Any

import attrs

from ite.core.errors import IteError, unknown
from ite.core.network.parts import Balancer, Head, Regularizer, Representation, TreatmentHead
from ite.core.network.training import Training
from ite.core.options import option


def _as_tuple(parts: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(parts)


@attrs.frozen(kw_only=True)
class Wiring:
    """What a `Spec` says, without the means to train it. Parts and the trainer read this."""

    representations: dict[str, Representation]
    heads: dict[str, Head]
    balancers: tuple[Balancer, ...] = attrs.field(default=(), converter=_as_tuple)
    regularizers: tuple[Regularizer, ...] = attrs.field(default=(), converter=_as_tuple)
    alpha: float | None = option(None, high=1, search=(0.1, 0.99), per_member=True)
    training: Training = attrs.field(factory=Training)

    @property
    def outcome_head(self) -> str:
        """The name of the head that gives the predictions."""
        return next(k for k, head in self.heads.items() if not isinstance(head, TreatmentHead))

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
        parts = *self.representations.values(), *self.heads.values()
        for part in (*parts, *self.balancers, *self.regularizers):
            part.check(self)

    def _check_parts(self) -> None:
        for kind, parts in (
            (Representation, self.representations.values()),
            (Head, self.heads.values()),
            (Balancer, self.balancers),
            (Regularizer, self.regularizers),
        ):
            for part in parts:
                if not isinstance(part, kind):
                    raise IteError(f"{part!r} is not a {kind.__name__}, but stands among them.")
        for name in (*self.representations, *self.heads):
            if not re.fullmatch(r"[\w-]{1,64}", name):
                raise IteError(f"The name {name!r} must be up to 64 letters, digits, _ or -.")
            if name in self.representations and name in self.heads:
                raise IteError(f"{name!r} names both a representation and a head. Rename one.")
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
        if unread := [name for name in names if name not in read]:
            raise IteError(
                f"No head reads the representation {unread[0]!r}. Add it to a head's `reads`, "
                "or remove it."
            )
