"""Each row's propensity, and its chance of being seen to the end."""

from typing import Self

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.nuisance.groups import Groups, propensity_within
from ite.core.nuisance.propensity import CLIP, Propensity, with_propensity
from ite.core.nuisance.retention import retention
from ite.core.nuisance.screening import assigned_whole
from ite.core.question.task import Task
from ite.core.question.words import Labels
from ite.core.study import Floats, Ints, Study
from ite.plugins.adjustment.within import Within, describe


@attrs.frozen(kw_only=True, eq=False)
class Nuisances:
    """assigned, retained (n, arms): the chance of each arm, and of an outcome under it (None if all
    have one). Neither is clipped. `known` says that the first was given.
    """

    study: Study
    folds: Ints
    within: Within
    assigned: Floats
    retained: Floats | None
    known: bool

    @classmethod
    def of(cls, study: Study, task: Task) -> Self:
        """Fitted on the folds that the learner will use."""
        seed = task.run.seed
        folds = make_folds(study, task.folds, seed)
        within = Within.choose(study, study.t, task.labels.features)
        _require_comparison(study, within, task.labels)
        assigned = task.once(
            ("propensity", *within.codes),
            lambda: Propensity.of(_with_propensity(study, within, folds, seed)).chances,
        )
        if within.codes:
            assigned = propensity_within(assigned, study.t, within.groups(study.row_weights))
        return cls(
            study=study,
            folds=folds,
            within=within,
            assigned=assigned,
            retained=None if study.seen is None else retention(study, folds, seed),
            known=study.propensity is not None,
        )

    def for_learner(self, task: Task) -> Study:
        """The study with its propensity among rows that have an outcome.

        A saved model already has its own groups' shares in x.
        """
        study, propensity = self.study, self.assigned
        if self.within.codes:
            study = study if task.model else self.within.for_learner(study)
            # A learner may divide by these, and a group with one arm makes them 0.
            propensity = np.maximum(propensity, CLIP / 10)
        if self.retained is not None or self.within.codes:
            propensity = propensity * (1.0 if self.retained is None else self.retained)
            propensity = propensity / propensity.sum(axis=1, keepdims=True)
        return attrs.evolve(study, propensity=propensity)


def _with_propensity(study: Study, within: Within, folds: Ints, seed: int) -> Study:
    """By a model that cannot tell the groups apart, since their shares are matched afterwards."""
    if (
        not study.x.shape[1]
        and study.propensity is not None
        and not np.ptp(study.propensity, 0).any()
    ):
        # The shares that came about give the plain comparison, with its exact error.
        study = attrs.evolve(study, propensity=None)
    if not within.codes:
        return with_propensity(study, seed, folds)
    blind = attrs.evolve(study, x=study.x[:, within.columns], seen=None)
    if study.cluster is None or assigned_whole(Groups(study.cluster, study.row_weights), study.t):
        return with_propensity(blind, seed, folds)
    # Between whole clusters, their own shares would drown what the covariates say.
    return with_propensity(attrs.evolve(blind, cluster=None, folds=None), seed)


def _require_comparison(study: Study, within: Within, labels: Labels) -> None:
    t, groupings = study.t, within.groups(study.observed * 1.0)
    for arm, label in enumerate(labels.arms[1:] * bool(groupings), start=1):
        both = np.all([g.has(t == arm) & g.has(t == 0) for g in groupings], axis=0) & study.observed
        if min(np.count_nonzero(both & (t == side)) for side in (0, arm)) < 2:
            raise IteError(
                f"Hardly any of the {' and '.join(map(describe, within.codes))} hold both "
                f"{label!r} and the control, so the two cannot be compared within them. If whole "
                "groups were assigned, name them with --cluster and not with --strata."
            )
