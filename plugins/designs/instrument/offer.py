"""The offer, analysed as arms are, and what that says of the treatment."""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.learner import Fitted, Learner, train
from ite.core.question.evidence import Evidence, Loss
from ite.core.question.exhibits import Related
from ite.core.question.outcome import Outcome
from ite.core.question.words import Labels
from ite.core.run import Run
from ite.core.study import Floats, Study
from ite.plugins.designs.arms import Arms
from ite.plugins.designs.attrition import uneven_shares
from ite.plugins.designs.cohort import Cohort
from ite.plugins.designs.instrument.compliers import Compliers, doubts, traits
from ite.plugins.designs.instrument.uptake import AmongCompliers, Uptake

_SLIM, _DETERMINED = 0.03, 0.9


@attrs.frozen(kw_only=True, eq=False)
class Offer:
    """`cohort` has the instrument's values as its arms, and the treatment as `extra["taken"]`.

    `own` is the evidence of the offer's effect on the outcome. `named` are the labels of that
    study, and `labels` those of the user's.
    """

    cohort: Cohort
    own: Evidence
    uptake: Uptake
    compliers: Compliers
    named: Labels
    labels: Labels

    @classmethod
    def of(
        cls,
        arms: Arms,
        offers: Study,
        named: Labels,
        labels: Labels,
        outcome: Outcome,
        learner: Learner,
        folds: int,
        run: Run,
    ) -> Self:
        cohort, rarer = (
            arms.cohort(offers, outcome, named, folds, run.seed),
            np.bincount(offers.t).min(),
        )
        if np.mean(cohort.assigned.min(axis=1) < min(_SLIM, rarer / len(offers) / 4)) > _DETERMINED:
            raise IteError(
                f"The covariates all but determine the instrument {named.treatment!r}, so no rows "
                "are left that could have had the offer or not. Leave out the columns that set it."
            )
        taught, x = cohort.for_learner()
        own = arms.weigh(cohort, train(learner, taught, run), x, outcome, named, run.seed)
        taken = cohort.study.extra["taken"]
        uptake, chances = Uptake.fit(attrs.evolve(cohort.study, x=x), taken, cohort.folds, run)
        compliers = Compliers.of(own.scores, cohort, taken, chances)
        if compliers.sign < 0 and arms.population == "treated":
            raise IteError(
                f"Uptake is higher with {named.treatment} = {named.arms[0]}, so that is the offer. "
                "For --population treated, recode it as 1."
            )
        for scores in filter(None, (own.scores, own.averaged)):
            compliers.require_some(scores, labels, named.treatment)
        return cls(
            cohort=cohort, own=own, uptake=uptake, compliers=compliers, named=named, labels=labels
        )

    def relabelled(self) -> tuple[Study, Floats]:
        """Two arms whose effects are those on compliers, for any learner; and every row's x.

            y = average * offer + (y - average * taken - its mean with no offer) / compliance

        Rows weigh as much as their compliance squared. A wrong compliance distorts only how far a
        row's effect lies from the average.
        """
        (taught, x), seen, found = self.cohort.for_learner(), self.cohort.seen, self.compliers
        effect, without = found.effect, int(found.sign < 0)
        mean = found.offer.predicted[seen, without] - effect * found.chances[seen, without]
        offer, compliance = taught.t ^ without, found.compliance[seen]
        left = taught.y - effect * taught.extra["taken"] - mean
        assert taught.propensity is not None
        study = attrs.evolve(
            taught,
            t=offer,
            y=effect * offer + left / compliance,
            binary=False,
            weight=taught.row_weights * compliance**2,
            propensity=taught.propensity[:, :: found.sign],
        )
        return study, x

    def among_compliers(self, model: Fitted) -> AmongCompliers:
        found = self.compliers
        return AmongCompliers(model, self.uptake, found.sign * found.share(found.offer).value)

    def evidence(self, predicted: Floats, ranking: Floats | None, seed: int) -> Evidence:
        """For the (n, 2) outcomes of a model of the effect, which never saw these rows."""
        own, found, study, seen = self.own, self.compliers, self.cohort.study, self.cohort.seen
        scores, taken = found.scores(own.scores, predicted, ranking), study.extra["taken"] > 0
        averaged = own.averaged and found.scores(own.averaged, predicted, ranking)
        sample, losses = (averaged or scores).for_searching(seed), self._losses()

        def mean(rows: np.ndarray) -> float:
            return scores.sampling.take(rows & seen).average(study.y[rows & seen])

        baseline = own.checks[0].baseline
        checks = attrs.evolve(
            own.checks[0],
            unadjusted=mean(taken) - mean(~taken),
            on_treated=None,
            overlap=own.checks[0].overlap if found.sign > 0 else None,
            sensitivity=None,
            confounders=(),
            baseline=tuple(each.swapped() if found.sign < 0 else each for each in baseline),
            attrition=None,
            rows=int(np.count_nonzero(taken & seen)),
            related=self._related(),
        )
        cautions = [*own.cautions, *doubts(found)]
        if losses and (shares := uneven_shares(losses)):
            cautions.append(
                f"Outcomes are missing unequally by the treatment taken: {shares}. The result "
                "assumes that the offer and the covariates explain who was lost."
            )
        return attrs.evolve(
            own,
            scores=scores,
            averaged=averaged,
            checks=(checks,),
            cautions=tuple(cautions),
            control_mean=mean(scores.arm == 0),
            losses=losses,
            notes=(*own.notes, *self._notes()),
            traits=traits(sample, self.labels),
            profiles=self.cohort.within.profiles(study),
        )

    def _related(self) -> tuple[Related, ...]:
        asked = self.own.averaged or self.own.scores
        effect, share = asked.average(1).estimate, self.compliers.share(asked).estimate
        if self.compliers.sign < 0:
            effect = attrs.evolve(effect, value=-effect.value, low=-effect.high, high=-effect.low)
        return (
            Related(name="the offer itself", estimate=effect),
            Related(name="share who comply", estimate=share, share=True),
        )

    def _losses(self) -> tuple[Loss, ...]:
        taken, lost = self.cohort.study.extra["taken"], ~self.cohort.seen
        arms = ((label, taken == arm) for arm, label in enumerate(self.labels.arms) if lost.any())
        return tuple(Loss(label, int(rows.sum()), int(lost[rows].sum())) for label, rows in arms)

    def _notes(self) -> Iterator[str]:
        sign = self.compliers.sign
        offer = f"{self.named.treatment} = {self.named.arms[sign > 0]}"
        yield f"The offer is {offer}. Overlap and balance are judged between its two sides."
        without, offered = self.uptake.fixed[::sign]
        if without == 0:
            yield "Nobody was treated without the offer, so the treated are all compliers."
        if offered == 1:
            yield "All who had the offer took the treatment."
