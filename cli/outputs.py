"""The files that a command writes: checked before any work, and written before its results."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ite.cli.show.terminal import note, print_summary
from ite.core.errors import IteError
from ite.core.files import Kind, PathLike, check_output, is_stamped, keeps_stamps

if TYPE_CHECKING:
    from ite.core.report.summary import Summary

Save = tuple[PathLike | None, Callable[[PathLike], None]]

# The columns that predict, --scores and bench write together, with one name to a line.
_OWN_COLUMNS = r"(?s)effect_low.*effect_high|fold\n.*effect.*score|\Adataset\n.*\bmodel\n"


def check_outputs(
    outputs: Mapping[Kind, PathLike | None],
    *,
    inputs: Iterable[PathLike | None] = (),
    force: bool = False,
) -> None:
    """No output may be an input, another output or a file of another kind.

    Nor, without `force`, may it be a table of the user's.
    """
    used = [path for path in inputs if path is not None]
    for kind, path in outputs.items():
        if path is not None:
            check_output(path, kind, inputs=used)
            used.append(path)
            if kind == "table" and not force and _is_users(Path(path)):
                raise IteError(
                    f"{path} exists, and ite did not write it, or it has since been changed, "
                    "copied or fitted on. Choose another name, or pass --force to replace it."
                )


def _is_users(path: Path) -> bool:
    if not path.exists() or not path.stat().st_size or is_stamped(path):
        return False
    return keeps_stamps(path.resolve().parent) or not _looks_like_output(path)


def _looks_like_output(path: Path) -> bool:
    """All that can be known on a disk that keeps no stamps."""
    from ite.core.tables import ReadOptions
    from ite.core.tables.files.opening import opened

    if path.suffix in (".json", ".md", ".tex"):  # Bench writes these beside its CSV.
        path = path.with_suffix(".csv")
    try:
        with opened(path, ReadOptions(), None) as table:
            names: list[str] = next((chunk.column_names for chunk in table.chunks()), [])
    except IteError:
        return False
    return bool(re.search(_OWN_COLUMNS, "\n".join(names)))


def deliver(
    summary: "Summary",
    *saves: Save,
    report: PathLike | None,
    as_json: bool,
    full: bool = False,
) -> None:
    """Write each (path, writer) and the report, then print. One failure costs nothing else."""
    from ite.core.report.page import write_report

    writers: list[Save] = [*saves, (report, partial(write_report, summary))]
    written, failures = [], []
    try:
        for path, write in writers:
            try:
                if path is not None:
                    write(path)
                    written.append(path)
            except IteError as error:
                failures.append(str(error))
    finally:
        print_summary(summary, as_json=as_json, full=full)
    for path in written:
        note(f"Wrote {path}")
    if failures:
        raise IteError(" ".join(failures))
