"""`ite export`: a saved model as SQL or as an ONNX graph."""

from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags


@flags.taking(flags.DIRECTION, flags.CHECKS, flags.FILE)
def export(
    ctx: typer.Context,
    model: flags.ModelFile,
    data: flags.Data,
    output: Annotated[
        Path, flags.option("-o", "--output", metavar="FILE", help="A .sql or .onnx file.")
    ],
    dialect: Annotated[
        str | None,
        flags.option(
            "--dialect",
            metavar="NAME",
            help="duckdb (the default), postgres, sqlite, bigquery, snowflake or spark.",
        ),
    ] = None,
    table: Annotated[
        str | None,
        flags.option("--table", metavar="NAME", help="The table to read. Default: DATA's name."),
    ] = None,
    rule: Annotated[
        bool, flags.option("--rule", help="Export the simple rule, exactly, and not the model.")
    ] = False,
    force: flags.Force = False,
) -> None:
    """Write a model as SQL or as an ONNX graph.

    Either reads raw columns, and gives effect and recommended. DATA has rows like those to be
    scored, such as the training table. Small trees are fitted to the model's effects on them.

    \b
    Examples:
      ite export model.ite customers.csv -o score.sql --dialect postgres --table shop.customers
      ite export model.ite customers.csv -o rule.onnx --rule
    """
    from ite.cli.inputs import read_options, saved_model
    from ite.cli.outputs import check_outputs
    from ite.cli.show.terminal import note
    from ite.core.export import writing
    from ite.core.inference.findings.goal import HOW_TO_DIRECT
    from ite.core.tables import read_table

    dialect = writing.check_request(output, dialect, table)
    check_outputs({"table": output}, inputs=[model, data], force=force)
    result, goal = saved_model(ctx.params)
    frame = read_table(data, read_options(ctx.params), like=result.model.schema)
    table = table or data.name.partition(".")[0] or "data"
    found = writing.export(
        result.model.aimed_at(goal), frame, output, dialect=dialect, table=table, rule=rule
    )
    print(found or "The rule is exact: it recommends what ite predict --rule does.")
    if not goal.way:
        note(f"No arm is recommended until you say which way is better. {HOW_TO_DIRECT}")
    note(f"Wrote {output}")
