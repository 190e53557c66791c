"""The simple rule as one tree on the raw columns, which chooses just as `predict --rule` does."""

from collections.abc import Sequence

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.export.inputs import Input, Term, blocks_of
from ite.core.export.scorer import Scorer, Split, Tree
from ite.core.inference.findings.results import Condition, Rule
from ite.core.inference.methods.tree import apply_tree
from ite.core.model.model import Model, effects
from ite.core.tables import Schema
from ite.core.tables.covariates import Levels
from ite.core.tables.encoded import Encoded

_SAMPLED = 100_000


def exact_rule(model: Model, given: Encoded, inputs: Sequence[Input]) -> Scorer:
    """A row's effect is the mean of the model's, over the given rows that share its branch."""
    rules, schema = model.rule(), model.schema
    if any(rule.chance < 1 for rule in rules):
        raise IteError(
            "The rule fills its budget by drawing lots within a group, which an export cannot "
            "repeat. Use ite predict --rule, or fit with a cost in place of the budget."
        )
    x = given.x[:: len(given.x) // _SAMPLED + 1]
    found, means = effects(model.fitted, x), []
    for rule in rules:
        met = apply_tree([attrs.evolve(rule, chance=1.0)], x)[1] > 0
        means.append(found[met if met.any() else slice(None)].mean(axis=0))
    names = tuple(f"effect{suffix}" for suffix in model.suffixes)
    leaves = dict(zip(names, np.transpose(means).tolist(), strict=True))
    leaves["recommended"] = [float(rule.arm) for rule in rules]
    forests = {
        name: tuple(_tree(schema, r, v) for r, v in zip(rules, values, strict=True) if v) or (0.0,)
        for name, values in leaves.items()
    }
    choices = tuple(model.choices.tolist())
    return Scorer(inputs=tuple(inputs), forests=forests, effects=names, choices=choices)


def _tree(schema: Schema, rule: Rule, value: float) -> Tree:
    """`value` where every condition is met, and 0 elsewhere."""
    tree: Tree = value
    for condition in reversed(rule.conditions):
        tree = _asking(schema, condition, *((0.0, tree) if condition.above else (tree, 0.0)))
    return tree


def _asking(schema: Schema, condition: Condition, low: Tree, high: Tree) -> Tree:
    place, (covariate, own) = next(
        each for each in enumerate(blocks_of(schema)) if condition.feature < each[1][1].stop
    )
    term, slot = Term(place), condition.feature - own.start
    if isinstance(covariate, Levels):
        if own.stop - own.start == 1:
            return Split(term, 0.5, low, high)
        from_it = Split(term, slot + 0.5, high, low)
        return Split(term, slot - 0.5, low, from_it) if slot else from_it
    if slot:
        return Split(Term(place, gap=True), 0.5, low, high)
    # The model compares in single precision, so the line lies halfway to the next such number.
    threshold = np.float32(condition.threshold)
    line = (float(threshold) + float(np.nextafter(threshold, np.float32(np.inf)))) / 2
    if not threshold:
        line = 0.0
    return Split(term, line * covariate.unit + covariate.offset, low, high)
