"""`ite bench`."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ite.cli import flags
from ite.core.errors import IteError, warn

if TYPE_CHECKING:
    from ite.core.bench.dataset import Dataset
    from ite.core.model.resolve import Named
    from ite.core.spec.overrides import Typed

_MOST_RUNS = 10_000


@flags.taking(flags.PARTS, flags.OPTIONS, flags.MACHINE, flags.OF_A_FILE, flags.FILE)
def bench(
    ctx: typer.Context,
    data: flags.Source,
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
    tune: Annotated[
        int | None,
        flags.option("--tune", metavar="TRIALS", help="First tune on each run's own rows.", min=2),
    ] = None,
    truth: Annotated[
        list[str] | None,
        flags.option("--truth", metavar="[ARM=]COL", help="In a file: each row's true effect."),
    ] = None,
    fresh: Annotated[bool, flags.option("--fresh", help="Use no earlier run's result.")] = False,
    data_dir: flags.DataDir = None,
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
    """Score models on a benchmark, or on your own table of known effects.

    A network runs with the papers' settings, unless --preset names others or is none.
    After an interruption, the same command goes on where it stopped.

    \b
    Examples:
      ite bench ihdp --model snet,snet+,auto --runs 1-20 -o results
      ite bench synthetic --model tarnet,snet+ --rows 2000,3000,5000 -o sweep --figures
      ite bench ihdp --model cfrnet --baseline tarnet --sweep mmd.weight=0.01,0.1,1
      ite bench sim.csv -t treated -y outcome -x age,sex --truth effect -m tarnet,trees --tune 20
    """
    from ite.cli import inputs, sources
    from ite.cli.outputs import check_outputs
    from ite.cli.show import results, terminal
    from ite.cli.show.files import FILES, write_results
    from ite.core.bench.contests import enter, tuned
    from ite.core.bench.runner import run_contests
    from ite.core.bench.store import Store, cache_folder
    from ite.core.bench.table import summarise
    from ite.core.model.resolve import at_effort_if_offered
    from ite.core.registry import registry
    from ite.core.spec.overrides import parse_settings

    if figures and output is None:
        raise IteError("--figures needs a folder to draw into. Give -o DIR.")
    named, place = _entrants(inputs.items(models), inputs.composed(ctx.params), baseline)
    named = at_effort_if_offered(named, effort.lower())
    if len({model.name for model in named}) < len(named):
        raise IteError(f"At the effort {effort}, two of the models are the same. Leave one out.")
    metrics = [registry().entry("metric", name).name for name in inputs.items(metric)]
    if sources.is_file(ctx, ("truth",), ("rows", "confounders", "data_options")):
        own, options = _own_table(ctx, truth)
        datasets = [own]
    else:
        sizes = {"rows": rows, "confounders": confounders}
        given = [f"{key}={text}" for key, text in sizes.items() if text] + (data_options or [])
        datasets = sources.datasets(data, given)
        options = parse_settings(ctx.params["settings"] or ())
    numbers = _numbers(runs) if runs else list(range(1, datasets[0].runs() + 1))
    preset, sweeps = ctx.params["preset"], _sweeps(sweep)
    contests = [c for each in datasets for c in enter(each, named, preset, options, sweeps)]
    if tune:
        losses = Store(cache_folder() / "tune", fresh)
        contests = [tuned(each, tune, [*options, *sweeps], losses) for each in contests]

    if output is not None and output.is_dir():
        for name in FILES:
            check_outputs({"table": output / name}, inputs=[Path(data)], force=force)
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
        if lacking := [r["model"] for r in table if r["runs"] and r.get(f"{name}_out") is None]:
            warn(
                f"The metric {name} cannot be measured on the test rows of {data} for "
                f"{', '.join(dict.fromkeys(lacking))}. If it needs intervals, give --set folds=5."
            )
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


def _entrants(
    given: list[str], network: "Named | None", baseline: str | None
) -> tuple[list["Named"], int | None]:
    """Each model under a name of its own, by which rows are paired; and the baseline's place.

    A spec that equals a named model goes by that name, unless another entrant has it too.
    """
    from ite.core.model.resolve import Named, resolve

    def source(text: str) -> Path | str:
        return Path(text).resolve() if Path(text).suffix or os.sep in text else resolve(text).name

    found: dict[Path | str | None, Named] = {source(text): resolve(text) for text in given}
    found |= {None: network} if network else {} if found else {"auto": resolve("auto")}
    if baseline is not None and source(baseline) not in found:
        found = {source(baseline): resolve(baseline)} | found
    counts, named = Counter(model.name for model in found.values()), list[Named]()
    for key, model in found.items():
        if counts[model.name] > 1 and not isinstance(key, str):
            model = Named("composed" if key is None else key.name, model.learner)
        if any(other.name == model.name for other in named):
            raise IteError(f"Two different models are called {model.name!r}. Rename one file.")
        named.append(model)
    return named, None if baseline is None else list(found).index(source(baseline))


def _own_table(ctx: typer.Context, truth: list[str] | None) -> tuple["Dataset", dict[str, Any]]:
    """The file as a data set, and those options of --set that are left for the models."""
    from ite.cli import inputs
    from ite.core.bench.own_table import OwnTable

    if not truth:
        raise IteError("Name the column of true effects with --truth, to score the models against.")
    pieces = [piece for text in truth for piece in text.split(",", max(text.count("=") - 1, 0))]
    arms, _, names = zip(*(piece.rpartition("=") for piece in pieces), strict=True)
    case, options, columns = inputs.read_case(ctx, names)
    by_arm = {arm or None: column for arm, column in zip(arms, columns, strict=False)}
    if len(by_arm) < len(pieces):
        raise IteError("--truth takes one column, or ARM=COL once for each treatment.")
    return OwnTable.of(Path(ctx.params["data"]).name, case, by_arm, ctx.params["seed"]), options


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
