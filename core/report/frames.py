"""Parts of a summary as data frames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError
from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.results import Arm, Flow, NumberNeeded
from ite.core.question.diagnostics import Histogram
from ite.core.report.phrases import condition_text
from ite.core.study import Feature

Row = dict[str, Any]
_NO_HISTOGRAMS = attrs.filters.exclude(Histogram)


def tables(summary: Findings) -> dict[str, pd.DataFrame]:
    """Those that have any row. An estimate is four columns: its own, `_se`, `_low` and `_high`."""
    rows: dict[str, list[Row]] = {}
    for label, arm in summary.arms.items():
        for name, found in _of_arm(arm).items():
            rows.setdefault(name, []).extend({"arm": label} | row for row in found)
    rows |= _of_study(summary)
    return {
        name: pd.DataFrame(found).dropna(axis=1, how="all") for name, found in rows.items() if found
    }


def dose_response(summary: Findings, doses: Iterable[float] | None) -> pd.DataFrame:
    """The average curve at `doses`, read between its own places; without any, at those."""
    if (curve := summary.response_curve) is None:
        raise IteError("This model compares arms, so it has no curve. Fit one with dose=True.")
    places, (trace,) = curve.places, curve.traces
    try:
        asked = np.array(places if doses is None else doses, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        raise IteError(f"Doses must be a list of numbers, but got {doses!r:.80}.") from None
    if (outside := ~((asked >= places[0]) & (asked <= places[-1]))).any():
        raise IteError(
            f"The data support the average curve from {places[0]:.6g} to {places[-1]:.6g}, so it "
            f"cannot be known at {asked[outside][0]:.6g}. Ask about doses in that range."
        )
    known = pd.DataFrame(map(attrs.asdict, trace.points)).rename(columns={"value": "outcome"})
    found = {name: np.interp(asked, places, known[name]) for name in ("outcome", "low", "high")}
    return pd.DataFrame({"dose": asked} | found)


def _of_arm(arm: Arm) -> dict[str, list[Row]]:
    def picked(*names: str) -> Row:
        return _flat({name: getattr(arm, name) for name in names})

    average = picked("rows", "ate", "ate_se", "ate_low", "ate_high", "heterogeneity_p", "att")
    average |= picked("p_value", "lift")
    average |= picked("unadjusted", "mean_effect", "detectable", "detectable_variation")
    average |= picked("hazard_ratio", "pretrend_p")
    average["outcome_trend_p"] = arm.outcome_trend and arm.outcome_trend.p
    found = {
        "averages": [average],
        "risks": [_flat(arm.risks, "risk") | picked("risk_ratio", "nnt")] if arm.risks else [],
        "related": _rows(arm.related),
        "event_study": _rows(arm.event_study),
        "subgroups": [
            {"column": each.column, "interaction_p": each.interaction_p, "planned": each.planned}
            | _flat(attrs.evolve(group, events=None))
            | dict(zip(("treated_events", "control_events"), group.events or (), strict=False))
            for each in arm.subgroups
            for group in each.groups
        ],
        "drivers": _rows(arm.drivers),
        "along": [{"column": each.column} | row for each in arm.along for row in _rows(each.stops)],
        "baseline": _rows(arm.baseline),
        "balance": _rows(arm.balance),
        "overlap": _rows([arm.overlap and attrs.asdict(arm.overlap, filter=_NO_HISTOGRAMS)]),
        "sensitivity": _rows([picked("sensitivity", "e_value")]),
        "confounders": _rows(arm.confounders),
        "attrition": _rows([arm.attrition]),
    }
    if ranking := arm.ranking:
        quantiles = [attrs.evolve(group, events=None) for group in ranking.quantiles]
        found["ranking"] = [_flat(ranking)]
        found["quantiles"] = _across(predicted=ranking.predicted, **{"": quantiles})
        found["toc"] = _across(share=ranking.shares, toc=ranking.toc)
    return found


def _of_study(summary: Findings) -> dict[str, list[Row]]:
    labels, budgets = summary.labels, summary.budgets
    return {
        "outcomes": [
            {"outcome": name, "arm": label}
            | _flat(effect)
            | {"guardrail": summary.guardrails.get(name, {}).get(label)}
            for name, each in summary.outcomes.items()
            for label, effect in each.arms.items()
        ],
        "harms": [
            {"kind": value.kind, "arm": value.arm and labels.arms[value.arm]}
            | _flat(rail)
            | _flat(harm)
            for value in summary.policies
            for rail, harm in zip(summary.goal.guardrails, value.harms, strict=False)
        ],
        "pairs": _rows(summary.pairs),
        "flow": list(_flow(summary.flow)) if summary.flow else [],
        "losses": _rows(summary.losses),
        "traits": _rows(summary.traits),
        "curves": [
            {"curve": curve.title, "name": trace.name} | row
            for curve in summary.curves
            for trace in curve.traces
            for row in _across(place=curve.places, mean=trace.points, rows=trace.rows)
        ],
        "policies": [
            _flat(value)
            | {"arm": None if value.arm is None else labels.arms[value.arm]}
            | {f"share_{arm}": share for arm, share in zip(labels.arms, value.shares, strict=True)}
            for value in summary.policies
        ],
        "rules": [
            {
                "when": " and ".join(condition_text(c, labels.features) for c in rule.conditions)
                or "always"
            }
            | _flat(rule)
            | {"arm": labels.arms[rule.arm]}
            for rule in summary.tree
        ],
        "budgets": _rows(budgets.points) if budgets else [],
        "best_budget": [_flat(budgets.best) | {"enough": budgets.enough}] if budgets else [],
        "scores": [{"score": name} | _flat(rival) for name, rival in summary.scores.items()],
        "candidates": _rows(summary.candidates),
    }


def _flow(flow: Flow) -> Iterator[Row]:
    counts = attrs.asdict(flow.intake) | {"copies": flow.copies}
    yield from ({"step": step, "rows": rows} for step, rows in counts.items() if rows is not None)
    groups = [(loss.arm, loss.enrolled, loss.lost) for loss in flow.arms]
    for arm, enrolled, lost in [(None, flow.enrolled, flow.lost), *groups]:
        counts = {"enrolled": enrolled, "lost": lost, "with_outcome": enrolled - lost}
        yield from ({"step": step, "arm": arm, "rows": rows} for step, rows in counts.items())


def _across(**columns: Sequence[Any]) -> list[Row]:
    cells = zip(*columns.values(), strict=True)
    return [_flat(dict(zip(columns, row, strict=True))) for row in cells]


def _rows(values: Iterable[Any]) -> list[Row]:
    return list(filter(None, map(_flat, values)))


def _flat(value: Any, name: str = "") -> Row:
    """A value's single numbers and words, under their paths. Its sequences are other tables."""
    if value is None or isinstance(value, tuple):
        return {}
    if isinstance(value, NumberNeeded) and value.high is None:
        value = attrs.evolve(value, high=np.inf)
    if isinstance(value, Feature):
        return {name: value.name}
    if not isinstance(value, dict) and not attrs.has(type(value)):
        return {name: value}
    parts = value if isinstance(value, dict) else attrs.asdict(value, recurse=False)
    row: Row = {}
    for key, part in parts.items():
        row |= _flat(part, name if name and key == "value" else f"{name}_{key}".strip("_"))
    return row
