"""`ite tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ite.cli import flags
from ite.core.errors import IteError

if TYPE_CHECKING:
    from ite.core.bench.asking import Asked
    from ite.core.learner import Learner

_SHOWN = 5


@flags.taking(flags.OF_A_FILE, flags.PARTS, flags.OPTIONS, flags.FILE, flags.MACHINE)
def tune(
    ctx: typer.Context,
    data: flags.Source,
    model: flags.Model = None,
    output: Annotated[
        Path | None,
        flags.option("-o", "--output", metavar="FILE", help="Write the best spec; else print it."),
    ] = None,
    trials: Annotated[int, flags.option("--trials", metavar="N", help="Default: 25.", min=1)] = 25,
    search: Annotated[
        list[str] | None,
        flags.option(
            "--search", metavar="KEY[=LOW:HIGH]", help="Search only these. Default: the usual ones."
        ),
    ] = None,
    fresh: Annotated[bool, flags.option("--fresh", help="Use no earlier trial's loss.")] = False,
    number: Annotated[
        int | None,
        flags.option("--run", metavar="N", help="A data set's realisation. Default: 1.", min=1),
    ] = None,
    data_options: Annotated[
        list[str] | None, flags.option("--option", metavar="KEY=V", help="Set a data set's option.")
    ] = None,
    data_dir: flags.DataDir = None,
) -> None:
    """Search a model's options on your data, or on a data set's training rows.

    Trials are scored by the R-loss of their out-of-fold effects, which needs no true effect.
    Options given with --set stay as they are. The same command resumes an interrupted search.

    \b
    Examples:
      ite tune data.csv -t treatment -y outcome -x all --model snet+ -o tuned.toml
      ite tune data.csv -t treatment -y outcome -x all -m cfrnet --search mmd.weight=0.001:1
      ite tune ihdp --model tarnet --run 3
    """
    from ite.cli import inputs, sources
    from ite.cli.outputs import check_outputs
    from ite.cli.show.terminal import note, print_table
    from ite.core.bench import tuning
    from ite.core.bench.store import Store, cache_folder
    from ite.core.files import write_text

    check_outputs({"spec": output}, inputs=[Path(data)])
    ranges = dict(map(_range, inputs.items(search)))
    from_file = sources.is_file(ctx, (), ("number", "data_options"))
    learner, asked, fixed = _on_file(ctx) if from_file else _on_dataset(ctx)
    if not (space := tuning.search_space(learner, ranges, fixed)):
        raise IteError("This model has no options to search. Name one: --search KEY=LOW:HIGH.")
    store = Store(cache_folder() / "tune", fresh)
    with inputs.running(ctx.params, default_jobs=-1) as run:
        tried = tuning.tune(learner, asked, space, trials, run, store)

    best = tuning.best_of(tried).learner.to_toml()
    ranked = sorted(range(len(tried)), key=lambda number: tried[number].loss)
    rows = [
        [
            str(number or "as given"),
            f"{tried[number].loss:.5g}",
            *(f"{tried[number].values[key]:.3g}" if number else "" for key in space),
        ]
        for number in dict.fromkeys([*ranked[:_SHOWN], 0])
    ]
    print_table(["Trial", "R-loss", *space], rows, stderr=output is None, figures=True)
    if output is None:
        print(best, end="")
    else:
        write_text(output, best)
        note(f"Wrote {output}")


def _on_file(ctx: typer.Context) -> tuple["Learner", "Asked", list[str]]:
    """The learner, what is asked of which rows, and the options that --set has fixed."""
    from ite.cli import inputs
    from ite.core.model.resolve import resolve

    model = inputs.chosen_model({**ctx.params, "settings": ()}, None)
    case, options, _ = inputs.read_case(ctx)
    if case.further:
        raise IteError("A model is tuned for one outcome. Name one with -y.")
    learner = resolve(model, options=options).learner
    return learner, (case.question, case.study, case.labels), [*options]


def _on_dataset(ctx: typer.Context) -> tuple["Learner", "Asked", list[str]]:
    """Likewise, starting from the settings that `ite bench` would give the model."""
    from ite.cli import inputs, sources
    from ite.core.bench.asking import asked_of
    from ite.core.bench.contests import enter
    from ite.core.bench.runner import load
    from ite.core.spec.overrides import parse_settings

    given = ctx.params
    dataset, *others = sources.datasets(given["data"], given["data_options"] or [])
    if others:
        raise IteError("A search is on one data set, so give each --option one value.")
    model = inputs.chosen_model({**given, "settings": (), "preset": None}, None)
    options = parse_settings(given["settings"] or ())
    (contest,) = enter(dataset, [model], given["preset"], options)
    folder = given["data_dir"] and Path(given["data_dir"])
    study = load(dataset, given["number"] or 1, folder).train.study
    return contest.model.learner, asked_of(study, dataset.question()), [*options]


def _range(text: str) -> tuple[str, tuple[float, float] | None]:
    key, equals, span = text.partition("=")
    if not equals:
        return key, None
    try:
        low, high = map(float, span.split(":"))
    except ValueError:
        low = high = 0
    if not low < high:
        raise IteError(f"--search takes KEY=LOW:HIGH, as in grl.lambda_0=0.1:10, but got {text!r}.")
    return key.strip(), (low, high)
