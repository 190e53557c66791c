"""The stage that says what is compared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import attrs
from numpy.typing import NDArray

from ite.core.learner import Fit, Fitted, Learner, State, restore
from ite.core.question.counsel import Counsel
from ite.core.question.diagnostics import Diagnostics
from ite.core.question.scores import Scores
from ite.core.question.stage import Stage
from ite.core.question.task import Task
from ite.core.question.words import Labels, Measure, Premises
from ite.core.registry import interface
from ite.core.study import Floats, Ints, Label, Study

if TYPE_CHECKING:
    from pandas import Series

Population = Literal["all", "treated", "overlap"]
"""Whom averages are for: the ATE, the ATT, or the ATO of Li, Morgan and Zaslavsky (2018)."""


@interface("treatment")
@attrs.frozen(kw_only=True)
class Treatment(Stage, ABC):
    """A `continuous` one is an amount. Its column is then also the role "treatment"."""

    continuous: ClassVar[bool] = False

    @abstractmethod
    def arms(self, column: "Series", control: object) -> tuple[Label, ...]:
        """The labels of what is compared, from the training column; the control is first."""

    @abstractmethod
    def read(self, column: "Series", arms: tuple[Label, ...]) -> Ints:
        """(n,) each row's place in `arms`."""

    def received(self, study: Study) -> NDArray[Any]:
        """(n,) each row's arm, or its amount."""
        return study.extra["treatment"] if self.continuous else study.t

    def names(self, labels: Labels) -> tuple[str, ...]:
        """What stands for the arms' labels in sentences, where those are not groups of rows."""
        return ()

    @abstractmethod
    def compare(self, study: Study, task: Task, population: Population) -> tuple[Fit, Scores]:
        """The doubly robust scores that hold if no confounder is missing."""

    @abstractmethod
    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        """What `compare` takes on trust, and its method."""

    def counsel(
        self, found: Diagnostics, labels: Labels, measure: Measure, sign: int, cost: float
    ) -> Counsel | None:
        """Its own advice, from the diagnostics that it gave; None leaves the choice among arms.

        `sign` is 1 if a higher outcome is better, and else -1. `cost` is the first contrast's.
        """
        return None

    def adapt_to_compare(self, learner: Learner) -> Learner:
        """The learner as `compare` trains it."""
        return learner

    def restore(self, learner: Learner, state: State) -> Fitted:
        """Rebuild the model that `compare` made."""
        return restore(learner, state)

    def at(self, model: Fitted, x: Floats, amounts: Sequence[Any]) -> tuple[Fitted, Floats]:
        """For a continuous one: a model whose arms are these amounts, and its x."""
        raise NotImplementedError

    def step_variance(self, model: Fitted, amounts: Sequence[Any], slope: float) -> Floats:
        """Likewise: the variance of a change between two amounts, from that of the `slope`."""
        raise NotImplementedError

    def best(self, model: Fitted, x: Floats, sign: int, cost: float) -> Floats:
        """Likewise: the (n,) amounts that make `sign * outcome - cost * amount` highest."""
        raise NotImplementedError
