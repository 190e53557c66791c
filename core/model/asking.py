"""From what a user says of a table to the `Question` that they mean, and back."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from ite.core.checks.running import check_names
from ite.core.encoder import Encoder
from ite.core.errors import IteError, unknown
from ite.core.question.question import STAGES, Question
from ite.core.registry import INTERFACES, interface_of, registry
from ite.core.spec.overrides import Typed, has_option, with_options
from ite.core.tables.cells.column import rows_of
from ite.core.tables.cells.labels import fold
from ite.core.tables.frames import find_columns
from ite.core.tables.missing import missing_codes
from ite.core.tables.table import Table

# Flags that stand for an option of a stage.
_SHORTHAND = {
    "population": "population",
    "horizon": "horizon",
    "cause": "cause",
    "landmark": "landmark",
    "measure": "measure_by",
}
_EVERYONE = "all"
# The treatment that a flag of the same name stands for.
_FLAGGED = "dose"


def ask(table: Table, said: Mapping[str, Any]) -> tuple[Question, dict[str, Any]]:
    """The question, and those of the `options` that are left for the learner.

    `said` has any of the arguments of `Estimator`, by name.
    """
    design = said.get("design") or ()
    parts = [*design] if isinstance(design, list | tuple) else [design]
    named = said.get("outcome_type")
    stages = {"outcome": _stage(named, "outcome")} if named else {}
    for part in (*parts, *[_FLAGGED] * bool(said.get(_FLAGGED))):
        stage = _stage(part, "treatment", "identification")
        if type(stages.setdefault(str(interface_of(type(stage))), stage)) is not type(stage):
            raise IteError(f"The design names two kinds of {interface_of(type(stage))}. Give one.")
    for kind in STAGES:
        stages[kind] = stages.get(kind) or _implied(kind, table, said.get("positive"))
    for flag, option in _SHORTHAND.items():
        text = str(said.get(flag)) if flag == "cause" else str(said.get(flag)).lower()
        if said.get(flag) is None or (flag, text) == ("population", _EVERYONE):
            continue
        if not has_option(stages, option):
            raise IteError(f"This question has no {flag} to choose. {_who_has(option)}")
        stages = with_options(stages, {option: Typed(text)})
    options = dict(said.get("options") or {})
    own = {key: options.pop(key) for key in list(options) if has_option(stages, key)}
    stages = with_options(stages, own)
    encoders = _encoders(table, said, options)
    stages["identification"].check(stages["outcome"], stages["treatment"])
    stated: dict[str, Any] = {
        k: None if said.get(k) is None else str(said[k]) for k in ("control", "positive")
    }
    return Question(
        **stages,
        **stated,
        categorical=_columns(table, said.get("categorical")),
        keep=_columns(table, said.get("keep")),
        encoders=encoders,
        missing=_missing(table, said.get("missing")),
        accepted=check_names(said.get("accept")),
        no_covariates=table.named and not table.frame.shape[1],
    ), options


def said_of(question: Question) -> dict[str, Any]:
    """The arguments of `Estimator` that ask this question again."""
    identification = question.identification
    # It is left to the argument alone, which could not otherwise be changed back to everyone.
    if (population := getattr(identification, "population", _EVERYONE)) != _EVERYONE:
        identification = attrs.evolve(identification, population=_EVERYONE)  # type: ignore[call-arg]
    return {
        "outcome_type": question.outcome,
        "design": (question.treatment, identification),
        "population": population,
        "horizon": getattr(question.outcome, "horizon", None),
        _FLAGGED: type(question.treatment) is registry().get("treatment", _FLAGGED),
        "categorical": question.categorical,
        "keep": question.keep,
        "encoders": question.encoders or None,
        "missing": question.missing or None,
        "accept": question.accepted or None,
    }


def _stage(choice: Any, *kinds: str) -> Any:
    if isinstance(choice, tuple(INTERFACES[kind] for kind in kinds)):
        return choice
    known = {e.name.lower(): e.value for kind in kinds for e in registry().entries(kind)}
    if not isinstance(choice, str) or choice.lower() not in known:
        raise unknown(" or ".join(kinds), choice, known)
    return known[choice.lower()]()


def _implied(kind: str, table: Table, positive: object) -> Any:
    """The first stage that needs further columns, all of them given; or else the plain one."""
    classes = [entry.value for entry in registry().entries(kind)]
    for cls in classes:
        if cls.roles and {cls.spellings.get(role, role) for role in table.roles} >= set(cls.roles):
            return cls()
    if kind != "outcome":
        return classes[0]()
    rows = table.enrolled(continuous=True)
    return recognised(rows_of(rows.outcome, rows.seen), positive)


def recognised(column: Any, positive: object) -> Any:
    """The kind of outcome that a column with no gaps is."""
    classes = [entry.value for entry in registry().entries("outcome")]
    return next(cls for cls in reversed(classes) if cls.recognises(column, positive))()


def _who_has(option: str) -> str:
    classes = (entry.value for kind in STAGES for entry in registry().entries(kind))
    roles = [role for cls in classes if option in attrs.fields_dict(cls) for role in cls.roles]
    return f"It goes with --{roles[0]} (in Python, {roles[0]}=)." if roles else "Leave it out."


def _columns(table: Table, names: Any) -> tuple[str, ...]:
    """The columns of a bare array may be given by position."""
    listed = [names] if isinstance(names, str) else [] if names is None else list(names)
    if not table.named:
        listed = [f"x{name}" if isinstance(name, int | np.integer) else name for name in listed]
    return tuple(find_columns(table.frame, listed))


def _encoders(table: Table, said: Mapping[str, Any], options: dict[str, Any]) -> dict[str, Encoder]:
    """By column. It takes from `options` those that name an encoder or its column."""
    texts = _columns(table, said.get("text"))
    model, given = said.get("text_model"), said.get("encoders")
    if model is not None and not texts:
        raise IteError("--text-model needs columns to read. Name them with --text (text=).")
    if not isinstance(given or {}, Mapping):
        raise IteError(f"encoders must map each column to its encoder, but is {given!r:.80}.")
    own = {} if model is None else {"model": model}
    pairs = [(name, registry().get("encoder", "text")(**own)) for name in texts]
    pairs += [(_columns(table, [k])[0], _stage(v, "encoder")) for k, v in (given or {}).items()]
    names = [*(name for name, _ in pairs), *_columns(table, said.get("categorical"))]
    if twice := [name for name, _ in pairs if names.count(name) > 1]:
        raise IteError(
            f"Column {twice[0]!r} can be read in only one way. Name it once among --text, --encode "
            "and --categorical."
        )
    encoders = dict(pairs)
    # A bare name, such as width, is left to the model.
    keys = [key for key in options if "." in key and has_option(encoders, key)]
    return with_options(encoders, {key: options.pop(key) for key in keys})


def with_text_model(question: Question, model: object) -> dict[str, Encoder]:
    """Its encoders, with the sentence encoder to be found in another place."""
    text = registry().get("encoder", "text")
    if not any(isinstance(each, text) for each in question.encoders.values()):
        raise IteError("This model reads no text, so it has no use for --text-model.")
    return {
        name: attrs.evolve(each, model=model) if isinstance(each, text) else each
        for name, each in question.encoders.items()
    }


def _missing(table: Table, given: Any) -> tuple[str, ...]:
    roles = (table.treatment, table.outcome, *table.columns.values(), *table.further.values())
    known = [*table.frame, *table.unused, *(str(role.name) for role in roles)]
    codes = missing_codes(given)
    for name in filter(None, (code.rpartition("=")[0] for code in codes)):
        if fold(name) not in map(fold, known):
            raise unknown("column in --missing", name, known)
    return codes
