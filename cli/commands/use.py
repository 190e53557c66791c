"""`ite predict` and `ite evaluate`: using a saved model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags

Cost = Annotated[
    list[str] | None,
    flags.option("--cost", metavar="[ARM=]N", help="In the outcome's units. Default: as in fit."),
]
Budget = Annotated[
    float | None,
    flags.option(
        "--budget",
        metavar="SHARE|COUNT",
        help="Treat at most this much of the table, such as 0.2 of it or 500 rows.",
    ),
]


def predict(
    ctx: typer.Context,
    model: flags.ModelFile,
    data: flags.Data,
    output: Annotated[
        Path, flags.option("-o", "--output", metavar="FILE", help="A .csv, .parquet or .xlsx file.")
    ],
    alpha: Annotated[
        float, flags.option("--alpha", metavar="N", help="Default: 0.05, for 95% intervals.")
    ] = 0.05,
    prefix: Annotated[
        str, flags.option("--prefix", metavar="TEXT", help="Start the new columns' names so.")
    ] = "",
    doses: Annotated[
        list[str] | None,
        flags.option("--doses", metavar="A,B,C", help="Add each row's outcome at these doses."),
    ] = None,
    budget: Budget = None,
    cost: Cost = None,
    higher: flags.Higher = False,
    lower: flags.Lower = False,
    missing: flags.Missing = None,
    accept: flags.Accept = None,
    explain: Annotated[
        bool, flags.option("--explain", help="Add each covariate's share of the effect.")
    ] = False,
    force: flags.Force = False,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    skip_rows: flags.SkipRows = 0,
    date_order: flags.DateOrder = None,
) -> None:
    """Add each row's effect to a table.

    The rows and columns stay as they were, and gain effect, effect_low, effect_high, each arm's
    outcome and the recommended arm. With --budget they also gain rank and net_benefit.

    \b
    Examples:
      ite predict model.ite patients.csv -o effects.csv --explain
      ite predict model.ite customers.csv -o list.xlsx --budget 5000 --cost 0.4
    """
    from ite.cli.inputs import costs, items, read_options, saved_model
    from ite.cli.outputs import check_outputs
    from ite.cli.show.terminal import note
    from ite.core.model.progress import showing_progress
    from ite.core.model.uses.extending import Asked, extend

    check_outputs({"table": output}, inputs=[model, data], force=force)
    trained = saved_model(ctx.params)
    with showing_progress() if explain else nullcontext() as progress:
        asked = Asked(
            alpha=alpha,
            prefix=prefix,
            doses=list(dict.fromkeys(items(doses))),
            cost=costs(cost),
            budget=budget,
            explain=explain,
            progress=progress,
        )
        count, remarks = extend(trained, data, output, read_options(ctx.params), asked)
    note("\n".join([*remarks, f"Wrote {output} ({count:,} rows)"]))


def evaluate(
    ctx: typer.Context,
    model: flags.ModelFile,
    data: flags.Data,
    treatment: Annotated[
        str | None, flags.option("-t", "--treatment", metavar="COL", help="Default: as in fit.")
    ] = None,
    outcome: Annotated[
        str | None, flags.option("-y", "--outcome", metavar="COL", help="Default: as in fit.")
    ] = None,
    weight: flags.Weight = None,
    frequency: flags.Frequency = None,
    cluster: flags.Cluster = None,
    strata: flags.Strata = None,
    propensity: flags.Propensity = None,
    event: flags.Event = None,
    censored: flags.Censored = None,
    instrument: flags.Instrument = None,
    role: flags.Role = None,
    by: flags.By = None,
    score: Annotated[
        list[str] | None,
        flags.option(
            "--score",
            metavar="COL,COL",
            help="Other orders to judge beside the model's: highest first, or -COL for lowest.",
        ),
    ] = None,
    budget: Budget = None,
    cost: Cost = None,
    higher: flags.Higher = False,
    lower: flags.Lower = False,
    missing: flags.Missing = None,
    accept: flags.Accept = None,
    scores: flags.ScoresFile = None,
    force: flags.Force = False,
    report: flags.Report = None,
    title: flags.Title = None,
    labels: flags.Labels = None,
    as_json: flags.Json = False,
    full: flags.Full = False,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    skip_rows: flags.SkipRows = 0,
    date_order: flags.DateOrder = None,
    seed: flags.Seed = 0,
) -> None:
    """Check a model on rows that it never saw.

    Weights, clusters, events and all other roles are read from the columns that had them in fit.

    \b
    Examples:
      ite evaluate model.ite next-year.csv --report validation.html
      ite evaluate model.ite holdout.csv --score churn_risk --budget 0.1
    """
    from ite.cli import inputs
    from ite.cli.outputs import check_outputs, deliver
    from ite.core.errors import gathering_warnings
    from ite.core.model.goals import with_cost
    from ite.core.model.labelling import codebook_for, described
    from ite.core.model.uses import judging
    from ite.core.tables import read_table

    check_outputs({"report": report, "table": scores}, inputs=[model, data, labels], force=force)
    trained = inputs.saved_model(ctx.params)
    schema, options = trained.schema, inputs.read_options(ctx.params)
    with gathering_warnings() as heard:
        goal = with_cost(trained.summary.goal, schema, inputs.costs(cost))
        codebook = codebook_for(schema, labels)
        saved = [role.column for role in schema.roles if role.role in ("cluster", "strata")]
        groups = filter(None, [*saved, cluster, *inputs.items(strata)])
        frame = read_table(data, options, labels=groups, like=schema)
        y, roles, _ = inputs.role_columns(
            frame, ctx.params, treatment or schema.treatment, outcome or schema.outcome
        )
    summary, audit = judging.evaluate(
        trained,
        frame,
        y,
        roles,
        seed,
        goal=goal,
        budget=budget,
        rivals=inputs.items(score, frame.columns),
        subgroups=tuple(inputs.items(by, schema.columns)),
        warnings=tuple(heard),
        command=inputs.command_line(ctx),
    )
    summary = described(summary, schema, title, codebook)
    save = scores, lambda path: audit.write(data, path, options, schema)
    deliver(summary, save, report=report, as_json=as_json, full=full or bool(by))
