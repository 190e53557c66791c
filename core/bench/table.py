"""From single runs to the rows of a results table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ite.core.bench.contests import Contest
from ite.core.bench.own_table import FOLDS, OwnTable
from ite.core.bench.runner import RunResult
from ite.core.model.presets import networks_in
from ite.core.registry import registry
from ite.core.sampling import critical_value
from ite.core.spec.codec import encode

Row = dict[str, Any]

_ALWAYS = ("pehe_in", "pehe_out", "seconds", "epochs")
_WIRING = ("reads", "arm_reads", "on")


def by_contest(outcomes: Sequence[RunResult]) -> list[list[RunResult]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[id(outcome.contest)].append(outcome)
    return list(groups.values())


def summarise(
    outcomes: Sequence[RunResult], baseline: str | None = None, metrics: Sequence[str] = ()
) -> list[Row]:
    """What `ite bench --json` prints: a row for each contest.

    Differences are in the first of `metrics`, or else of the usual two, that has been measured.
    """
    groups = by_contest(outcomes)
    order = [f"{name}_out" for name in (*metrics, "pehe", "policy_risk")]
    contests = [group[0].contest for group in groups]
    return [
        _row(group)
        | {"training": _differing(group[0].contest, contests)}
        | {"paired": _paired(group, _base(group, groups, baseline), order)}
        for group in groups
    ]


def direction(column: str) -> int:
    """1 if higher is better in a column such as "pehe_out", -1 if lower is, and 0 if neither."""
    higher = registry().get("metric", column.rpartition("_")[0]).higher_is_better
    return 0 if higher is None else 1 if higher else -1


def describe(contest: Contest) -> Row:
    """The columns that say what was run."""
    dataset, entry = contest.dataset, registry().find(type(contest.dataset))
    if isinstance(dataset, OwnTable):
        name, options = dataset.name, {}
    else:
        name, options = entry.name if entry else type(dataset).__name__, attrs.asdict(dataset)
    return {
        "dataset": name,
        "options": options,
        "model": contest.model.name,
        "preset": contest.preset,
        "settings": dict(contest.settings),
        "trials": contest.search.trials if contest.search else None,
    }


def _row(group: list[RunResult]) -> Row:
    contest = group[0].contest
    scores = [outcome.record["scores"] for outcome in group if "scores" in outcome.record]
    errors = {str(o.number): o.record["error"] for o in group if "scores" not in o.record}
    row = describe(contest) | {"runs": len(scores), "failed": len(errors), "errors": errors}
    row["faults"] = {str(o.number): o.record["faults"] for o in group if o.record.get("faults")}
    for metric in dict.fromkeys([*_ALWAYS, *(name for run in scores for name in run)]):
        values = np.array([run[metric] for run in scores if metric in run])
        row[metric] = float(values.mean()) if len(values) else None
        row[f"{metric}_se"] = _standard_error(values, contest)
        row[f"{metric}_median"] = float(np.median(values)) if len(values) else None
        if 0 < len(values) < len(scores):
            row[f"{metric}_runs"] = len(values)
    published = contest.dataset.published(contest.model.name, contest.preset)
    return row | {"published": {} if contest.settings or contest.search else dict(published)}


def _differing(contest: Contest, contests: Sequence[Contest]) -> dict[str, Any]:
    """Its value of each option that is not the same in all the table's networks that have it."""
    every = [each for other in contests for each in _options(other).values()]
    return {
        f"{place}{key}": value
        for place, own in _options(contest).items()
        for key, value in own.items()
        if key not in contest.settings and any(each.get(key, value) != value for each in every)
    }


def _options(contest: Contest) -> dict[str, dict[str, Any]]:
    """For each network in the model, under a prefix such as "first." if it is not the model."""
    found = {}
    for steps, network in networks_in(contest.model.learner):
        own = attrs.asdict(network.training, recurse=False) | {"alpha": network.alpha}
        for name, part in network.parts.items():
            fields = attrs.asdict(part, recurse=False).items()
            own |= {f"{name}.{key}": value for key, value in fields if key not in _WIRING}
        place = "".join(f"{step}." for step in steps)
        found[place] = {key: None if value is None else encode(value) for key, value in own.items()}
    return found


def _base(
    group: list[RunResult], groups: list[list[RunResult]], baseline: str | None
) -> list[RunResult] | None:
    """The baseline, or a '+' model's base, at the same settings; or else its own first setting."""
    ours = group[0].contest
    peers = [(g, g[0].contest) for g in groups if g[0].contest.dataset == ours.dataset]
    wanted = baseline or ours.model.name.removesuffix("+")
    if wanted != ours.model.name:
        for other, theirs in peers:
            alike = all(ours.settings.get(key, v) == v for key, v in theirs.settings.items())
            if theirs.model.name == wanted and alike:
                return other
    first = next(other for other, theirs in peers if theirs.model.name == ours.model.name)
    return None if first is group else first


def _paired(
    group: list[RunResult], base: list[RunResult] | None, metrics: Sequence[str]
) -> Row | None:
    """The model less its base, on the runs that both finished, with a 95% t interval."""
    if base is None:
        return None
    pairs = [
        (ours.record.get("scores", {}), theirs.record.get("scores", {}))
        for ours, theirs in zip(group, base, strict=True)
    ]
    for metric in metrics:
        gaps = np.array([a[metric] - b[metric] for a, b in pairs if metric in a and metric in b])
        if len(gaps):
            mean, se = float(gaps.mean()), _standard_error(gaps, group[0].contest)
            margin = None if se is None else critical_value(len(gaps) - 1) * se
            return {
                "base": base[0].contest.model.name,
                "base_settings": dict(base[0].contest.settings),
                "metric": metric,
                "runs": len(gaps),
                "difference": mean,
                "low": None if margin is None else mean - margin,
                "high": None if margin is None else mean + margin,
            }
    return None


def _standard_error(values: np.ndarray, contest: Contest) -> float | None:
    """Runs on one table share their rows, which Nadeau and Bengio's (2003) term allows for."""
    if len(values) < 2:
        return None
    shared = 1 / (FOLDS - 1) if isinstance(contest.dataset, OwnTable) else 0.0
    return float(values.std(ddof=1) * np.sqrt(1 / len(values) + shared))
