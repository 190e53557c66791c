"""`ite plan`: how large a study must be."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ite.cli import flags

if TYPE_CHECKING:
    from ite.core.inference.planning import StudySize


@flags.taking(flags.PLAN)
def plan(
    ctx: typer.Context,
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", help="A pilot, from `ite fit -o`.", show_default=False),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Say how many rows a study needs, or what a number of rows can find.

    A pilot's model takes the place of --baseline or --sd, so that its covariates, clusters and
    missing outcomes count.

    \b
    Examples:
      ite plan --baseline 0.10 --effect 0.02
      ite plan --sd 15 --rows 400
      ite plan pilot.ite --effect 1.5
    """
    import attrs

    from ite.cli.show.terminal import print_json
    from ite.core.inference import planning

    pilot = None
    if model is not None:
        from ite.core.result import Result

        pilot = Result.load(model)[0].summary
    found = planning.plan(pilot, **{name: ctx.params[name] for name in flags.PLAN})
    if as_json:
        print_json(attrs.asdict(found))
    else:
        print(*_sentences(found, ctx.params["baseline"], from_pilot=pilot is not None), sep="\n")


def _sentences(found: "StudySize", baseline: float | None, *, from_pilot: bool) -> list[str]:
    from ite.core.report.phrases import listing, number_text

    size = f"{found.rows:,} rows" + (f" in {found.clusters:,} clusters" if found.clusters else "")
    effect = f"an effect of {number_text(found.effect)}"
    if baseline is not None:
        rates = [number_text(100 * rate) for rate in (baseline, baseline + found.effect)]
        effect = f"a change from {rates[0]}% to {rates[1]}%"
    power = "over 99.9" if found.power > 0.999 else f"{100 * found.power:.3g}"
    lines = [f"{size} give {power}% power to find {effect}, at {100 * found.alpha:g}% two-sided."]
    if found.per_arm:
        control, *treated = (f"{rows:,}" for rows in found.per_arm)
        lines.append(f"That is {control} in the control, and {listing(treated)} treated.")
    if len(found.per_arm) > 2:
        lines.append("The power is for each treatment against the control, tested alone.")
    if from_pilot:
        return [*lines, "This is for a study like the pilot, with the same covariates and losses."]
    return [*lines, "These are rows with an outcome. Enrol more, for those who will be lost."]
