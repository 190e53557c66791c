"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(*names: str, metavar: str | None = None, help: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A CSV, Excel, Parquet, Stata, SPSS or SAS file.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `ite fit -o`.")]
Json = Annotated[bool, option("--json", help="Print JSON.")]
Report = Annotated[Path | None, option("--report", metavar="FILE", help="Write an HTML report.")]
Title = Annotated[str | None, option("--title", metavar="TEXT", help="The report's heading.")]
Labels = Annotated[
    Path | None,
    option("--labels", metavar="FILE", help="A codebook: column, label, unit and values."),
]
ScoresFile = Annotated[
    Path | None,
    option("--scores", metavar="FILE", help="Write each row's fold, propensity, effect and score."),
]
Force = Annotated[bool, option("--force", help="Replace a table that ite did not write.")]
Full = Annotated[bool, option("--full", help="Print every table, and not only the verdict.")]

Treatment = Annotated[str, option("-t", "--treatment", metavar="COL", help="Who got what.")]
Outcome = Annotated[str, option("-y", "--outcome", metavar="COL", help="A number, or yes/no.")]
Covariates = Annotated[
    list[str] | None,
    option(
        "-x",
        "--covariates",
        metavar="COL,COL|all",
        help="Columns measured before treatment. This or --drop is needed.",
    ),
]
Drop = Annotated[
    list[str] | None, option("--drop", metavar="COL,COL", help="Columns to leave out.")
]
Categorical = Annotated[
    list[str] | None,
    option("--categorical", metavar="COL,COL", help="Columns to read as labels, not as numbers."),
]
Control = Annotated[str | None, option("--control", metavar="LABEL", help="The baseline arm.")]
Positive = Annotated[
    str | None,
    option("--positive", metavar="LABEL", help="The outcome or event that counts as yes."),
]
Weight = Annotated[str | None, option("--weight", metavar="COL", help="Sampling weights.")]
Cluster = Annotated[
    str | None, option("--cluster", metavar="COL", help="Groups of related rows, such as schools.")
]
Frequency = Annotated[
    str | None, option("--frequency", metavar="COL", help="How many people a row stands for.")
]
Strata = Annotated[
    list[str] | None,
    option("--strata", metavar="COL,COL", help="Blocks within which treatment was assigned."),
]
Population = Annotated[
    str,
    option(
        "--population", metavar="all|treated|overlap", help="Whom to average over. Default: all."
    ),
]
Propensity = Annotated[
    str | None,
    option(
        "--propensity",
        metavar="COL|NUMBER",
        help="A trial's known chance of treatment; for several arms, ARM=COL|NUMBER,...",
    ),
]
Event = Annotated[
    str | None,
    option("--event", metavar="COL", help="Whether the event happened; -y is then the time."),
]
Horizon = Annotated[
    float | None, option("--horizon", metavar="N", help="With --event: compare up to this time.")
]
Measure = Annotated[
    str | None,
    option("--measure", metavar="mean-time|survival", help="With --event. Default: mean-time."),
]
Instrument = Annotated[
    str | None,
    option("--instrument", metavar="COL", help="A random offer that not everyone followed."),
]
Dose = Annotated[bool, option("--dose", help="The treatment is an amount, such as a price.")]
OutcomeType = Annotated[
    str | None,
    option("--outcome-type", metavar="NAME", help="From `ite list outcome`. Default: recognised."),
]
Design = Annotated[
    str | None, option("--design", metavar="NAME", help="From `ite list design`. Default: arms.")
]
Role = Annotated[
    list[str] | None,
    option("--role", metavar="NAME=COL", help="A column that a plugin's outcome or design needs."),
]
By = Annotated[
    list[str] | None, option("--by", metavar="COL,COL", help="Report effects by these covariates.")
]

Sep = Annotated[
    str | None, option("--sep", metavar="CHAR", help="The separator. Default: detected.")
]
Decimal = Annotated[str | None, option("--decimal", metavar="CHAR", help="The decimal mark.")]
Encoding = Annotated[str | None, option("--encoding", metavar="NAME", help="Default: utf-8.")]
Sheet = Annotated[str | None, option("--sheet", metavar="NAME", help="A workbook's sheet.")]
SkipRows = Annotated[int, option("--skip-rows", metavar="N", help="Rows above the header.")]
DateOrder = Annotated[
    str | None, option("--date-order", metavar="dmy|mdy", help="How to read 01/02/2020.")
]

Model = Annotated[
    str | None,
    option("-m", "--model", metavar="NAME|FILE", help="A name from `ite list model`, or a spec."),
]
Reps = Annotated[
    int | None, option("--reps", metavar="1|3|5", help="Compose a network of representations.")
]
Representation = Annotated[
    str | None, option("--representation", metavar="NAME", help="Their kind. Default: mlp.")
]
Head = Annotated[
    list[str] | None, option("--head", metavar="NAME", help="An outcome or propensity head.")
]
Balancer = Annotated[
    list[str] | None, option("--balancer", metavar="NAME", help="A balancer, such as grl or mmd.")
]
Regularizer = Annotated[
    list[str] | None,
    option("--regularizer", metavar="NAME", help="One to add; 'none' removes orthogonality."),
]
Set = Annotated[
    list[str] | None,
    option("--set", metavar="KEY=VALUE", help="Change an option that `ite show` lists."),
]
Preset = Annotated[
    str | None, option("--preset", metavar="NAME", help="Settings from `ite list preset`.")
]
Effort = Annotated[
    str,
    option("--effort", metavar="LEVEL", help="For auto: quick, normal (the default) or thorough."),
]

Seed = Annotated[int, option("--seed", metavar="N", help="Default: 0.", min=0, max=2**32 - 1)]
Device = Annotated[str, option("--device", metavar="auto|cpu|cuda", help="Default: auto.")]
Jobs = Annotated[
    int | None, option("--jobs", metavar="N", help="Processes to use; -1 for one a core.", min=-1)
]
Scheduler = Annotated[
    str | None, option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
]
Weighting = Annotated[
    list[str] | None, option("--weighting", metavar="NAME", help="Row weights to add.")
]


Censored = Annotated[
    str | None,
    option("--censored", metavar="COL", help="In place of --event, where yes means no event."),
]
Missing = Annotated[
    list[str] | None,
    option("--missing", metavar="[COL=]CODE,...", help="Codes for unknown, such as 999, to empty."),
]
Accept = Annotated[
    list[str] | None,
    option("--accept", metavar="CHECK,CHECK", help="Overrule these, from `ite list check`."),
]
Higher = Annotated[bool, option("--higher-is-better", help="Aim for the highest outcome.")]
Lower = Annotated[bool, option("--lower-is-better", help="Aim for the lowest outcome.")]
