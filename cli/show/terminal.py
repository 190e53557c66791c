"""Tables and summaries in the terminal. Cells are always plain text, never markup."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ite.core.report.summary import Summary
    from ite.core.tables.reading import Reading


def console(*, stderr: bool = False) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, width=160 if piped else None
    )


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    stderr: bool = False,
    figures: bool = False,
) -> None:
    """With `figures`, every column but the first is aligned to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        side: Any = "right" if figures and position else "left"
        table.add_column(Text(name), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text("".join(c if c.isprintable() else " " for c in cell)) for cell in row))
    screen = console(stderr=stderr)
    with screen.capture() as captured:
        screen.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), file=screen.file)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_reading(reading: "Reading", *, stderr: bool) -> None:
    rows = [(c.name, c.role, c.kind, c.note) for c in reading.columns]
    print_table(("Column", "Role", "Read as", "Details"), rows, stderr=stderr)
    left_out = f", and {reading.rows_dropped:,} left out" if reading.rows_dropped else ""
    print(
        f"{reading.rows:,} {reading.noun} used{left_out}.\n",
        file=sys.stderr if stderr else sys.stdout,
    )


def print_summary(
    summary: "Summary", *, as_json: bool, full: bool = False, warned: bool = True
) -> None:
    """`warned` says that the mends and warnings were told as they arose, and need no repeating."""
    from ite.core.errors import warn
    from ite.core.report import display

    for message in summary.warnings * warned:
        warn(message)
    if as_json:
        print_json(summary.to_dict())
        return
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else display.WIDTH + 1
    print(
        display.as_text(
            summary, full=full, warnings=not warned, width=min(max(columns - 1, 40), display.WIDTH)
        )
    )
    if not full:
        note("\nFor every table, add --full. For a page to pass on, add --report FILE.")
