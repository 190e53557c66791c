"""The trainer's entry: a network's wiring as a `Learner`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.learner import Fit, Fitted, Learner, State, folds_for
from ite.core.network.assembly import Network, Shape
from ite.core.network.fitted import FittedNetwork
from ite.core.network.machine import plain_defaults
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
    from ite.core.network.trainer.effects import errors_of, for_effects
    from ite.core.network.inputs import X
    from ite.core.network.blended import BlendedNetwork
    from ite.core.blending.weighing import choose_blend, Entrants
    from ite.core.blending.effects import effects_of, with_effects, arm_shares
    import time, pickle, os
    (job,) = jobs
    members = job.members(0)
    t0 = time.process_time()
    results = train_members(members, job.plan, job.run)
    fit = job.fit(results)
    X["t1"] = time.process_time() - t0
    X["first"], X["second"] = fit, None
    if job.spec.effect_stage is None or isinstance(fit, Exception):
        return [fit]
    X["results"] = members, results
    study = job.study
    errors = errors_of(study, fit.held_out)
    unit = float(fit.model.scaling.y_scale.mean())
    taught, average, factor = for_effects(study, fit.held_out, errors, unit)
    scaled = lambda s: attrs.evolve(s, y_scale=0 * s.y_scale + factor * unit)
    spec2 = job.spec.with_options(X.get("o2", {}))
    second = job.fit(train_members([attrs.evolve(m, spec=spec2, study=taught, scaling=scaled(m.scaling)) for m in members], job.plan, job.run, results))
    X["second"], X["average"], X["errors"] = second, average, errors
    more = with_effects(fit.held_out, average + effects_of(second.held_out), arm_shares(study), binary=study.binary)
    blend = choose_blend(study, Entrants(held_out=np.stack([fit.held_out, more]), direct=1, tamed=errors, rein=True), job.folds)
    model = BlendedNetwork(**{f.name: getattr(fit.model, f.name) for f in attrs.fields(FittedNetwork)}, second=second.model, start=average, blend=blend)
    return [attrs.evolve(fit, model=model)]


def _or_raise(fit: Fit | Exception) -> Fit:
    if isinstance(fit, Exception):
        raise fit
    return fit
