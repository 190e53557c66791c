"""From a command's parsed flags to the model, the table and the run that they describe."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from ite.cli.flags import PARTS, ROLE_COLUMNS
from ite.core.errors import IteError
from ite.core.model.progress import showing_progress
from ite.core.model.resolve import Named, resolve
from ite.core.run import Run
from ite.core.scheduler import on_scheduler
from ite.core.spec.overrides import parse_settings

if TYPE_CHECKING:
    import pandas as pd

    from ite.core.checks.case import Case
    from ite.core.inference.findings.goal import Goal
    from ite.core.result import Result
    from ite.core.tables import ReadOptions

Flags = Mapping[str, Any]
"""A command's parameters by name."""

_COLUMNS_LISTED = 200
_UNSET: tuple[Any, ...] = (None, (), [])
_MODEL_FLAGS = ("model", "preset", *PARTS)
_FILES = ("data", "model", "output", "report", "scores", "labels")
_NEVER_COVARIATES = (
    "treatment",
    "outcome",
    "event",
    "censored",
    "instrument",
    "treated_at",
    "unit",
    "time",
    "truth",
)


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


def guardrails(flags: Flags) -> dict[str, dict[str, str]]:
    """From --at-most and --at-least, as `Estimator` takes them."""
    found: dict[str, dict[str, str]] = {}
    for side in ("at_most", "at_least"):
        for text in flags.get(side) or ():
            for piece in text.split(",", text.count("=") - 1) if "=" in text else [text]:
                name, _, limit = piece.rpartition("=")
                if not name.strip() or name.strip() in found.setdefault(side, {}):
                    raise IteError(
                        f"--{side.replace('_', '-')} takes an outcome, once, and a limit on its "
                        f"effect, as in churn=0.002; not {piece!r}."
                    )
                found[side][name.strip()] = limit
    return found


def direction(flags: Flags) -> bool | None:
    """Whether higher is better, if that was said."""
    if flags["higher"] and flags["lower"]:
        raise IteError("Give --higher-is-better or --lower-is-better, and not both.")
    return True if flags["higher"] else False if flags["lower"] else None


def command_line(ctx: Any) -> str:
    """The command as typed, less the folders of its files, which may name people."""
    paths = [str(value) for name, value in ctx.params.items() if name in _FILES and value]
    paths += [str(each) for each in [ctx.params.get("text_model")] if each and Path(each).is_dir()]
    words = shlex.split(ctx.obj or "")
    for place, word in enumerate(words):
        flag = re.match(r"(--[a-z-]+=|-[a-z](?=.))?", word)[0]  # type: ignore[index]
        if (path := Path(word[len(flag) :])) in map(Path, paths):
            words[place] = flag + path.name
    return shlex.join(words)


def saved_model(flags: Flags) -> tuple["Result", "Goal"]:
    """The model file, with any codes and overruled checks that the flags add; and the goal."""
    from ite.core.checks.running import check_names
    from ite.core.model.asking import with_text_model
    from ite.core.result import Result

    result = Result.load(flags["model"])[0]
    question, goal = result.model.question, result.model.goal
    model = result.model.asking(
        missing=(*question.missing, *items(flags.get("missing"))),
        accepted=check_names([*question.accepted, *items(flags.get("accept"))]),
    )
    if flags.get("text_model"):
        model = model.asking(encoders=with_text_model(question, flags["text_model"]))
    if (higher := direction(flags)) is not None:
        goal = attrs.evolve(goal, higher_is_better=higher)
    return attrs.evolve(result, model=model).aimed_at(goal), goal


def composed(flags: Flags) -> Named | None:
    """The network that the composing flags describe, if any is given."""
    if all(flags[name] in _UNSET for name in PARTS):
        return None
    from ite.plugins.compose import compose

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
        device = _device(flags["device"].lower())
        jobs = flags["jobs"] or (None if flags["scheduler"] or device != "cpu" else default_jobs)
        yield Run(seed=flags["seed"], device=device, jobs=jobs, progress=progress)


def _device(name: str) -> str:
    """A model that could use a GPU has imported torch by now."""
    if name in ("auto", "cpu") and "torch" not in sys.modules:
        return "cpu"
    from ite.core.network.machine import resolve_device

    return resolve_device(name)


def read_options(flags: Flags) -> "ReadOptions":
    from ite.core.tables import ReadOptions

    return ReadOptions(**{name: flags[name] for name in attrs.fields_dict(ReadOptions)})


def read_study(ctx: Any) -> tuple["Case", Named]:
    """The checked table, and the model with those options of --set that the question leaves."""
    flags = {**ctx.params, "settings": ()}
    said = flags["effort"] != "normal" or any(flags[k] not in _UNSET for k in _MODEL_FLAGS)
    model = chosen_model(flags, "auto") if said else None
    case, options, _ = read_case(ctx)
    # Every learner then gives the arms' means, so one will do that needs no torch.
    plain = case.question.has_outcomes and not case.study.features and not options
    return case, resolve(model or ("terms" if plain else "auto"), options=options)


def read_case(
    ctx: Any, truth: Sequence[str] = ()
) -> tuple["Case", dict[str, Any], list["pd.Series"]]:
    """The checked table; what is left of --set; and the `truth` columns, kept out of it."""
    from ite.core.model.asking import ask
    from ite.core.model.enrolling import enrol
    from ite.core.tables import find_columns, read_table
    from ite.core.tables.codebooks import read_codebook
    from ite.core.tables.table import Table

    flags, typed = ctx.params, ctx.obj or "ite fit ..."
    labels = [
        "" if flags.get("dose") else flags["treatment"],
        flags["cluster"] or "",
        flags["unit"] or "",
    ]
    labels += items([*(flags["categorical"] or ()), *(flags.get("strata") or ())])
    encoders = _encoders(flags["encode"])
    texts = [*encoders, *(flags["text"] or ()), *items(flags["text"])]
    frame = read_table(flags["data"], read_options(flags), labels=labels, texts=texts)

    def named(flag: str) -> list[str]:
        return find_columns(frame, items(flags[flag], frame.columns))

    outcomes = find_columns(frame, items([flags["outcome"]], frame.columns))
    outcomes += find_columns(frame, [k for side in guardrails(flags).values() for k in side])
    outcome, roles, taken = role_columns(frame, flags, flags["treatment"], outcomes)
    for name in (truth := find_columns(frame, truth)):
        if taken.setdefault(name, "truth") != "truth":
            raise IteError(f"Column {name!r} cannot be both the {taken[name]} and the truth.")
    free = [name for name in frame.columns if name not in taken]
    if not (flags["covariates"] or flags["drop"]):
        raise _which_covariates(free, typed)
    listed = items(flags["covariates"], frame.columns)
    everything, nothing = (
        [name for name in listed if name.lower() == word and name not in frame.columns]
        for word in ("all", "none")
    )
    if nothing and len(listed) > 1:
        raise IteError("-x none means no covariates. Give it alone, or name the columns.")
    chosen = find_columns(frame, [name for name in listed if name not in everything + nothing])
    encoded, dropped = [*named("text"), *find_columns(frame, [*encoders])], named("drop")
    for name in (*chosen, *encoded):
        if taken.get(name) in _NEVER_COVARIATES:
            flag = "-x" if name in chosen else "--text or --encode"
            raise IteError(f"Column {name!r} is the {taken[name]}. Take it out of {flag}.")
    if encoded and (nothing or set(encoded) & set(dropped)):
        raise IteError(
            "--text and --encode make a column a covariate, so it cannot be left out with --drop "
            "or -x none. To use no other column, name it in -x too."
        )
    covariates = [*free * bool(everything or not listed), *chosen, *encoded]
    covariates = [name for name in dict.fromkeys(covariates) if name not in dropped]
    table = Table.of(
        frame[covariates],
        outcome,
        roles,
        unused=frame[[name for name in frame.columns if name not in (*covariates, *taken)]],
        missing=items(flags["missing"]),
        codebook=read_codebook(flags["labels"]) if flags.get("labels") else None,
    )
    said = {name: items(flags[name]) for name in ("design", "missing", "accept")} | {
        "categorical": [name for name in named("categorical") if name in covariates],
        "keep": [name for name in chosen if name in covariates],
        "text": named("text"),
        "encoders": encoders,
        "options": parse_settings(flags["settings"] or ()),
    }
    question, options = ask(table, {**flags, **said})
    return enrol(table, question), options, [frame[name] for name in truth]


def _encoders(given: list[str] | None) -> dict[str, str]:
    """From --encode: each column's encoder."""
    pieces = [piece for text in given or () for piece in text.split(",", text.count("=") - 1)]
    pairs = {name.strip(): kind.strip() for name, _, kind in (p.rpartition("=") for p in pieces)}
    if len(pairs) < len(pieces) or not all((*pairs, *pairs.values())):
        raise IteError("--encode takes COL=NAME once for each column, as in --encode zip=levels.")
    return pairs


def _which_covariates(free: list[str], typed: str) -> IteError:
    whole = len(free) <= _COLUMNS_LISTED and not any("," in name for name in free)
    listed = ", ".join(free[:_COLUMNS_LISTED]) + ", ..." * (len(free) > _COLUMNS_LISTED)
    every = "all" if free else "none"
    return IteError(
        "Which columns were known before treatment? One that was measured later can hide an "
        f"effect, or invent one, and the table cannot show which those are. It has: {listed}.\n"
        "Name the earlier ones with -x, or the later ones with --drop; -x all takes every one, "
        "and -x none compares the arms as they are. Take the later ones out of this command:\n"
        f"  {typed} -x {shlex.quote(','.join(free)) if whole and free else every}"
    )


def role_columns(
    frame: "pd.DataFrame", flags: Flags, treatment: str, outcomes: list[str]
) -> tuple["pd.DataFrame", dict[str, Any], dict[str, str]]:
    """The outcomes, the other roles as keyword arguments, and each used column's role."""
    from ite.core.tables import find_columns

    taken: dict[str, str] = {}

    def column(role: str, name: str) -> "pd.Series":
        (found,) = find_columns(frame, [name])
        # A panel's units may well be its clusters.
        if taken.setdefault(found, role) != role and {taken[found], role} != {"cluster", "unit"}:
            raise IteError(f"Column {found!r} cannot be both the {taken[found]} and the {role}.")
        return frame[found]

    def chance(text: str) -> Any:
        try:
            return column("propensity", text) if text in frame.columns else float(text)
        except ValueError:
            return column("propensity", text)

    names = {"treatment": treatment} | {role: flags[role] for role in ROLE_COLUMNS if flags[role]}
    for pair in flags.get("role") or ():
        role, _, name = pair.partition("=")
        if not name or role in (
            "outcome",
            "propensity",
            "strata",
            "weight",
            "frequency",
            "cluster",
            *names,
        ):
            raise IteError(
                f"--role takes NAME=COL for a role with no flag of its own, not {pair!r}."
            )
        names[role] = name
    roles = {role: column(role, name) for role, name in names.items()}
    if not outcomes:
        raise IteError("Name the outcome with -y.")
    y = frame[list(dict.fromkeys(column("outcome", name).name for name in outcomes))]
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
