"""What `bench` and `tune` work on: a named data set, or the user's file."""

import itertools
from pathlib import Path
from typing import Any

from ite.cli import flags
from ite.core.bench.dataset import Dataset
from ite.core.errors import IteError
from ite.core.registry import registry
from ite.core.spec.overrides import Typed, parse_settings, with_options


def is_file(ctx: Any, for_files: tuple[str, ...], for_datasets: tuple[str, ...]) -> bool:
    """Which of the two it is. A flag that is only for the other is refused."""
    given = ctx.params
    known = {entry.name.lower() for entry in registry().entries("dataset")}
    named = given["data"].lower() in known and not (
        given["treatment"] and Path(given["data"]).exists()
    )
    file = not named and bool(given["treatment"] or Path(given["data"]).suffix)
    unfit = for_datasets if file else (*flags.OF_A_FILE, *flags.FILE, *for_files)
    for flag in ctx.command.params:
        if flag.name in unfit and given[flag.name]:
            kinds = ("a file", "a named data set")
            raise IteError(
                f"{flag.opts[0]} is for {kinds[file]}, not {kinds[not file]}. Leave it out."
            )
    if file and not (given["treatment"] and given["outcome"]):
        raise IteError("Name the file's treatment with -t, and its outcome with -y.")
    return file


def datasets(name: str, options: list[str]) -> list[Dataset]:
    """The data set at every combination of the options' values."""
    plain = registry().get("dataset", name)()
    sweeps = parse_settings(options)
    choices = [[(key, Typed(v)) for v in typed.text.split(",")] for key, typed in sweeps.items()]
    return list(dict.fromkeys(with_options(plain, dict(c)) for c in itertools.product(*choices)))
