"""From a command's parsed flags to the model, the table and the run that they describe."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from ite.core.errors import IteError, Notice
from ite.core.model.progress import showing_progress
from ite.core.model.resolve import Named, resolve
from ite.core.network.machine import resolve_device
from ite.core.run import Run
from ite.core.scheduler import on_scheduler
from ite.core.spec.overrides import parse_settings
from ite.plugins.compose import compose

if TYPE_CHECKING:
    import pandas as pd

    from ite.core.model.problem import Problem
    from ite.core.model.trained import Trained
    from ite.core.tables import ReadOptions

Flags = Mapping[str, Any]
"""A command's parameters by name."""

_COLUMNS_LISTED = 200
_FILES = ("data", "model", "output", "report", "scores", "labels")
_COMPOSING = ("reps", "representation", "head", "balancer", "regularizer", "weighting")


def items(values: Iterable[str] | None, whole: Iterable[str] = ()) -> list[str]:
    """The names in a flag that may be repeated or hold commas. Those in `whole` are not split."""
    known = set(whole)
    pieces = ([value] if value in known else value.split(",") for value in values or ())
    return [name.strip() for names in pieces for name in names if name.strip()]


def costs(given: list[str] | None) -> str | dict[str, str] | None:
    """From --cost: one cost for all treatments, or each arm's."""
    if not given:
        return None
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    pieces = [piece for text in given for piece in text.split(",", text.count("=") - 1)]
    if not all("=" in piece for piece in pieces):
        raise IteError("Give one cost for all treatments, or each as --cost ARM=NUMBER.")
    return {arm: cost for arm, _, cost in (piece.rpartition("=") for piece in pieces)}


def direction(flags: Flags) -> bool | None:
    """Whether higher is better, if that was said."""
    if flags["higher"] and flags["lower"]:
        raise IteError("Give --higher-is-better or --lower-is-better, and not both.")
    return True if flags["higher"] else False if flags["lower"] else None


def command_line(ctx: Any) -> str:
    """The command as typed, less the folders of its files, which may name people."""
    paths = [str(value) for name, value in ctx.params.items() if name in _FILES and value]
    words = shlex.split(ctx.obj or "")
    for place, word in enumerate(words):
        flag = re.match(r"(--[a-z-]+=|-[a-z](?=.))?", word)[0]  # type: ignore[index]
        if (path := Path(word[len(flag) :])) in map(Path, paths):
            words[place] = flag + path.name
    return shlex.join(words)


def saved_model(flags: Flags) -> "Trained":
    """The model file, with any direction, codes and overruled checks that the flags add."""
    from ite.core.checks.running import check_names
    from ite.core.model.file import load_model

    trained = load_model(flags["model"])[0]
    schema = attrs.evolve(
        trained.schema,
        missing=(*trained.schema.missing, *items(flags.get("missing"))),
        accepted=check_names([*trained.schema.accepted, *items(flags.get("accept"))]),
    )
    trained = attrs.evolve(trained, schema=schema)
    if (higher := direction(flags)) is None:
        return trained
    goal = attrs.evolve(trained.summary.goal, higher_is_better=higher)
    if (turned := trained.aimed_at(goal)).summary.goal == goal:
        return turned
    if goal.budget is not None:
        raise IteError(
            "This older model file has a budget for its own direction only. Fit it again."
        )
    return trained.unjudged(goal)


def composed(flags: Flags) -> Named | None:
    """The network that the composing flags describe, if any is given."""
    if all(flags[name] in (None, (), []) for name in _COMPOSING):
        return None
    spec = compose(
        1 if flags["reps"] is None else flags["reps"],
        representation=flags["representation"],
        head=items(flags["head"]),
        balancer=items(flags["balancer"]),
        regularizer=items(flags["regularizer"]),
        weighting=items(flags["weighting"]),
    )
    return resolve(spec)


def chosen_model(flags: Flags, default: str | None) -> Named:
    """The model that --model or the composing flags name, with its preset and options."""
    network = composed(flags)
    if network is not None and flags["model"] is not None:
        raise IteError(
            "--model and the composing flags (--reps, --balancer...) each name a whole model. "
            "Give one or the other; --set changes a model's options."
        )
    model = network or flags["model"] or default
    if model is None:
        raise IteError("Name a model with --model, or compose one with --reps and --balancer.")
    return resolve(
        model,
        effort=flags.get("effort", "normal").lower(),
        preset=flags["preset"],
        options=parse_settings(flags["settings"] or ()),
    )


@contextmanager
def running(flags: Flags, default_jobs: int | None = None) -> Iterator[Run]:
    if flags["jobs"] == 0:
        raise IteError("--jobs takes a number of processes from 1, or -1 for one a core.")
    with on_scheduler(flags["scheduler"]), showing_progress() as progress:
        device = resolve_device(flags["device"].lower())
        jobs = flags["jobs"] or (None if flags["scheduler"] or device != "cpu" else default_jobs)
        yield Run(seed=flags["seed"], device=device, jobs=jobs, progress=progress)


def read_options(flags: Flags) -> "ReadOptions":
    from ite.core.tables import ReadOptions

    return ReadOptions(**{name: flags[name] for name in attrs.fields_dict(ReadOptions)})


def read_problem(ctx: Any, heard: Sequence[Notice] = (), **asked: Any) -> "Problem":
    """`heard` is a list that gathers warnings, and `asked` has further fields of the request."""
    from ite.core.model.problem import Problem, Request
    from ite.core.tables import find_columns, read_table

    flags, typed = ctx.params, ctx.obj or "ite fit ..."
    labels = ["" if flags.get("dose") else flags["treatment"], flags["cluster"] or ""]
    labels += items([*(flags["categorical"] or ()), *(flags.get("strata") or ())])
    frame = read_table(flags["data"], read_options(flags), labels=labels)

    def named(flag: str) -> list[str]:
        return find_columns(frame, items(flags[flag], frame.columns))

    outcome, roles, taken = role_columns(frame, flags, flags["treatment"], flags["outcome"])
    free = [name for name in frame.columns if name not in taken]
    if not (flags["covariates"] or flags["drop"]):
        raise _which_covariates(free, typed)
    listed = items(flags["covariates"], frame.columns)
    everything = [name for name in listed if name.lower() == "all" and name not in frame.columns]
    chosen = find_columns(frame, [name for name in listed if name not in everything])
    for name in chosen:
        if name in taken and taken[name] in (
            "treatment",
            "outcome",
            "event",
            "censored",
            "instrument",
        ):
            raise IteError(f"Column {name!r} is the {taken[name]}. Take it out of -x.")
    dropped = named("drop")
    covariates = [*free * bool(everything or not chosen), *chosen]
    covariates = [name for name in dict.fromkeys(covariates) if name not in dropped]
    request = Request(
        outcome_type=flags.get("outcome_type"),
        design=flags.get("design") or "arms",
        population=flags.get("population", "all").lower(),
        control=flags["control"],
        positive=flags["positive"],
        categorical=[name for name in named("categorical") if name in covariates],
        keep=[name for name in chosen if name in covariates],
        missing=items(flags["missing"]),
        accept=items(flags["accept"]),
        subgroups=items(flags.get("by"), covariates),
        **asked,
    )
    ignored = frame[[name for name in frame.columns if name not in (*covariates, *taken)]]
    return Problem.read(frame[covariates], outcome, roles, request, tuple(heard), ignored)


def _which_covariates(free: list[str], typed: str) -> IteError:
    whole = len(free) <= _COLUMNS_LISTED and not any("," in name for name in free)
    listed = ", ".join(free[:_COLUMNS_LISTED]) + ", ..." * (len(free) > _COLUMNS_LISTED)
    return IteError(
        "Which columns were known before treatment? One that was measured later can hide an "
        f"effect, or invent one, and the table cannot show which those are. It has: {listed}.\n"
        "Name the earlier ones with -x, or the later ones with --drop; -x all takes every one. "
        "Take the later ones out of this command:\n"
        f"  {typed} -x {shlex.quote(','.join(free)) if whole and free else 'all'}"
    )


def role_columns(
    frame: "pd.DataFrame", flags: Flags, treatment: str, outcome: str
) -> tuple["pd.Series", dict[str, Any], dict[str, str]]:
    """The outcome, the other roles as keyword arguments, and each used column's role."""
    from ite.core.tables import find_columns

    taken: dict[str, str] = {}

    def column(role: str, name: str) -> "pd.Series":
        (found,) = find_columns(frame, [name])
        if taken.setdefault(found, role) != role:
            raise IteError(f"Column {found!r} cannot be both the {taken[found]} and the {role}.")
        return frame[found]

    def chance(text: str) -> Any:
        try:
            return column("propensity", text) if text in frame.columns else float(text)
        except ValueError:
            return column("propensity", text)

    names = {"treatment": treatment, "weight": flags["weight"], "cluster": flags["cluster"]}
    names["frequency"] = flags.get("frequency")
    names |= {role: flags[role] for role in ("event", "censored", "instrument") if flags.get(role)}
    for pair in flags.get("role") or ():
        role, _, name = pair.partition("=")
        if not name or role in ("outcome", "propensity", "strata", *names):
            raise IteError(
                f"--role takes NAME=COL for a role with no flag of its own, not {pair!r}."
            )
        names[role] = name
    roles = {role: column(role, name) for role, name in names.items() if name is not None}
    y = column("outcome", outcome)
    if strata := find_columns(frame, items(flags.get("strata"), frame.columns)):
        # The same sites may be both the blocks and the clusters.
        for name in strata:
            if taken.get(name) != "cluster":
                column("strata", name)
        roles["strata"] = frame[strata]
    if (given := flags["propensity"]) is not None:
        by_arm = "=" in given and given not in frame.columns
        pairs = (pair.rpartition("=") for pair in items([given]))
        roles["propensity"] = {k: chance(v) for k, _, v in pairs} if by_arm else chance(given)
    return y, roles, taken
