"""How one fit is carried out: its seed, device, parallelism and progress."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any, Self, TypeVar

import attrs
import numpy as np

from ite.core.errors import IteError, Notice, gathering_warnings, warn

Progress = Callable[[str, int, int], None]
Returned = TypeVar("Returned")


@attrs.frozen(kw_only=True)
class Run:
    """Everything about a fit that is not the model or the data.

    `jobs` is joblib's `n_jobs`; None leaves the choice to an enclosing `parallel_config`.
    `progress` is called with a label, the work done and the work in all. `callback` is given
    an `ite.Epoch` for each member and epoch of a network that trains in this process.
    """

    seed: int = 0
    device: str = "cpu"
    jobs: int | None = None
    progress: Progress | None = None
    callback: Callable[[Any], object] | None = None

    def child(self, index: int) -> Self:
        """A run for one piece of this one, with an independent seed."""
        state = np.random.SeedSequence([self.seed, index]).generate_state(1)
        return attrs.evolve(self, seed=int(state[0] >> 1))

    def report(self, label: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(label, done, total)

    def call(self, task: Callable[..., Returned], *arguments: Any) -> Returned:
        """`task(*arguments, self)`: here, or on a worker if there is a cluster."""
        if (client := cluster()) is None:
            return task(*arguments, self)
        if self.callback is not None:
            raise IteError("A callback cannot follow a fit on a cluster. Read `history_` instead.")
        return next(_on_cluster(client, task, [(*arguments, self._quiet())]))

    def _quiet(self) -> Self:
        return attrs.evolve(self, progress=None, callback=None, jobs=1)

    def map(
        self, task: Callable[..., Returned], arguments: Iterable[tuple[Any, ...]], *, label: str
    ) -> Iterator[Returned]:
        """Yield `task(*arguments[i], self.child(i))` in order, computed wherever joblib says.

        `task` must be importable by name, and must return what it makes.
        """
        import joblib

        calls = list(arguments)
        runs = [self._quiet().child(index) for index in range(len(calls))]
        whole = [(*call, run) for call, run in zip(calls, runs, strict=True)]
        results: Iterable[Returned]
        if (client := cluster()) is not None:
            results = _on_cluster(client, task, whole)
        elif len(calls) == 1:
            # A lone task's own progress says more than "0 of 1".
            yield task(*calls[0], attrs.evolve(runs[0], progress=self.progress, jobs=self.jobs))
            return
        elif joblib.effective_n_jobs(self.jobs) == 1:
            results = (task(*call) for call in whole)
        else:
            # joblib takes a worker's first use of torch for a leak, and replaces the worker. That
            # is harmless, but it warns from its own thread, which hangs if warnings are errors.
            warnings.filterwarnings("ignore", "A worker stopped while", UserWarning, "joblib")
            answers = joblib.Parallel(n_jobs=self.jobs, return_as="generator", batch_size=1)(
                joblib.delayed(_in_worker)(task, call) for call in whole
            )
            results = map(_from_worker, answers)
        self.report(label, 0, len(calls))
        for done, result in enumerate(results, start=1):
            self.report(label, done, len(calls))
            yield result


def one_blas_thread() -> AbstractContextManager[Any]:
    """Within it, NumPy's and SciPy's matrix routines keep to one thread."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> Any:
    """Searching the loaded libraries takes as long as a small fit, so it is done once."""
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def cluster() -> Any:
    """The Dask client of an enclosing `joblib.parallel_config`, or None."""
    if "distributed" not in sys.modules:
        return None
    import joblib

    return getattr(joblib.parallel.get_active_backend()[0], "client", None)


def _on_cluster(
    client: Any, task: Callable[..., Returned], calls: list[tuple[Any, ...]]
) -> Iterator[Returned]:
    """joblib would keep the work here if the cluster had one thread, though it may have the GPU.

    Arguments travel inside each task: scattered ones would be lost with a worker.
    """
    futures = [client.submit(partial(_in_worker, task, call), pure=False) for call in calls]
    try:
        while futures:
            yield _from_worker(futures.pop(0).result())
    finally:
        client.cancel(futures)


def _in_worker(
    task: Callable[..., Returned], arguments: tuple[Any, ...]
) -> tuple[Returned, list[Notice]]:
    from threadpoolctl import threadpool_limits

    # joblib caps the threads of its own processes, but not those of Dask's worker threads.
    threads = None if threading.current_thread() is threading.main_thread() else 1
    with threadpool_limits(threads), gathering_warnings(quiet=True) as heard:
        return task(*arguments), heard


def _from_worker(answer: tuple[Returned, list[Notice]]) -> Returned:
    for message in answer[1]:
        warn(message)
    return answer[0]
