"""The learners that a question fits for itself, whichever one the user chose."""

from typing import Any

import attrs
import numpy as np

from ite.core.learner import Fitted, Learner, State, means_fit, restore
from ite.core.run import Run
from ite.core.spec.toml import from_data, to_data
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners.stack.learner import Stack
from ite.plugins.learners.terms.learner import Terms
from ite.plugins.learners.trees import Trees

SIMPLE = Terms(rounds=8)
FLEXIBLE = Stack(
    candidates={"terms": Terms(rounds=10), "trees": Trees(start=Terms(rounds=4))},
    direct={},
    formulas=(),
)


@attrs.frozen(eq=False)
class Regression:
    """A model that is saved with its learner, so that a later choice of learner breaks no file."""

    learner: Learner
    model: Fitted

    def state(self) -> State:
        return {"spec": to_data(self.learner), "state": self.model.state()}

    @classmethod
    def restore(cls, state: Any) -> "Regression":
        learner = from_data(state["spec"])
        return cls(learner, restore(learner, state["state"]))


def regress(
    learner: Learner, study: Study, y: Floats, folds: Ints, run: Run
) -> tuple[Regression, Floats]:
    """A model of the mean of `y`, (n,), given the study's x, and its (n,) values out of fold."""
    plain = Study(
        x=study.x,
        t=np.zeros(len(y), dtype=np.intp),
        y=y,
        arms=1,
        weight=study.weight,
        cluster=study.cluster,
    )
    run = attrs.evolve(run, callback=None)
    fit = learner.cross_fit(plain, folds, run) if plain.x.shape[1] else means_fit(plain, folds)
    assert fit.held_out is not None
    return Regression(learner, fit.model), fit.held_out[:, 0]
