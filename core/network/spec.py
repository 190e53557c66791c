"""The spec of a network: which parts it has, how they are wired, and how it is trained."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, cast

import attrs
import numpy as np

from ite.core.errors import IteError, unknown
from ite.core.learner import Fit, Fitted, Learner, State, folds_for
from ite.core.network.assembly import Network, Shape
from ite.core.network.fitted import FittedNetwork
from ite.core.network.parts import Balancer, Head, Regularizer, Representation, TreatmentHead
from ite.core.network.trainer.loop import Trained, train_members
from ite.core.network.trainer.member import Member, make_member
from ite.core.network.trainer.variants import same_shape
from ite.core.network.training import Plan, Training, make_plan
from ite.core.options import option
from ite.core.run import Run
from ite.core.study import Ints, Study

_MOST_WEIGHTS_TOGETHER = 16_000_000


def _as_tuple(parts: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(parts)


@attrs.frozen(kw_only=True)
class Spec(Learner):
    """A network composed of representations, heads, balancers and regularizers.

    With `alpha`, outcome losses are weighted by alpha and propensity losses by 1 - alpha.
    """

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

    def fold_count(self) -> int:
        return self.training.folds

    def fit(self, study: Study, run: Run) -> Fitted:
        return _or_raise(_train([_Job(self, study, None, run)])[0]).model

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        return _or_raise(_train([_Job(self, study, folds, run)])[0])

    def restore(self, state: State) -> Fitted:
        return FittedNetwork.from_state(self, state)

    def trains_with(self, other: Learner) -> bool:
        return same_shape(self, other)

    @classmethod
    def train_together(cls, jobs: Sequence[tuple[Learner, Study, Run]]) -> list[Fit | Exception]:
        """Jobs whose specs train with each other become members of one run."""
        groups: dict[object, dict[int, _Job]] = defaultdict(dict)
        for position, (spec, study, run) in enumerate(jobs):
            spec.check()
            job = _Job(cast(Spec, spec), study, folds_for(spec, study, run), run)
            twin = next(i for i, other in enumerate(jobs) if spec.trains_with(other[0]))
            groups[twin, job.plan, study.x.shape[1], study.arms, study.binary][position] = job
        fits: dict[int, Fit | Exception] = {}
        for group in groups.values():
            positions, size = list(group), next(iter(group.values())).most_together
            for start in range(0, len(positions), size):
                chosen = positions[start : start + size]
                fits |= zip(chosen, _train([group[position] for position in chosen]), strict=True)
        return [fits[position] for position in range(len(jobs))]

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


@attrs.frozen(eq=False)
class _Job:
    spec: Spec
    study: Study
    folds: Ints | None
    run: Run

    @property
    def size(self) -> int:
        return 1 if self.folds is None else int(self.folds.max()) + 1

    @property
    def plan(self) -> Plan:
        return make_plan(self.spec.training, len(self.study), self.size)

    @property
    def most_together(self) -> int:
        """How many jobs like this one may share a run."""
        study = self.study
        shape = Shape(inputs=study.x.shape[1], arms=study.arms, binary=study.binary)
        weights = sum(p.numel() for p in Network(self.spec, shape, [0]).parameters())
        return max(_MOST_WEIGHTS_TOGETHER // max(weights * self.size, 1), 1)

    def members(self) -> list[Member]:
        if self.folds is None:
            return [make_member(self.spec, self.study, self.run.seed)]
        return [
            make_member(self.spec, self.study, self.run.child(fold).seed, self.folds == fold)
            for fold in range(self.size)
        ]

    def fit(self, results: list[Trained | IteError]) -> Fit | Exception:
        trained = [result for result in results if isinstance(result, Trained)]
        if len(trained) < len(results):
            return next(result for result in results if isinstance(result, IteError))
        held_out = None
        if self.folds is not None:
            held_out = np.empty((len(self.study), self.study.arms))
            for fold, member in enumerate(trained):
                rows = self.folds == fold
                held_out[rows] = member.model.outcomes(self.study.x[rows])
        return Fit(
            model=FittedNetwork.join([member.model for member in trained]),
            held_out=held_out,
            folds=self.folds,
            epochs=float(np.mean([member.epochs for member in trained])),
        )


def _train(jobs: list[_Job]) -> list[Fit | Exception]:
    members = [member for job in jobs for member in job.members()]
    results = iter(train_members(members, jobs[0].plan, jobs[0].run))
    return [job.fit([next(results) for _ in range(job.size)]) for job in jobs]


def _or_raise(fit: Fit | Exception) -> Fit:
    if isinstance(fit, Exception):
        raise fit
    return fit
