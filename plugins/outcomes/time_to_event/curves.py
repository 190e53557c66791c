"""What a clinical paper prints: each arm's curve, the competing causes, and the hazard ratio."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ite.core.question.diagnostics import ArmDiagnostics, Curve, Related, Trace
from ite.core.question.words import Labels
from ite.core.report.phrases import listing
from ite.core.sampling import TINY, Estimate, Sampling
from ite.core.study import Floats, Mask, Study
from ite.plugins.outcomes.time_to_event.clock import SHOWN, shown_times
from ite.plugins.outcomes.time_to_event.hazard_ratio import weighted_hazard_ratios
from ite.plugins.outcomes.time_to_event.ipcw import IPCW


def survival_curves(
    follow_up: IPCW,
    names: Sequence[str],
    inverse: Floats,
    sampling: Sampling,
    labels: Labels,
    *,
    start: float,
    as_risk: bool,
) -> tuple[tuple[Curve, ...], tuple[ArmDiagnostics, ...]]:
    """A curve for each of the causes, whose `names` go by their codes from 1.

    Times count from `start`.
    """
    study, causes = follow_up.study, follow_up.causes
    times, points, ends = shown_times(follow_up.clock.ends[-1]), list[Any](), []
    for arm in range(study.arms):
        points.append([])
        for scores in follow_up.incidence(arm, inverse, sampling):
            points[-1].append([sampling.mean(each).estimate for each in scores])
        ends.append(scores)
    curves = []
    for place, cause in enumerate(causes):
        traces, counts, name = [], [], names[cause - 1]
        events = (study.extra["event"] == cause) & (study.extra["time"] <= times[-1])
        for arm, label in enumerate(labels.arms):
            own, heights = study.t == arm, _rising([each[place] for each in points[arm]])
            if not as_risk:
                heights = [Estimate(1 - e.value, e.se, 1 - e.high, 1 - e.low) for e in heights]
            at_risk = _at_risk(study, own, times)
            traces.append(Trace(name=label, points=tuple(heights), rows=at_risk))
            counts.append(
                f"{events[own].sum():,} of {own.sum():,} with {labels.treatment} = {label}"
            )
        curve = Curve(
            title=f"Cumulative incidence of {name}" if as_risk else "Survival",
            along=labels.outcome,
            mean="Risk" if as_risk else "With no event",
            counted="At risk",
            places=tuple((times + start).tolist()),
            marks=_roundest(times + start),
            traces=tuple(traces),
            note=f"{'A competing' if place else 'The'} event is {name}. By the horizon, it had "
            f"happened to {listing(counts)}. Each curve is adjusted: it is that of everyone, had "
            "they been in that arm.",
            chance=True,
        )
        curves.append(curve)
    contrasts, weighted = [], attrs.evolve(sampling, weight=sampling.weight * inverse)
    for arm, ratio in enumerate(weighted_hazard_ratios(follow_up, weighted), start=1):
        related = tuple(
            Related(
                name=f"change in the risk of {names[cause - 1]}",
                estimate=sampling.mean(gap).estimate,
                points=True,
            )
            for cause, gap in zip(causes[1:], (ends[arm] - ends[0])[1:], strict=True)
        )
        contrasts.append(ArmDiagnostics(hazard_ratio=ratio, related=related))
    return tuple(curves), tuple(contrasts)


def _roundest(times: Floats) -> tuple[int, ...]:
    """The places of the fifths of the times, or of their quarters if those are shorter to write."""
    fifths, quarters = (tuple(range(0, SHOWN + 1, SHOWN // count)) for count in (5, 4))
    return min(fifths, quarters, key=lambda marks: len(f"{times[marks[1]]:.6g}"))


def _at_risk(study: Study, rows: Mask, times: Floats) -> tuple[int, ...]:
    time = study.extra["time"][rows]
    entry = study.extra["entered"][rows] if "entered" in study.extra else 0 * time
    entered = np.searchsorted(np.sort(entry), np.maximum(times, TINY))
    return tuple((entered - np.searchsorted(np.sort(time), times)).tolist())


def _rising(points: list[Estimate]) -> list[Estimate]:
    """The nearest curve within 0 and 1 that never falls."""
    from scipy.optimize import isotonic_regression

    values = isotonic_regression([point.value for point in points]).x.clip(0, 1).tolist()
    halves = ((point.high - point.low) / 2 for point in points)
    return [
        Estimate(value, point.se, max(value - half, 0.0), min(value + half, 1.0))
        for point, value, half in zip(points, values, halves, strict=True)
    ]
