"""Running models on a data set's realisations."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from ite.core.bench.contests import Contest
from ite.core.bench.dataset import Dataset, Realisation
from ite.core.bench.scoring import Metric, chosen_metrics, portrait, risk_curve, score
from ite.core.bench.store import Store, faults, fingerprint, learner_key
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.learner import Fit, Learner
from ite.core.question.question import Question
from ite.core.question.words import Labels
from ite.core.run import Run
from ite.core.study import Feature, Study

# Runs share a member axis in fixed blocks, so that results do not depend on the number of jobs.
# Blocks are large because the last few members to stop train inefficiently.
_MOST_MEMBERS = 100
_MOST_ROWS_TOGETHER = 70_000


@attrs.frozen(kw_only=True)
class RunResult:
    """One run of a contest. `record` has its "scores", and any "faults", or else its "error"."""

    contest: Contest
    number: int
    key: str
    record: Mapping[str, Any]


def run_contests(
    contests: Sequence[Contest],
    numbers: Sequence[int],
    run: Run,
    store: Store,
    *,
    folder: Path | None = None,
    portraits: bool = False,
    metrics: Sequence[str] = (),
) -> list[RunResult]:
    """Every run of every contest, from `store` where it has them.

    A run in which anything failed is tried again. `metrics` are measured beside the usual ones.
    With `portraits`, each contest's first run also records what the figures draw.
    """
    chosen = chosen_metrics(metrics)
    datasets = dict.fromkeys(contest.dataset for contest in contests)
    data = {(d, number): _load(d, number, folder) for d in datasets for number in numbers}
    digests = {place: fingerprint(realisation) for place, realisation in data.items()}
    outcomes: dict[tuple[int, int], RunResult] = {}
    blocks: dict[tuple[int, int], list[int]] = defaultdict(list)
    for position, contest in enumerate(contests):
        learner = contest.model.learner
        model_key = learner_key(learner, map(type, chosen.values())), sorted(chosen)
        rows = len(data[contest.dataset, numbers[0]].train.study)
        most = min(_MOST_MEMBERS // learner.fold_count(), _MOST_ROWS_TOGETHER // rows)
        size = max(most, 1) if learner.trains_with(learner) else 1
        for number in numbers:
            key = fingerprint(model_key, digests[contest.dataset, number], number, run.seed)
            record = store.get(key) or {}
            outcomes[position, number] = RunResult(
                contest=contest, number=number, key=key, record=record
            )
            wanted = "portrait" if portraits and number == numbers[0] else "scores"
            if wanted not in record:
                blocks[position, (number - 1) // size].append(number)

    calls = [
        (
            contests[position].model.learner,
            [(data[contests[position].dataset, n], run.child(n).seed) for n in block],
            chosen,
            contests[position].dataset.question(),
            portraits and block[0] == numbers[0],
        )
        for (position, _), block in blocks.items()
    ]
    results = run.map(_run_block, calls, label="Benchmark")
    for ((position, _), block), records in zip(blocks.items(), results, strict=True):
        for number, record in zip(block, records, strict=True):
            outcome = outcomes[position, number]
            store.put(outcome.key, record)
            outcomes[position, number] = attrs.evolve(outcome, record=record)
    return list(outcomes.values())


def _load(dataset: Dataset, number: int, folder: Path | None) -> Realisation:
    last = dataset.last_run()
    if number < 1 or (last is not None and number > last):
        known = f"1 to {last}" if last else "from 1"
        raise IteError(f"This data set has no run {number}. Its runs are numbered {known}.")
    return dataset.load(number, folder)


def _run_block(
    learner: Learner,
    block: list[tuple[Realisation, int]],
    metrics: Mapping[str, Metric],
    question: Question | None,
    draw_first: bool,
    run: Run,
) -> list[dict[str, Any]]:
    jobs = [(learner, data.train.study, attrs.evolve(run, seed=seed)) for data, seed in block]
    start = time.perf_counter()
    # A listener of its own hears a warning that an earlier run gave too.
    with gathering_warnings(quiet=True) as heard:
        try:
            fits = (
                [_ask(question, *job) for job in jobs] if question else learner.train_together(jobs)
            )
        except Exception as error:
            fits = [error] * len(jobs)
    for message in heard:
        warn(message)
    seconds = (time.perf_counter() - start) / len(jobs)
    return [
        _record(fit, data, metrics, seconds, draw=draw_first and position == 0)
        | {"faults": faults(heard)}
        for position, (fit, (data, _)) in enumerate(zip(fits, block, strict=True))
    ]


def _ask(question: Question, learner: Learner, study: Study, run: Run) -> Fit | Exception:
    features = tuple(Feature(column=f"x{index}") for index in range(study.x.shape[1]))
    labels = Labels("t", "y", tuple(map(str, range(study.arms))), None, features)
    try:
        return question.scores(study, labels, question.adapt(learner), run=run)[0]
    except Exception as error:
        return error


def _record(
    fit: Fit | Exception,
    data: Realisation,
    metrics: Mapping[str, Metric],
    seconds: float,
    *,
    draw: bool,
) -> dict[str, Any]:
    try:
        if isinstance(fit, Exception):
            raise fit
        scores = score(fit.model, data, metrics) | {"seconds": seconds}
        if fit.epochs is not None:
            scores["epochs"] = fit.epochs
        record = {"scores": scores, "risk_curve": risk_curve(fit.model, data.test)}
        return record | ({"portrait": portrait(fit.model, data)} if draw else {})
    except Exception as error:
        kind = "" if isinstance(error, IteError) else f"{type(error).__name__}: "
        return {"error": f"{kind}{error}"}
