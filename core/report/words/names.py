"""What the reader calls each thing: by the codebook where it speaks, and else as the table does."""

import math
import re
from collections.abc import Sequence

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.results import Condition, PolicyValue
from ite.core.question.codebook import BARE_WORDS, Described
from ite.core.report.phrases import Units, condition_text, share_text
from ite.core.sampling import Estimate
from ite.core.study import Feature

_HAD_IT, _LACKED_IT = ("1", "yes", "true"), ("0", "no", "false")
_RANGE = re.compile(r"(?:up to|over \S+ to|over) \S+")
_WHERE = re.compile(r"(higher|lower) (?:for|where it is) (.+)", re.DOTALL)


def units(summary: Findings) -> Units:
    """For tables, where all amounts have the same decimals."""
    sizes = [
        abs(arm.ate) / 5 if arm.ate_se is None else max(2 * arm.ate_se, abs(arm.ate) / 100)
        for arm in summary.arms.values()
    ]
    return Units.resolving(min(sizes), summary.measure)


def rounded(summary: Findings, found: Estimate) -> Units:
    """For a sentence: two digits, or as many more as keep its limits apart and off zero."""
    margin = (found.high - found.low) / 2
    size = min(max(abs(found.value), margin), 10 * margin or math.inf)
    unit = Units.resolving(max(size, abs(found.value) / 100), summary.measure)
    nearest = min(abs(found.low), abs(found.high)) * unit.scale
    more = sum(nearest < 0.5 * 10.0 ** -(unit.decimals + step) for step in range(2))
    return attrs.evolve(unit, decimals=unit.decimals + more * found.excludes_zero)


def title(summary: Findings) -> str:
    labels = summary.labels
    treatment, outcome = (column_name(summary, each) for each in (labels.treatment, labels.outcome))
    return summary.title or f"Effect of {treatment} on {outcome}"


def opening(summary: Findings, text: str) -> str:
    """With a capital, unless that would misspell a column or a name such as mRNA."""
    first, labels = text.partition(" ")[0], summary.labels
    columns = (labels.treatment, labels.outcome)
    spelled = first in columns and first != _entry(summary, first).label
    plain = first.replace("-", "").isalpha() and first.islower()
    return text[0].upper() + text[1:] if plain and not (spelled and " = " in text) else text


def column_name(summary: Findings, column: str, *, unit: bool = False) -> str:
    entry = _entry(summary, column)
    return (entry.label or column) + f" ({entry.unit})" * bool(unit and entry.unit)


def group_name(summary: Findings, column: str, label: str) -> str:
    """A level, a value or a range of values. A range keeps its codes, with their names beside."""
    values = _entry(summary, column).values
    if label in values or not _RANGE.fullmatch(label):
        return values.get(label, label)
    return " ".join(
        f"{word} ({values[word]})" if word in values else word for word in label.split()
    )


def feature_name(summary: Findings, feature: Feature | str) -> str:
    """A feature, or what its `name` is, as a line in a table."""
    if isinstance(feature, str):
        known = next((each for each in summary.labels.features if each.name == feature), None)
        return feature if known is None else feature_name(summary, known)
    entry, name = _entry(summary, feature.column), column_name(summary, feature.column)
    if feature.kind == "level":
        return f"{name}: {entry.values.get(str(feature.level), feature.level)}"
    if feature.kind == "missing":
        return f"{name}: missing"
    if _is_flag(summary, feature) and "1" in entry.values:
        return f"{name}: {entry.values['1']}"
    return column_name(summary, feature.column, unit=True)


def pattern_text(summary: Findings, column: str, pattern: str) -> str:
    found, values = _WHERE.fullmatch(pattern), _entry(summary, column).values
    return f"{found[1]} for {values[found[2]]}" if found and found[2] in values else pattern


def conditions_text(summary: Findings, conditions: Sequence[Condition]) -> str:
    return " and ".join(_condition(summary, each) for each in conditions) or "everyone"


def arm_name(summary: Findings, label: str) -> str:
    """A bare code such as 1 or yes means nothing without its column."""
    arms, entry = summary.labels.arms, _entry(summary, summary.labels.treatment)
    if summary.premises.names:
        return summary.premises.names[arms.index(label)]
    name = entry.values.get(label, label)
    if len(name) > 1 and name.casefold() not in BARE_WORDS and any(map(str.isalpha, name)):
        return name
    sides = [entry.values.get(arm, arm).casefold() for arm in arms]
    if entry.label and len(arms) == 2 and sides[0] in _LACKED_IT and sides[1] in _HAD_IT:
        return entry.label if label == arms[1] else f"no {entry.label}"
    return f"{entry.label or summary.labels.treatment} = {name}"


def with_arm_names(summary: Findings, text: str) -> str:
    """A design's own sentence, in which each `treatment = label` gets the arm's name."""
    labels = summary.labels
    named = {f"{labels.treatment} = {label}": arm_name(summary, label) for label in labels.arms}
    pattern = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", lambda found: named[found[0]], text)


def choice_name(summary: Findings, arm: int) -> str:
    """What a policy gives to a row. With an instrument, that is the offer and not the treatment."""
    choices = summary.premises.choices
    return choices[arm] if choices else arm_name(summary, summary.labels.arms[arm])


def policy_name(summary: Findings, value: PolicyValue) -> str:
    arm = choice_name(summary, value.arm or 0)
    return {
        "none": f"{arm} for all",
        "all": f"{arm} for all",
        "random": f"{arm} for a random {share_text(1 - value.shares[0])}",
        "model": "the model's choice",
        "tree": "the simple rule",
    }[value.kind]


def effect_name(summary: Findings, label: str) -> str:
    return "effect" if len(summary.arms) == 1 else f"effect of {arm_name(summary, label)}"


def _entry(summary: Findings, column: str) -> Described:
    return summary.codebook.get(column, Described())


def _is_flag(summary: Findings, feature: Feature) -> bool:
    """Whether a number is only ever 0 or 1. A codebook cannot tell: it may name just some codes."""
    lines = (line for arm in summary.arms.values() for line in arm.baseline)
    return feature.kind == "number" and any(e.share and e.feature == feature for e in lines)


def _condition(summary: Findings, condition: Condition) -> str:
    feature = summary.labels.features[condition.feature]
    entry, name = _entry(summary, feature.column), column_name(summary, feature.column)
    if _is_flag(summary, feature) and 0 <= condition.threshold < 1:
        code = str(int(condition.above))
        return f"{name} is {entry.values.get(code, code)}" + " (or missing)" * condition.or_missing
    level, other = (
        code and entry.values.get(code, code) for code in (feature.level, feature.other)
    )
    named = attrs.evolve(feature, column=name, level=level, other=other)
    text = condition_text(attrs.evolve(condition, feature=0, or_missing=False), [named])
    if feature.kind != "number":
        return text + " (or missing)" * (condition.or_missing and feature.kind == "date")
    cut = feature.text(condition.threshold)
    after = f" ({entry.values[cut]})" if cut in entry.values else f" {entry.unit}".rstrip()
    words = "is over" if condition.above else "is at most"
    return f"{name} {words} {cut}{after}" + " (or missing)" * condition.or_missing
