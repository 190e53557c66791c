"""The scores, the curve and the checks of a dose."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.errors import Notice, warn
from ite.core.nuisance.groups import leverage_correction
from ite.core.question.diagnostics import ArmDiagnostics, Curve, Diagnostics
from ite.core.question.scores import Scores
from ite.core.question.task import Task
from ite.core.question.words import Labels, Measure
from ite.core.report.phrases import share_text
from ite.core.sampling import Estimate, Sampling, critical_value
from ite.core.study import Floats
from ite.plugins.adjustment.confounders import OwnParts, robustness
from ite.plugins.adjustment.predictors import predictive_columns
from ite.plugins.outcomes.amount import is_skewed
from ite.plugins.outcomes.outliers import outlier_note, outliers
from ite.plugins.treatments.dose.curve import balancing_weights, curve_places, trace
from ite.plugins.treatments.dose.model import DoseModel
from ite.plugins.treatments.dose.propensity import DoseNuisances
from ite.plugins.treatments.dose.slopes import Predictions
from ite.plugins.treatments.dose.smooth import Smooth

_AVERAGED_ROWS = 10_000
_MARKS, _GRID = 6, 13
_BENT = 3.0  # standard errors
_HEAP = 0.1
_FEW_DOSES = 6
_MOSTLY_DETERMINED = 0.1
_MANY_MISSED = 0.4
# The band allows for this much of an extrapolated change being wrong. Confounded power laws need
# it.
_DOUBTED = 0.8


@attrs.frozen(eq=False)
class AverageSlope:
    """A scaled dose d is `low + d * model.span` of the user's."""

    nuisances: DoseNuisances
    model: DoseModel
    found: Predictions
    low: float
    task: Task

    @property
    def labels(self) -> Labels:
        return self.task.labels

    def scores(self) -> Scores:
        nuisances, study, seed = self.nuisances, self.nuisances.study, self.task.run.seed
        scores = self._scores()
        rows = scores.for_searching(seed).source
        sample, sampling = study.take(rows), scores.sampling
        weights, missed = balancing_weights(nuisances)
        left = scores.residual[:, 0] - self.found.slope * nuisances.departure
        noise, slope = sampling.average(left**2), scores.average(1).estimate
        reach = noise * sampling.average(nuisances.spread**-2) / self.model.span**2
        centred = (nuisances.dose - sampling.average(nuisances.dose)) * self.model.span
        parts = OwnParts.of(
            study.x,
            self.labels.features,
            rows=np.arange(len(study)),
            weight=sampling.weight,
            y=study.y,
            received=nuisances.dose,
            drive=nuisances.dose,
            groupings=[groups.codes for groups in nuisances.groups],
        )
        gain = parts.treatment_variance / sampling.average(nuisances.departure**2)
        own = ArmDiagnostics(
            unadjusted=sampling.ratio(centred * study.y, centred**2).value,
            sensitivity=robustness(slope, reach),
            confounders=parts.confounders(gain, slope, noise, reach),
            rows=len(study),
        )
        for doubt in self._doubts(left, sampling, missed):
            warn(doubt)
        curve = self._curve(weights, sampling, self.task.outcome.measure(self.labels), seed)
        return attrs.evolve(
            scores,
            source=nuisances.source,
            by_contrast=(own,),
            predictive=predictive_columns(sample, self.labels.features),
            profiles=nuisances.within.profiles,
            diagnostics=Diagnostics(notes=tuple(self._notes()), curves=(curve,)),
        )

    def _scores(self) -> Scores:
        nuisances, found, span = self.nuisances, self.found, self.model.span
        sampling, residual = (
            Sampling.of(nuisances.study),
            nuisances.centred(nuisances.study.y - found.level),
        )
        if nuisances.groups:
            sampling = attrs.evolve(
                sampling, leverage_correction=leverage_correction(nuisances.groups, sampling)
            )
        return Scores(
            numerator=nuisances.slope_scores(residual, found.slope)[:, None] / span,
            denominator=np.broadcast_to(1.0, (len(residual), 1)),
            baseline=nuisances.study.y,
            predicted=np.column_stack([np.zeros(len(residual)), found.slope / span]),
            ranking=found.ranking[:, None] / span,
            residual=residual[:, None],
            treatment_residual=np.where(
                np.abs(nuisances.departure) > 1e-12, nuisances.departure * span, 0
            )[:, None],
            arm=(nuisances.departure > 0).astype(np.intp),
            x=self.found.x,
            source=np.arange(len(residual)),
            sampling=sampling,
            folds=None if self.task.model else nuisances.folds,
        )

    def _curve(self, weights: Floats, sampling: Sampling, measure: Measure, seed: int) -> Curve:
        nuisances, level, span = self.nuisances, self.found.level, self.model.span
        rows = np.sort(np.random.default_rng(seed).permutation(len(level))[:_AVERAGED_ROWS])
        learnt, among = self.model.curves(self.found.x[rows]), sampling.take(rows)
        # Models are judged where the curve needs them: at its doses, given to all rows alike.
        y, places = nuisances.study.y, curve_places(amounts := nuisances.study.extra["treatment"])
        drawn = sampling.weight * (amounts >= places[0]) * (amounts <= places[-1])
        smooth = Smooth.of(nuisances, level, rows, drawn)
        # As the model's curves are, or the residuals would correct what was never predicted.
        own = self.found.own.clip(0, 1) if self.model.binary else self.found.own
        share = smooth.share(y, own, drawn * weights)

        def curve(dose: Floats) -> Floats:
            return np.asarray((1 - share) * learnt(dose).mean(axis=0) + share * smooth.curve(dose))

        centre, spread = nuisances.dose[rows] - nuisances.departure[rows], nuisances.spread[rows]
        reach = centre + nuisances.usual.plausible[:, None] * spread
        grid = np.quantile(nuisances.dose, np.linspace(0, 1, _GRID))
        means = np.array([among.average(curve(np.full(len(rows), d))) for d in grid])
        positive = y.min() >= 0 and means.min() > 0

        def modelled(dose: float) -> tuple[float, float]:
            heights = curve(np.full(len(rows), dose))
            # Past the doses that a row might have had, its change is the model's guess.
            nearest = np.clip(dose, *reach).clip(0, 1)
            there, usual = curve(nearest), np.interp([dose, *nearest], grid, means)
            # Trees guess no change at all, so the change in the average curve has a say.
            onward = there * (usual[0] / usual[1:] - 1) if positive else abs(usual[0] - usual[1:])
            guessed = np.maximum(np.abs(heights - there), onward)
            # What cannot be negative is wrong by a factor, and so by little where it is small.
            guessed = np.minimum(guessed, np.abs(heights)) if positive else guessed
            # The band also reaches the change that the smooth shape would give.
            carried = smooth.curve(np.full(len(rows), dose)) - smooth.curve(nearest)
            rival = among.average(carried - (heights - there))
            doubt = math.hypot(_DOUBTED * among.average(guessed), rival) / critical_value(np.inf)
            if len(rows) == len(level):
                found = among.mean(heights)
                return found.value, float(np.hypot(found.se, doubt))
            # All rows give the level, and a sample of them how the dose moves it.
            mean, moved = sampling.mean(level), among.mean(heights - level[rows])
            return mean.value + moved.value, math.hypot(mean.se, moved.se, doubt)

        residual = y - (1 - share) * own - share * smooth.own
        plain = attrs.evolve(sampling, leverage_correction=None)
        found = trace(nuisances, (places - self.low) / span, residual, weights, modelled, plain)
        found = attrs.evolve(found, points=tuple(_in_range(p, measure) for p in found.points))
        mean = measure.mean.removeprefix("the ")
        step = max(round((len(places) - 2) / _MARKS), 1)
        return Curve(
            title="The outcome at each dose",
            along=self.labels.treatment,
            mean=mean[:1].upper() + mean[1:],
            counted="Rows near it",
            places=tuple(places.tolist()),
            marks=(*range(0, len(places) - 1 - step // 2, step), len(places) - 1),
            traces=(found,),
            note="What all rows would have on average, if all had that dose. Each interval "
            "stands alone.",
            doses=True,
        )

    def _doubts(self, left: Floats, sampling: Sampling, missed: float) -> Iterator[str]:
        nuisances, name = self.nuisances, self.labels.treatment
        scaled, amounts = nuisances.departure / nuisances.spread, nuisances.study.extra["treatment"]
        bend = scaled**2 - 1 - scaled * sampling.average(scaled**3)
        bent = sampling.mean(bend * left)
        if abs(bent.value) > _BENT * bent.se:
            yield (
                f"The outcome's curve over {name!r} bends, so one slope hides where more helps and "
                "where it does not, and rows that usually get different doses have different "
                "slopes. Read the curve."
            )
        free = sampling.average(nuisances.departure**2) / nuisances.dose.var()
        if free < _MOSTLY_DETERMINED or missed > _MANY_MISSED:
            yield (
                f"Poor overlap: {share_text(missed)} of rows had almost no chance of a dose at one "
                "end of the curve, so its band is wide there. The slope uses only the doses "
                "that each row might have had."
            )
        yield from outlier_note(amounts, outliers(amounts, skewed=is_skewed(amounts)), name, "dose")
        values, counts = np.unique(amounts, return_counts=True)
        if len(values) <= _FEW_DOSES:
            yield Notice(
                f"{name!r} has only {len(values)} different numbers, which are read as amounts.",
                "If they are codes for separate arms, leave --dose out.",
            )
        elif (heap := np.mean(amounts == 0)) > max(_HEAP, 3 * np.median(counts) / len(amounts)):
            yield (
                f"{share_text(heap)} of rows have a dose of exactly 0. If having none differs in "
                "kind from having a little, the slope and the curve blur that step. Compare none "
                "with some as arms too."
            )

    def _notes(self) -> Iterator[str]:
        nuisances = self.nuisances
        explained = max(1 - float(np.mean(nuisances.departure**2) / nuisances.dose.var()), 0)
        yield (
            f"The covariates explain {share_text(explained)} "
            "of the variation in the dose. A slope is for the doses that a row might have had."
        )
        yield from nuisances.within.notes("Doses")
        if nuisances.lost:
            yield (
                f"{nuisances.lost:,} rows have no outcome. The others are weighted to stand for "
                "them, which holds if the covariates and the dose explain who was lost."
            )


def _in_range(point: Estimate, measure: Measure) -> Estimate:
    low = -np.inf if measure.low is None else measure.low
    ends = np.clip([point.value, point.low, point.high], low, measure.high).tolist()
    return Estimate(ends[0], point.se, *ends[1:])
