"""The interface that says how treatment came about."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import attrs

from ite.core.learner import Fit, Learner
from ite.core.question.evidence import Evidence
from ite.core.question.outcome import Outcome
from ite.core.question.words import Labels, Premises
from ite.core.registry import interface
from ite.core.run import Run
from ite.core.study import Ints, Label, Study

if TYPE_CHECKING:
    from pandas import Series


@interface("design")
@attrs.frozen(kw_only=True)
class Design(ABC):
    """Turns a study into scores. `roles` names further columns that it needs in `Study.extra`."""

    roles: ClassVar[tuple[str, ...]] = ()
    reads_strata: ClassVar[bool] = False

    def check(self, outcome: Outcome) -> None:  # noqa: B027
        """Raise an `IteError` if this design makes no sense with that outcome."""

    @abstractmethod
    def arms(self, column: "Series", control: object) -> tuple[Label, ...]:
        """The labels of what is compared, from the training treatment; the control is first."""

    @abstractmethod
    def read(self, column: "Series", arms: tuple[Label, ...]) -> Ints:
        """(n,) each row's place in `arms`."""

    @abstractmethod
    def fit(
        self, study: Study, learner: Learner, outcome: Outcome, labels: Labels, run: Run
    ) -> tuple[Fit, Evidence]:
        """Fit the nuisances and the learner, and score the training rows."""

    @abstractmethod
    def judge(
        self, study: Study, fit: Fit, outcome: Outcome, labels: Labels, seed: int
    ) -> Evidence:
        """Score rows that `fit.model` never saw, with nuisances fitted on those rows."""

    @abstractmethod
    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        """What must hold for the results to be effects."""


@attrs.frozen
class Question:
    outcome: Outcome
    design: Design

    @property
    def roles(self) -> tuple[str, ...]:
        return (*self.outcome.roles, *self.design.roles)
