"""Searching a learner's options with Optuna, judged without true effects."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib import util
from typing import Any

import attrs

from ite.core.bench.asking import Asked
from ite.core.bench.store import Store, faults, fingerprint, learner_key, question_key
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.learner import Fit, Learner, train
from ite.core.network.parts import TreatmentHead
from ite.core.network.trainer.spec import Spec
from ite.core.nuisance.mean_outcome import MeanOutcome
from ite.core.options import PER_MEMBER, SEARCH
from ite.core.question.scores import Scores
from ite.core.registry import registry
from ite.core.run import Run
from ite.core.spec.overrides import Option, matching, options_of, with_options
from ite.core.study import Floats, Study

# A round's size is fixed, so that the result does not depend on the number of workers.
_BATCHES_IN_A_ROUND = 4
_TRIALS_IN_A_BATCH = 3
_FOLDS = 3


@attrs.frozen(kw_only=True)
class Dimension:
    """Options that take one value together. For layer widths the value is a factor."""

    options: tuple[Option, ...]
    low: float
    high: float

    @property
    def per_member(self) -> bool:
        return bool(self.options[0].field.metadata.get(PER_MEMBER))

    def suggest(self, trial: Any, name: str) -> Any:
        whole = type(self.options[0].value) is int
        log = self.low > 0 and self.high >= 10 * self.low
        if whole:
            return trial.suggest_int(name, int(self.low), int(self.high), log=log)
        return trial.suggest_float(name, self.low, self.high, log=log)

    def settings(self, value: float) -> dict[str, Any]:
        def setting(now: Any) -> Any:
            if isinstance(now, tuple):
                return [max(round(width * value), 1) for width in now]
            return value if isinstance(value, int) else float(f"{value:.3g}")

        return {option.key: setting(option.value) for option in self.options}


@attrs.frozen(kw_only=True)
class Trial:
    """The first trial of a search is the learner as given. `loss` is infinite if it failed."""

    values: Mapping[str, float]
    learner: Learner
    loss: float
    error: str | None


@attrs.frozen(kw_only=True)
class Search:
    """How a benchmark tunes a model before each run. It is given that run's training rows alone."""

    space: Mapping[str, Dimension]
    trials: int
    store: Store

    @property
    def key(self) -> tuple[Any, ...]:
        return self.trials, {name: (each.low, each.high) for name, each in self.space.items()}

    def best(self, learner: Learner, asked: Asked, run: Run) -> Trial:
        return best_of(tune(learner, asked, self.space, self.trials, run, self.store))


def best_of(trials: Sequence[Trial]) -> Trial:
    errors = [trial.error for trial in trials if trial.error]
    if len(errors) == len(trials):
        raise IteError(f"Every trial failed. {errors[0]}")
    if errors:
        warn(f"{len(errors)} of {len(trials)} trials failed. {errors[0]}")
    return min(trials, key=lambda trial: trial.loss)


def require_optuna() -> None:
    if util.find_spec("optuna") is None:
        raise IteError("Tuning needs Optuna. Install the 'tune' extra: pip install '.[tune]'.")


def search_space(
    learner: Learner, ranges: Mapping[str, tuple[float, float] | None], fixed: Iterable[str]
) -> dict[str, Dimension]:
    """The options named in `ranges`; if none is, all that declare a range and are not `fixed`."""
    groups: dict[str, list[Option]] = defaultdict(list)
    for key in ranges:
        groups[key] = matching(learner, key)
    if not ranges:
        held = {option.key for key in fixed for option in matching(learner, key)}
        for option in options_of(learner):
            if option.key not in held and _worth_searching(option, learner):
                entry = registry().find(option.owner)
                owner = f"{entry.name}." if entry and option.owner is not Spec else ""
                groups[owner + option.field.name].append(option)
    space = {}
    for key, options in groups.items():
        span = ranges.get(key) or options[0].field.metadata.get(SEARCH)
        if span is None:
            raise IteError(f"The option {key!r} has no usual range. Give one, as {key}=LOW:HIGH.")
        space[key] = Dimension(options=tuple(options), low=span[0], high=span[1])
        for end in span:
            with_options(learner, space[key].settings(end))
    return space


def tune(
    learner: Learner,
    asked: Asked,
    space: Mapping[str, Dimension],
    count: int,
    run: Run,
    store: Store,
) -> list[Trial]:
    """`count` trials, each scored by the R-loss of its out-of-fold effects.

    The search is seeded, so with `store`'s losses it retraces an interrupted one and goes on.
    """
    require_optuna()
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    search = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=run.seed))
    question, study, labels = asked
    with gathering_warnings(quiet=True):
        plain = question.scores(study, labels, MeanOutcome(), run=Run(seed=run.seed))[1]
    judge = _Judge(asked, plain, fingerprint(study, question_key(question), run.seed), run, store)
    (trials,) = judge([[({}, learner)]], 0, count)
    size = _TRIALS_IN_A_BATCH if any(d.per_member for d in space.values()) else 1
    while len(trials) < count:
        left = min(count - len(trials), _BATCHES_IN_A_ROUND * size)
        drawn = [_ask(search, space, min(size, left - start)) for start in range(0, left, size)]
        batches = [[(t.params, _applied(learner, space, t.params)) for t in ts] for ts in drawn]
        judged = judge(batches, len(trials), count)
        for handles, results in zip(drawn, judged, strict=True):
            for handle, result in zip(handles, results, strict=True):
                search.tell(handle, result.loss)
            trials += results
    return trials


def _worth_searching(option: Option, learner: Learner) -> bool:
    if option.owner is Spec and option.field.name == "alpha":
        heads = learner.heads.values() if isinstance(learner, Spec) else ()
        return any(isinstance(head, TreatmentHead) for head in heads)
    # An option that is switched off stays so.
    return bool(option.field.metadata.get(SEARCH) and option.value)


def _ask(search: Any, space: Mapping[str, Dimension], size: int) -> list[Any]:
    """Trials that differ only in per-member options, and so can train side by side."""
    trials: list[Any] = []
    for _ in range(size):
        if trials:
            shape = {k: v for k, v in trials[0].params.items() if not space[k].per_member}
            search.enqueue_trial(shape)
        trials.append(search.ask())
        for name, dimension in space.items():
            dimension.suggest(trials[-1], name)
    return trials


def _applied(
    learner: Learner, space: Mapping[str, Dimension], values: Mapping[str, float]
) -> Learner:
    for name, value in values.items():
        learner = with_options(learner, space[name].settings(value))
    return learner


@attrs.frozen
class _Judge:
    asked: Asked
    plain: Scores
    digest: str
    run: Run
    store: Store

    def __call__(
        self,
        batches: Sequence[Sequence[tuple[Mapping[str, float], Learner]]],
        done: int,
        count: int,
    ) -> list[list[Trial]]:
        keys = {id(m): fingerprint(learner_key(m), self.digest) for b in batches for _, m in b}
        records = {key: self.store.get(key) for key in keys.values()}
        waiting = [[m for _, m in batch if records[keys[id(m)]] is None] for batch in batches]
        waiting = [learners for learners in waiting if learners]
        calls = [(learners, self.asked, self.run.seed) for learners in waiting]
        answers = attrs.evolve(self.run, progress=None).map(_held_out, calls, label="Trials")
        done += sum(map(len, batches)) - sum(map(len, waiting))
        for learners, (results, failed) in zip(waiting, answers, strict=True):
            for learner, result in zip(learners, results, strict=True):
                record: dict[str, Any] = (
                    {"error": result}
                    if isinstance(result, str)
                    else {"loss": self.plain.r_loss(result)}
                )
                records[keys[id(learner)]] = record
                self.store.put(keys[id(learner)], record | {"faults": failed})
            done += len(learners)
            self.run.report("Trials", done, count)
        return [[_trial(v, m, records[keys[id(m)]] or {}) for v, m in batch] for batch in batches]


def _trial(values: Mapping[str, float], learner: Learner, record: Mapping[str, Any]) -> Trial:
    loss = record.get("loss", math.inf)
    return Trial(values=values, learner=learner, loss=loss, error=record.get("error"))


def _held_out(
    learners: list[Learner], asked: Asked, seed: int, run: Run
) -> tuple[list[Floats | str], list[str]]:
    """Each learner's out-of-fold outcomes, or why it failed; and the `faults` of any.

    All share folds and first weights.
    """
    (question, study, labels), run = asked, attrs.evolve(run, seed=seed)
    folded = [m if m.fold_count() > 1 else m.with_options(folds=_FOLDS) for m in learners]
    folded, results = [question.adapt(learner) for learner in folded], list[Floats | str]()
    fits: dict[str, list[Fit | Exception]] = {}

    def together(learner: Learner, taught: Study, run: Run) -> Fit:
        """The first trial trains them all side by side, for those that are given the same study."""
        if (key := fingerprint(taught)) not in fits and fits:
            return train(learner, taught, run)
        if not fits:
            fits[key] = folded[0].train_together([(each, taught, run) for each in folded])
        if isinstance(fit := fits[key][folded.index(learner)], Exception):
            raise fit
        return fit

    with gathering_warnings(quiet=True) as heard:
        for learner in folded:
            try:
                scores = question.scores(study, labels, learner, run=run, trainer=together)[1]
                results.append(scores.predicted)
            except Exception as error:
                results.append(str(error))
    for message in heard:
        warn(message)
    return results, faults(heard)
