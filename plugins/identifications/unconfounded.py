"""Comparing like with like: right if treatment was randomised, or no confounder is missing."""

from typing import Any, ClassVar

import attrs
from numpy.typing import NDArray

from ite.core.errors import IteError
from ite.core.learner import Fit, Fitted, Learner, State
from ite.core.question.identification import Identification
from ite.core.question.outcome import Outcome
from ite.core.question.scores import Scores
from ite.core.question.task import Task
from ite.core.question.treatment import Population, Treatment
from ite.core.question.words import Labels, Premises
from ite.core.study import Study

_POPULATIONS = {
    "all": "",
    "treated": "among those who had it",
    "overlap": "among rows that could have had either",
}


@attrs.frozen(kw_only=True)
class Unconfounded(Identification):
    """No confounder is missing: given the covariates, treatment is as good as random.

    `population` is whom averages are for: all rows, those who had each treatment, or rows in
    proportion to how easily they could have had either arm.
    """

    direct: ClassVar[bool] = True
    reads_strata: ClassVar[bool] = True

    population: Population = "all"

    def check(self, outcome: Outcome, treatment: Treatment) -> None:
        if treatment.continuous and self.population != "all":
            raise IteError(f"A {type(treatment).__name__.lower()} has no choice of population.")

    def assigned(self, study: Study, treatment: Treatment) -> NDArray[Any]:
        return treatment.received(study)

    def scores(self, study: Study, treatment: Treatment, task: Task) -> tuple[Fit, Scores]:
        return treatment.compare(study, task, self.population)

    def premises(self, treatment: Treatment, labels: Labels, *, known_propensity: bool) -> Premises:
        premises = treatment.premises(labels, known_propensity=known_propensity)
        return attrs.evolve(premises, population=_POPULATIONS[self.population])

    def restore(self, learner: Learner, state: State, treatment: Treatment) -> Fitted:
        return treatment.restore(learner, state)
