"""The stage that says why a comparison is causal."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import attrs
from numpy.typing import NDArray

from ite.core.errors import IteError
from ite.core.learner import Fit, Fitted, Learner, State, restore
from ite.core.question.outcome import Outcome
from ite.core.question.scores import Scores
from ite.core.question.stage import Stage
from ite.core.question.task import Task
from ite.core.question.treatment import Treatment
from ite.core.question.words import Labels, Premises
from ite.core.registry import interface
from ite.core.study import Study


@interface("identification")
@attrs.frozen(kw_only=True)
class Identification(Stage, ABC):
    """Turns a study into scores.

    `direct` is true where the learner models the outcome itself under each treatment. Otherwise
    only the differences between its arms mean anything.
    """

    direct: ClassVar[bool] = False
    reads_strata: ClassVar[bool] = False

    def check(self, outcome: Outcome, treatment: Treatment) -> None:
        """Raise an `IteError` if it makes no sense with these. By default it compares arms."""
        if treatment.continuous:
            raise IteError(f"{type(self).__name__} cannot go with {type(treatment).__name__}.")

    @abstractmethod
    def scores(self, study: Study, treatment: Treatment, task: Task) -> tuple[Fit, Scores]:
        """Fit the nuisances, give `task.train` the study to learn from, and score the rows."""

    @abstractmethod
    def premises(self, treatment: Treatment, labels: Labels, *, known_propensity: bool) -> Premises:
        """What must hold for the results to be effects, in the report's words."""

    def assigned(self, study: Study, treatment: Treatment) -> NDArray[Any] | None:
        """(n,) the arms or amounts that must be as good as random given x; None if nothing must."""
        return None

    def restore(self, learner: Learner, state: State, treatment: Treatment) -> Fitted:
        """Rebuild the model that `scores` made."""
        return restore(learner, state)
