"""Outcome, Treatment and Identification, with the columns and the options that go with them."""

import math
from typing import Any

import attrs

from ite.core.encoder import Encoder
from ite.core.learner import Fit, Learner
from ite.core.question.identification import Identification
from ite.core.question.outcome import Outcome
from ite.core.question.scale import has_ratio_scale
from ite.core.question.scores import Scores
from ite.core.question.stage import Stage
from ite.core.question.task import Task
from ite.core.question.treatment import Treatment
from ite.core.question.words import Labels, Premises
from ite.core.study import Study

STAGES = ("outcome", "treatment", "identification")


@attrs.frozen(kw_only=True)
class Role:
    """Where training found a role: in a `column`, as one `value`, or in an array with no name.

    `arm` is set where each arm has a propensity of its own.
    """

    role: str
    column: str | None = None
    value: float | None = None
    arm: str | None = None


@attrs.frozen(kw_only=True)
class Question:
    """What is asked of a table.

    control, positive: the labels that the user stated, if any.
    categorical, keep: columns to read as labels, and to keep though they look like serial numbers.
    encoders: by column, for those that are not read as their cells suggest.
    missing, accepted: the codes for unknown, and the checks that the user overruled.
    no_covariates: the user gave none, so that it is no mistake if none is left.
    """

    outcome: Outcome
    treatment: Treatment
    identification: Identification
    columns: tuple[Role, ...] = ()
    control: str | None = None
    positive: str | None = None
    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    encoders: dict[str, Encoder] = attrs.field(factory=dict, hash=False)
    missing: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    no_covariates: bool = False

    @property
    def stages(self) -> dict[str, Stage]:
        return {name: getattr(self, name) for name in STAGES}

    @property
    def owners(self) -> dict[str, Stage]:
        """The stage that reads each role, under any of its spellings."""
        stages = self.stages.values()
        return {
            role: stage
            for stage in stages
            for role in (*stage.roles, *stage.spellings, *stage.optional)
        }

    def role(self, spelling: str) -> str:
        stage = self.owners.get(spelling)
        return stage.spellings.get(spelling, spelling) if stage else spelling

    @property
    def has_curve(self) -> bool:
        """Whether the model knows the outcome at each amount, and so recommends one."""
        return self.treatment.continuous and self.identification.direct

    @property
    def has_outcomes(self) -> bool:
        """Whether it knows the outcome in each arm."""
        return self.identification.direct and not self.treatment.continuous

    @property
    def unseen(self) -> float:
        return math.prod(stage.unseen for stage in self.stages.values())

    def sides(self, labels: Labels) -> Labels:
        """With a name for each value of `Study.t`, which for an amount are its two halves."""
        halves = (f"lower {labels.treatment}", f"higher {labels.treatment}")
        return attrs.evolve(labels, arms=halves) if self.treatment.continuous else labels

    def adapt(self, learner: Learner) -> Learner:
        if self.identification.direct:
            learner = self.outcome.adapt(self.treatment.adapt_to_compare(learner))
        return self.identification.adapt(self.treatment.adapt(learner))

    def scores(
        self, study: Study, labels: Labels, learner: Learner, **how: Any
    ) -> tuple[Fit, Scores]:
        """The one way from a study to its scores. `how` has the other fields of a `Task`."""
        task = Task(outcome=self.outcome, labels=labels, learner=learner, **how)
        fit, scores = self.identification.scores(study, self.treatment, task)
        if has_ratio_scale(study.y[study.observed], labels.outcome):
            return fit, scores
        averaged = scores.averaged and attrs.evolve(scores.averaged, ratio_scale=False)
        return fit, attrs.evolve(scores, ratio_scale=False, averaged=averaged)

    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        own = self.identification.premises(
            self.treatment, labels, known_propensity=known_propensity
        )
        blocked = any(each.role == "strata" for each in self.columns)
        if blocked and self.identification.direct and not known_propensity:
            own = attrs.evolve(
                own,
                condition="assignment was random within the strata",
                sentence="This is read as a trial. If it was not, no confounder may be missing.",
            )
        more = self.outcome.assumptions(labels)
        claims = "; and that ".join(a.claim[0].lower() + a.claim[1:].rstrip(".") for a in more)
        also = f" The answer also assumes that {claims}." * bool(more)
        return attrs.evolve(
            own,
            sentence=own.sentence + also,
            assumptions=(*own.assumptions, *more),
            method=f"{own.method} {self.outcome.method}".strip(),
            references=(*own.references, *self.outcome.references),
            names=self.treatment.names(labels),
        )
