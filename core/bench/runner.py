"""Running models on a data set's realisations."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ite.core.bench.asking import asked_of
from ite.core.bench.contests import Contest
from ite.core.bench.dataset import Dataset, Realisation, Split
from ite.core.bench.predictions import Trained
from ite.core.bench.scoring import Metric, chosen_metrics, portrait, risk_curve, score
from ite.core.bench.store import Store, faults, fingerprint, learner_key, question_key
from ite.core.bench.tuning import Search
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.learner import Fit, Learner
from ite.core.nuisance.propensity import with_propensity
from ite.core.question.question import Question
from ite.core.question.scores import Scores
from ite.core.run import Run
from ite.core.study import Floats, Study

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
    data = {(d, number): load(d, number, folder) for d in datasets for number in numbers}
    digests = {place: fingerprint(realisation) for place, realisation in data.items()}
    outcomes: dict[tuple[int, int], RunResult] = {}
    blocks: dict[tuple[int, int], list[int]] = defaultdict(list)
    for position, contest in enumerate(contests):
        learner = contest.model.learner
        model_key = learner_key(learner, map(type, chosen.values())), sorted(chosen)
        how = question_key(contest.dataset.question()), contest.search and contest.search.key
        rows = len(data[contest.dataset, numbers[0]].train.study)
        most = min(_MOST_MEMBERS // learner.fold_count(), _MOST_ROWS_TOGETHER // rows)
        size = max(most, 1) if learner.trains_with(learner) and not contest.search else 1
        for number in numbers:
            key = fingerprint(model_key, how, digests[contest.dataset, number], number, run.seed)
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
            contests[position].search,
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


def load(dataset: Dataset, number: int, folder: Path | None) -> Realisation:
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
    search: Search | None,
    draw_first: bool,
    run: Run,
) -> list[dict[str, Any]]:
    """A block that has a `search` is of one run."""
    block = deepcopy(block)  # Other models get these rows too, and a learner may write in them.
    jobs = [(data.train.study, attrs.evolve(run, seed=seed)) for data, seed in block]
    start, tuned = time.perf_counter(), {}
    # A listener of its own hears a warning that an earlier run gave too.
    with gathering_warnings(quiet=True) as heard:
        try:
            if search is not None:
                best = search.best(learner, asked_of(jobs[0][0], question), jobs[0][1])
                learner, tuned = best.learner, {"tuned": dict(best.values)}
            fits = (
                [_ask(question, learner, *j) for j in jobs] if question else _train(learner, jobs)
            )
        except Exception as error:
            fits = [error] * len(jobs)
    for message in heard:
        warn(message)
    seconds = (time.perf_counter() - start) / len(jobs)
    return [
        _record(fit, data, metrics, seconds, draw=draw_first and position == 0)
        | {"faults": faults(heard), **tuned}
        for position, (fit, (data, _)) in enumerate(zip(fits, block, strict=True))
    ]


def _train(learner: Learner, jobs: Sequence[tuple[Study, Run]]) -> list[Trained | Exception]:
    def trained(fit: Fit, study: Study, run: Run) -> Trained:
        question, _, labels = asked = asked_of(study, None)

        def scores() -> Scores:
            # The learner was told of no groups. A propensity keeps the scores out of them too.
            known = with_propensity(study, run.seed, learner.fold_count())
            plain = attrs.evolve(known, strata=None, levels={})
            return question.scores(plain, labels, learner, run=run, trainer=lambda *_: fit)[1]

        return Trained(fit=fit, asked=asked, scores=scores, run=run)

    fits = learner.train_together([(learner, *job) for job in jobs])
    return [
        fit if isinstance(fit, Exception) else trained(fit, *job)
        for fit, job in zip(fits, jobs, strict=True)
    ]


def _ask(question: Question, learner: Learner, study: Study, run: Run) -> Trained | Exception:
    asked = asked_of(study, question)
    try:
        fit, scores = question.scores(study, asked[2], question.adapt(learner), run=run)
    except Exception as error:
        return error
    shares = scores.x[:, study.x.shape[1] :].mean(axis=0) if scores.profiles else np.zeros(0)
    return Trained(fit=fit, asked=asked, scores=lambda: scores, run=run, shares=shares)


def _with_shares(split: Split, shares: Floats) -> Split:
    """Rows as `predict` gives them to a model that compared within groups that it cannot name."""
    x = np.hstack([split.study.x, np.tile(shares, (len(split.study), 1))], dtype=np.float32)
    return attrs.evolve(split, study=attrs.evolve(split.study, x=x))


def _record(
    trained: Trained | Exception,
    data: Realisation,
    metrics: Mapping[str, Metric],
    seconds: float,
    *,
    draw: bool,
) -> dict[str, Any]:
    try:
        if isinstance(trained, Exception):
            raise trained
        fit = trained.fit
        if len(trained.shares):
            train, test = (_with_shares(each, trained.shares) for each in (data.train, data.test))
            data = Realisation(train=train, test=test)
        scores = score(trained, data, metrics) | {"seconds": seconds}
        if fit.epochs is not None:
            scores["epochs"] = fit.epochs
        record = {"scores": scores, "risk_curve": risk_curve(fit.model, data.test)}
        return record | ({"portrait": portrait(fit.model, data)} if draw else {})
    except Exception as error:
        kind = "" if isinstance(error, IteError) else f"{type(error).__name__}: "
        return {"error": f"{kind}{error}"}
