"""Sending joblib's work to a Dask scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager

from ite.core.errors import IteError

_PATIENCE_SECONDS = 15


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    """Within this, `Run.map` uses the scheduler at `address`. None changes nothing."""
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError as error:
        raise IteError(
            "--scheduler needs Dask. Install the 'cluster' extra: pip install '.[cluster]'."
        ) from error
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise IteError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise IteError(
                f"The scheduler at {address} has no workers. Start some, with ite installed: "
                f"dask worker {address} --nthreads 1"
            ) from error
        with joblib.parallel_config(backend="dask"):
            yield
