"""A dose, a price or a discount."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from ite.core.errors import IteError, warn
from ite.core.learner import Fit, Fitted, Learner, State
from ite.core.question.counsel import Counsel
from ite.core.question.diagnostics import Diagnostics
from ite.core.question.scores import Scores
from ite.core.question.task import Task
from ite.core.question.treatment import Population, Treatment
from ite.core.question.words import Assumption, Labels, Measure, Premises
from ite.core.sampling import anonymous
from ite.core.study import Floats, Ints, Label, Study
from ite.core.tables.cells import numbers
from ite.plugins.adjustment import methods
from ite.plugins.learners.two_step import TwoStep
from ite.plugins.treatments.dose.counsel import best_for_all
from ite.plugins.treatments.dose.model import AtDoses, DoseModel
from ite.plugins.treatments.dose.propensity import DoseNuisances
from ite.plugins.treatments.dose.scores import AverageSlope
from ite.plugins.treatments.dose.slopes import fit_slopes, predicted

if TYPE_CHECKING:
    from pandas import Series

_AS_GIVEN = "as given"
_FEWEST_ROWS = 40
_MANY_UNLIKE = 0.1


@attrs.frozen(kw_only=True)
class Dose(Treatment):
    """A treatment that is an amount. Effects are slopes, beside a curve over the doses.

    A fit fills in the `low` and the `high` of the doses that it saw, rounded outwards.
    """

    roles: ClassVar[tuple[str, ...]] = ("treatment",)
    continuous: ClassVar[bool] = True

    low: float = 0.0
    high: float = attrs.field(default=1.0)

    @high.validator
    def _is_above(self, _: object, value: float) -> None:
        if not 0 < value - self.low < 1e100:
            raise IteError("The highest dose must lie above the lowest, and by less than 1e100.")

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

    def describe_role(self, role: str, values: Floats) -> tuple[str, str]:
        return "dose", super().describe_role(role, values)[1]

    def check_rows(self, study: Study, labels: Labels) -> None:
        if len(study) < _FEWEST_ROWS or np.bincount(study.t, minlength=2).min() < 5:
            raise IteError(
                f"A dose needs at least {_FEWEST_ROWS} rows, and several that differ in "
                f"{labels.treatment!r}. Use more rows."
            )

    def names(self, labels: Labels) -> tuple[str, ...]:
        unit = labels.treatment_unit or "unit"
        return "the dose as given", f"one more {unit} of {labels.treatment}"

    def adapt_to_compare(self, learner: Learner) -> Learner:
        if isinstance(learner, TwoStep):
            raise IteError("A two-step learner compares arms, so it takes no dose. Use auto.")
        from ite.plugins.treatments.dose.heads import with_dose_heads

        return with_dose_heads(learner)

    def compare(self, study: Study, task: Task, population: Population) -> tuple[Fit, Scores]:
        task.require_folds("A dose")
        if study.propensity is not None:
            raise IteError("A dose has no propensity to give. Leave it out; it is estimated.")
        dose = self._scaled(amounts := self.received(study))
        if np.mean((dose < 0) | (dose > 1)) > 0.05:
            raise self._outside(amounts[np.abs(dose - 0.5).argmax()])
        nuisances = DoseNuisances.of(task.target(study, dose), dose, task)
        if task.model is None:
            fit, found = fit_slopes(nuisances, task, self.high - self.low)
        else:
            fit, found = Fit(model=task.model), predicted(nuisances, _own(task.model), study)
        scores = AverageSlope(nuisances, _own(fit.model), found, self.low, task).scores()
        (curve,) = scores.diagnostics.curves
        band = np.array([curve.places, [point.se for point in curve.traces[0].points]])
        return attrs.evolve(fit, model=attrs.evolve(_own(fit.model), band=band)), scores

    def restore(self, learner: Learner, state: State) -> Fitted:
        return DoseModel.restore(learner, state)

    def columns(self, model: Fitted, x: Floats) -> dict[str, Floats]:
        if not isinstance(model, DoseModel):
            return {}
        low, high = self._amounts(model.plausible(x))
        return {"dose_low": low, "dose_high": high}

    def at(self, model: Fitted, x: Floats, amounts: Sequence[Any]) -> tuple[Fitted, Floats]:
        try:
            each = [np.asarray(dose, dtype=np.float64).ravel() for dose in amounts]
            doses = np.column_stack([np.broadcast_to(dose, len(x)) for dose in each])
        except (TypeError, ValueError):
            raise IteError(
                f"A dose is a number with no unit, or one for each row, but got {amounts!r:.80}."
            ) from None
        if (outside := ~((doses >= self.low) & (doses <= self.high))).any():
            raise self._outside(doses[outside][0])
        scaled, (low, high) = self._scaled(doses), _own(model).plausible(x)[..., None]
        if len(x) and ((scaled < low) | (scaled > high)).mean(axis=0).max() > _MANY_UNLIKE:
            warn(
                "Some rows are asked about a dose that rows like them hardly ever had, so those "
                "answers are extrapolated. `ite predict` gives each row's usual range as "
                "dose_low and dose_high."
            )
        return AtDoses(_own(model), len(amounts)), np.hstack([x, scaled])

    def step_variance(self, model: Fitted, amounts: Sequence[Any], slope: float) -> Floats:
        """The slope's error grows with the step. A long step also has the average curve's."""
        (places, errors), (first, last) = _own(model).band, (np.ravel(a) * 1.0 for a in amounts)
        ends = np.interp(first, places, errors) ** 2 + np.interp(last, places, errors) ** 2
        length = np.minimum(4 * np.abs(last - first) / (places[-1] - places[0]), 1)
        return np.reshape((last - first) ** 2 * slope + length**2 * ends, (-1, 1))

    def best(self, model: Fitted, x: Floats, sign: int, cost: float) -> Floats:
        return self._amounts(_own(model).best(x, sign, cost * (self.high - self.low)))

    def counsel(
        self, found: Diagnostics, labels: Labels, measure: Measure, sign: int, cost: float
    ) -> Counsel | None:
        return best_for_all(found, labels, measure, sign, cost)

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
            sides=("Above usual", "Below usual"),
            checked="overlap, bends and leaks",
        )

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
