"""The arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]


def option(*names: str, metavar: str | None = None, help: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


def taking(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command these flags too, whose values it finds in `ctx.params`."""
    more = {name: flag for group in groups for name, flag in group.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def whole(**given: Any) -> None:
            command(**{name: value for name, value in given.items() if name not in more})

        named = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(k, named, default=v, annotation=t) for k, (t, v) in more.items()]
        own = inspect.signature(command).parameters.values()
        whole.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return whole

    return decorate


def _flag(
    names: str, metavar: str | None, help: str, kind: Any = str, default: Any = None, **more: Any
) -> Any:
    return Annotated[
        kind | None, option(*names.split(), metavar=metavar, help=help, **more)
    ], default


def _many(names: str, metavar: str, help: str) -> Any:
    return _flag(names, metavar, help, list[str])


def _switch(name: str, help: str) -> Any:
    return Annotated[bool, option(name, help=help)], False


Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A CSV, Excel, Parquet, Stata, SPSS or SAS file.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `ite fit -o`.")]
Treatment = Annotated[str, option("-t", "--treatment", metavar="COL", help="Who got what.")]
Outcome = Annotated[
    str,
    option(
        "-y",
        "--outcome",
        metavar="COL,COL",
        help="A number, or yes/no. Of several, the first is primary.",
    ),
]
Source = Annotated[
    str, typer.Argument(metavar="DATASET|FILE", help="A name from `ite list dataset`, or a table.")
]
DataDir = Annotated[
    Path | None,
    option(
        "--data-dir",
        metavar="DIR",
        envvar="ITE_DATA_DIR",
        help="Your copies of a data set's files. Default: ITE_DATA_DIR, or else download them.",
    ),
]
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
By = Annotated[
    list[str] | None, option("--by", metavar="COL,COL", help="Report effects by these covariates.")
]
Model = Annotated[
    str | None,
    option("-m", "--model", metavar="NAME|FILE", help="A name from `ite list model`, or a spec."),
]
Effort = Annotated[
    str,
    option("--effort", metavar="LEVEL", help="For auto: quick, normal (the default) or thorough."),
]
Seed = Annotated[int, option("--seed", metavar="N", help="Default: 0.", min=0, max=2**32 - 1)]
Device = Annotated[str, option("--device", metavar="auto|cpu|cuda", help="Default: auto.")]

QUESTION = {
    "covariates": _many(
        "-x --covariates",
        "COL,COL|all|none",
        "Columns measured before treatment. This or --drop is needed.",
    ),
    "drop": _many("--drop", "COL,COL", "Columns to leave out."),
    "categorical": _many("--categorical", "COL,COL", "Columns to read as labels, not as numbers."),
    "text": _many("--text", "COL,COL", "Covariates of free text. They need --text-model."),
    "text_model": _flag(
        "--text-model", "NAME|FOLDER", "A sentence encoder, on Hugging Face or in a folder."
    ),
    "encode": _many("--encode", "COL=NAME", "Read a covariate by one of `ite list encoder`."),
    "control": _flag("--control", "LABEL", "The baseline arm."),
    "positive": _flag("--positive", "LABEL", "The outcome or event that counts as yes."),
    "population": _flag(
        "--population", "all|treated|overlap", "Whom to average over. Default: all."
    ),
    "horizon": _flag("--horizon", "N", "With --event: compare up to this time.", float),
    "measure": _flag(
        "--measure",
        "NAME",
        "With --event: mean-time (the default) or survival. With --cause: risk or time-lost.",
    ),
    "cause": _flag("--cause", "LABEL", "With --event: the one that matters, of competing events."),
    "landmark": _flag("--landmark", "N", "With --event: compare those still followed then.", float),
    "dose": _switch("--dose", "The treatment is an amount, such as a price."),
    "outcome_type": _flag(
        "--outcome-type", "NAME", "From `ite list outcome`. Default: recognised."
    ),
    "design": _many("--design", "NAME", "From `ite list design`. Default: as the roles imply."),
}
ROLE_COLUMNS = {
    "weight": _flag("--weight", "COL", "Sampling weights."),
    "frequency": _flag("--frequency", "COL", "How many people a row stands for."),
    "cluster": _flag("--cluster", "COL", "Groups of related rows, such as schools."),
    "event": _flag("--event", "COL", "Whether the event happened; -y is then the time."),
    "censored": _flag("--censored", "COL", "In place of --event, where yes means no event."),
    "entry": _flag(
        "--entry", "COL", "With --event: the time at which a row came under observation."
    ),
    "treated_at": _flag(
        "--treated-at", "COL", "With --landmark: the time at which treatment began."
    ),
    "unit": _flag("--unit", "COL", "In a panel, or among spells: whom a row is about."),
    "time": _flag("--time", "COL", "With --unit: a panel's period."),
    "instrument": _flag("--instrument", "COL", "A random offer that not everyone followed."),
}
ROLES = ROLE_COLUMNS | {
    "strata": _many("--strata", "COL,COL", "Blocks within which treatment was assigned."),
    "propensity": _flag(
        "--propensity",
        "COL|NUMBER",
        "A trial's known chance of treatment; for several arms, ARM=COL|NUMBER,...",
    ),
    "role": _many("--role", "NAME=COL", "A column that a plugin's outcome or design needs."),
}
CHECKS = {
    "missing": _many("--missing", "[COL=]CODE,...", "Codes for unknown, such as 999, to empty."),
    "accept": _many("--accept", "CHECK,CHECK", "Overrule these, from `ite list check`."),
}
MOVED = {
    "text_model": _flag(
        "--text-model", "NAME|FOLDER", "The fit's sentence encoder, if it has moved."
    )
}
DIRECTION = {
    "higher": _switch("--higher-is-better", "Aim for the highest outcome."),
    "lower": _switch("--lower-is-better", "Aim for the lowest outcome."),
}
OF_A_FILE = {
    "treatment": _flag("-t --treatment", "COL", "In a file: who got what."),
    "outcome": _flag("-y --outcome", "COL", "In a file: a number, or yes/no."),
    **QUESTION,
    **ROLES,
    **CHECKS,
}
GUARDRAILS = {
    "at_most": _many("--at-most", "COL=N", "A guardrail: the most that the effect on COL may be."),
    "at_least": _many("--at-least", "COL=N", "A guardrail: the least that it may be, such as -1."),
}
PARTS = {
    "reps": _flag("--reps", "1|3|5", "Compose a network of representations.", int),
    "representation": _flag("--representation", "NAME", "Their kind. Default: mlp."),
    "head": _many("--head", "NAME", "An outcome or propensity head."),
    "balancer": _many("--balancer", "NAME", "A balancer, such as grl or mmd."),
    "regularizer": _many("--regularizer", "NAME", "One to add; 'none' removes orthogonality."),
    "weighting": _many("--weighting", "NAME", "Row weights to add."),
}
OPTIONS = {
    "preset": _flag("--preset", "NAME", "Settings from `ite list preset`."),
    "settings": _many("--set", "KEY=VALUE", "Change an option that `ite show` lists."),
}
FILE = {
    "sep": _flag("--sep", "CHAR", "The separator. Default: detected."),
    "decimal": _flag("--decimal", "CHAR", "The decimal mark."),
    "encoding": _flag("--encoding", "NAME", "Default: utf-8."),
    "sheet": _flag("--sheet", "NAME", "A workbook's sheet."),
    "skip_rows": _flag("--skip-rows", "N", "Rows above the header.", int, 0),
    "date_order": _flag("--date-order", "dmy|mdy", "How to read 01/02/2020."),
}
PLAN = {
    "effect": _flag(
        "--effect", "DIFFERENCE", "The smallest that matters; 0.01 is one point of a rate.", float
    ),
    "baseline": _flag("--baseline", "RATE", "A yes/no outcome's rate without treatment.", float),
    "sd": _flag("--sd", "N", "A number's standard deviation.", float),
    "rows": _flag("--rows", "N", "A size in all arms, to learn what it can find.", int),
    "power": _flag("--power", "SHARE", "Default: 0.8.", float),
    "alpha": _flag("--alpha", "SHARE", "Two-sided. Default: 0.05.", float, 0.05),
    "arms": _flag("--arms", "N", "With the control. Default: 2.", int),
    "share": _flag("--share", "SHARE", "Of rows to treat. Default: equal arms.", float),
    "cluster_size": _flag(
        "--cluster-size", "N", "Rows in each group that is assigned whole.", float
    ),
    "icc": _flag("--icc", "SHARE", "The outcome's correlation within those groups.", float),
}
MACHINE = {
    "seed": (Seed, 0),
    "device": (Device, "auto"),
    "jobs": _flag("--jobs", "N", "Processes to use; -1 for one a core.", int, min=-1),
    "scheduler": _flag("--scheduler", "ADDRESS", "Work on this Dask cluster."),
}
