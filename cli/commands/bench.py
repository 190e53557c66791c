"""`ite bench`."""

import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ite.cli import flags
from ite.core.errors import IteError, warn

if TYPE_CHECKING:
    from ite.core.bench.dataset import Dataset
    from ite.core.model.resolve import Named
    from ite.core.spec.overrides import Typed

_MOST_RUNS = 10_000


@flags.taking(flags.PARTS, flags.OPTIONS, flags.MACHINE)
def bench(
    ctx: typer.Context,
    dataset: Annotated[
        str, typer.Argument(metavar="DATASET", help="A name from `ite list dataset`.")
    ],
    models: Annotated[
        list[str] | None,
        flags.option("-m", "--model", metavar="M,M", help="Names or spec files. Default: auto."),
    ] = None,
    runs: Annotated[
        str | None,
        flags.option("--runs", metavar="1-20", help="Which realisations. Default: the usual ones."),
    ] = None,
    baseline: Annotated[
        str | None,
        flags.option(
            "--baseline", metavar="M", help="Give each model's paired difference from it."
        ),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        flags.option("--sweep", metavar="KEY=V,V", help="Run each value of a model's option."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        flags.option("--metric", metavar="NAME,NAME", help="More, from `ite list metric`."),
    ] = None,
    fresh: Annotated[bool, flags.option("--fresh", help="Use no earlier run's result.")] = False,
    data_dir: Annotated[
        Path | None,
        flags.option(
            "--data-dir",
            metavar="DIR",
            envvar="ITE_DATA_DIR",
            help="Your copies of the files. Default: ITE_DATA_DIR, or else download them.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        flags.option("-o", "--output", metavar="DIR", help="Keep the runs and the tables here."),
    ] = None,
    force: flags.Force = False,
    as_json: flags.Json = False,
    figures: Annotated[bool, flags.option("--figures", help="Also draw, into -o.")] = False,
    rows: Annotated[
        str | None, flags.option("--rows", metavar="N,N", help="Sweep a simulation's rows.")
    ] = None,
    confounders: Annotated[
        str | None, flags.option("--confounders", metavar="N,N", help="Sweep its confounders.")
    ] = None,
    data_options: Annotated[
        list[str] | None,
        flags.option("--option", metavar="KEY=V,V", help="Set or sweep any data set option."),
    ] = None,
    effort: flags.Effort = "normal",
) -> None:
    """Score models on a benchmark.

    A network runs with the papers' settings, unless --preset names others or is none.
    After an interruption, the same command goes on where it stopped.

    \b
    Examples:
      ite bench ihdp --model snet,snet+,auto --runs 1-20 -o results
      ite bench synthetic --model tarnet,snet+ --rows 2000,3000,5000 -o sweep --figures
      ite bench ihdp --model cfrnet --baseline tarnet --sweep mmd.weight=0.01,0.1,1
    """
    from ite.cli import inputs
    from ite.cli.outputs import check_outputs
    from ite.cli.show import results, terminal
    from ite.cli.show.files import FILES, write_results
    from ite.core.bench.contests import enter
    from ite.core.bench.runner import run_contests
    from ite.core.bench.store import Store, cache_folder
    from ite.core.bench.table import summarise
    from ite.core.model.resolve import at_effort_if_offered, resolve
    from ite.core.registry import registry
    from ite.core.spec.overrides import parse_settings

    if figures and output is None:
        raise IteError("--figures needs a folder to draw into. Give -o DIR.")
    sweeps = {"rows": rows, "confounders": confounders}
    given = [f"{key}={text}" for key, text in sweeps.items() if text] + (data_options or [])
    datasets = _datasets(dataset, given)
    numbers = _numbers(runs) if runs else list(range(1, datasets[0].runs() + 1))
    named = [resolve(name) for name in dict.fromkeys(inputs.items(models))]
    if (network := inputs.composed(ctx.params)) is not None:
        named.append(network)
    named = named or [resolve("auto")]
    base = None if baseline is None else resolve(baseline)
    if base is not None and base not in named:
        named.insert(0, base)
    place = None if base is None else named.index(base)
    named = at_effort_if_offered(named, effort.lower())
    _require_distinct(named)
    metrics = [registry().entry("metric", name).name for name in inputs.items(metric)]
    preset, options = ctx.params["preset"], parse_settings(ctx.params["settings"] or ())
    contests = [c for data in datasets for c in enter(data, named, preset, options, _sweeps(sweep))]

    if output is not None and output.is_dir():
        for name in FILES:
            check_outputs({"table": output / name}, force=force)
    store = Store(output / "runs" if output else cache_folder() / "bench", fresh)
    store.folder.mkdir(parents=True, exist_ok=True)
    with inputs.running(ctx.params, default_jobs=-1) as run:
        outcomes = run_contests(
            contests, numbers, run, store, folder=data_dir, portraits=figures, metrics=metrics
        )
    table = summarise(outcomes, None if place is None else named[place].name, metrics)
    for row in table:
        for error in dict.fromkeys(row["errors"].values()):
            failed = ", ".join(number for number, each in row["errors"].items() if each == error)
            warn(f"{row['model']} failed on run {failed}: {error}")
    for name in metrics:
        if any(row["runs"] for row in table) and not any(
            row.get(f"{name}_out") is not None for row in table
        ):
            warn(f"The metric {name} cannot be measured on the test rows of {dataset}.")
    if as_json:
        terminal.print_json(table)
    else:
        for header, *cells in results.grids(table, metrics):
            terminal.print_table(header, cells, figures=True)
            print()
    if output is None:
        for outcome in outcomes:
            store.discard(outcome.key)
        return
    write_results(table, outcomes, output, metrics)
    if figures:
        from ite.cli.show.figures import write_figures

        write_figures(table, outcomes, output)
    terminal.note(f"Wrote {output}")


def _require_distinct(models: list["Named"]) -> None:
    """Rows are paired by name."""
    for model in models:
        if any(other.name == model.name and other != model for other in models):
            raise IteError(f"Two different models are called {model.name!r}. Rename one file.")


def _sweeps(texts: list[str] | None) -> dict[str, list["Typed"]]:
    """Commas divide the values, except within brackets: widths=[32,32],[64]."""
    from ite.core.spec.overrides import Typed

    sweeps = {}
    for text in texts or ():
        key, _, listed = text.partition("=")
        values = [value.strip() for value in re.split(r",(?![^\[{]*[\]}])", listed)]
        if not (key.strip() and all(values)) or key.strip() in sweeps:
            raise IteError(
                f"--sweep takes KEY=V,V once for each key, as in clip=1,10, but got {text!r}."
            )
        sweeps[key.strip()] = list(map(Typed, values))
    return sweeps


def _datasets(name: str, options: list[str]) -> list["Dataset"]:
    """The data set at every combination of the options' values."""
    from ite.core.registry import registry
    from ite.core.spec.overrides import Typed, parse_settings, with_options

    plain = registry().get("dataset", name)()
    sweeps = parse_settings(options)
    choices = [[(key, Typed(v)) for v in typed.text.split(",")] for key, typed in sweeps.items()]
    return list(dict.fromkeys(with_options(plain, dict(c)) for c in itertools.product(*choices)))


def _numbers(text: str) -> list[int]:
    numbers: set[int] = set()
    for piece in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", piece)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or len(span) + len(numbers) > _MOST_RUNS:
            raise IteError(
                f"--runs takes up to {_MOST_RUNS:,} run numbers, as in 1-20 or 1,5,9-12, but got "
                f"{text!r}."
            )
        numbers.update(span)
    return sorted(numbers)
