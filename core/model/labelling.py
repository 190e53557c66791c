"""Giving a summary its title, the names and units of a codebook, and its treatment's counsel."""

from collections.abc import Sequence
from typing import Any, TypeVar

import attrs

from ite.core.errors import IteError
from ite.core.inference.findings.findings import Findings
from ite.core.model.model import Model
from ite.core.question.codebook import BARE_WORDS, ROWS, Codebook, Described
from ite.core.question.words import Labels, Measure
from ite.core.tables import Schema
from ite.core.tables.cells import fold, label_key
from ite.core.tables.codebooks import read_codebook

Found = TypeVar("Found", bound=Findings)


def codebook_for(schema: Schema, labels: Any, further: Sequence[Schema] = ()) -> Codebook:
    """What `labels` says of the model's columns, under their own spelling. The rest is dropped."""
    given = {} if labels is None else read_codebook(labels)
    loose = {fold(column): entry for column, entry in given.items()}
    found = {}
    for column, levels in _levels(schema, further).items():
        if entry := given.get(column) or loose.get(fold(column)):
            spelled = {label_key(level): level for level in levels}
            keyed = {label_key(code): name for code, name in entry.values.items()}
            values = {spelled.get(key, key): name for key, name in keyed.items()}
            found[column] = attrs.evolve(entry, values=values)
    if given and not found:
        raise IteError(
            f"The codebook describes none of the columns in use, such as {schema.treatment!r} and "
            f"{schema.outcome!r}; it starts with {next(iter(given))!r}. Name the columns as the "
            "table does."
        )
    return found


def described(summary: Found, model: Model, title: str | None = None, labels: Any = None) -> Found:
    """`labels` lie over those that the summary has, and those over the data file's own."""
    schema, further = model.schema, [each.schema for each in model.further]
    named, given = _levels(schema, further), (each.variable_labels for each in (schema, *further))
    own = {k: v for each in given for k, v in each.items() if v != k and k in named}
    book: Codebook = {}
    for layer in (
        codebook_for(schema, own, further),
        summary.codebook,
        codebook_for(schema, labels, further),
    ):
        book |= {
            column: entry.over(book.get(column, Described())) for column, entry in layer.items()
        }
    title = summary.title if title is None else " ".join(str(title).split())
    summary, readable = attrs.evolve(summary, title=title), _readable(schema, book)
    if book:
        measures = {each.outcome: _measure(each, book) for each in (schema, *further)}
        summary = attrs.evolve(
            summary,
            codebook=book,
            measure=measures[schema.outcome],
            outcomes={k: attrs.evolve(v, measure=measures[k]) for k, v in summary.outcomes.items()},
            premises=schema.question.premises(readable, known_propensity=summary.known_propensity),
        )
    goal, treatment = summary.goal, schema.question.treatment
    counsel = treatment.counsel(summary, readable, summary.measure, goal.sign, goal.unit_cost)
    return attrs.evolve(summary, counsel=counsel if goal.way else None)


def _levels(schema: Schema, further: Sequence[Schema]) -> dict[str, list[str]]:
    """Every column that a summary may name, with the values of it that it may name."""
    levels: dict[str, list[str]] = {ROWS: []} | {
        role.column: [] for role in schema.question.columns if role.column
    }
    for feature in schema.features:
        levels.setdefault(feature.column, []).extend(filter(None, (feature.level, feature.other)))
    outcomes = {each.outcome: [*map(str, each.outcome_labels)] for each in (schema, *further)}
    return levels | {schema.treatment: list(schema.arm_names)} | outcomes


def _readable(schema: Schema, book: Codebook) -> Labels:
    labels = schema.labels
    treatment, outcome = (
        book.get(name, Described()) for name in (labels.treatment, labels.outcome)
    )
    positive = labels.positive and outcome.values.get(labels.positive, labels.positive)
    roles = {r.role: book[r.column] for r in schema.question.columns if r.column in book}
    # "The chance of death" says all that "the chance of death = yes" does.
    if outcome.label and positive and positive.casefold() in BARE_WORDS[::2]:
        positive = None
    return attrs.evolve(
        labels,
        treatment=treatment.label or labels.treatment,
        outcome=outcome.label or labels.outcome,
        positive=positive,
        outcome_unit=outcome.unit,
        treatment_unit=treatment.unit,
        roles={role: entry.label for role, entry in roles.items()}
        | {
            f"{role}={k}": name for role, entry in roles.items() for k, name in entry.values.items()
        },
    )


def _measure(schema: Schema, book: Codebook) -> Measure:
    measure = schema.question.outcome.measure(_readable(schema, book))
    unit = book.get(schema.outcome, Described()).unit
    if measure.unit or not unit:
        return measure
    if unit == "%":
        return attrs.evolve(measure, mark="%", unit="percentage points", short_unit="points")
    return attrs.evolve(measure, unit=unit, short_unit=unit)
