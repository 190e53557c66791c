"""`ite report`: a saved model's page."""

from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags
from ite.core.errors import IteError


@flags.taking(flags.DIRECTION)
def report(
    ctx: typer.Context,
    model: flags.ModelFile,
    output: Annotated[
        Path | None,
        flags.option(
            "-o", "--output", metavar="FILE", help="The HTML file to write. Default: print it."
        ),
    ] = None,
    title: flags.Title = None,
    labels: flags.Labels = None,
) -> None:
    """Write a saved model's report, or print it as text.

    \b
    Examples:
      ite report model.ite -o report.html
      ite report model.ite -o report.html --title "The spring mailing" --labels codebook.csv
    """
    from ite.cli.inputs import saved_model
    from ite.cli.outputs import check_outputs
    from ite.cli.show.terminal import note, print_summary
    from ite.core.report.page import write_report

    check_outputs({"report": output}, inputs=[model, labels])
    result, goal = saved_model(ctx.params)
    if goal != result.summary.goal:
        raise IteError("This model file has policies for its own direction only. Fit it again.")
    summary = result.described(title, labels).summary
    if output is None:
        print_summary(summary, as_json=False, full=True, warned=False)
        return
    write_report(summary, output)
    note(f"Wrote {output}")
