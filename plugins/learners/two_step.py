"""Learners that first predict outcomes, and then regress a stand-in for the effect on x."""

from typing import Literal, get_args

import attrs
import numpy as np

from ite.core import limits, saved
from ite.core.blending.arms import arm_shares, with_effects
from ite.core.errors import IteError, unknown, warn
from ite.core.folds import make_folds
from ite.core.learner import Fit, Fitted, Learner, State, restore
from ite.core.nuisance.propensity import Propensity, with_propensity
from ite.core.options import option
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners.scikit import as_learner
from ite.plugins.learners.trees import Trees

Method = Literal["dr", "r", "x", "ra", "pw"]
_FIRST_FOLDS = 5


def pseudo_outcome(
    method: Method, *, y: Floats, t: Floats, g: Floats, m0: Floats, m1: Floats
) -> tuple[Floats, Floats]:
    """The second step's target and row weights; all are (n,), with t 0 or 1 and g = P(t = 1 | x).

    pw     (t/g - (1-t)/(1-g)) * y
    dr     m1 - m0 + (t/g - (1-t)/(1-g)) * (y - m_t)
    ra, x  t * (y - m0) + (1-t) * (m1 - y)
    r      (y - m) / (t - g), weighted by (t - g)^2, where m = g * m1 + (1-g) * m0
    """
    inverse, equal = t / g - (1 - t) / (1 - g), np.ones(len(y))
    if method == "pw":
        return inverse * y, equal
    if method == "dr":
        return m1 - m0 + inverse * (y - np.where(t, m1, m0)), equal
    if method == "r":
        return (y - g * m1 - (1 - g) * m0) / (t - g), (t - g) ** 2
    return np.where(t, y - m0, m1 - y), equal


@attrs.frozen(kw_only=True)
class TwoStep(Learner):
    """Cross-fitted outcomes by `first`, then a pseudo-outcome regressed on x by `second`.

    Each arm is compared with the control on the rows of those two, with the propensity kept
    `clip` away from 0 and 1. The X-learner fits each of the two apart, and blends them by a third
    regression, of the propensity. Both steps are repeated inside each of the `folds`, so that
    neither sees a held-out row.
    """

    method: Method = attrs.field(default="dr")
    first: Learner = attrs.field(default=Trees(), converter=as_learner)
    second: Learner = attrs.field(default=Trees(leaves=4, min_leaf_rows=20), converter=as_learner)
    clip: float = option(0.01, low=1e-6, high=0.5)
    folds: int = option(5, low=1, high=limits.MAX_FOLDS)

    @method.validator
    def _is_known(self, _: object, value: str) -> None:
        if value not in get_args(Method):
            raise unknown("method", value, get_args(Method))

    def check(self) -> None:
        self.first.check()
        self.second.check()

    def fold_count(self) -> int:
        return self.folds

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        study = with_propensity(study, run.seed, folds)
        self._warn_of_clipping(study)
        return Learner.cross_fit(self, study, folds, run)

    def fit(self, study: Study, run: Run) -> Fitted:
        if study.arms < 2:
            raise IteError(
                "A two-step learner compares arms, so it cannot be another's second step. "
                "Use a plain learner there, such as 'trees'."
            )
        self.second.check_regression()
        folds = make_folds(study, _FIRST_FOLDS, run.seed)
        first = self.first.cross_fit(study, folds, run.child(0))
        if first.held_out is None:
            raise IteError("The first step gave no out-of-fold outcomes. Use another learner.")
        propensity = Propensity.of(with_propensity(study, run.seed, folds))
        targets = [
            (self.second, target)
            for arm in range(1, study.arms)
            for target in self._targets(study, arm, first.held_out, propensity)
        ]
        return FittedTwoStep(
            first=first.model,
            second=tuple(run.child(1).map(_fit, targets, label="Second step")),
            shares=arm_shares(study),
            binary=study.binary,
        )

    def restore(self, state: State) -> Fitted:
        shares = saved.array(state["shares"], None)
        arms = saved.whole(len(shares), 2, limits.MAX_ARMS)
        if len(state["second"]) != (arms - 1) * (3 if self.method == "x" else 1):
            raise ValueError("the second step does not have a model for each arm")
        return FittedTwoStep(
            first=restore(self.first, state["first"]),
            second=tuple(restore(self.second, each) for each in state["second"]),
            shares=shares,
            binary=saved.flag(state["binary"]),
        )

    def _targets(
        self, study: Study, arm: int, outcomes: Floats, propensity: Propensity
    ) -> list[Study]:
        """The regressions for one arm. The X-learner's are of controls, the treated, and g."""
        rows = (study.t == 0) | (study.t == arm)
        pair, treated = study.take(rows), study.t[rows] == arm
        g = propensity.against_control(arm, self.clip)[rows]
        m0, m1 = outcomes[rows, 0], outcomes[rows, arm]
        y, weight = pseudo_outcome(self.method, y=pair.y, t=1.0 * treated, g=g, m0=m0, m1=m1)
        target = Study(
            x=pair.x,
            t=np.zeros_like(pair.t),
            y=y,
            arms=1,
            weight=weight * pair.row_weights if self.method == "r" else pair.weight,
            cluster=pair.cluster,
        )
        if self.method != "x":
            return [target]
        return [target.take(~treated), target.take(treated), attrs.evolve(target, y=g)]

    def _warn_of_clipping(self, study: Study) -> None:
        if self.method not in ("dr", "pw"):
            return
        clipped = np.zeros(len(study), dtype=bool)
        for arm in range(1, study.arms):
            extreme = np.abs(Propensity.of(study).against_control(arm) - 0.5) > 0.5 - self.clip
            clipped |= extreme & np.isin(study.t, (0, arm))
        if clipped.any():
            warn(
                f"The {self.method}-learner clipped the propensity of {clipped.sum():,} of "
                f"{len(study):,} rows to {self.clip:g} from 0 or 1. It is unstable where arms "
                "overlap so little; the r-learner and auto are less so."
            )


@attrs.frozen(kw_only=True, eq=False)
class FittedTwoStep(Fitted):
    """`second` gives the effects, one model an arm or three, and `first` the level between them."""

    first: Fitted
    second: tuple[Fitted, ...]
    shares: Floats
    binary: bool

    def outcomes(self, x: Floats) -> Floats:
        effects = np.hstack([model.outcomes(x) for model in self.second])
        if len(self.second) >= len(self.shares):
            g = np.clip(effects[:, 2::3], 0, 1)
            effects = g * effects[:, 0::3] + (1 - g) * effects[:, 1::3]
        return with_effects(self.first.outcomes(x), effects, self.shares, binary=self.binary)

    def state(self) -> State:
        return {
            "first": self.first.state(),
            "second": [model.state() for model in self.second],
            "shares": self.shares,
            "binary": self.binary,
        }


def _fit(learner: Learner, study: Study, run: Run) -> Fitted:
    return learner.fit(study, run)
