"""The effect of a treatment on those who take it only when it is offered."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Self

import attrs
import numpy as np

from ite.core import limits
from ite.core.errors import IteError, warn
from ite.core.learner import Fit, Fitted, Learner, State, predict, restore, train
from ite.core.nuisance.loss import mean_outcome
from ite.core.nuisance.propensity import FOLDS
from ite.core.question.evidence import Evidence
from ite.core.question.outcome import Outcome
from ite.core.question.words import Assumption, Labels, Premises
from ite.core.run import Run
from ite.core.study import Floats, Ints, Label, Mask, Study
from ite.core.tables import gaps, roles
from ite.core.tables.cells import Cells
from ite.plugins.designs.arms import Arms, require_every_arm
from ite.plugins.designs.instrument.compliers import SELDOM
from ite.plugins.designs.instrument.offer import Offer
from ite.plugins.designs.instrument.uptake import AmongCompliers, Uptake
from ite.plugins.designs.nuisances import FLEXIBLE, require_folds
from ite.plugins.designs.paper import methods
from ite.plugins.learners import saved
from ite.plugins.learners.auto import AUTO, NOISY
from ite.plugins.outcomes.number import Number

if TYPE_CHECKING:
    from pandas import Series

_POPULATIONS = {
    "all": "among compliers",
    "treated": "among compliers who had the offer",
    "overlap": "among compliers who could have had the offer or not",
}
_NOTABLE_GAPS = 0.02


@attrs.frozen(kw_only=True)
class Instrument(Arms):
    """Two arms that rows chose for themselves, moved by an offer that is as good as random.

    The offer is analysed as arms are, so a known propensity and strata are the offer's. A fit
    fills in the instrument's `column` and its two `values`, and whether their names show which is
    the offer (`ordered`).
    """

    roles: ClassVar[tuple[str, ...]] = ("instrument",)
    unseen: ClassVar[float] = 1.4
    gives_outcomes: ClassVar[bool] = False

    column: str = "instrument"
    values: tuple[str, str] = ("0", "1")
    ordered: bool = True

    def check(self, outcome: Outcome) -> None:
        if outcome.roles:
            raise IteError(
                f"An instrument cannot be combined with the outcome {type(outcome).__name__}. "
                "For the effect of the offer itself, name it with -t and leave --instrument out."
            )

    def arms(self, column: "Series", control: object) -> tuple[Label, ...]:
        many = len(Cells.of(column).values) > limits.MAX_ARMS
        if many or len(arms := super().arms(column, control)) > 2:
            raise IteError(
                f"One instrument can tell two arms apart, but {column.name!r} has more. Recode it "
                "as treated or not."
            )
        return arms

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
        roles.refuse_as_covariate(study, study.extra["instrument"] > 0, "instrument")
        require_every_arm(*self._offers(study, labels))
        if (
            study.propensity is not None
            and not self.ordered
            and not np.allclose(study.propensity, 0.5)
        ):
            raise IteError(
                f"The propensity is the chance of the offer, but which of {self.values[0]!r} and "
                f"{self.values[1]!r} is the offer? Recode {self.column!r} as 0 and 1."
            )

    def assigned(self, study: Study) -> Ints:
        return study.extra["instrument"].astype(np.intp)

    def adapt(self, learner: Learner) -> Learner:
        return NOISY if learner == AUTO else learner

    def fit(
        self, study: Study, learner: Learner, outcome: Outcome, labels: Labels, run: Run
    ) -> tuple[Fit, Evidence]:
        folds, unwatched = require_folds(learner, "An instrument"), attrs.evolve(run, callback=None)
        plain = AUTO if learner == NOISY else learner
        offer = Offer.of(
            self, *self._offers(study, labels), labels, outcome, plain, folds, unwatched
        )
        taught, x = offer.relabelled()
        fit = train(learner, taught, run)
        evidence = offer.evidence(*offer.cohort.predictions(fit, x)[:2], run.seed)
        return attrs.evolve(fit, model=offer.among_compliers(fit.model)), evidence

    def judge(
        self, study: Study, fit: Fit, outcome: Outcome, labels: Labels, seed: int
    ) -> Evidence:
        offers, named = self._offers(study, labels)
        offer = Offer.of(self, offers, named, labels, outcome, FLEXIBLE, FOLDS, Run(seed=seed))
        evidence = offer.evidence(predict(fit.model, offer.cohort.study.x), None, seed)
        take_up = fit.model.take_up(offer.cohort.study.x)
        scores = attrs.evolve(evidence.scores, folds=None, take_up=take_up)
        return attrs.evolve(evidence, scores=scores)

    def effect_parts(self, study: Study, labels: Labels, seed: int) -> tuple[Floats, Floats]:
        offers, named = self._offers(attrs.evolve(study, lost=None), labels)
        cohort = self.cohort(offers, Number(), named, FOLDS, seed)
        chances = Uptake.fit(offers, offers.extra["taken"], cohort.folds, Run(seed=seed))[1]
        exposure = np.diff(chances)[:, 0] * (offers.t - cohort.assigned[:, 1])
        return study.y - mean_outcome(study, cohort.folds, seed), exposure

    def restore(self, learner: Learner, state: State) -> Fitted:
        uptake = Uptake.restore(state["uptake"])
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

    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        offer, treatment = labels.instrument or self.column, labels.treatment
        return Premises(
            sentence=(
                f"These are true effects if {offer} is as good as random, pushes nobody the "
                f"opposite way, and changes {labels.outcome} only through {treatment}, which the "
                "data cannot show. Compliers are those who take the treatment only when offered it."
            ),
            assumptions=(
                Assumption(f"{offer} is as good as random,", "given the covariates."),
                Assumption(
                    f"{offer} acts only through {treatment}.",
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

        def swapped(rows: Study) -> Study:
            offer = rows.extra["instrument"].astype(np.intp)
            return attrs.evolve(rows, t=offer, extra={"taken": rows.t * 1.0})

        offers = attrs.evolve(swapped(study), lost=study.lost and swapped(study.lost))
        return offers, attrs.evolve(labels, treatment=self.column, arms=self.values)
