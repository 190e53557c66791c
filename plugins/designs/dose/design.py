"""A dose, a price or a discount, where no confounder is missing."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from ite.core.errors import IteError, warn
from ite.core.learner import CHUNK_ROWS, Fit, Fitted, Learner, State
from ite.core.nuisance.loss import mean_outcome
from ite.core.nuisance.propensity import FOLDS
from ite.core.question.design import Design
from ite.core.question.evidence import Evidence
from ite.core.question.outcome import Outcome
from ite.core.question.sampling import anonymous
from ite.core.question.words import Assumption, Labels, Premises
from ite.core.run import Run
from ite.core.study import Floats, Ints, Label, Study
from ite.core.tables.cells import numbers
from ite.plugins.designs.dose.evidence import Weighing
from ite.plugins.designs.dose.given import Given
from ite.plugins.designs.dose.heads import with_dose_heads
from ite.plugins.designs.dose.model import AtDoses, DoseModel, level_and_slope
from ite.plugins.designs.dose.slopes import Predictions, fit_slopes
from ite.plugins.designs.nuisances import require_folds
from ite.plugins.designs.paper import methods
from ite.plugins.learners.two_step import TwoStep

if TYPE_CHECKING:
    from pandas import Series

_AS_GIVEN = "as given"
_FEWEST_ROWS = 40
_MANY_UNLIKE = 0.1


@attrs.frozen(kw_only=True)
class Dose(Design):
    """A treatment that is an amount. Effects are slopes, beside a curve over the doses.

    A fit fills in the `low` and the `high` of the doses that it saw, rounded outwards.
    """

    roles: ClassVar[tuple[str, ...]] = ("treatment",)
    reads_strata: ClassVar[bool] = True
    gives_outcomes: ClassVar[bool] = False

    low: float = 0.0
    high: float = attrs.field(default=1.0)

    @high.validator
    def _is_above(self, _: object, value: float) -> None:
        if not 0 < value - self.low < 1e100:
            raise IteError("The highest dose must lie above the lowest, and by less than 1e100.")

    def check(self, outcome: Outcome) -> None:
        if outcome.roles:
            raise IteError(
                f"A dose cannot be combined with the outcome {type(outcome).__name__}. Group the "
                "doses into arms, and leave --dose out."
            )

    def arms(self, column: "Series", control: object) -> tuple[Label, ...]:
        if control not in (None, _AS_GIVEN):
            raise IteError("A dose has no control arm. Leave --control out, or --dose.")
        if (count := len(np.unique(numbers(column)))) < 3:
            raise IteError(
                f"The dose {column.name!r} has only {count} different number{'s' * (count > 1)}. "
                "Check that it is the treatment; to compare two arms, leave --dose out."
            )
        return _AS_GIVEN, str(column.name)

    def settled(self, columns: Mapping[str, "Series"], positive: object) -> Self:
        doses = numbers(columns["treatment"])
        low, high, span = float(doses.min()), float(doses.max()), float(np.ptp(doses))
        low, high = anonymous(low, doses, span, math.floor), anonymous(high, doses, span, math.ceil)
        return attrs.evolve(self, low=low, high=high)

    def read(self, column: "Series", arms: tuple[Label, ...]) -> Ints:
        """The lower and the upper doses, which keeps folds alike."""
        doses = numbers(column)
        upper = doses > np.median(doses)
        return (upper if upper.any() else doses >= np.median(doses)).astype(np.intp)

    def assigned(self, study: Study) -> Floats:
        return study.extra["treatment"]

    def describe_role(self, role: str, values: Floats) -> tuple[str, str]:
        return "dose", super().describe_role(role, values)[1]

    def check_rows(self, study: Study, labels: Labels) -> None:
        if study.propensity is not None:
            raise IteError("A dose has no propensity to give. Leave it out; it is estimated.")
        if len(study) < _FEWEST_ROWS or np.bincount(study.t, minlength=2).min() < 5:
            raise IteError(
                f"A dose needs at least {_FEWEST_ROWS} rows, and several that differ in "
                f"{labels.treatment!r}. Use more rows."
            )

    def adapt(self, learner: Learner) -> Learner:
        if isinstance(learner, TwoStep):
            raise IteError("A two-step learner compares arms, so it takes no dose. Use auto.")
        return with_dose_heads(learner)

    def fit(
        self, study: Study, learner: Learner, outcome: Outcome, labels: Labels, run: Run
    ) -> tuple[Fit, Evidence]:
        count = require_folds(learner, "A dose")
        given = self._given(outcome.target(study, run.seed), labels, count, run)
        fit, found = fit_slopes(given, learner, self.high - self.low, run)
        weighing = Weighing(
            given=given,
            model=_own(fit.model),
            found=found,
            x=given.study.x,
            low=self.low,
            labels=labels,
        )
        profiles = {
            name: np.column_stack([np.zeros(len(means := groups.means(given.dose))), means])
            for name, groups in given.groups.items()
        }
        evidence = _with_loss(weighing.evidence(outcome.measure(labels), run.seed), study)
        return fit, attrs.evolve(evidence, profiles=profiles)

    def judge(
        self, study: Study, fit: Fit, outcome: Outcome, labels: Labels, seed: int
    ) -> Evidence:
        given = self._given(outcome.target(study, seed), labels, FOLDS, Run(seed=seed))
        if np.mean((given.dose < 0) | (given.dose > 1)) > 0.05:
            raise self._outside(study.extra["treatment"][np.abs(given.dose - 0.5).argmax()])
        model, (level, own, slope) = _own(fit.model), np.empty((3, len(study)))
        for rows in np.array_split(np.arange(len(study)), len(study) // CHUNK_ROWS + 1):
            curve, x = model.curves(study.x[rows]), study.x[rows]
            place = given.mean[rows], given.spread[rows], given.usual.nodes
            level[rows] = level_and_slope(curve, *place)[0].mean(axis=0)
            own[rows], slope[rows] = (
                curve(given.dose[rows]).mean(axis=0),
                model.outcomes(x)[:, 1] * model.span,
            )
        found = Predictions(level=level, own=own, slope=slope, ranking=slope)
        weighing = Weighing(
            given=given, model=model, found=found, x=study.x, low=self.low, labels=labels
        )
        evidence = _with_loss(weighing.evidence(outcome.measure(labels), seed), study)
        return attrs.evolve(evidence, scores=attrs.evolve(evidence.scores, folds=None))

    def effect_parts(self, study: Study, labels: Labels, seed: int) -> tuple[Floats, Floats]:
        given = self._given(study, labels, FOLDS, Run(seed=seed))
        residual = given.within(study.y - mean_outcome(given.study, given.folds, seed))
        return residual, given.departure * (self.high - self.low)

    def restore(self, learner: Learner, state: State) -> Fitted:
        return DoseModel.restore(learner, state)

    def columns(self, model: Fitted, x: Floats) -> dict[str, Floats]:
        low, high = self._amounts(_own(model).plausible(x))
        return {"dose_low": low, "dose_high": high}

    def at(self, model: Fitted, x: Floats, doses: Sequence[Any]) -> tuple[Fitted, Floats]:
        try:
            each = [np.asarray(dose, dtype=np.float64).ravel() for dose in doses]
            amounts = np.column_stack([np.broadcast_to(dose, len(x)) for dose in each])
        except (TypeError, ValueError):
            raise IteError(
                f"A dose is a number with no unit, or one for each row, but got {doses!r:.80}."
            ) from None
        if (outside := ~((amounts >= self.low) & (amounts <= self.high))).any():
            raise self._outside(amounts[outside][0])
        scaled, (low, high) = self._scaled(amounts), _own(model).plausible(x)[..., None]
        if len(x) and ((scaled < low) | (scaled > high)).mean(axis=0).max() > _MANY_UNLIKE:
            warn(
                "Some rows are asked about a dose that rows like them hardly ever had, so those "
                "answers are extrapolated. `ite predict` gives each row's usual range as "
                "dose_low and dose_high."
            )
        return AtDoses(_own(model), len(doses)), np.hstack([x, scaled])

    def best(self, model: Fitted, x: Floats, sign: int, cost: float) -> Floats:
        return self._amounts(_own(model).best(x, sign, cost * (self.high - self.low)))

    def premises(self, labels: Labels, *, known_propensity: bool) -> Premises:
        return Premises(
            sentence="These are true effects if the dose was random, or no confounder is missing.",
            assumptions=(
                Assumption(
                    "No confounder is missing.",
                    f"Whatever drives both {labels.treatment} and {labels.outcome} is among the "
                    "covariates. Random assignment ensures this.",
                ),
                Assumption("The covariates came first.", "None was changed by the dose."),
                Assumption("Every kind of row could have had every dose on the curve."),
            ),
            condition="no confounder is missing",
            method=methods.DOSE,
            references=(methods.KENNEDY,),
            names=(
                "the dose as given",
                f"one more {labels.treatment_unit or 'unit'} of {labels.treatment}",
            ),
            sides=("Above usual", "Below usual"),
            checked="overlap, bends and leaks",
        )

    def _given(self, study: Study, labels: Labels, count: int, run: Run) -> Given:
        def scaled(rows: Study) -> Study:
            return attrs.evolve(
                rows, extra={**rows.extra, "dose": self._scaled(rows.extra["treatment"])}
            )

        study = attrs.evolve(scaled(study), lost=study.lost and scaled(study.lost))
        return Given.of(study, labels.treatment, count, run)

    def _scaled(self, amounts: Floats) -> Floats:
        return (amounts - self.low) / (self.high - self.low)

    def _amounts(self, scaled: Floats) -> Floats:
        return (self.low + scaled * (self.high - self.low)).clip(self.low, self.high)

    def _outside(self, dose: float) -> IteError:
        return IteError(
            f"The model saw doses from {self.low:.6g} to {self.high:.6g}, so what happens at "
            f"{dose:.6g} cannot be known. Check the units, and keep to that range."
        )


def _own(model: Fitted) -> DoseModel:
    assert isinstance(model, DoseModel)
    return model


def _with_loss(evidence: Evidence, study: Study) -> Evidence:
    if study.lost is None:
        return evidence
    note = (
        f"{len(study.lost):,} rows have no outcome. The others are weighted to stand for them, "
        "which holds if the covariates and the dose explain who was lost."
    )
    return attrs.evolve(evidence, notes=(*evidence.notes, note))
