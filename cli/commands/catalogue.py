"""`ite list`, `ite show` and `ite compose`: what exists, and putting it together."""

from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags


def list_(
    kind: Annotated[
        str | None,
        typer.Argument(
            metavar="[KIND]",
            help="Such as model, head, balancer, weighting, outcome, design, check or dataset.",
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """List the parts, models and data sets.

    \b
    Examples:
      ite list model
      ite list --json
    """
    from ite.cli.show.terminal import print_json, print_table
    from ite.core.registry import registry

    keys = ("kind", "name", "package", "summary")
    kind = kind and kind.lower().removesuffix("s")
    kinds = ("treatment", "identification") if kind == "design" else (kind,)
    entries = [entry for each in kinds for entry in registry().entries(each)]
    rows = [[getattr(entry, key) for key in keys] for entry in entries]
    if as_json:
        print_json([dict(zip(keys, row, strict=True)) for row in rows])
    else:
        print_table([key.title() for key in keys], rows)


@flags.taking(flags.OPTIONS)
def show(
    ctx: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A name from `ite list`, or a spec or model file.")
    ],
    toml: Annotated[bool, flags.option("--toml", help="Print a model's spec, to edit.")] = False,
) -> None:
    """Show a part's options, or a model's wiring.

    \b
    Examples:
      ite show grl
      ite show snet+ --preset ihdp
      ite show auto --toml > mine.toml
    """
    from ite.cli.show import entries
    from ite.core.errors import unknown
    from ite.core.model.resolve import Named, resolve
    from ite.core.registry import registry
    from ite.core.spec.overrides import parse_settings

    preset, settings = ctx.params["preset"], ctx.params["settings"]
    found = [entry for entry in registry().entries() if entry.name.lower() == name.lower()]
    as_model = any(entry.kind == "model" for entry in found)
    if not found and "." not in name:
        raise unknown("name", name, dict.fromkeys(entry.name for entry in registry().entries()))
    if as_model or not found or toml or preset or settings:
        source: str | Named = name
        if name.lower().endswith(".ite"):
            from ite.core.result import Result

            saved = Result.load(name)[0].model
            source = Named(saved.name, saved.learner)
        model = resolve(source, preset=preset, options=parse_settings(settings or ()))
        if toml:
            print(model.learner.to_toml(), end="")
        else:
            entries.print_model(model)
        return
    for entry in found:
        entries.print_entry(entry)


@flags.taking(flags.PARTS, flags.OPTIONS)
def compose(
    ctx: typer.Context,
    output: Annotated[
        Path | None, flags.option("-o", "--output", metavar="FILE", help="Write the spec here.")
    ] = None,
) -> None:
    """Assemble a network from parts, and draw it.

    With 3 or 5 representations, orthogonality is on. Without -o the spec goes to standard output
    and the drawing to standard error.

    \b
    Examples:
      ite compose --reps 5 --balancer grl -o snet.toml
      ite compose --reps 1 --balancer wasserstein --set wasserstein.weight=1
    """
    from ite.cli.inputs import chosen_model
    from ite.cli.show.terminal import console, note
    from ite.cli.show.wiring import wiring
    from ite.core.files import write_text

    reps = 1 if ctx.params["reps"] is None else ctx.params["reps"]
    model = chosen_model({**ctx.params, "model": None, "reps": reps}, None)
    if output is not None:
        write_text(output, model.learner.to_toml())
    console(stderr=output is None).print(wiring(model))
    if output is None:
        print(model.learner.to_toml(), end="")
    else:
        note(f"Wrote {output}")
