"""The trainer's entry: a network's wiring as a `Learner`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import cast

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.learner import Fit, Fitted, Learner, State, folds_for
from ite.core.network.assembly import Network, Shape
from ite.core.network.blended import BlendedNetwork
from ite.core.network.fitted import FittedNetwork
from ite.core.network.machine import plain_defaults
from ite.core.network.parts import Balancer
from ite.core.network.trainer.effects import EffectStage
from ite.core.network.trainer.loop import Finished, train_members
from ite.core.network.trainer.member import Member, make_member
from ite.core.network.trainer.variants import same_shape
from ite.core.network.training import Plan, make_plan
from ite.core.network.wiring import Wiring
from ite.core.run import Run
from ite.core.study import Ints, Study

_MOST_WEIGHTS_TOGETHER = 16_000_000


@attrs.frozen(kw_only=True)
class Spec(Wiring, Learner):
    """A network composed of representations, heads, balancers, regularizers and weightings.

    With `alpha`, outcome losses are weighted by alpha and propensity losses by 1 - alpha.
    Without `phases`, one optimiser moves every weight to lower the sum of all loss terms.
    """

    def fold_count(self) -> int:
        return self.training.folds

    def wants_undersmoothing(self) -> bool:
        return self.training.undersmooth

    def fit(self, study: Study, run: Run) -> Fitted:
        return _or_raise(_train([_Job(self, study, None, run)])[0]).model

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        return _or_raise(_train([_Job(self, study, folds, run)])[0])

    def restore(self, state: State) -> Fitted:
        return (BlendedNetwork if "blend" in state else FittedNetwork).from_state(self, state)

    def check_regression(self) -> None:
        if names := [name for name, part in self.attached.items() if isinstance(part, Balancer)]:
            raise IteError(
                f"The balancer {names[0]!r} can do nothing in a regression of effects, which has "
                "no arms to balance. Put it in the network that predicts the outcomes."
            )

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
            groups[twin, job.plan, Shape.of(study)][position] = job
        fits: dict[int, Fit | Exception] = {}
        for group in groups.values():
            positions, size = list(group), next(iter(group.values())).most_together
            for start in range(0, len(positions), size):
                chosen = positions[start : start + size]
                fits |= zip(chosen, _train([group[position] for position in chosen]), strict=True)
        return [fits[position] for position in range(len(jobs))]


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
        with plain_defaults():
            network = Network(self.spec, Shape.of(self.study), [0])
        weights = sum(p.numel() for p in network.parameters())
        return max(_MOST_WEIGHTS_TOGETHER // max(weights * self.size, 1), 1)

    @property
    def has_effect_stage(self) -> bool:
        """It learns from held-out errors, and compares arms. A dose's arms are only intervals."""
        compares = self.study.arms > 1 and not self.study.direct
        return compares and self.folds is not None and self.spec.effect_stage is not None

    def members(self, number: int) -> list[Member]:
        if self.folds is None:
            return [make_member(self.spec, self.study, self.run.seed)]
        team = number if self.spec.training.validates_on(self.size) else None
        return [
            make_member(self.spec, self.study, self.run.child(fold).seed, self.folds == fold, team)
            for fold in range(self.size)
        ]

    def fit(self, results: list[Finished | IteError]) -> Fit | Exception:
        trained = [result for result in results if isinstance(result, Finished)]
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
    teams = [job.members(number) for number, job in enumerate(jobs)]
    results = _train_teams(jobs, teams)
    fits = [job.fit(own) for job, own in zip(jobs, results, strict=True)]
    going = {
        i: EffectStage.after(fit, jobs[i].study, jobs[i].run.seed)
        for i, fit in enumerate(fits)
        if isinstance(fit, Fit) and jobs[i].has_effect_stage
    }
    if going:
        teams = [stage.members(teams[i]) for i, stage in going.items()]
        after = [cast(Finished, result) for i in going for result in results[i]]
        for (i, stage), own in zip(going.items(), _train_teams(jobs, teams, after), strict=True):
            second = jobs[i].fit(own)
            fits[i] = stage.blended(second) if isinstance(second, Fit) else second
    return fits


def _train_teams(
    jobs: list[_Job], teams: list[list[Member]], after: Sequence[Finished] = ()
) -> list[list[Finished | IteError]]:
    members = [member for team in teams for member in team]
    train = partial(train_members, after=after)
    results = iter(jobs[0].run.call(train, members, jobs[0].plan))
    return [[next(results) for _ in team] for team in teams]


def _or_raise(fit: Fit | Exception) -> Fit:
    if isinstance(fit, Exception):
        raise fit
    return fit
