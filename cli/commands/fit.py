"""`ite fit`."""

from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags


@flags.taking(
    flags.QUESTION,
    flags.ROLES,
    flags.CHECKS,
    flags.DIRECTION,
    flags.GUARDRAILS,
    flags.PARTS,
    flags.OPTIONS,
    flags.FILE,
    flags.MACHINE,
)
def fit(
    ctx: typer.Context,
    data: flags.Data,
    treatment: flags.Treatment,
    outcome: flags.Outcome,
    output: Annotated[
        Path | None, flags.option("-o", "--output", metavar="FILE", help="Save the model here.")
    ] = None,
    report: flags.Report = None,
    title: flags.Title = None,
    labels: flags.Labels = None,
    scores: flags.ScoresFile = None,
    force: flags.Force = False,
    as_json: flags.Json = False,
    full: flags.Full = False,
    dry_run: Annotated[
        bool, flags.option("--dry-run", help="Show how the columns are read, and stop.")
    ] = False,
    by: flags.By = None,
    cost: Annotated[
        list[str] | None,
        flags.option(
            "--cost", metavar="[ARM=]N|COL", help="Cost of treating, in the outcome's units."
        ),
    ] = None,
    budget: Annotated[
        float | None,
        flags.option(
            "--budget",
            metavar="SHARE",
            help="Treat at most this share, such as 0.2; with --cost COL, a share or sum of it.",
        ),
    ] = None,
    model: flags.Model = None,
    effort: flags.Effort = "normal",
) -> None:
    """Estimate a treatment's effects from a table.

    Covariates must have been measured before treatment: name them with -x, or leave the others
    out with --drop. The default model, auto, needs no tuning.

    \b
    Examples:
      ite fit trial.csv -t drug -y recovered -x age,sex --control placebo -o model.ite
      ite fit offers.xlsx -t offer -y spend -x age,region --cost 2 --report report.html
      ite fit test.csv -t arm -y bought,spend -x none --at-most unsubscribed=0.002
      ite fit trial.csv -t drug -y years --drop id --event died --horizon 5
      ite fit data.csv -t treatment -y outcome -x all --reps 5 --balancer grl
    """
    import attrs

    from ite.cli import inputs
    from ite.cli.outputs import check_outputs, deliver
    from ite.cli.show.terminal import print_json, print_reading
    from ite.core.errors import gathering_warnings
    from ite.core.files import adopt
    from ite.core.model.goals import goal_for
    from ite.core.model.labelling import codebook_for
    from ite.core.result import Result
    from ite.core.tables.reading import Reading

    spec = model if model and "." in model else None
    check_outputs(
        {"model": output, "report": report, "table": scores},
        inputs=[data, spec, labels],
        force=force,
    )
    with gathering_warnings() as heard:
        case, chosen = inputs.read_study(ctx)
        said = {"higher_is_better": inputs.direction(ctx.params), "cost": inputs.costs(cost)}
        goal = goal_for(case, said | {"budget": budget} | inputs.guardrails(ctx.params))
        further = {each.schema: each.study for each in case.further}
        codebook = codebook_for(case.schema, labels, [*further])
    reading = Reading.of(case.table, case.schema, case.study, case.choices, further)
    if dry_run and as_json:
        print_json(attrs.asdict(reading) | {"warnings": [*heard]})
        return
    print_reading(reading, stderr=not dry_run)
    if dry_run:
        return
    adopt(data)
    subgroups, command = inputs.items(by, case.schema.columns), inputs.command_line(ctx)
    with inputs.running(ctx.params) as run:
        result = Result.fit(case, chosen, run, goal, subgroups, heard, command)
    result = result.described(title, codebook)
    save = output, lambda path: result.save(path, {"seed": run.seed})
    audit = scores, lambda path: result.audit().write(data, path, inputs.read_options(ctx.params))
    deliver(result.summary, save, audit, report=report, as_json=as_json, full=full)
