"""From single runs to the rows of a results table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ite.core.bench.runner import Contest, Outcome
from ite.core.registry import registry

Row = dict[str, Any]

_ALWAYS = ("pehe_in", "pehe_out", "seconds", "epochs")


def by_contest(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[id(outcome.contest)].append(outcome)
    return list(groups.values())


def summarise(outcomes: Sequence[Outcome]) -> list[Row]:
    """What `ite bench --json` prints: a row for each contest."""
    groups = by_contest(outcomes)
    return [_row(group) | {"paired": _paired(group, groups)} for group in groups]


def describe(contest: Contest) -> Row:
    """The columns that say what was run."""
    dataset, entry = contest.dataset, registry().find(type(contest.dataset))
    return {
        "dataset": entry.name if entry else type(dataset).__name__,
        "options": attrs.asdict(dataset),
        "model": contest.model.name,
        "preset": contest.preset,
    }


def _row(group: list[Outcome]) -> Row:
    contest = group[0].contest
    scores = [outcome.record["scores"] for outcome in group if "scores" in outcome.record]
    errors = {str(o.number): o.record["error"] for o in group if "scores" not in o.record}
    row = describe(contest) | {"runs": len(scores), "failed": len(errors), "errors": errors}
    for metric in dict.fromkeys([*_ALWAYS, *(name for run in scores for name in run)]):
        values = np.array([run[metric] for run in scores if metric in run])
        row[metric] = float(values.mean()) if len(values) else None
        row[f"{metric}_se"] = _standard_error(values)
        row[f"{metric}_median"] = float(np.median(values)) if len(values) else None
        if 0 < len(values) < len(scores):
            row[f"{metric}_runs"] = len(values)
    return row | {"published": dict(contest.dataset.published(contest.model.name, contest.preset))}


def _paired(group: list[Outcome], groups: list[list[Outcome]]) -> Row | None:
    """A '+' model less its base, on the runs that both finished, with a 95% t interval."""
    from scipy import stats

    contest = group[0].contest
    wanted = contest.dataset, contest.model.name
    bases = [g for g in groups if (g[0].contest.dataset, f"{g[0].contest.model.name}+") == wanted]
    if not bases:
        return None
    pairs = [
        (ours.record.get("scores", {}), theirs.record.get("scores", {}))
        for ours, theirs in zip(group, bases[0], strict=True)
    ]
    for metric in ("pehe_out", "policy_risk_out"):
        gaps = np.array([a[metric] - b[metric] for a, b in pairs if metric in a and metric in b])
        if len(gaps):
            mean, se = float(gaps.mean()), _standard_error(gaps)
            margin = None if se is None else float(stats.t.ppf(0.975, len(gaps) - 1)) * se
            return {
                "base": bases[0][0].contest.model.name,
                "metric": metric,
                "runs": len(gaps),
                "difference": mean,
                "low": None if margin is None else mean - margin,
                "high": None if margin is None else mean + margin,
            }
    return None


def _standard_error(values: np.ndarray) -> float | None:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
