"""The interface that says how treatment came about."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from ite.core.learner import Fit, Fitted, Learner, State, restore
from ite.core.question.evidence import Evidence
from ite.core.question.outcome import Outcome
from ite.core.question.part import QuestionPart
from ite.core.question.words import Labels, Premises
from ite.core.registry import interface
from ite.core.run import Run
from ite.core.study import Floats, Ints, Label, Study

if TYPE_CHECKING:
    from pandas import Series


@interface("design")
@attrs.frozen(kw_only=True)
class Design(QuestionPart, ABC):
    """Turns a study into scores.

    `gives_outcomes` is false where only the differences between a model's arms mean anything.
    """

    reads_strata: ClassVar[bool] = False
    gives_outcomes: ClassVar[bool] = True

    def check(self, outcome: Outcome) -> None:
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

    def assigned(self, study: Study) -> Floats | Ints:
        """(n,) what must be as good as random: places among the arms, or else amounts."""
        return study.t

    def restore(self, learner: Learner, state: State) -> Fitted:
        """Rebuild the model that `fit` made."""
        return restore(learner, state)

    def effect_parts(self, study: Study, labels: Labels, seed: int) -> tuple[Floats, Floats] | None:
        """(n,) residuals and exposures by which any model is scored; None for those of arms."""
        return None

    def columns(self, model: Fitted, x: Floats) -> dict[str, Floats]:
        """Further (n,) columns for `ite predict`."""
        return {}

    def at(self, model: Fitted, x: Floats, doses: Sequence[Any]) -> tuple[Fitted, Floats] | None:
        """A model whose arms are these doses, and its x. None if the treatment is no amount."""
        return None

    def best(self, model: Fitted, x: Floats, sign: int, cost: float) -> Floats | None:
        """(n,) doses that make `sign * outcome - cost * dose` highest. None as for `at`."""
        return None


@attrs.frozen
class Question:
    outcome: Outcome
    design: Design

    @property
    def roles(self) -> tuple[str, ...]:
        return (*self.outcome.roles, *self.design.roles)

    @property
    def spellings(self) -> dict[str, str]:
        return {**self.outcome.spellings, **self.design.spellings}

    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        premises = self.design.premises(labels, known_propensity=known_propensity)
        more = self.outcome.assumptions(labels)
        also = "".join(f" They also assume that {a.claim[0].lower()}{a.claim[1:]}" for a in more)
        return attrs.evolve(
            premises,
            sentence=premises.sentence + also,
            assumptions=(*premises.assumptions, *more),
            method=f"{premises.method} {self.outcome.method}".strip(),
            references=(*premises.references, *self.outcome.references),
        )

    def owner(self, role: str) -> QuestionPart:
        return (
            self.outcome if role in (*self.outcome.roles, *self.outcome.spellings) else self.design
        )

    def adapt(self, learner: Learner) -> Learner:
        return self.design.adapt(self.outcome.adapt(learner))
