"""The effect of a treatment on those who take it only when it is offered."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Self

import attrs
import numpy as np

from ite.core import limits
from ite.core.errors import IteError, warn
from ite.core.learner import Fit, Fitted, Learner, State, restore
from ite.core.question.identification import Identification
from ite.core.question.outcome import Outcome
from ite.core.question.scores import Scores
from ite.core.question.task import Task
from ite.core.question.treatment import Population, Treatment
from ite.core.question.words import Assumption, Labels, Premises
from ite.core.study import Floats, Ints, Mask, Study
from ite.core.tables import gaps, roles
from ite.core.tables.cells import Cells
from ite.plugins.adjustment import methods
from ite.plugins.adjustment.regressions import FLEXIBLE
from ite.plugins.identifications.instrument.diagnostics import with_diagnostics
from ite.plugins.identifications.instrument.first_stage import AmongCompliers, FirstStage
from ite.plugins.identifications.instrument.late import LATE, SELDOM
from ite.plugins.learners import saved
from ite.plugins.learners.auto import for_noisy_outcomes
from ite.plugins.treatments.arms.nuisances import Nuisances
from ite.plugins.treatments.arms.treatment import diagnosed, require_rows

if TYPE_CHECKING:
    from pandas import Series

_POPULATIONS = {
    "all": "among compliers",
    "treated": "among compliers who had the offer",
    "overlap": "among compliers who could have had the offer or not",
}
_NOTABLE_GAPS = 0.02


@attrs.frozen(kw_only=True)
class Instrument(Identification):
    """A treatment that rows chose for themselves, moved by an offer that is as good as random.

    The effect is the LATE (Imbens and Angrist 1994) or, for a dose, the average causal response.
    The offer is analysed as arms are, so a known propensity, strata and the `population` are the
    offer's. A fit fills in the instrument's `column` and its two `values`, and whether their names
    show which is the offer (`ordered`).
    """

    roles: ClassVar[tuple[str, ...]] = ("instrument",)
    reads_strata: ClassVar[bool] = True
    # Chosen so that rows are covered 90% of the time in `benchmarks/questions.py`.
    unseen: ClassVar[float] = 1.4

    population: Population = "all"
    column: str = "instrument"
    values: tuple[str, str] = ("0", "1")
    ordered: bool = True

    def check(self, outcome: Outcome, treatment: Treatment) -> None:
        """It goes with any outcome, and with two arms or an amount."""

    def settled(self, columns: Mapping[str, "Series"], positive: object) -> Self:
        gaps.require_present(column := columns["instrument"], "instrument")
        cells = Cells.of(column)
        labels = cells.merged(as_codes=False)[0] if len(cells.values) <= 100 else cells.values
        if len(labels) != 2:
            raise IteError(
                f"The instrument {column.name!r} has {len(labels):,} different value"
                f"{'s' * (len(labels) > 1)}, and must have two, such as offered and not. "
                + ("Check that no filter removed one." if len(labels) < 2 else "Recode it as two.")
            )
        first, ordered = roles.named_control(list(labels), column) or (0, False)
        values = str(labels[first]), str(labels[1 - first])
        return attrs.evolve(self, column=str(column.name), values=values, ordered=ordered)

    def read_role(self, role: str, column: "Series") -> Floats:
        gaps.require_present(column, role)
        return roles.positions(column, self.values, "value of the instrument") * 1.0

    def describe_role(self, role: str, values: Floats) -> tuple[str, str]:
        counts = zip(self.values, np.bincount(values.astype(np.intp), minlength=2), strict=True)
        return "yes/no", ", ".join(f"{value}: {count:,}" for value, count in counts)

    def check_gaps(self, columns: Mapping[str, "Series"], treated: Mask, measured: Mask) -> None:
        if where := gaps.uneven_gaps(columns["instrument"], measured & ~treated):
            raise IteError(
                f"The treatment is missing in {where}. Leaving those rows out would undo the "
                "offer's randomness. If an empty cell means not treated, fill it in."
            )
        if (share := np.mean(measured & ~treated)) > _NOTABLE_GAPS:
            warn(
                f"{share:.0%} of rows have an outcome and no treatment, and are left out. The "
                "result is for the others."
            )

    def check_rows(self, study: Study, labels: Labels) -> None:
        if study.arms > 2:
            raise IteError(
                f"One instrument can tell two arms apart, but {labels.treatment!r} has more. "
                "Recode it as treated or not."
            )
        require_rows(*self._offers(study, labels), limits.MIN_ROWS_PER_ARM)
        if (
            study.propensity is not None
            and not self.ordered
            and not np.allclose(study.propensity, 0.5)
        ):
            raise IteError(
                f"The propensity is the chance of the offer, but which of {self.values[0]!r} and "
                f"{self.values[1]!r} is the offer? Recode {self.column!r} as 0 and 1."
            )

    def assigned(self, study: Study, treatment: Treatment) -> Ints:
        return study.extra["instrument"].astype(np.intp)

    def adapt(self, learner: Learner) -> Learner:
        return for_noisy_outcomes(learner)

    def scores(self, study: Study, treatment: Treatment, task: Task) -> tuple[Fit, Scores]:
        """The ratio of two AIPW scores: the reduced form's, over the first stage's."""
        task.require_folds("An instrument")
        offers, named = self._offers(study, task.labels)
        taken = treatment.received(study) * 1.0
        offers = task.target(offers, taken)
        plain = FLEXIBLE if task.model else for_noisy_outcomes(task.learner, noisy=False)
        run = attrs.evolve(task.run, callback=None)
        offer = Task(outcome=task.outcome, labels=named, learner=plain, run=run, shared=task.shared)
        nuisances = Nuisances.of(offers, offer)
        taught = nuisances.for_learner(offer)
        reduced = diagnosed(nuisances, offer.train(taught), taught.x, offer, self.population)
        first, expected = task.once(
            ("first stage", *nuisances.within.codes),
            lambda: FirstStage.fit(taught, taken, nuisances.folds, run),
        )
        late = LATE.of(reduced, nuisances, taken, expected, treatment.continuous)
        if late.sign < 0 and self.population == "treated":
            raise IteError(
                f"Uptake is higher with {named.treatment} = {named.arms[0]}, so that is the offer. "
                "For --population treated, recode it as 1."
            )
        for each in filter(None, (reduced, reduced.averaged)):
            late.require_some(each, task.labels, named.treatment)
        fit = task.train(
            attrs.evolve(late.relabelled(taught), x=study.x if task.model else taught.x)
        )
        scores = with_diagnostics(late, fit, first, named, task)
        if task.model is not None:
            return fit, attrs.evolve(scores, folds=None, take_up=task.model.take_up(study.x))
        model = AmongCompliers(fit.model, first, late.sign * late.share(reduced).value)
        return attrs.evolve(fit, model=model), scores

    def restore(self, learner: Learner, state: State, treatment: Treatment) -> Fitted:
        uptake = FirstStage.restore(state["uptake"])
        return AmongCompliers(
            restore(learner, state["model"]), uptake, saved.number(state["share"])
        )

    def columns(self, model: Fitted, x: Floats) -> dict[str, Floats]:
        assert isinstance(model, AmongCompliers)
        compliance = model.compliance(x)
        if np.mean(compliance < SELDOM * abs(model.share)) > 0.1:
            warn(
                "The offer hardly moves some of these rows, so their effects are extrapolated "
                "from other rows. The column `compliance` shows which."
            )
        return {"compliance": compliance}

    def premises(self, treatment: Treatment, labels: Labels, *, known_propensity: bool) -> Premises:
        offer, taken = labels.roles.get("instrument") or self.column, labels.treatment
        compliers = "take the treatment only when offered it"
        compliers = "it moves, in proportion to how far" if treatment.continuous else compliers
        return Premises(
            sentence=(
                f"These are true effects if {offer} is as good as random, pushes nobody the "
                f"opposite way, and changes {labels.outcome} only through {taken}, which the "
                f"data cannot show. Compliers are those who{'m' * treatment.continuous} "
                f"{compliers}."
            ),
            assumptions=(
                Assumption(f"{offer} is as good as random,", "given the covariates."),
                Assumption(
                    f"{offer} acts only through {taken}.",
                    "This is exclusion. It cannot be established from the data.",
                ),
                Assumption("Nobody defies the offer,", "by taking the treatment only without it."),
                Assumption("The covariates came first.", "None was changed by the offer."),
            ),
            method=methods.instrument(known_propensity=known_propensity),
            references=(methods.ROBINS, methods.ANDERSON),
            population=_POPULATIONS[self.population],
            condition="the offer acts through the treatment alone"
            + ", and is as good as random" * (not known_propensity),
            choices=("no offer", "the offer"),
            sides=("Offered", "Not offered"),
            checked="the instrument's strength, overlap, balance and leaks",
        )

    def _offers(self, study: Study, labels: Labels) -> tuple[Study, Labels]:
        """The study of the offer: its arms are the instrument's values."""

        offers = attrs.evolve(study, t=study.extra["instrument"].astype(np.intp))
        return offers, attrs.evolve(labels, treatment=self.column, arms=self.values)
