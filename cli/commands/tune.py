"""`ite tune`."""

from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags
from ite.core.errors import IteError, warn

_SHOWN = 5


@flags.taking(
    flags.QUESTION, flags.ROLES, flags.CHECKS, flags.PARTS, flags.OPTIONS, flags.FILE, flags.MACHINE
)
def tune(
    ctx: typer.Context,
    data: flags.Data,
    treatment: flags.Treatment,
    outcome: flags.Outcome,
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
) -> None:
    """Search a model's options on your data.

    Trials are scored by the R-loss of their out-of-fold effects, which needs no true effect.
    Options given with --set stay as they are. The same command resumes an interrupted search.

    \b
    Examples:
      ite tune data.csv -t treatment -y outcome -x all --model snet+ -o tuned.toml
      ite tune data.csv -t treatment -y outcome -x all -m cfrnet --search mmd.weight=0.001:1
    """
    from ite.cli import inputs
    from ite.cli.outputs import check_outputs
    from ite.cli.show.terminal import note, print_table
    from ite.core.bench import tuning
    from ite.core.bench.store import Store, cache_folder
    from ite.core.files import write_text
    from ite.core.spec.overrides import has_option, parse_settings

    check_outputs({"spec": output}, inputs=[data])
    ranges = dict(map(_range, inputs.items(search)))
    case, chosen = inputs.read_study(ctx, None)
    if case.further:
        raise IteError("A model is tuned for one outcome. Name one with -y.")
    settings = parse_settings(ctx.params["settings"] or ())
    fixed = [key for key in settings if not has_option(case.question.stages, key)]
    space = tuning.search_space(chosen.learner, ranges, fixed)
    asked, store = (case.question, case.study, case.labels), Store(cache_folder() / "tune", fresh)
    with inputs.running(ctx.params, default_jobs=-1) as run:
        tried = tuning.tune(chosen.learner, asked, space, trials, run, store)

    errors = [trial.error for trial in tried if trial.error]
    if len(errors) == len(tried):
        raise IteError(f"Every trial failed. {errors[0]}")
    if errors:
        warn(f"{len(errors)} of {len(tried)} trials failed. {errors[0]}")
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
    best = tried[ranked[0]].learner.to_toml()
    if output is None:
        print(best, end="")
    else:
        write_text(output, best)
        note(f"Wrote {output}")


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
