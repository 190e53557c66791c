"""`ite predict` and `ite evaluate`: using a saved model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags

Cost = Annotated[
    list[str] | None,
    flags.option(
        "--cost", metavar="[ARM=]N|COL", help="In the outcome's units. Default: as in fit."
    ),
]
Budget = Annotated[
    float | None,
    flags.option(
        "--budget",
        metavar="SHARE|COUNT",
        help="Treat at most this much of the table, such as 0.2 of it or 500 rows; with a column "
        "of costs, a share or a sum of those.",
    ),
]


@flags.taking(flags.DIRECTION, flags.CHECKS, flags.MOVED, flags.FILE)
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
    channels: Annotated[
        bool, flags.option("--channels", help="Add all that a network's heads give, for each arm.")
    ] = False,
    budget: Budget = None,
    cost: Cost = None,
    explain: Annotated[
        bool, flags.option("--explain", help="Add each covariate's share of the effect.")
    ] = False,
    rule: Annotated[
        bool, flags.option("--rule", help="Recommend by the simple rule, not by the model.")
    ] = False,
    holdout: Annotated[
        float | None,
        flags.option(
            "--holdout", metavar="SHARE", help="Give a random share the control, for evaluate."
        ),
    ] = None,
    seed: flags.Seed = 0,
    force: flags.Force = False,
) -> None:
    """Add each row's effect to a table.

    The rows and columns stay as they were, and gain effect, effect_low, effect_high, each arm's
    outcome and the recommended arm. With --budget they also gain rank and net_benefit.

    \b
    Examples:
      ite predict model.ite patients.csv -o effects.csv --explain
      ite predict model.ite customers.csv -o list.xlsx --budget 5000 --cost 0.4
      ite predict model.ite customers.csv -o launch.csv --holdout 0.1
    """
    from ite.cli.inputs import costs, items, read_options, saved_model
    from ite.cli.outputs import check_outputs
    from ite.cli.show.terminal import note
    from ite.core.inference.findings.goal import HOW_TO_DIRECT
    from ite.core.model.progress import showing_progress
    from ite.core.model.uses.extending import extend
    from ite.core.report.means import prediction_notes
    from ite.core.report.phrases import share_text

    check_outputs({"table": output}, inputs=[model, data], force=force)
    result, goal = saved_model(ctx.params)
    with showing_progress() if explain else nullcontext() as progress:
        count, means, targets = extend(
            result.model.aimed_at(goal),
            data,
            output,
            read_options(ctx.params),
            alpha=alpha,
            prefix=prefix,
            channels=channels,
            amounts=list(dict.fromkeys(items(doses))),
            cost=costs(cost),
            budget=budget,
            explaining=(progress or (lambda *_: None)) if explain else None,
            rule=rule,
            holdout=holdout,
            seed=seed,
        )
    remarks = [str(targets)] * bool(targets) + prediction_notes(
        result.summary, count, means.tolist()
    )
    if holdout is not None:
        remarks.append(
            f"A random {share_text(holdout)} are held out: `recommended` gives them the control. "
            "Keep `holdout` and `propensity`, add the outcome, and run ite evaluate."
        )
    if not goal.way:
        remarks.append(f"No arm is recommended until you say which way is better. {HOW_TO_DIRECT}")
    note("\n".join([*remarks, f"Wrote {output} ({count:,} rows)"]))


@flags.taking(flags.ROLES, flags.DIRECTION, flags.CHECKS, flags.MOVED, flags.FILE)
def evaluate(
    ctx: typer.Context,
    model: flags.ModelFile,
    data: flags.Data,
    treatment: Annotated[
        str | None, flags.option("-t", "--treatment", metavar="COL", help="Default: as in fit.")
    ] = None,
    outcome: Annotated[
        str | None, flags.option("-y", "--outcome", metavar="COL,COL", help="Default: as in fit.")
    ] = None,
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
    scores: flags.ScoresFile = None,
    force: flags.Force = False,
    report: flags.Report = None,
    title: flags.Title = None,
    labels: flags.Labels = None,
    as_json: flags.Json = False,
    full: flags.Full = False,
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
    from ite.core.tables import read_table

    check_outputs({"report": report, "table": scores}, inputs=[model, data, labels], force=force)
    result, goal = inputs.saved_model(ctx.params)
    schema, options = result.model.schema, inputs.read_options(ctx.params)
    with gathering_warnings() as heard:
        goal = with_cost(goal, schema, inputs.costs(cost))
        codebook = codebook_for(schema, labels, [each.schema for each in result.model.further])
        saved = [
            r.column for r in schema.question.columns if r.role in ("cluster", "strata", "unit")
        ]
        groups = filter(None, [*saved, ctx.params["cluster"], *inputs.items(ctx.params["strata"])])
        frame = read_table(data, options, labels=groups, like=schema)
        outcomes = inputs.items([outcome], frame.columns) if outcome else [schema.outcome]
        y, roles, _ = inputs.role_columns(
            frame, ctx.params, treatment or schema.treatment, outcomes
        )
    summary, audit = result.evaluate(
        frame,
        y,
        roles,
        goal,
        seed=seed,
        budget=budget,
        orders=inputs.items(score, frame.columns) or None,
        subgroups=inputs.items(by, schema.columns),
        heard=heard,
        command=inputs.command_line(ctx),
    )
    summary = described(summary, result.model, title, codebook)
    save = scores, lambda path: audit.write(data, path, options, schema)
    deliver(summary, save, report=report, as_json=as_json, full=full or bool(by))
