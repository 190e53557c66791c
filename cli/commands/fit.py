"""`ite fit`."""

from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags


def fit(
    ctx: typer.Context,
    data: flags.Data,
    treatment: flags.Treatment,
    outcome: flags.Outcome,
    covariates: flags.Covariates = None,
    drop: flags.Drop = None,
    categorical: flags.Categorical = None,
    missing: flags.Missing = None,
    accept: flags.Accept = None,
    control: flags.Control = None,
    positive: flags.Positive = None,
    weight: flags.Weight = None,
    frequency: flags.Frequency = None,
    cluster: flags.Cluster = None,
    strata: flags.Strata = None,
    propensity: flags.Propensity = None,
    population: flags.Population = "all",
    event: flags.Event = None,
    censored: flags.Censored = None,
    horizon: flags.Horizon = None,
    measure: flags.Measure = None,
    instrument: flags.Instrument = None,
    dose: flags.Dose = False,
    outcome_type: flags.OutcomeType = None,
    design: flags.Design = None,
    role: flags.Role = None,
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
    higher: flags.Higher = False,
    lower: flags.Lower = False,
    cost: Annotated[
        list[str] | None,
        flags.option("--cost", metavar="[ARM=]N", help="Cost of treating, in the outcome's units."),
    ] = None,
    budget: Annotated[
        float | None,
        flags.option("--budget", metavar="SHARE", help="Treat at most this share, such as 0.2."),
    ] = None,
    model: flags.Model = None,
    effort: flags.Effort = "normal",
    reps: flags.Reps = None,
    representation: flags.Representation = None,
    head: flags.Head = None,
    balancer: flags.Balancer = None,
    regularizer: flags.Regularizer = None,
    weighting: flags.Weighting = None,
    preset: flags.Preset = None,
    settings: flags.Set = None,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    skip_rows: flags.SkipRows = 0,
    date_order: flags.DateOrder = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Estimate a treatment's effects from a table.

    Covariates must have been measured before treatment: name them with -x, or leave the others
    out with --drop. The default model, auto, needs no tuning.

    \b
    Examples:
      ite fit trial.csv -t drug -y recovered -x age,sex --control placebo -o model.ite
      ite fit offers.xlsx -t offer -y spend -x age,region --cost 2 --report report.html
      ite fit trial.csv -t drug -y years --drop id --event died --horizon 5
      ite fit data.csv -t treatment -y outcome -x all --reps 5 --balancer grl
    """
    import attrs

    from ite.cli import inputs
    from ite.cli.outputs import check_outputs, deliver
    from ite.cli.show.terminal import print_json, print_reading
    from ite.core.errors import gathering_warnings
    from ite.core.files import adopt
    from ite.core.model.file import save_model

    spec = model if model and "." in model else None
    check_outputs(
        {"model": output, "report": report, "table": scores},
        inputs=[data, spec, labels],
        force=force,
    )
    with gathering_warnings() as heard:
        chosen = inputs.chosen_model(ctx.params, "auto")
        problem = inputs.read_problem(
            ctx,
            heard,
            higher_is_better=inputs.direction(ctx.params),
            cost=inputs.costs(cost),
            budget=budget,
            horizon=horizon,
            measure=measure,
            dose=dose,
            title=title,
            labels=labels,
        )
    if dry_run and as_json:
        print_json(attrs.asdict(problem.reading) | {"warnings": [*heard]})
        return
    print_reading(problem.reading, stderr=not dry_run)
    if dry_run:
        return
    adopt(data)
    with inputs.running(ctx.params) as run:
        trained = problem.fit(chosen, run, command=inputs.command_line(ctx))
    save = output, lambda path: save_model(trained, path, {"seed": seed})
    audit = scores, lambda path: trained.audit().write(data, path, inputs.read_options(ctx.params))
    deliver(trained.summary, save, audit, report=report, as_json=as_json, full=full)
