"""The files that a command writes: checked before any work, and written whole."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ite.cli.show.terminal import note
from ite.core.files import PathLike, check_output

if TYPE_CHECKING:
    from ite.core.report.summary import Summary


def check_outputs(outputs: Iterable[PathLike | None], *, inputs: Iterable[PathLike | None]) -> None:
    """No output may be an input or another output."""
    used = [path for path in inputs if path is not None]
    for path in outputs:
        if path is not None:
            check_output(path, inputs=used)
            used.append(path)


def write_report(summary: "Summary", path: PathLike | None) -> None:
    if path is not None:
        from ite.core.report import page

        page.write_report(summary, path)
        note(f"Wrote {path}")
