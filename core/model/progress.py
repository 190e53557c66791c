"""Showing a run's progress on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from ite.core.run import Progress

_SECONDS_BETWEEN_LINES = 20


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """A bar in a terminal or a notebook; in a log, a line now and then."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        last = time.monotonic()

        def write_line(label: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                console.print(f"{label}: {done} of {total}", markup=False)

        yield write_line
        return

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda label, done, total: bar.update(
            task, description=label, completed=done, total=total
        )
