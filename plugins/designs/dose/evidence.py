"""The scores, the curve and the checks of a dose."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.errors import Notice
from ite.core.nuisance.groups import stretch
from ite.core.question.evidence import Checks, Evidence
from ite.core.question.exhibits import Curve
from ite.core.question.sampling import Estimate, Sampling, critical_value
from ite.core.question.scores import Scores
from ite.core.question.words import Labels, Measure
from ite.core.report.phrases import share_text
from ite.core.study import Floats
from ite.plugins.designs import checks
from ite.plugins.designs.dose import average
from ite.plugins.designs.dose.given import Given
from ite.plugins.designs.dose.model import DoseModel
from ite.plugins.designs.dose.slopes import Predictions
from ite.plugins.designs.paper.confounders import OwnParts
from ite.plugins.designs.predictors import predictive_columns
from ite.plugins.designs.within import describe
from ite.plugins.outcomes.amount import is_skewed
from ite.plugins.outcomes.strays import stray_warning, strays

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


@attrs.frozen(kw_only=True, eq=False)
class Weighing:
    """`x` is what `model` reads. A scaled dose d is `low + d * model.span` of the user's."""

    given: Given
    model: DoseModel
    found: Predictions
    x: Floats
    low: float
    labels: Labels

    def evidence(self, measure: Measure, seed: int) -> Evidence:
        given, study = self.given, self.given.study
        scores = self._scores()
        rows = scores.for_searching(seed).source
        sample, sampling = study.take(rows), scores.sampling
        weights, missed = average.balancing_weights(given)
        left = scores.residual[:, 0] - self.found.slope * given.departure
        noise, slope = sampling.average(left**2), scores.average(1).estimate
        reach = noise * sampling.average(given.spread**-2) / self.model.span**2
        centred = (given.dose - sampling.average(given.dose)) * self.model.span
        parts = OwnParts.of(
            study.x,
            self.labels.features,
            rows=np.arange(len(study)),
            weight=sampling.weight,
            y=study.y,
            received=given.dose,
            drive=given.dose,
            groupings=[groups.codes for groups in given.groups.values()],
        )
        gain = parts.treatment_variance / sampling.average(given.departure**2)
        own = Checks(
            unadjusted=sampling.ratio(centred * study.y, centred**2).value,
            sensitivity=checks.robustness(slope, reach),
            confounders=parts.confounders(gain, slope, noise, reach),
            rows=len(study),
        )
        doubts = [*self._doubts(left, sampling, missed)]
        curve = self._curve(weights, sampling, measure, seed)
        return Evidence(
            scores=scores,
            checks=(own,),
            cautions=tuple(doubts),
            predictive=predictive_columns(sample, self.labels.features),
            notes=tuple(self._notes()),
            curves=(curve,),
        )

    def _scores(self) -> Scores:
        given, found, span = self.given, self.found, self.model.span
        sampling, residual = Sampling.of(given.study), given.within(given.study.y - found.level)
        if given.groups:
            sampling = attrs.evolve(sampling, stretch=stretch([*given.groups.values()], sampling))
        return Scores(
            numerator=given.slope_scores(residual, found.slope)[:, None] / span,
            denominator=np.broadcast_to(1.0, (len(residual), 1)),
            baseline=given.study.y,
            predicted=np.column_stack([np.zeros(len(residual)), found.slope / span]),
            ranking=found.ranking[:, None] / span,
            residual=residual[:, None],
            exposure=np.where(np.abs(given.departure) > 1e-12, given.departure * span, 0)[:, None],
            arm=(given.departure > 0).astype(np.intp),
            x=self.x,
            source=np.arange(len(residual)),
            sampling=sampling,
            folds=given.folds,
        )

    def _curve(self, weights: Floats, sampling: Sampling, measure: Measure, seed: int) -> Curve:
        given, level, span = self.given, self.found.level, self.model.span
        rows = np.sort(np.random.default_rng(seed).permutation(len(level))[:_AVERAGED_ROWS])
        curve, among = self.model.curves(self.x[rows]), sampling.take(rows)

        centre, spread = given.dose[rows] - given.departure[rows], given.spread[rows]
        reach = centre + given.usual.plausible[:, None] * spread
        grid = np.quantile(given.dose, np.linspace(0, 1, _GRID))
        means = np.array([among.average(curve(np.full(len(rows), d)).mean(axis=0)) for d in grid])
        positive = given.study.y.min() >= 0 and means.min() > 0

        def modelled(dose: float) -> tuple[float, float]:
            heights = curve(np.full(len(rows), dose)).mean(axis=0)
            # Past the doses that a row might have had, its change is the model's guess.
            nearest = np.clip(dose, *reach).clip(0, 1)
            there, usual = curve(nearest).mean(axis=0), np.interp([dose, *nearest], grid, means)
            # Trees guess no change at all, so the change in the average curve has a say.
            onward = there * (usual[0] / usual[1:] - 1) if positive else abs(usual[0] - usual[1:])
            guessed = np.maximum(np.abs(heights - there), onward)
            # What cannot be negative is wrong by a factor, and so by little where it is small.
            guessed = np.minimum(guessed, np.abs(heights)) if positive else guessed
            doubt = _DOUBTED * among.average(guessed) / critical_value(np.inf)
            if len(rows) == len(level):
                found = among.mean(heights)
                return found.value, float(np.hypot(found.se, doubt))
            # All rows give the level, and a sample of them how the dose moves it.
            mean, moved = sampling.mean(level), among.mean(heights - level[rows])
            return mean.value + moved.value, math.hypot(mean.se, moved.se, doubt)

        places = average.places(given.study.extra["treatment"])
        residual, plain = given.study.y - self.found.own, attrs.evolve(sampling, stretch=None)
        trace = average.trace(given, (places - self.low) / span, residual, weights, modelled, plain)
        trace = attrs.evolve(trace, points=tuple(_in_range(p, measure) for p in trace.points))
        mean = measure.mean.removeprefix("the ")
        step = max(round((len(places) - 2) / _MARKS), 1)
        return Curve(
            title="The outcome at each dose",
            along=self.labels.treatment,
            mean=mean[:1].upper() + mean[1:],
            counted="Rows near it",
            places=tuple(places.tolist()),
            marks=(*range(0, len(places) - 1 - step // 2, step), len(places) - 1),
            traces=(trace,),
            note="What all rows would have on average, if all had that dose. Each interval "
            "stands alone.",
            doses=True,
        )

    def _doubts(self, left: Floats, sampling: Sampling, missed: float) -> Iterator[str]:
        given, name = self.given, self.labels.treatment
        scaled, amounts = given.departure / given.spread, given.study.extra["treatment"]
        bend = scaled**2 - 1 - scaled * sampling.average(scaled**3)
        bent = sampling.mean(bend * left)
        if abs(bent.value) > _BENT * bent.se:
            yield (
                f"The outcome's curve over {name!r} bends, so one slope hides where more helps and "
                "where it does not, and rows that usually get different doses have different "
                "slopes. Read the curve."
            )
        free = sampling.average(given.departure**2) / given.dose.var()
        if free < _MOSTLY_DETERMINED or missed > _MANY_MISSED:
            yield (
                f"Poor overlap: {share_text(missed)} of rows had almost no chance of a dose at one "
                "end of the curve, so its band is wide there. The slope uses only the doses "
                "that each row might have had."
            )
        yield from stray_warning(amounts, strays(amounts, skewed=is_skewed(amounts)), name, "dose")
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
        given = self.given
        explained = max(1 - float(np.mean(given.departure**2) / given.dose.var()), 0)
        yield (
            f"The covariates explain {share_text(explained)} "
            "of the variation in the dose. A slope is for the doses that a row might have had."
        )
        for name, groups in given.groups.items():
            count = np.count_nonzero(groups.sums())
            yield f"Doses are compared within the {count:,} {describe(name)}."


def _in_range(point: Estimate, measure: Measure) -> Estimate:
    low = -np.inf if measure.low is None else measure.low
    ends = np.clip([point.value, point.low, point.high], low, measure.high).tolist()
    return Estimate(ends[0], point.se, *ends[1:])
