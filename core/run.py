"""How one fit is carried out: its seed, device, parallelism and progress."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

import attrs
import numpy as np

from ite.core.errors import gathering_warnings, warn

Progress = Callable[[str, int, int], None]
Result = TypeVar("Result")


@attrs.frozen(kw_only=True)
class Run:
    """Everything about a fit that is not the model or the data.

    `jobs` is joblib's `n_jobs`; None leaves the choice to an enclosing `parallel_config`.
    `progress` is called with a label, the work done and the work in all.
    """

    seed: int = 0
    device: str = "cpu"
    jobs: int | None = None
    progress: Progress | None = None

    def child(self, index: int) -> Self:
        """A run for one piece of this one, with an independent seed."""
        state = np.random.SeedSequence([self.seed, index]).generate_state(1)
        return attrs.evolve(self, seed=int(state[0] >> 1))

    def report(self, label: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(label, done, total)

    def map(
        self, task: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], *, label: str
    ) -> Iterator[Result]:
        """Yield `task(*arguments[i], self.child(i))` in order, computed wherever joblib says.

        `task` must be importable by name, and must return what it makes.
        """
        import joblib

        calls = list(arguments)
        quiet = attrs.evolve(self, progress=None, jobs=1)
        runs = [quiet.child(index) for index in range(len(calls))]
        results: Iterable[Result]
        if len(calls) == 1:
            # A lone task's own progress says more than "0 of 1".
            yield task(*calls[0], attrs.evolve(runs[0], progress=self.progress, jobs=self.jobs))
            return
        if joblib.effective_n_jobs(self.jobs) == 1:
            results = (task(*call, run) for call, run in zip(calls, runs, strict=True))
        else:
            answers = joblib.Parallel(n_jobs=self.jobs, return_as="generator", batch_size=1)(
                joblib.delayed(_in_worker)(task, (*call, run))
                for call, run in zip(calls, runs, strict=True)
            )
            results = map(_from_worker, answers)
        self.report(label, 0, len(calls))
        for done, result in enumerate(results, start=1):
            self.report(label, done, len(calls))
            yield result


def _in_worker(task: Callable[..., Result], arguments: tuple[Any, ...]) -> tuple[Result, list[str]]:
    """Arguments come in a tuple, or else Dask would scatter them and lose them with a worker."""
    from threadpoolctl import threadpool_limits

    # joblib caps the threads of its own processes, but not those of Dask's worker threads.
    threads = None if threading.current_thread() is threading.main_thread() else 1
    with threadpool_limits(threads), gathering_warnings(quiet=True) as heard:
        return task(*arguments), heard


def _from_worker(answer: tuple[Result, list[str]]) -> Result:
    for message in answer[1]:
        warn(message)
    return answer[0]
